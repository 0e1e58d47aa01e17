"""Why the greedy policies fall short: what the learned values did, or what they cannot express."""

from typing import Any

import numpy as np

from bellmark.core.arrays import Floats, Mask
from bellmark.core.finding import Finding
from bellmark.core.statistics import approximate_mean
from bellmark.experiments.diagnosis.evidence import Evidence, finding, short
from bellmark.experiments.diagnosis.examiner import Motion

RISING = 0.25  # of what is left to gain, won in the last quarter of training
RISING_UNSCORED = 0.1  # of the scale, where the optimum is unknown
MUCH_BETTER = 0.15  # of the scale
MOST_STATES, MOST_ACTIONS = 5, 4


def cause(evidence: Evidence) -> Finding | None:
    """At most one of `local-optimum`, `still-improving` and `noisy-values`."""
    rise = _late_rise(evidence)
    if not evidence.exact:
        return _rising(evidence, rise) if rise > RISING_UNSCORED * evidence.scale else None
    if not evidence.loss:
        return None
    if rise > RISING * evidence.loss:
        return _rising(evidence, rise)
    loss, motion = (evidence.records.tables[name] for name in ("loss", "motion"))
    if not loss.any():  # none of the seeds that fell short was examined
        return None
    motion = np.where(_relapsed(evidence)[: len(loss), None] & (motion > 0), Motion.NOISY, motion)
    kind = max(Motion, key=lambda kind: loss[motion == kind].sum())
    if kind is Motion.SETTLED:
        return _local_optimum(evidence, loss * (motion == kind))
    alpha = evidence.settings.get("alpha")
    if kind is Motion.NOISY and alpha is not None and not str(alpha).startswith("visits"):
        return _noisy_values(evidence, loss * (motion == kind))
    return _drifting(evidence)


def diverged(evidence: Evidence) -> Finding | None:
    failed = evidence["diverged"]
    if not failed.any():
        return None
    plan, settings = evidence.arm.plan, evidence.settings
    after = float(np.median(evidence["steps"][failed]))
    message = (
        f"Training diverged in {evidence.of_seeds(failed.sum())}: the learned values grew far "
        "beyond any possible return, so the figures of such a seed mean little."
    )
    message += f" It was stopped, typically after {after:,.0f} steps." * (not plan.tabular)
    remedy = "Lower --alpha."
    if settings.get("traces") == "accumulating":
        remedy = "Lower --alpha, or use --with traces=replacing."
    elif settings.get("target_network") is False:
        remedy = "Switch the target network back on, or lower --alpha."
    elif not plan.tabular and plan.learner.name in ("q-learning", "dqn"):
        remedy += (
            " If that only delays it, the cause is bootstrapping off-policy with shared features: "
            "learn on-policy (--learner sarsa), or choose other features."
        )
    stake = max(evidence.scale, evidence.loss)  # no other figure of these seeds means much
    return finding("diverged", stake, message, remedy, seeds=int(failed.sum()), steps=after)


def needs_chance(evidence: Evidence) -> Finding | None:
    """Where states look alike, the policy that was learned can be far better than its mode."""
    if evidence.arm.plan.tabular or "stochastic_return" not in evidence.records.figures:
        return None
    own = evidence["stochastic_return"]
    with np.errstate(invalid="ignore"):
        if not np.mean(own - evidence["greedy_return"] > MUCH_BETTER * evidence.scale) > 0.5:
            return None
    state = int(evidence.arm.truths[0].mdp.start.argmax())
    preferences = evidence.records.tables["q"][:, state]
    weights = np.exp(preferences - preferences.max(axis=1, keepdims=True))
    chances = (weights / weights.sum(axis=1, keepdims=True)).mean(axis=0)
    likeliest = np.argsort(-chances, kind="stable")[: min(MOST_ACTIONS, np.count_nonzero(chances))]
    taken = {evidence.action(action): float(chances[action]) for action in likeliest}
    listed = ", ".join(f"{action} {chance:.1%}" for action, chance in taken.items())
    message = (
        f"The stochastic policy earns {short(own.mean())}, far more than if it always took its "
        f"likeliest action. In state {evidence.state(state)} it takes {listed}."
    )
    return finding(
        "needs-chance",
        evidence.loss,
        message,
        "Judge it by the stochastic return. For a policy without chance, give features that tell "
        "the states apart: --with features=one-hot.",
        state=evidence.state(state),
        probabilities=taken,
    )


def _curves(evidence: Evidence) -> tuple[Floats, Floats]:
    """The share of the budget at each checkpoint, and the greedy returns there, made finite."""
    curves = evidence.records.curves["greedy_return"]
    floor = curves[np.isfinite(curves)].min(initial=evidence.returns.min())
    way = np.array(evidence.arm.checkpoints) / evidence.arm.plan.budget.amount
    return way, np.where(np.isfinite(curves), curves, floor)


def _relapsed(evidence: Evidence) -> Mask:
    """The seeds that had a much better policy in the second half of training, and lost it."""
    way, curves = _curves(evidence)
    return curves[:, way >= 0.5].max(axis=1) - curves[:, -1] > evidence["shortfall"] / 2


def _late_rise(evidence: Evidence) -> float:
    """The greedy return's gain from the third quarter of training to the last, if beyond noise."""
    way, curves = _curves(evidence)
    third = (way > 0.5) & (way <= 0.75)
    if not third.any():
        return 0.0
    rises = curves[:, way > 0.75].mean(axis=1) - curves[:, third].mean(axis=1)
    low = approximate_mean(rises).low
    if low is None:  # one seed, or all alike: only an exact curve can be believed
        return float(rises.mean()) * evidence.exact
    return float(rises.mean()) if low > 0 else 0.0


def _rising(evidence: Evidence, rise: float) -> Finding:
    left = f", and is still {short(evidence.loss)} below the optimum" * evidence.exact
    message = f"The greedy return rose by {short(rise)} in the last quarter of training{left}."
    return _still_improving(evidence, message, rise=rise)


def _drifting(evidence: Evidence) -> Finding:
    message = (
        f"The greedy return is {short(evidence.loss)} below the optimum. In the states where the "
        "policy goes wrong, the learned values were still changing when training ended."
    )
    return _still_improving(evidence, message, rise=0.0)


def _still_improving(evidence: Evidence, message: str, rise: float) -> Finding:
    budget = evidence.arm.plan.budget
    remedy = f"Train for longer: --{budget.unit} {3 * budget.amount}."
    where = _costliest(evidence) if evidence.exact else {}
    return finding("still-improving", evidence.loss or rise, message, remedy, rise=rise, **where)


def _local_optimum(evidence: Evidence, loss: Floats) -> Finding:
    state = int(loss.sum(axis=0).argmax())
    seeds, tables = np.flatnonzero(loss[:, state]), evidence.records.tables
    q, visits = tables["q"][seeds, state], tables["visits"][seeds, state]
    truths = evidence.arm.truths_of(seeds.tolist())
    true_q = np.broadcast_to([truth.solution.q[state] for truth in truths], q.shape)
    rows, better = np.arange(len(seeds)), true_q.argmax(axis=1)
    taken = np.where(q == q.max(axis=1, keepdims=True), -true_q, -np.inf).argmax(axis=1)
    tries, arrivals = float(np.median(visits[rows, better])), float(np.median(visits.sum(axis=1)))
    believed, worth = (float(np.median(values[rows, better])) for values in (q, true_q))
    names = [evidence.action(np.bincount(each).argmax()) for each in (taken, better)]
    mistake = f"action {names[0]}, though {names[1]} is better"
    if len(truths) > 1:  # each member of a family has a best action of its own
        names, mistake = ["a worse action", "the best one"], "another action than the best"
    stochastic = evidence.arm.plan.learner.stochastic
    valued = f", and values it at {short(believed)} when it is worth {short(worth)}"
    valued *= not stochastic
    count = int(np.count_nonzero(evidence["shortfall"] > 0))
    message = (
        f"In {evidence.of_seeds(count)} the greedy policy settled on a worse choice, which lowers "
        f"the mean return by {short(evidence.loss)}. In state {evidence.state(state)} it takes "
        f"{mistake}. A typical seed tried the better action in {tries:,.0f} of its "
        f"{arrivals:,.0f} visits there{valued}."
    )
    return finding(
        "local-optimum",
        evidence.loss,
        message,
        _way_out(
            evidence, tries * np.count_nonzero(evidence.subject.allowed[state]) / max(arrivals, 1)
        ),
        state=evidence.state(state),
        action=names[0],
        better_action=names[1],
        tries=tries,
        visits=arrivals,
        true_value=worth,
        learned_value=None if stochastic else believed,
        **_costliest(evidence),
    )


def _way_out(evidence: Evidence, tried: float) -> str:
    """`tried` is how often the better action was, as a share of what random choice would give."""
    if "transitions" in evidence.settings:
        return "Add transitions from that state, or go over them more often with --steps."
    settings = evidence.settings
    if not evidence.arm.plan.tabular:
        more = "Train for longer"
        if evidence.can_explore_more:
            more = "Explore more (a larger --epsilon)"
        elif "epsilon" not in settings:
            more = "Explore more (--with entropy=0.01)"
        return f"{more}. If features=one-hot does better, the features are too coarse."
    if "initial_q" not in settings:
        change = "Lower --alpha, so that the policy commits later."
    elif "sarsa" in evidence.arm.plan.learner.name and isinstance(settings.get("epsilon"), float):
        change = "SARSA's values include its exploring. Let that fade: --epsilon linear:1:0."
    elif tried > 0.75 or not evidence.can_explore_more:
        change = "Distant rewards are learned too slowly: try --initial-q optimistic, or train on."
    else:
        change = "Explore more: a larger --epsilon, or --initial-q optimistic."
    return f"{change} --advise tries such changes for you."


def _noisy_values(evidence: Evidence, loss: Floats) -> Finding:
    state, alpha = evidence.state(loss.sum(axis=0).argmax()), evidence.settings["alpha"]
    message = (
        "Late in training the values still jump about with no trend, so the greedy action keeps "
        f"changing. That lowers the mean return by {short(evidence.loss)}, and costs most in "
        f"state {state}."
    )
    if isinstance(alpha, str):
        remedy = "Let --alpha end lower, or train for longer."
    else:
        remedy = f"Let the step size fall: --alpha exponential:{alpha:g}:{alpha / 100:g}."
    where = _costliest(evidence)
    return finding("noisy-values", evidence.loss, message, remedy, state=state, **where)


def _costliest(evidence: Evidence) -> dict[str, Any]:
    """The seeds that fall short, and the states where the examined ones lose most."""
    loss = evidence.records.tables["loss"]
    mean = loss.mean(axis=0)
    states = np.argsort(-mean, kind="stable")[: min(MOST_STATES, np.count_nonzero(mean))]
    return {
        "seeds": int(np.count_nonzero(evidence["shortfall"] > 0)),
        "seeds_examined": len(loss),
        "loss_by_state": {evidence.state(state): float(mean[state]) for state in states},
    }

"""The findings about one arm. A check is a function from evidence to a finding, or None.

To add one, write it here and list it in `CHECKS`. Reports, pages and stored runs need no change.
"""

from collections.abc import Iterable

import numpy as np

from bellmark.core.arrays import Mask
from bellmark.core.finding import Finding
from bellmark.core.statistics import approximate_mean, share
from bellmark.experiments.comparison.difference import Difference
from bellmark.experiments.diagnosis.causes import cause, diverged, needs_chance
from bellmark.experiments.diagnosis.evidence import MATERIAL, Evidence, finding, short
from bellmark.experiments.yardsticks import is_family

ENOUGH_SEEDS = 10
# Shares of the problem's scale.
LARGE_PREMIUM, NEAR, FAR, HARMFUL = 0.1, 0.05, 0.15, 0.5
TIGHT = 5  # times the optimal policy's episode: a limit that leaves little room to wander
RARE = 0.02  # of the seeds


def diagnose(evidence: Evidence) -> tuple[Finding, ...]:
    findings = [found for check in CHECKS if (found := check(evidence))]
    explained = {code for found in findings for code in EXPLAINED.get(found.code, ())}
    return ranked(found for found in findings if found.code not in explained)


def ranked(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """The largest return at stake first."""
    return tuple(sorted(findings, key=stake_order))


def stake_order(found: Finding) -> float:
    return -float(f"{float(found.evidence['return_at_stake']):.6g}")  # so that equal stakes tie


def exploration_premium(evidence: Evidence) -> Finding | None:
    """Only for exploration that the user chose: the defaults explore to the end on purpose."""
    if not (evidence.settings.keys() - evidence.arm.plan.defaults) & {"epsilon", "exploration"}:
        return None
    paid = evidence.records.figures.get("exploration_premium", np.full(1, np.nan))
    if exact := not np.isnan(paid).all():
        known = ~np.isnan(paid)
    else:  # exploring depends on the history, or there is no model: training episodes must do
        earned = evidence["return_within_max_steps" if evidence.exact else "greedy_return"]
        paid = earned - evidence["training_return"]
        known = ~np.isnan(paid)
        if not known.any() or (approximate_mean(paid[known]).low or 0) <= 0:
            return None
    premium = float(paid[known].mean())
    if premium <= max(LARGE_PREMIUM * evidence.scale, evidence.loss / 4):
        return None
    lost = float(evidence["shortfall"][known].mean()) if evidence.exact else None
    if lost is None:
        message = f"Training episodes earn {short(premium)} less than greedy ones, by exploring."
    else:
        message = (
            f"While it explores, the learner earns {short(premium + lost)} below the optimum. "
        )
        if lost:
            message += (
                f"Exploring costs {short(premium)}, and its greedy policy loses {short(lost)}."
            )
        else:
            message += "Exploring costs all of that: its greedy policy is optimal."
    remedy = "Judge what was learned by the greedy return. If training returns count too, "
    fading = "let exploring fade: --epsilon linear:1:0." if "epsilon" in evidence.settings else ""
    return finding(
        "exploration-premium",
        premium,
        message,
        remedy + (fading or "explore less."),
        premium=premium,
        greedy_loss=lost,
        gap=None if lost is None else premium + lost,
        seeds=int(known.sum()),
        exact=exact,
    )


def untried_hazard(evidence: Evidence) -> Finding | None:
    """A harmful action that seeds with the right policy never tried, and so think too well of."""
    plan = evidence.arm.plan
    if not evidence.exact or plan.learner.stochastic or not plan.tabular:
        return None
    q, visits = (evidence.records.tables[name] for name in ("q", "visits"))
    right = np.flatnonzero(evidence["shortfall"][: len(q)] <= MATERIAL * evidence.scale)
    untried = (visits[right] == 0) & visits[right].any(axis=2, keepdims=True)
    if not (untried := untried & evidence.subject.allowed).any():
        return None
    solutions = [truth.solution for truth in evidence.arm.truths_of(right.tolist())]
    true_q = np.broadcast_to([each.q for each in solutions], untried.shape)
    with np.errstate(invalid="ignore"):
        harm = true_q.max(axis=2, keepdims=True) - true_q
        unseen = untried & (np.minimum(harm, q[right] - true_q) > HARMFUL * evidence.scale)
    if not unseen.any():
        return None
    risk = np.where(unseen, np.minimum(harm, 1e6 * evidence.scale), 0).sum(axis=0) / len(q)
    state, action = np.unravel_index(risk.argmax(), risk.shape)
    seeds, others = np.flatnonzero(unseen[:, state, action]), np.count_nonzero(risk) - 1
    held, worth = float(q[right[seeds[0]], state, action]), float(true_q[seeds[0], state, action])
    examined = " examined" * (len(q) < evidence.seeds)
    message = (
        f"In {len(seeds):,} of {len(q):,} seeds{examined} the policy is right, but action "
        f"{evidence.action(action)} was never tried in state {evidence.state(state)}. Q still "
        f"holds its initial value there, {short(held)}, and the true value is {short(worth)}."
    )
    message += f" Other untried actions as overrated: {others:,}." * bool(others)
    return finding(
        "untried-hazard",
        # Nothing is lost yet, so it ranks below any loss that is worth a word.
        min(risk.max(), MATERIAL * evidence.scale),
        message,
        "Trust Q only for actions that were tried. To try more of them, "
        + ("use a larger --epsilon." if evidence.can_explore_more else "train for longer."),
        state=evidence.state(state),
        action=evidence.action(action),
        learned_value=held,
        true_value=worth,
        seeds=len(seeds),
        seeds_examined=len(q),
        pairs=others + 1,
        q_error=float(evidence["q_error"].mean()),
        coverage=float(evidence["coverage"].mean()),
    )


def never_finishes(evidence: Evidence) -> Finding | None:
    """No fault where the task has no ending, or where the best policy never ends either."""
    if not evidence.exact:
        return _never_seen_to_finish(evidence)
    endless = (evidence["endless_state"] >= 0) & (evidence["shortfall"] > MATERIAL * evidence.scale)
    if not endless.any() or not evidence.arm.truths[0].optimum_finishes:
        return None
    state = evidence.state(np.bincount(evidence["endless_state"][endless]).argmax())
    message = (
        f"In {evidence.of_seeds(endless.sum())} the greedy policy can enter a loop that it never "
        f"leaves, most often through state {state}. In training, exploring breaks the loop."
    )
    stake = evidence["shortfall"][endless].sum() / evidence.seeds
    remedy = _ending_loops(evidence)
    return finding("never-finishes", stake, message, remedy, seeds=int(endless.sum()), state=state)


def _never_seen_to_finish(evidence: Evidence) -> Finding | None:
    """Greedy episodes that never end, and earn less than the episodes of training, which do."""
    ending = evidence["cut_off"] < evidence["episodes"] / 2
    lost = evidence["training_return"] - evidence["greedy_return"]
    endless = ending & (evidence["greedy_cut_off"] > 0.5) & (lost > 0)
    if not endless.any():
        return None
    message = (
        f"In {evidence.of_seeds(endless.sum())} most greedy episodes run until max_steps, though "
        "most training episodes ended."
    )
    stake, remedy = lost[endless].sum() / evidence.seeds, _ending_loops(evidence)
    return finding("never-finishes", stake, message, remedy, seeds=int(endless.sum()))


def _ending_loops(evidence: Evidence) -> str:
    if evidence.settings.get("ties", "random") != "random":
        return "Break ties at random (--ties random), explore more, or train for longer."
    if evidence.subject.gamma == 1:
        return "Train for longer, and let --alpha fall. If a loop costs nothing, lower --gamma."
    return "Train for longer, and let --alpha fall, as in exponential:0.5:0.002."


def step_limit(evidence: Evidence) -> Finding | None:
    """Episodes are cut off before the best policy could end them, or before exploring can."""
    limit, episodes = evidence.arm.plan.problem.max_steps, evidence["episodes"].sum()
    cut = float(evidence["cut_off"].sum() / max(episodes, 1))
    if evidence.exact:
        truth = evidence.arm.truths[0]
        if not (cut and truth.optimum_finishes):
            return None
        best_cut = truth.optimum_cut_off
        hampered = evidence.loss and cut > 0.5 and limit < TIGHT * truth.optimum["length"]
        if best_cut < 0.5 and not (hampered or (evidence.loss and best_cut > 0.25)):
            return None
        also = f", as are {best_cut:.0%} of the optimal policy's" * (best_cut >= 0.01)
    elif 0.5 < cut < 1:  # if none ever ended, the task may have no ending
        best_cut, also = None, ""
    else:
        return None
    return finding(
        "step-limit",
        evidence.loss,
        f"{cut:.0%} of the training episodes were cut off at max_steps={limit:,}{also}. What lies "
        "beyond the cut is seldom learned, and scores leave it out.",
        f"Raise it: --max-steps {4 * limit}. If the limit is a real deadline, use --horizon.",
        max_steps=limit,
        cut_off=cut,
        optimum_cut_off=best_cut,
    )


def seed_dependent(evidence: Evidence) -> Finding | None:
    returns, scale = evidence.returns, evidence.scale
    behind = evidence["shortfall"] if evidence.exact else returns.max() - returns
    good, bad = behind <= NEAR * scale, behind >= FAR * scale
    if not evidence.exact:
        good, bad = behind < scale / 2, behind >= scale / 2
    if min(good.sum(), bad.sum()) < max(1, RARE * evidence.seeds):
        return None
    if not evidence.exact and not _training_agrees(evidence, good, bad):
        return None
    lucky = share(good)
    goal = "ended at or near the optimum" if evidence.exact else "did well"
    lag = float(behind[bad].mean() - behind[good].mean())
    problems = ", and the problem that it draws," * is_family(evidence.arm.plan.problem)
    message = (
        f"The seed{problems} decides the result: {evidence.of_seeds(good.sum())} {goal}, and "
        f"{bad.sum():,} ended {short(lag)} lower on average."
    )
    return finding(
        "seed-dependent",
        behind[bad].sum() / evidence.seeds,
        message,
        f"Report the share that succeeds ({lucky.low:.0%} to {lucky.high:.0%}), never one run."
        + " --advise looks for a setting that is reliable." * evidence.arm.plan.tabular,
        good_seeds=int(good.sum()),
        bad_seeds=int(bad.sum()),
        share=lucky,
        difference=lag,
    )


def _training_agrees(evidence: Evidence, good: Mask, bad: Mask) -> bool:
    """Whether the training episodes, a separate sample, tell the two groups apart as well."""
    earned = evidence["training_return"]
    groups = [earned[group & ~np.isnan(earned)][:, None] for group in (good, bad)]
    if not all(map(len, groups)):
        return False
    apart = Difference.of(*groups)
    return apart.p_value < 0.01 and apart.mean > evidence.scale / 4


def too_few_seeds(evidence: Evidence) -> Finding | None:
    if evidence.seeds >= ENOUGH_SEEDS:
        return None
    missed = 1 - 0.05 ** (1 / evidence.seeds)
    count = "1 seed" if evidence.seeds == 1 else f"{evidence.seeds} seeds"
    return finding(
        "too-few-seeds",
        0.0,
        f"With {count}, an outcome that occurs in up to {missed:.0%} of runs may have been missed.",
        "Run more: --seeds 30.",
        seeds=evidence.seeds,
        may_miss=missed,
    )


# Where stakes are equal, the earlier ranks higher.
CHECKS = (
    diverged,
    needs_chance,
    step_limit,
    never_finishes,
    seed_dependent,
    cause,
    exploration_premium,
    untried_hazard,
    too_few_seeds,
)
# What is no news beside each of these.
EXPLAINED = {
    "diverged": ("local-optimum", "still-improving", "noisy-values", "exploration-premium"),
    "needs-chance": ("never-finishes", "local-optimum", "still-improving", "noisy-values"),
}

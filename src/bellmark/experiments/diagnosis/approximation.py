"""The findings that only a learner with features can have."""

import numpy as np

from bellmark.core.finding import Finding
from bellmark.experiments.diagnosis.evidence import Evidence, finding, short

MUCH_BETTER = 0.15  # of the scale
MOST_ACTIONS = 4


def diverged(evidence: Evidence) -> Finding | None:
    failed = evidence.records.figures.get("diverged", np.zeros(1, bool))
    if not failed.any():
        return None
    after, settings = float(np.median(evidence["steps"][failed])), evidence.settings
    message = (
        f"Training diverged in {evidence.of_seeds(failed.sum())}, typically after {after:,.0f} "
        "steps: the function grew far beyond any possible return. Each such seed was stopped "
        "there, and is scored as it then stood."
    )
    remedy = "Lower --alpha."
    if settings.get("target_network") is False:
        remedy = "Switch the target network back on, or lower --alpha."
    elif evidence.arm.plan.learner.name in ("q-learning", "dqn"):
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

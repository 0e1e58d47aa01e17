"""Models made from another by dropping pairs or changing numbers. States keep their numbers."""

from dataclasses import replace
from typing import Any

import numpy as np

from bellmark.core.arrays import Array, Floats, Mask
from bellmark.model.mdp import MDP, running_total

OF_PAIRS = "pair_action", "pair_reward", "reward_noise"
OF_OUTCOMES = "probability", "next_state", "successor", "outcome_reward"


def keeping(mdp: MDP, pairs: Mask) -> MDP:
    """Only the pairs of the mask. A state that is left with none is worth 0, like an ending."""
    if pairs.all():
        return mdp
    return replace(
        mdp,
        first_pair=running_total(pairs)[mdp.first_pair],
        first_outcome=running_total(np.diff(mdp.first_outcome)[pairs]),
        **_selected(mdp, OF_PAIRS, pairs),
        **_selected(mdp, OF_OUTCOMES, mdp.per_outcome(pairs)),
    )


def paying(mdp: MDP, rewards: Floats) -> MDP:
    """The same dynamics with these (outcomes,) rewards."""
    return replace(mdp, outcome_reward=rewards, pair_reward=expected(mdp, rewards))


def paying_pairs(mdp: MDP, rewards: Floats) -> MDP:
    """The same dynamics with these (pairs,) rewards."""
    return replace(mdp, outcome_reward=None, pair_reward=rewards)


def with_chances(mdp: MDP, chances: Floats) -> MDP:
    """The same outcomes with other probabilities, less those that have become impossible."""
    changed = replace(mdp, probability=chances.copy())
    if mdp.outcome_reward is not None:
        changed = paying(changed, mdp.outcome_reward)
    if (possible := chances > 0).all():
        return changed
    first_outcome = running_total(possible)[mdp.first_outcome]
    kept = _selected(changed, OF_OUTCOMES, possible)
    return replace(changed, first_outcome=first_outcome, **kept)


def expected(mdp: MDP, of_outcomes: Array) -> Floats:
    """(pairs,) the mean of a figure over each pair's outcomes."""
    return np.add.reduceat(mdp.probability * of_outcomes, mdp.first_outcome[:-1])


def _selected(mdp: MDP, names: tuple[str, ...], kept: Mask) -> dict[str, Any]:
    return {name: array[kept] for name in names if (array := getattr(mdp, name)) is not None}

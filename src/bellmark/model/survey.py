"""The passes over all outcomes that building a model needs."""

import numpy as np

from bellmark.core.arrays import Floats, Indices, Mask
from bellmark.core.compiled import kernel


@kernel
def survey(
    pair_state: Indices,
    first_outcome: Indices,
    next_state: Indices,
    probability: Floats,
    outcome_reward: Floats,
    pair_reward: Floats,
    total: Floats,
    active: Mask,
    pairs: Indices,
) -> tuple[float, bool]:
    """Fill in each pair's `total` probability, each state's `pairs`, and if it moves or pays.

    Unless `outcome_reward` is empty, also fill in the expected `pair_reward`. Returns the least
    probability, and whether the outcomes of some pair pay different rewards.
    """
    least, varied = 1.0, False
    for pair in range(len(pair_state)):
        begin, end = np.uint64(first_outcome[pair]), np.uint64(first_outcome[pair + 1])
        mass, smallest = 0.0, 1.0
        for outcome in range(begin, end):
            mass += probability[outcome]
            smallest = probability[outcome] if probability[outcome] < smallest else smallest
        total[pair] = mass
        least = smallest if smallest < least else least
        differs = False
        if len(outcome_reward) and begin < end:
            expected = 0.0
            for outcome in range(begin, end):
                expected += probability[outcome] * outcome_reward[outcome]
                differs |= outcome_reward[outcome] != outcome_reward[begin]
            pair_reward[pair] = expected / mass if differs else outcome_reward[begin]
            varied |= differs
        state = pair_state[pair]
        pairs[state] += 1
        if pair_reward[pair] != 0:
            active[state] = True
        elif not active[state]:
            for outcome in range(begin, end):
                pays = differs and outcome_reward[outcome] != 0
                if probability[outcome] > 0 and (pays or next_state[outcome] != state):
                    active[state] = True
    return least, varied


@kernel
def redirect(next_state: Indices, ends: Mask, successor: Indices) -> None:
    """Fill in `successor`: the next state, or S where that state ends the episode."""
    for outcome in range(len(next_state)):
        state = next_state[outcome]
        successor[outcome] = len(ends) if ends[np.uint32(state)] else state

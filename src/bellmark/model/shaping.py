"""Potential-based shaping (Ng, Harada and Russell, 1999)."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bellmark.core.arrays import Floats
from bellmark.core.errors import BellmarkError, check_number
from bellmark.model.altering import paying
from bellmark.model.choose import state_numbers
from bellmark.model.mdp import MDP


def shape(mdp: MDP, potential: Any, *, zero_terminals: bool = True) -> MDP:
    """The problem with `gamma * potential(next_state) - potential(state)` added to each reward.

    `potential` is S numbers, a function of the state's label, or a mapping from labels, where
    states left out have 0. It counts as 0 wherever an episode ends, so every value falls by its
    state's potential and the optimal policies stay the same. That holds for this gamma only.
    `zero_terminals=False` makes the common mistake of paying the potential at an ending too.
    """
    if not isinstance(mdp, MDP):
        raise BellmarkError(f"Shaping needs a model with a table of transitions, not {mdp!r}.")
    if mdp.horizon is not None:
        raise BellmarkError(
            "Shaping would change the best policy under a horizon, because the last step would "
            "keep its potential. Remove the horizon, or make the time left a field of the state."
        )
    height = _heights(mdp, potential)
    ahead = np.append(height, 0)[mdp.successor if zero_terminals else mdp.next_state]
    bonus = mdp.gamma * ahead - mdp.per_outcome(height[mdp.pair_state])
    return paying(mdp, mdp.rewards + bonus)


def _heights(mdp: MDP, potential: Any) -> Floats:
    if callable(potential):
        potential = [potential(mdp.states[state]) for state in range(mdp.n_states)]
    elif isinstance(potential, Mapping):
        given = [check_number(f"The potential of {key!r}", potential[key]) for key in potential]
        states = state_numbers(mdp.states, "potential", potential)
        potential = np.zeros(mdp.n_states)
        potential[states] = given
    try:
        height = np.array(potential, float).reshape(mdp.n_states)
    except (TypeError, ValueError, OverflowError):
        raise BellmarkError(
            f"A potential is {mdp.n_states:,} numbers, a mapping from states to numbers, or a "
            "function that gives a number for a state."
        ) from None
    for state in np.flatnonzero(~np.isfinite(height))[:1]:
        label = mdp.states.text(state)
        raise BellmarkError(f"The potential of state {label!r} is {height[state]}, not finite.")
    return height

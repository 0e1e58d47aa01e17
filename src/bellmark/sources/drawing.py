"""Giving a map to a model that was not built from one."""

from dataclasses import replace

import numpy as np

from bellmark.core.errors import BellmarkError
from bellmark.model.mdp import MDP, GridLayout


def with_map(mdp: MDP, map: str, arrows: str) -> MDP:
    """The same model, to be drawn on `map`, with one character of `arrows` for each action.

    The fields `row` and `column` place each state. Without them, the cells that are not `#` are
    the states in reading order.
    """
    rows = tuple(map.split()) if isinstance(map, str) and isinstance(arrows, str) else ()
    if len({len(row) for row in rows}) != 1 or len(arrows) != mdp.n_actions:
        raise BellmarkError(f"Give the text of a map with equal rows, and {mdp.n_actions} arrows.")
    state_at = np.full((len(rows), len(rows[0])), -1, np.int32)
    fields = mdp.states.columns
    try:
        if {"row", "column"} <= set(fields):
            cells = np.ravel_multi_index((fields["row"], fields["column"]), state_at.shape)
        else:
            cells = np.flatnonzero(np.array(list("".join(rows))) != "#")
        state_at.ravel()[cells] = np.arange(mdp.n_states)
    except (TypeError, ValueError):
        state_at[:] = -1
    if np.count_nonzero(state_at >= 0) != mdp.n_states:
        raise BellmarkError(f"The map must have a cell for each of the {mdp.n_states:,} states.")
    return replace(mdp, grid=GridLayout(rows, state_at, arrows))

"""Policies and values, drawn on the map of a grid problem."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from rich.text import Text

from bellmark.core.arrays import Floats, Mask
from bellmark.model.mdp import MDP
from bellmark.views.text import WIDTH, line, width_of

if TYPE_CHECKING:
    from bellmark.experiments.subject import Subject

MOST_ROWS = 40
WRONG_MARK = "!"


def policy_map(mdp: "MDP | Subject", chosen: Mask, wrong: Mask | None = None) -> list[Text]:
    """An arrow for each action of the (S, A) `chosen`, and a mark on the `wrong` states.

    There are no lines when the problem is no grid, or too large for the screen.
    """

    def arrows(state: int) -> Text:
        assert mdp.grid is not None
        drawn = "".join(mdp.grid.arrows[action] for action in np.flatnonzero(chosen[state]))
        if wrong is not None and wrong[state]:
            return line(drawn + WRONG_MARK, "bold red")
        return line(drawn or "·")

    return _draw(mdp, arrows, right_align=False)


def value_map(mdp: MDP, values: Floats) -> list[Text]:
    """Each state's value, with as many decimals as fit. No lines if even whole numbers do not."""
    largest = abs(values[np.isfinite(values)]).max(initial=0)
    most = 0 if np.allclose(values, values.round(), 0, 1e-5) else 3 if largest < 100 else 1
    nudged = values * (1 + 1e-12)  # so that 7.075 rounds up, as it does by hand

    def written(decimals: int, state: int) -> Text:
        return line(f"{nudged[state]:z.{decimals}f}")

    for decimals in range(most, -1, -1):
        informative = decimals == most or largest * 10**decimals >= 5
        if informative and (lines := _draw(mdp, partial(written, decimals), right_align=True)):
            return lines
    return []


def prizes(mdp: "MDP | Subject") -> Floats:
    """(S,) the most that is paid for ending in each state; NaN where nothing is known to end."""
    paid = np.full(len(mdp.states), np.nan)
    if isinstance(mdp, MDP):
        np.fmax.at(paid, mdp.next_state[mdp.terminated], mdp.rewards[mdp.terminated])
    return paid


def _draw(mdp: "MDP | Subject", cell_of: Callable[[int], Text], *, right_align: bool) -> list[Text]:
    grid = mdp.grid
    if grid is None or len(grid.rows) > MOST_ROWS or grid.state_at.shape[1] > WIDTH // 2:
        return []
    terminal = mdp.terminal
    cells = [
        [
            line(character, "dim" if state < 0 else "bold")
            if state < 0 or terminal[state] or character in grid.impassable
            else cell_of(state)
            for character, state in zip(characters, states, strict=True)
        ]
        for characters, states in zip(grid.rows, grid.state_at.tolist(), strict=True)
    ]
    widths = [width_of(column) for column in zip(*cells, strict=True)]
    # Even columns read best; a wide map gives that up, and then the wider gap.
    for sizes, gap in ([max(widths)] * len(widths), 2), (widths, 2), (widths, 1):
        if sum(sizes) + gap * (len(sizes) - 1) <= WIDTH:
            for row in cells:
                for cell, size in zip(row, sizes, strict=True):
                    cell.align("right" if right_align else "left", size)
            return [Text(" " * gap).join(row) for row in cells]
    return []

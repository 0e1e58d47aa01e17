"""Grids of Sutton and Barto whose moves a legend cannot express."""

from typing import NamedTuple

from bellmark.core.errors import check_flag
from bellmark.model.mdp import MDP
from bellmark.sources.drawing import with_map
from bellmark.sources.function import from_function
from bellmark.worlds.world import Outcomes, world

MOVES = {"up": (-1, 0), "down": (1, 0), "left": (0, -1), "right": (0, 1)}
DIAGONALS = {"up-left": (-1, -1), "up-right": (-1, 1), "down-left": (1, -1), "down-right": (1, 1)}
ARROWS = "↑↓←→↖↗↙↘"
WIND = (0, 0, 0, 1, 1, 1, 2, 2, 1, 0)  # cells upward, in each column


class Cell(NamedTuple):
    row: int
    column: int


@world("The textbook grid with two jumps and no ending")
def grid_5x5() -> MDP:
    """Example 3.5: any move from A or B jumps to a or b, and a bump costs 1."""
    jumps = {Cell(0, 1): (Cell(4, 1), 10), Cell(0, 3): (Cell(2, 3), 5)}

    def step(cell: Cell, move: str) -> Outcomes:
        after = _moved(cell, *MOVES[move], corner=Cell(4, 4))
        yield 1, *jumps.get(cell, (after, -1 if after == cell else 0))

    mdp = from_function(step, start=_cells(5, 5), actions=[*MOVES], gamma=0.9)
    return with_map(mdp, ".A.B. ..... ...b. ..... .a...", ARROWS[:4])


@world("A crosswind pushes each move upward")
def windy(kings_moves: bool = False) -> MDP:
    """Example 6.5: the wind of the column that a move leaves pushes it upward."""
    moves = MOVES | DIAGONALS if check_flag("kings_moves", kings_moves) else MOVES

    def step(cell: Cell, move: str) -> Outcomes:
        down, right = moves[move]
        yield 1, _moved(cell, down - WIND[cell.column], right, corner=Cell(6, 9)), -1

    mdp = from_function(
        step,
        start=Cell(3, 0),
        states=_cells(7, 10),
        actions=[*moves],
        terminal=Cell(3, 7),
        goal=Cell(3, 7),
        gamma=1,
        max_steps=10_000,
    )
    calm = ".......... " * 3
    return with_map(mdp, f"{calm} S......G.. {calm}", ARROWS[: len(moves)])


def _moved(cell: Cell, down: int, right: int, corner: Cell) -> Cell:
    return Cell(
        min(max(cell.row + down, 0), corner.row), min(max(cell.column + right, 0), corner.column)
    )


def _cells(rows: int, columns: int) -> list[Cell]:
    return [Cell(row, column) for row in range(rows) for column in range(columns)]

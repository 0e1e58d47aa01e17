"""The states that lie over two fields of a structured state, with the other fields held still."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

from bellmark.core.arrays import Array, Floats, Indices
from bellmark.core.errors import BellmarkError, check_choice
from bellmark.core.typed import as_typed

if TYPE_CHECKING:
    from bellmark.experiments.subject import Subject
    from bellmark.model.mdp import MDP

Drawn: TypeAlias = "MDP | Subject"

MOST_CELLS = 4_000_000


class Plane(NamedTuple):
    state_at: Indices  # (y, x) with -1 where there is no state
    axes: dict[str, list[str]]  # the field along x and the one along y, each with its values
    held: dict[str, str]  # every other field, with its value


def start_of(mdp: Drawn) -> Floats:
    """(S,) the chance of starting in each state; zeros where a stored run does not say."""
    start = getattr(getattr(mdp, "problem", mdp), "start", np.zeros(0))
    return np.pad(start, (0, len(mdp.states) - len(start)))


def plane(mdp: Drawn, fields: Sequence[str], held: Mapping[str, object]) -> Plane:
    """By default, the two fields with the most values, and the others as at the start."""
    levels = {name: _levels(column) for name, column in mdp.states.columns.items()}
    for name in (*fields, *held):
        check_choice("field", name, levels)
    free = sorted(levels.keys() - held.keys(), key=lambda name: (-len(levels[name][0]), name))
    fields = fields or (free[:2] if mdp.grid is None else sorted(free))  # column, and then row
    if len(set(fields) - held.keys()) != 2 or len(fields) != 2:
        raise BellmarkError(f"Name two fields to draw, and hold neither, of {', '.join(levels)}.")
    inside, start, stills = np.ones(len(mdp.states), bool), int(start_of(mdp).argmax()), {}
    for name in (name for name in levels if name not in fields):
        texts, level = levels[name]
        stills[name] = texts[level[start]] if name not in held else as_typed(held[name])
        inside &= level == texts.index(check_choice(f"value of {name}", stills[name], texts))
    (x_texts, x), (y_texts, y) = (levels[name] for name in fields)
    if len(x_texts) * len(y_texts) > MOST_CELLS:
        raise BellmarkError(f"{' and '.join(fields)} have too many values to draw. Name others.")
    state_at = np.full((len(y_texts), len(x_texts)), -1)
    state_at[y[inside], x[inside]] = np.flatnonzero(inside)
    return Plane(state_at, dict(zip(fields, (x_texts, y_texts), strict=True)), stills)


def _levels(column: Array) -> tuple[list[str], Indices]:
    """A field's distinct values in order, as text, and each state's place among them."""
    values, level = np.unique(
        column.astype(str) if column.dtype == object else column, return_inverse=True
    )
    return list(map(as_typed, values.tolist())), level

"""Values and policies over two fields of a structured state, with the other fields held still."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.patches import Patch

from bellmark.core.arrays import Array, Floats, Indices
from bellmark.core.errors import BellmarkError, check_choice
from bellmark.core.typed import as_typed
from bellmark.views.figures.base import COLOURS, label, legend, literal, slant
from bellmark.views.figures.maps import Drawn, colour_bar, paint, scale_of, start_of

MOST_CELLS = 4_000_000


def policy_over_fields(ax: Axes, mdp: Drawn, policy: Indices, /, *fields: str, **held: Any) -> None:
    """The (S,) policy's action at each value of two fields."""
    state_at = _plane(ax, mdp, "Policy", fields, held)
    acts = (state_at >= 0) & ~mdp.terminal[state_at]
    used = np.unique(policy[state_at][acts])
    cells = np.where(acts, np.searchsorted(used, policy[state_at]), np.nan)
    names = [literal(mdp.actions.text(action), 18) for action in used]
    few = len(used) <= 4
    colours = ListedColormap(COLOURS[: len(used) or 1]) if few else colormaps["cividis"]
    painted = paint(ax, cells, colours, Normalize(-0.5, max(len(used), 1) - 0.5))
    if not few:
        ticks = _spread(len(used))
        bar = ax.figure.colorbar(painted, cax=ax.inset_axes((1.03, 0, 0.035, 1)), label="action")
        bar.set_ticks(ticks, labels=[names[tick] for tick in ticks])
    elif names:
        legend(ax, [Patch(color=COLOURS[at], label=name) for at, name in enumerate(names)], 4)
    ax.set_ylim(-0.5, len(cells) - 0.5)


def values_over_fields(
    ax: Axes, mdp: Drawn, values: Floats, title: str, /, *fields: str, **held: Any
) -> None:
    state_at = _plane(ax, mdp, title, fields, held)
    cells = np.where((state_at >= 0) & ~mdp.terminal[state_at], values[state_at], np.nan)
    colour_bar(ax, paint(ax, cells, colormaps["viridis"], scale_of(cells)), "value")
    ax.set_ylim(-0.5, len(cells) - 0.5)


def _plane(
    ax: Axes, mdp: Drawn, title: str, fields: Sequence[str], held: Mapping[str, Any]
) -> Indices:
    """Label the axes, and return the state at each point, or -1."""
    levels = {name: _levels(column) for name, column in mdp.states.columns.items()}
    for name in (*fields, *held):
        check_choice("field", name, levels)
    free = sorted(levels.keys() - held.keys(), key=lambda name: (-len(levels[name][0]), name))
    fields = fields or free[:2]
    if len(set(fields) - held.keys()) != 2 or len(fields) != 2:
        raise BellmarkError(f"Name two fields to draw, and hold neither, of {', '.join(levels)}.")
    inside, start, stills = np.ones(len(mdp.states), bool), int(start_of(mdp).argmax()), []
    for name in (name for name in levels if name not in fields):
        texts, level = levels[name]
        at = texts[level[start]] if name not in held else as_typed(held[name])
        inside &= level == texts.index(check_choice(f"value of {name}", at, texts))
        stills.append(f"{literal(name)} {literal(at, 14)}")
    (x_texts, x), (y_texts, y) = (levels[name] for name in fields)
    if len(x_texts) * len(y_texts) > MOST_CELLS:
        raise BellmarkError(f"{' and '.join(fields)} have too many values to draw. Name others.")
    state_at = np.full((len(y_texts), len(x_texts)), -1)
    state_at[y[inside], x[inside]] = np.flatnonzero(inside)
    title += f" at {', '.join(stills)}" * bool(stills)
    label(ax, textwrap.fill(title, 52), *map(literal, fields))
    for axis, texts in (ax.xaxis, x_texts), (ax.yaxis, y_texts):
        ticks = _spread(len(texts))
        names = [literal(texts[tick], 12) for tick in ticks]
        axis.set_ticks(ticks, names, **slant(names) if axis is ax.xaxis else {})
    return state_at


def _levels(column: Array) -> tuple[list[str], Indices]:
    """A field's distinct values in order, as text, and each state's place among them."""
    values, level = np.unique(
        column.astype(str) if column.dtype == object else column, return_inverse=True
    )
    return list(map(as_typed, values.tolist())), level


def _spread(count: int) -> list[int]:
    return list(range(0, count, -(-count // 11)))

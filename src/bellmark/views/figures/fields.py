"""Values and policies over two fields of a structured state, or over its steps."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.patches import Patch

from bellmark.core.arrays import Floats, Indices
from bellmark.views.figures.base import COLOURS, label, legend, literal, name_ticks, spread_over
from bellmark.views.figures.maps import colour_bar, paint, scale_of
from bellmark.views.figures.plane import Drawn, plane

MOST_TICKS = 11
MOST_NAMED = 6  # actions in a legend; more get a scale of colours


def policy_over_fields(
    ax: Axes, mdp: Drawn, policy: Indices, title: str, /, *fields: str, **held: Any
) -> None:
    """The (S,) policy's action at each value of two fields."""
    state_at = _labelled_plane(ax, mdp, title, fields, held)
    paint_actions(ax, mdp, np.where(state_at >= 0, policy[state_at], -1))
    _orient(ax, mdp, len(state_at))


def values_over_fields(
    ax: Axes, mdp: Drawn, values: Floats, title: str, /, *fields: str, **held: Any
) -> None:
    state_at = _labelled_plane(ax, mdp, title, fields, held)
    cells = np.where(state_at >= 0, values[state_at], np.nan)
    colour_bar(ax, paint(ax, cells, colormaps["viridis"], scale_of(cells)), "value")
    _orient(ax, mdp, len(state_at))


def paint_actions(ax: Axes, mdp: Drawn, actions: Indices) -> None:
    """A colour for each action in a (rows, columns) array, and none for -1."""
    used = np.unique(actions[actions >= 0])
    cells = np.where(actions >= 0, np.searchsorted(used, actions), np.nan)
    few = len(used) <= MOST_NAMED
    colours = ListedColormap(COLOURS[: len(used) or 1]) if few else colormaps["cividis"]
    painted = paint(ax, cells, colours, Normalize(-0.5, max(len(used), 1) - 0.5))
    shown = spread_over(len(used), MOST_TICKS)
    names = [literal(mdp.actions.text(used[at]), 18) for at in shown]
    if not few:
        colour_bar(ax, painted, "action").set_ticks(shown, labels=names)
    elif names:
        legend(ax, [Patch(color=COLOURS[at], label=name) for at, name in enumerate(names)])


def _orient(ax: Axes, mdp: Drawn, rows: int) -> None:
    """Values rise up the page, but for the rows of a map."""
    ax.set_ylim((-0.5, rows - 0.5) if mdp.grid is None else (rows - 0.5, -0.5))


def _labelled_plane(
    ax: Axes, mdp: Drawn, title: str, fields: Sequence[str], held: Mapping[str, Any]
) -> Indices:
    """Label the axes, and return the state at each point, or -1 where none has an action."""
    state_at, axes, stills = plane(mdp, fields, held)
    where = ", ".join(f"{literal(name)}={literal(value, 14)}" for name, value in stills.items())
    title += f", where {where}" * bool(where)
    label(ax, textwrap.fill(title, 52, break_long_words=False), *map(literal, axes))
    for axis, texts in zip((ax.xaxis, ax.yaxis), axes.values(), strict=True):
        name_ticks(axis, len(texts), texts.__getitem__, MOST_TICKS, 12)
    return np.where(mdp.terminal[state_at], -1, state_at)

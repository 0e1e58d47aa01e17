"""A number for each state, or for each state and action, in the form that suits the problem."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import MaxNLocator

from bellmark.core.arrays import Floats, Indices, Mask
from bellmark.model.labels import Labels
from bellmark.views.figures.base import (
    BLUE,
    RED,
    compact,
    label,
    literal,
    name_ticks,
    nothing_to_draw,
    short_numbers,
)
from bellmark.views.figures.fields import paint_actions, values_over_fields
from bellmark.views.figures.maps import (
    colour_bar,
    grid_map,
    grid_q,
    has_wedges,
    inks,
    paint,
    scale_of,
)
from bellmark.views.figures.plane import Drawn
from bellmark.views.problem import action_names

MOST_BARS = 16
MOST_POINTS = 2_000


def state_values(
    ax: Axes, mdp: Drawn, values: Floats, chosen: Mask, title: str, /, *fields: str, **held: Any
) -> None:
    """(S,) values with the (S, A) `chosen` actions: a map, two fields, bars or a line."""
    live = np.flatnonzero(~mdp.terminal)
    structured = len(mdp.states.columns) > 1 and mdp.grid is None and len(live) > MOST_BARS
    if fields or held or structured:
        values_over_fields(ax, mdp, values, title, *fields, **held)
        return
    label(ax, title)
    if mdp.grid is not None:
        grid_map(ax, mdp, values, "value", chosen=chosen)
    elif len(live) <= MOST_BARS:
        _bars(ax, mdp, live, values, "value")
        names = [literal(action_names(mdp, chosen[state], 2), 20) for state in live]
        beside = ax.secondary_yaxis("right", ylabel="action")
        beside.set_ticks(range(len(live)), names)
        beside.tick_params(length=0)
        beside.spines[:].set_visible(False)
    else:
        _line(ax, mdp, live, values, "value")


def state_actions(ax: Axes, mdp: Drawn, chosen: Mask, title: str) -> None:
    """A dot for each of the (S, A) `chosen` actions, for states that have a single field."""
    states = _sample(np.flatnonzero(~mdp.terminal))
    ax.plot(*np.nonzero(chosen[states]), ".", color=BLUE, ms=6 if len(states) < 120 else 2.5)
    _name_ticks(ax.xaxis, mdp.states, states, 7, 14)
    _name_ticks(ax.yaxis, mdp.actions, np.arange(mdp.n_actions), 11, 18)
    label(ax, title, _fields(mdp), "action")
    ax.set_ylim(-0.6, mdp.n_actions - 0.4)
    ax.grid(axis="y")


def actions_over_steps(ax: Axes, mdp: Drawn, policy: Indices) -> None:
    """The (steps, S) policy. States with no order give way to those whose action changes most."""
    states: Indices = np.flatnonzero(~mdp.terminal)
    title = "Policy at each step"
    if len(states) > MOST_BARS and len(mdp.states.columns) > 1:
        seen = policy[:: -(-len(policy) // 100), states]
        changes = np.count_nonzero(seen != seen[0], axis=0)
        title += f": {MOST_BARS} of {len(states):,} states"
        states = np.sort(states[np.argsort(-changes, kind="stable")[:MOST_BARS]])
    if not len(states := _sample(states)):
        nothing_to_draw(ax, title, "No state has an action")
        return
    stride = -(-len(policy) // MOST_POINTS)
    paint_actions(ax, mdp, policy[::stride, states].T)
    ax.xaxis.set_major_locator(MaxNLocator(8, integer=True, min_n_ticks=1))
    ax.xaxis.set_major_formatter(lambda column, _: compact(column * stride))
    _name_ticks(ax.yaxis, mdp.states, states, MOST_BARS, 22)
    label(ax, title, "step", _fields(mdp))


def state_amounts(
    ax: Axes,
    mdp: Drawn,
    amounts: Floats,
    title: str,
    meaning: str,
    *,
    harmful: bool = False,
    marked: Mask | None = None,
) -> None:
    """(S,) amounts that are at least 0, such as visits or losses: a map, or the largest as bars."""
    if not (amounts > 0).any():
        nothing_to_draw(ax, title, "None in any state")
    elif mdp.grid is not None:
        label(ax, title)
        colours = "YlOrBr" if harmful else "Blues"
        grid_map(ax, mdp, amounts, meaning, marked=marked, colours=colours, amounts=True)
    else:
        count = np.count_nonzero(amounts > 0)
        largest = np.argsort(-amounts, kind="stable")[: min(count, MOST_BARS)]
        label(ax, title + f": top {MOST_BARS} of {count:,}" * bool(count > MOST_BARS))
        _bars(ax, mdp, largest, amounts, meaning, colour=RED if harmful else BLUE)


def action_values(ax: Axes, mdp: Drawn, q: Floats, title: str) -> None:
    """The (S, A) table: in wedges on a small map, and otherwise as a row for each state."""
    label(ax, title)
    if has_wedges(mdp):
        grid_q(ax, mdp, q)
        return
    if mdp.grid is not None and mdp.n_actions <= 9:
        _maps_by_action(ax, mdp, q)
        return
    live = _sample(np.flatnonzero(~mdp.terminal))
    if not len(live):
        nothing_to_draw(ax, title, "No state has an action")
        return
    cells = q[live]
    painted = paint(ax, cells, colormaps["viridis"], scale_of(cells))
    colour_bar(ax, painted, "action value")
    ax.set(xlabel="action", ylabel=_fields(mdp))
    _name_ticks(ax.yaxis, mdp.states, live, MOST_BARS, 22)
    _name_ticks(ax.xaxis, mdp.actions, np.arange(mdp.n_actions), 7, 14)
    if len(live) <= MOST_BARS and mdp.n_actions <= 7:
        ink = inks(painted, cells)
        for row, column in np.argwhere(np.isfinite(cells)):
            text = compact(cells[row, column], 3)
            ax.text(column, row, text, color=ink[row, column], ha="center", va="center", size=8)


def _maps_by_action(ax: Axes, mdp: Drawn, q: Floats) -> None:
    assert mdp.grid is not None
    stride = -(-max(mdp.grid.state_at.shape) // 400)
    state_at = mdp.grid.state_at[::stride, ::stride]
    cells = np.where(((state_at >= 0) & ~mdp.terminal[state_at])[..., None], q[state_at], np.nan)
    across, scale = int(np.ceil(np.sqrt(mdp.n_actions))), scale_of(cells)
    down = -(-mdp.n_actions // across)
    for action in range(mdp.n_actions):
        row, column = divmod(action, across)
        corner = column / across, 1 - (row + 1) / down
        panel = ax.inset_axes((*corner, 0.96 / across, 1 / down - 0.075))
        painted = paint(panel, cells[..., action], colormaps["viridis"], scale)
        panel.set_title(literal(mdp.actions.text(action)), size=9, weight="normal", pad=2)
        panel.set_axis_off()
    colour_bar(ax, painted, "action value")
    ax.set_axis_off()


def _bars(
    ax: Axes,
    mdp: Drawn,
    states: Indices,
    values: Floats,
    meaning: str,
    colour: str = BLUE,
) -> None:
    shown = values[states]
    bars = ax.barh(range(len(states)), np.where(np.isfinite(shown), shown, 0), 0.7, color=colour)
    ax.bar_label(bars, [compact(value, 3) for value in shown], padding=3, size=8)
    _name_ticks(ax.yaxis, mdp.states, states, MOST_BARS, 22)
    ax.set(xlabel=meaning, ylabel=_fields(mdp), ylim=(max(len(states), 4) - 0.4, -0.6))
    ax.use_sticky_edges = bool((shown > 0).any())  # else leave room for a label right of 0
    ax.margins(x=0.18)
    ax.xaxis.set_major_formatter(short_numbers())


def _line(ax: Axes, mdp: Drawn, states: Indices, values: Floats, meaning: str) -> None:
    states = _sample(states)
    ax.plot(values[states], ".", color=BLUE, ms=6 if len(states) < 120 else 2.5)
    _name_ticks(ax.xaxis, mdp.states, states, 7, 14)
    ax.set(xlabel=_fields(mdp), ylabel=meaning)
    ax.grid(axis="y")


def _sample(states: Indices) -> Indices:
    return states[:: -(-len(states) // MOST_POINTS) or 1]


def _name_ticks(axis: Axis, labels: Labels, numbers: Indices, most: int, width: int) -> None:
    name_ticks(axis, len(numbers), lambda at: labels.text(numbers[at]), most, width)


def _fields(mdp: Drawn) -> str:
    return literal(", ".join(mdp.states.columns), 48)

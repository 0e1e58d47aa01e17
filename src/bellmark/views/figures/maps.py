"""Numbers and policies on the map of a grid, at any size."""

import math
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colorbar import Colorbar
from matplotlib.colors import ListedColormap, LogNorm, Normalize
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator

from bellmark.core.arrays import Array, Floats, Mask
from bellmark.model.mdp import GridLayout
from bellmark.views.figures.base import RED, SIZE, TICKS, compact, literal, short_numbers
from bellmark.views.figures.plane import Drawn, start_of
from bellmark.views.grid import prizes

HEADINGS = dict(zip("↖↑↗←·→↙↓↘", [(x, y) for y in (-1, 0, 1) for x in (-1, 0, 1)], strict=True))
MOST_NUMBERED = 13  # cells along a side, for numbers in them
MOST_ARROWS = 32  # along a side; a larger map shows an even sample
MOST_VECTOR_CELLS = 500  # more are drawn as a picture
WALL, BLANK, DARK, LIGHT = "#4a4f5a", "#dfe2e7", "#14171f", "#ffffff"


def map_size(mdp: Drawn) -> tuple[float, float]:
    """Inches that suit the shape of the map, if there is one."""
    if mdp.grid is None:
        return SIZE
    rows, columns = mdp.grid.state_at.shape
    return SIZE[0], float(np.clip(4.0 * rows / columns + 0.95, 1.9, SIZE[1] + 0.6 * (rows > 8)))


def scale_of(values: Floats, *, amounts: bool = False) -> Normalize:
    """`amounts` are above 0. Their scale starts at 0, or is logarithmic if they differ widely."""
    finite = values[np.isfinite(values)]
    low, high = (finite.min(), finite.max()) if len(finite) else (1.0, 1.0)
    if amounts:
        return LogNorm(max(low, high / 1e6), high) if high > 100 * low else Normalize(0, high)
    return Normalize(low, high) if high - low > 1e-9 * abs(high) else Normalize(low - 1, high + 1)


def paint(ax: Axes, cells: Array, colours: Any, scale: Normalize | None = None) -> Any:
    """A (rows, columns) array, with row 0 on top and cell centres at whole numbers."""
    if cells.size > MOST_VECTOR_CELLS:
        return ax.imshow(cells, colours, scale, aspect="auto", interpolation_stage="rgba")
    edges = [np.arange(count + 1) - 0.5 for count in cells.shape[::-1]]
    ax.set_ylim(len(cells) - 0.5, -0.5)
    masked = np.ma.masked_invalid(cells)
    return ax.pcolormesh(*edges, masked, cmap=colours, norm=scale, edgecolors="face", lw=0.3)


def colour_bar(ax: Axes, painted: Any, meaning: str) -> Colorbar:
    bar = ax.figure.colorbar(painted, cax=ax.inset_axes((1.03, 0, 0.035, 1)), label=meaning)
    bar.formatter = short_numbers()
    bar.minorticks_off()
    if isinstance(bar.locator, MaxNLocator):
        bar.locator.set_params(nbins=TICKS)
    bar.outline.set_visible(False)
    return bar


def inks(painted: Any, values: Floats) -> Array:
    """For each value, the colour that shows on its cell."""
    brightness = painted.to_rgba(np.nan_to_num(values, posinf=0, neginf=0))[..., :3] @ [3, 6, 1]
    return np.where(np.isfinite(values) & (brightness < 5), LIGHT, DARK)


def grid_map(
    ax: Axes,
    mdp: Drawn,
    values: Floats,
    meaning: str,
    *,
    chosen: Mask | None = None,
    marked: Mask | None = None,
    colours: str = "viridis",
    amounts: bool = False,
) -> None:
    """(S,) values in colour, the (S, A) `chosen` actions as arrows, and `marked` states boxed."""
    grid, stands = _floor(ax, mdp)
    cells = np.where(stands, values[grid.state_at], np.nan)
    shown = np.where(cells > 0, cells, np.nan) if amounts else cells
    scale = scale_of(shown, amounts=amounts)
    painted = paint(ax, shown, colormaps[colours], scale)
    colour_bar(ax, painted, meaning)
    side = max(cells.shape)
    if side <= MOST_NUMBERED:
        ink, drop = inks(painted, shown), 0 if chosen is None else 0.29
        for row, column in np.argwhere(~np.isnan(shown)):
            text = compact(cells[row, column], 3 if side < 9 else 2)
            _write(ax, column, row + drop, text, ink[row, column], min(9.5, 72 / side))
    if chosen is not None:
        _arrows(ax, grid, chosen[grid.state_at] & stands[..., None], painted, shown)
    if marked is not None and side <= MOST_ARROWS:
        for row, column in np.argwhere(stands & marked[grid.state_at]):
            corner = column - 0.46, row - 0.46
            ax.add_patch(Rectangle(corner, 0.92, 0.92, fill=False, ec=RED, lw=min(2.2, 20 / side)))


def grid_q(ax: Axes, mdp: Drawn, q: Floats) -> None:
    """Each cell cut into a wedge for each of the four moves."""
    grid, stands = _floor(ax, mdp)
    centres = np.argwhere(stands)[:, None, ::-1]
    ahead = np.array([HEADINGS[arrow] for arrow in grid.arrows]) / 2
    corners = [0 * ahead, ahead + ahead[:, ::-1], ahead - ahead[:, ::-1]]
    wedges = np.stack([centres + corner for corner in corners], axis=2).reshape(-1, 3, 2)
    values = q[grid.state_at[stands]].ravel()
    painted = PolyCollection(list(wedges), array=values, norm=scale_of(values), ec=LIGHT, lw=0.4)
    painted.set_rasterized(len(wedges) > MOST_VECTOR_CELLS)
    ax.add_collection(painted, autolim=False)
    colour_bar(ax, painted, "action value")
    if (side := max(stands.shape)) <= 5:
        places = (centres + 0.62 * ahead).reshape(-1, 2)
        for (x, y), value, ink in zip(places, values, inks(painted, values), strict=True):
            _write(ax, x, y, compact(value, 2), ink, min(9, 27 / side))


def has_wedges(mdp: Drawn) -> bool:
    grid = mdp.grid
    return grid is not None and set(grid.arrows) <= set("↑↓←→") and max(grid.state_at.shape) <= 16


def _floor(ax: Axes, mdp: Drawn) -> tuple[GridLayout, Mask]:
    """Draw the walls, the endings and the start; return the cells where the agent may stand."""
    grid = mdp.grid
    assert grid is not None
    characters = np.array(grid.rows).view("U1").reshape(grid.state_at.shape)
    is_wall, side = grid.state_at < 0, max(grid.state_at.shape)
    stands = ~(is_wall | mdp.terminal[grid.state_at] | np.isin(characters, list(grid.impassable)))
    paint(ax, is_wall.astype(float), ListedColormap([BLANK, WALL]), Normalize(0, 1))
    if side <= MOST_ARROWS:
        paid = prizes(mdp)
        for row, column in np.argwhere(~stands & ~is_wall):
            text, prize = literal(characters[row, column]), paid[grid.state_at[row, column]]
            drop = 0.2 * (side <= MOST_NUMBERED and not np.isnan(prize))
            _write(ax, column, row - drop / 2, text, DARK, min(15, 120 / side), weight="bold")
            if drop:
                text = "+" * bool(prize > 0) + compact(prize, 3)
                _write(ax, column, row + 0.29, text, DARK, min(9.5, 72 / side))
    starts = np.argwhere(~is_wall & (start_of(mdp)[grid.state_at] > 0))
    if len(starts) == 1:
        row, column = starts[0] - 0.32 * (side <= MOST_ARROWS)
        ax.plot(column, row, "o", mfc=LIGHT, mec=DARK, ms=6, zorder=5, clip_on=False)
    ax.set(xlabel="column", ylabel="row")
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    ax.set_box_aspect(float(np.clip(len(stands) / stands.shape[1], 0.12, 4)))
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    return grid, stands


def _arrows(ax: Axes, grid: GridLayout, taken: Mask, painted: Any, cells: Floats) -> None:
    side = max(cells.shape)
    stride, numbered = math.ceil(side / MOST_ARROWS), side <= MOST_NUMBERED
    sample = np.s_[stride // 2 :: stride]
    if min(cells.shape) <= stride // 2:
        return
    taken = taken[sample, sample]
    if stride > 1:  # ties would blur the flow
        taken = taken & (taken.cumsum(axis=2) == 1)
    row, column, action = np.nonzero(taken)
    alone = taken.sum(axis=2)[row, column] == 1
    row, column = row * stride + stride // 2, column * stride + stride // 2
    heading = np.array([HEADINGS.get(arrow, (0, 0)) for arrow in grid.arrows], float)[action]
    ink, moves = inks(painted, cells[row, column]), heading.any(axis=1)
    y = row - 0.12 * numbered
    for at in np.flatnonzero(~moves) if side <= MOST_ARROWS else ():
        _write(ax, column[at], y[at], literal(grid.arrows[action[at]]), ink[at], min(12, 99 / side))
    # A lone arrow is centred, and tied ones spread from the centre.
    reach = heading * stride * np.where(alone, 0.62, 0.42)[:, None] * (0.66 if numbered else 1)
    tails = np.column_stack([column, y]) - reach / 2 * alone[:, None]
    shape: Any = {"headwidth": 3.6, "headlength": 3.2, "headaxislength": 2.9, "zorder": 4}
    if moves.any():
        ax.quiver(
            *tails[moves].T,
            *reach[moves].T,
            color=ink[moves].tolist(),
            angles="xy",
            scale_units="xy",
            scale=1,
            width=stride * (0.04 if numbered else 0.075) / cells.shape[1],
            **shape,
        )


def _write(ax: Axes, x: float, y: float, text: str, ink: str, size: float, **style: Any) -> None:
    ax.text(x, y, text, color=ink, size=size, ha="center", va="center", in_layout=False, **style)

"""The optimal return against gamma or another setting, with the points where behaviour changes."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

from bellmark.auditing.scans import Scan
from bellmark.auditing.stale import Variation
from bellmark.core.arrays import Floats
from bellmark.views.audit import variation_name
from bellmark.views.figures.base import (
    BLUE,
    INK,
    MUTED,
    ORANGE,
    RED,
    label,
    legend,
    literal,
    short_numbers,
)

MOST_LABELLED, ROOM = 3, 0.2  # breakpoints, and the share of the axis that a label needs
CROWDED = 0.995  # with a gamma of interest past this, the axis counts nines
GROWTH = 50  # a return that grows this many times toward gamma 1 is drawn per step


def scan_curve(ax: Axes, scan: Scan) -> None:
    stated = scan.stated
    at, name, weight, meaning = scan.at, literal(scan.setting), np.ones_like(scan.at), "return"
    if scan.setting == "gamma":
        sizes = np.nan_to_num(abs(scan.best_return), posinf=0)
        if sizes.max(initial=0) > GROWTH * sizes[at <= 0.95].max(initial=0):
            weight, meaning = 1 - at, "return × (1 - gamma)"
        _gamma_axis(ax, [*scan.breakpoints, *(high for _, high in scan.bands), stated or 0], at)
    best, stale = scan.best_return * weight, scan.stale_return * weight
    ax.plot(at, best, color=BLUE, label="optimal", zorder=3)
    limits = ax.get_ylim()
    ax.plot(at, stale, color=ORANGE, ls=(0, (4, 1.5)), label="your optimal policy, unchanged")
    ax.set_ylim(max(ax.get_ylim()[0], limits[0] - (limits[1] - limits[0])), limits[1])
    if points := list(scan.breakpoints):
        heights = np.interp(points, at, best)
        size = 6 if len(points) < 20 else 3
        ax.plot(points, heights, "o", color=RED, ms=size, label="behaviour changes", zorder=4)
        _name_points(ax, points, heights, rises=best[-1] >= best[0])
    for number, band in enumerate(scan.bands):
        ax.axvspan(*band, color=RED, alpha=0.13, lw=0, label=None if number else "many changes")
    if stated is not None and (
        scan.setting != "gamma" or ax.get_xscale() == "linear" or stated < 1
    ):
        ax.axvline(stated, color=INK, lw=1, ls=(0, (1, 1.6)), label=f"your {name}", clip_on=False)
    label(ax, f"Value against {name}", name, meaning)
    ax.yaxis.set_major_formatter(short_numbers())
    ax.grid(axis="y")
    legend(ax)


def variations(ax: Axes, changed: Sequence[Variation], unit: str) -> None:
    """For each change of the world, the old policy's return and the best one."""
    rows = np.arange(len(changed))
    stale, best = np.array([(each.stale_return, each.best_return) for each in changed]).T
    ax.plot([stale, best], [rows, rows], color=MUTED, lw=1)
    ax.plot(best, rows, "o", color=BLUE, ms=9, label="planned again")
    ax.plot(stale, rows, "D", color=ORANGE, ms=5, label="the old policy")
    ax.set_yticks(rows, [literal(variation_name(each), 26) for each in changed])
    ax.set_ylim(len(rows) - 0.4, -0.6)
    ax.axvline(changed[0].stated_return, color=INK, lw=1, ls=(0, (1, 1.6)), label="as stated")
    label(ax, "If the world changes", unit)
    ax.grid(axis="x")
    legend(ax)


def _name_points(ax: Axes, points: Sequence[float], heights: Floats, *, rises: bool) -> None:
    """Those that stand clear of their neighbours, on the side away from the curve."""
    ax.autoscale_view(scaley=False)
    across = (ax.transData - ax.transAxes).transform(np.column_stack([points, heights]))[:, 0]
    gaps = np.diff(across, prepend=-np.inf, append=np.inf)
    for at in np.flatnonzero(np.minimum(gaps[:-1], gaps[1:]) > ROOM)[:MOST_LABELLED]:
        is_left = across[at] > (ROOM if rises else 1 - ROOM)
        ax.annotate(
            f"{points[at]:.6g}",
            (points[at], heights[at]),
            (-5 if is_left else 5, 6),
            textcoords="offset points",
            ha="right" if is_left else "left",
            size=8.5,
        )


def _gamma_axis(ax: Axes, of_interest: Sequence[float], at: Floats) -> None:
    if not any(CROWDED < gamma < 1 for gamma in of_interest):
        ax.set_xlim(0, 1)
        return
    nines = (lambda gamma: -np.log10(np.maximum(1 - gamma, 1e-12)), lambda count: 1 - 10.0**-count)
    ax.set_xscale("function", functions=nines)
    ticks = [gamma for gamma in 1 - 10.0 ** -np.arange(7) if gamma <= at.max()]
    ax.set_xticks(ticks, [f"{gamma:.6g}" for gamma in ticks])
    ax.xaxis.set_minor_locator(NullLocator())
    ax.set_xlim(0, at.max())

"""How learners did over many seeds: curves with their spread, final results, and sweeps."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from bellmark.core.arrays import Floats
from bellmark.core.statistics import Stat
from bellmark.views.figures.base import (
    COLOURS,
    DASHES,
    INK,
    MUTED,
    compact,
    label,
    legend,
    literal,
    name_ticks,
    nothing_to_draw,
    short_numbers,
)

BAND = (0.1, 0.9)  # the quantiles of the seeds that a band spans
SINGLE_RUNS = 5
MOST_POINTS = 250  # along a curve
MOST_DOTS = 200  # seeds in a strip
FAR = 2  # a yardstick this many ranges away from the data is named, and left off the scale
YARDSTICK_STYLES: dict[str, Any] = {
    "optimum": {"color": INK, "ls": (0, (5, 2.5))},
    "baseline": {"color": INK, "ls": (0, (5, 2, 1, 2))},
    "random": {"color": MUTED, "ls": (0, (1, 1.6))},
}

Yardsticks = Mapping[str, float]


def style_of(number: int) -> dict[str, Any]:
    """Series differ in their dashes as well as in colour, for grey print."""
    return {"color": COLOURS[number % len(COLOURS)], "ls": DASHES[number % len(DASHES)]}


def curves(
    ax: Axes,
    series: Sequence[tuple[str, Sequence[int], Floats]],
    yardsticks: Yardsticks,
    title: str,
    unit: str,
    meaning: str,
    *,
    single_runs: bool = False,
) -> None:
    """For each name, checkpoints and (seeds, checkpoints) values: a mean line in a band."""
    shown, bands = [], []
    for number, (name, points, values) in enumerate(series):
        kept = np.s_[:: -(-len(points) // MOST_POINTS)]
        x, values, style = np.array(points)[::-1][kept], values[:, ::-1][:, kept], style_of(number)
        middle, low, high, kind = _summary(values)
        bands.append((x, low, high, style["color"]))
        if single_runs and not number and len(values) > 1:
            ax.plot(x, values[:SINGLE_RUNS].T, color=style["color"], lw=0.6, alpha=0.5)
        marker = "o" if np.isfinite(middle).sum() < 5 else ""
        ax.plot(x, middle, label=literal(name + kind), marker=marker, zorder=3, **style)
        # The first checkpoints, which come last here, may lie far below the rest.
        shown += [middle[: len(x) - len(x) // 20], middle[middle > middle[0]]]
        shown += [edge[: len(x) * 3 // 4 + 1] for edge in (low, high)]
    if not _frame(ax, np.concatenate(shown), yardsticks):
        ax.clear()
        nothing_to_draw(ax, title, "No finite value to draw")
        return
    for x, low, high, colour in bands:  # cut to the frame, since an edge may be infinite
        ax.fill_between(x, *np.clip([low, high], *ax.get_ylim()), color=colour, alpha=0.16, lw=0)
    label(ax, title, f"{unit} of training", meaning)
    ax.set_xlim(0, max(points[-1] for _, points, _ in series))
    ax.xaxis.set_major_formatter(short_numbers())
    _finish(ax)


def strips(
    ax: Axes, groups: Sequence[tuple[str, Floats, Stat | None]], yardsticks: Yardsticks, title: str
) -> None:
    """A row for each name: a dot for each seed's value, and under them the mean's interval."""
    names, shown = [], [values for _, values, _ in groups]
    for row, (name, values, stat) in enumerate(groups):
        finite = np.sort(values[np.isfinite(values)])
        dots = finite[np.linspace(0, len(finite) - 1, min(len(finite), MOST_DOTS)).astype(int)]
        heights = row - 0.34 + 0.42 * (np.arange(len(dots)) * 0.618 % 1)
        ax.plot(dots, heights, "o", color=style_of(row)["color"], ms=3.5, alpha=0.5, mew=0)
        if stat is not None:
            interval(ax, stat, row + 0.24)
            shown.append(np.array([stat.low, stat.high], float))
        endless = int(np.isinf(values).sum())
        names.append(literal(name, 26) + f"\n({endless:,} infinite)" * bool(endless))
    _frame(ax, np.concatenate(shown), yardsticks, upright=True)
    ax.set_yticks(range(len(groups)), names)
    ax.set_ylim(len(groups) - 0.4, -0.6)
    label(ax, title, "greedy return at the end")
    _finish(ax, "x")


def interval(ax: Axes, stat: Any, y: float, colour: str = INK) -> None:
    """A mean and its interval, lying at the height `y`."""
    if stat.low is not None:
        ax.plot([stat.low, stat.high], [y, y], color=colour, lw=1.5, marker="|", ms=6, zorder=4)
    ax.plot(stat.mean, y, "D", color=colour, ms=4.5, zorder=4)


def sweep(
    ax: Axes,
    lines: Mapping[str, Mapping[str, Stat | None]],
    yardsticks: Yardsticks,
    setting: str,
    meaning: str,
    *,
    share: bool = False,
) -> None:
    """For each name, a figure at each value of one setting. The values are evenly spaced."""
    places = list(dict.fromkeys(value for line in lines.values() for value in line))
    means = []
    for number, (name, line) in enumerate(lines.items()):
        stats = {places.index(value): stat for value, stat in line.items() if stat is not None}
        x = np.array(list(stats)) + 0.05 * (number - (len(lines) - 1) / 2)
        table = np.array([(each.mean, each.low, each.high) for each in stats.values()], float)
        mean, low, high = table.reshape(-1, 3).T
        ax.plot(x, mean, marker="o", ms=4.5, label=literal(name) or None, **style_of(number))
        ax.vlines(x, low, high, color=style_of(number)["color"], lw=1.2)
        means += [mean, low, high]
    _frame(ax, np.concatenate([*means, [0, 1] * share]), yardsticks)
    name_ticks(ax.xaxis, len(places), places.__getitem__, 8, 18)
    label(ax, f"{meaning.capitalize()} against {literal(setting)}", literal(setting), meaning)
    _finish(ax)
    if share:
        ax.yaxis.set_major_formatter(PercentFormatter(1))


def _summary(values: Floats) -> tuple[Floats, Floats, Floats, str]:
    """The mean, or the median if a seed is infinite, and the band, over the seeds with a value."""
    ordered, known = np.sort(values, axis=0), np.count_nonzero(~np.isnan(values), axis=0)
    low, median, high = (
        ordered[np.round(share * np.maximum(known - 1, 0)).astype(int), np.arange(len(known))]
        for share in (BAND[0], 0.5, BAND[1])
    )
    if np.isinf(values).any():
        return median, low, high, " (median)"
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis=0) / known, low, high, ""


def _frame(ax: Axes, data: Floats, yardsticks: Yardsticks, *, upright: bool = False) -> bool:
    """Draw the yardsticks, and fit the scale to them and the data. False if nothing is finite."""
    data = np.append(data, yardsticks.get("optimum", np.nan))
    if not len(data := data[np.isfinite(data)]):
        return False
    low, high = data.min(), data.max()
    reach = FAR * (high - low) if high - low > 1e-6 * abs(high) else np.inf
    for name, value in yardsticks.items():
        near = bool(np.isfinite(value)) and data.min() - reach <= value <= data.max() + reach
        if near:
            low, high = min(low, value), max(high, value)
            line = ax.axvline if upright else ax.axhline
            line(value, label=name, lw=1.1, zorder=2, **YARDSTICK_STYLES[name])
        elif not np.isnan(value):
            way = ("←→" if upright else "↓↑")[bool(value > high)]
            ax.plot([], [], " ", label=f"{name} {compact(value, 3)} {way}")
    margin = 0.06 * (high - low) or 0.5
    (ax.set_xlim if upright else ax.set_ylim)(low - margin, high + margin)
    return True


def _finish(ax: Axes, along: Any = "y") -> None:
    getattr(ax, f"{along}axis").set_major_formatter(short_numbers())
    ax.grid(axis=along)
    legend(ax)

"""Means and their intervals, as text."""

import math
from collections.abc import Callable, Sequence

from rich.text import Text

from bellmark.core.statistics import Stat
from bellmark.views.text import counted, faint, line, number

Writer = Callable[[float | None], str]

APPROXIMATE = "≈"
APPROXIMATE_NOTE = f"{APPROXIMATE} marks an interval that can miss an outcome which no seed showed."


def interval(stat: Stat, write: Writer = number) -> str:
    """`[2.1, 3.4]`, or for an infinite mean, the seeds that make it so."""
    if stat.infinite:
        return f"in {counted(stat.infinite, 'seed')}"
    if stat.low is None:
        return ""
    return f"{APPROXIMATE * stat.approximate}[{write(stat.low)}, {write(stat.high)}]"


def stat_column(
    stats: Sequence[Stat | None], write: Writer = number, yardsticks: Sequence[float] = ()
) -> list[Text]:
    """Means lined up on the right, each before a short interval, and then the yardsticks."""
    means = [write(stat.mean if stat else None) for stat in stats]
    others = [write(value) for value in yardsticks]
    width = max(map(len, means + others))
    cells = [
        line(mean.rjust(width)) + faint(f" {_short_interval(stat, write)}".rstrip() if stat else "")
        for mean, stat in zip(means, stats, strict=True)
    ]
    return cells + [faint(other.rjust(width)) for other in others]


def or_never(count: float) -> str:
    return "never" if math.isinf(count) else f"{count:,.0f}"


def _short_interval(stat: Stat, write: Writer) -> str:
    if stat.approximate and stat.low is not None and stat.high is not None:
        below, above = stat.mean - stat.low, stat.high - stat.mean
        if math.isclose(below, above, rel_tol=1e-3) or max(below, above) < abs(stat.mean):
            return f"±{number(max(below, above), 2)}"
    return interval(stat, write).replace("%", "")

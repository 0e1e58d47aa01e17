"""Means and their intervals, as text."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from rich.text import Text

from bellmark.core.statistics import Estimate, Stat
from bellmark.experiments.results import ArmResult
from bellmark.views.text import counted, faint, line, number

Writer = Callable[[float | None], str]

GREEDY = ("greedy_return", "greedy_score", "length", "success_rate")
APPROXIMATE = "≈"
APPROXIMATE_NOTE = f"{APPROXIMATE} marks an interval that can miss an outcome which no seed showed."


def interval(stat: Stat | Estimate, write: Writer = number) -> str:
    """`[2.1, 3.4]`, or for an infinite mean, the seeds that make it so."""
    if isinstance(stat, Stat) and stat.infinite:
        return f"in {counted(stat.infinite, 'seed')}"
    if stat.low is None:
        return ""
    return f"{APPROXIMATE * stat.approximate}[{write(stat.low)}, {write(stat.high)}]"


def stat_column(
    stats: Sequence[Stat | Estimate | None],
    write: Writer = number,
    yardsticks: Sequence[float] = (),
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


def shown_stat(arm: ArmResult, name: str) -> Stat | None:
    """A figure of an arm. Where every seed is optimal, the greedy figures lose their intervals.

    Those would only say again, through the worst policy there is, how many runs might yet fail.
    """
    stat, share = getattr(arm, name), arm.optimal_share
    if name == "return_within_max_steps" and not (arm.greedy_return and arm.greedy_return.infinite):
        return None  # it only stands in for an infinite return
    if stat and name in GREEDY and share and share.mean == 1 and not spread(arm):
        return replace(stat, low=None, high=None)
    return stat


def spread(arm: ArmResult) -> str:
    """The worst and the best seed's greedy return; nothing if they are alike."""
    returns = arm.records.figures["greedy_return"]
    low, high = number(returns.min(), 3), number(returns.max(), 3)
    return f"{low} to {high}" * (low != high)


def or_never(count: float) -> str:
    return "never" if math.isinf(count) else f"{count:,.0f}"


def _short_interval(stat: Stat | Estimate, write: Writer) -> str:
    if stat.approximate and stat.low is not None and stat.high is not None:
        below, above = stat.mean - stat.low, stat.high - stat.mean
        if math.isclose(below, above, rel_tol=1e-3) or max(below, above) < abs(stat.mean):
            return f"±{number(max(below, above), 2)}"
    return interval(stat, write).replace("%", "")

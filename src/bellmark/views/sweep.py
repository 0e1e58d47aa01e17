"""A sweep as one table, with a row for each arm."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import zip_longest
from typing import TypeAlias

import numpy as np
from rich.console import Group
from rich.text import Text

from bellmark.experiments.results import RunResult
from bellmark.views.curve import sparkline
from bellmark.views.plans import arm_labels
from bellmark.views.stats import or_never, stat_column
from bellmark.views.text import WIDTH, Cell, faint, heading, line, number, percent, table, width_of

Column: TypeAlias = tuple[str, list[Text]]  # the title, and a cell for each arm and yardstick

GAP = 2
CURVE_COLUMNS, MOST_CURVES = 30, 12
ALWAYS_SHOWN = 2  # of the figures, however wide the labels

_short = partial(number, digits=3)

# The most telling first: a title, the arm's figure, the yardsticks' figure, and how to write it.
FIGURES = (
    ("seeds\noptimal", "optimal_share", None, percent),
    ("greedy\nreturn", "greedy_return", "return", _short),
    ("stochastic\nreturn", "stochastic_return", "return", _short),
    ("training\nreturn", "training_return", "training_return", _short),
    ("regret", "regret", "regret", _short),
    ("success\nrate", "success_rate", "success_rate", percent),
    ("greedy\nscore", "greedy_score", "score", _short),
    ("episode\nlength", "length", "length", _short),
)
LEGEND = (
    "Means over seeds with 95% intervals (± and ≈ are approximate). Training return is over the "
    "last tenth, with exploration. --json has every figure."
)


def sweep_table(result: RunResult) -> Group:
    """As many of the figures as fit in the width."""
    titles, labels = arm_labels([arm.arm.plan for arm in result.arms])
    columns = [(title, [line(row[at]) for row in labels]) for at, title in enumerate(titles)]
    columns[0][1].extend(faint(name) for name in ("optimum", "random") if getattr(result, name))
    for at, column in enumerate(_figure_columns(result)):
        if at < ALWAYS_SHOWN or _width([*columns, column]) <= WIDTH:
            columns.append(column)
    header = [Text("\n").join(map(line, title.split("\n"))) for title, _ in columns]
    rows = zip_longest(*(cells for _, cells in columns), fillvalue=Text())
    return Group(table(header, rows, "<" * len(header)), faint(LEGEND))


def sweep_curves(result: RunResult) -> Group | None:
    """Each arm's greedy return while learning, on one scale that tops out at the optimum."""
    averages, curves = zip(*(arm.greedy_curve() for arm in result.arms), strict=True)
    values = np.concatenate([*curves, [result.optimum["return"]] if result.optimum else []])
    finite = values[np.isfinite(values)]
    if len(curves) > MOST_CURVES or not len(finite) or not np.ptp(finite):
        return None
    low, high = finite.min(), finite.max()
    titles, labels = arm_labels([arm.arm.plan for arm in result.arms])
    bars = [
        line(sparkline(arm.arm.checkpoints, curve, low, high, CURVE_COLUMNS), "cyan")
        for arm, curve in zip(result.arms, curves, strict=True)
    ]
    rows: list[list[Cell]] = [[*label, bar] for label, bar in zip(labels, bars, strict=True)]
    scale = f"  {' or '.join(sorted(set(averages)))}, from ▁ {_short(low)} to █ {_short(high)}"
    return Group(
        heading("Greedy return while learning") + faint(scale),
        table([""] * (len(titles) + 1), rows, "<" * (len(titles) + 1)),
    )


def _figure_columns(result: RunResult) -> Iterator[Column]:
    regrets = {result.random_regret(arm) for arm in result.arms}
    yardsticks = [{**result.random, "regret": regrets.pop() if len(regrets) == 1 else np.nan}]
    if result.optimum:
        yardsticks.insert(0, {**result.optimum, "regret": 0})
    for title, name, key, write in FIGURES:
        stats = [getattr(arm, name) for arm in result.arms]
        if any(stats):
            yield title, stat_column(stats, write, [each[key] for each in yardsticks if key])
        took = [arm.episodes_to_optimal for arm in result.arms if arm.episodes_to_optimal]
        if took and name == "optimal_share":
            yield "median\nepisodes", [line(or_never(stat.median)) for stat in took]


def _width(columns: Sequence[Column]) -> int:
    widths = [width_of([*map(line, title.split("\n")), *cells]) for title, cells in columns]
    return sum(widths) + GAP * (len(widths) - 1)

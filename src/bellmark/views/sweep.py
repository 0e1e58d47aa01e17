"""A sweep as one table, with a row for each arm."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import zip_longest
from typing import TypeAlias

import numpy as np
from rich.console import Group
from rich.table import Table
from rich.text import Text

from bellmark.experiments.results import ArmResult, RunResult
from bellmark.views.curve import sparkline
from bellmark.views.stats import or_never, shown_stat, spread, stat_column
from bellmark.views.text import WIDTH, Cell, faint, heading, line, number, percent, table, width_of
from bellmark.views.training import arm_labels

Column: TypeAlias = tuple[str, list[Text]]  # the title, and a cell for each arm and yardstick

GAP = 2
CURVE_COLUMNS, MOST_CURVES = 20, 12
ALWAYS_SHOWN = 2  # of the figures, however wide the labels

_short = partial(number, digits=3)

# The most telling first: a title, the arm's figure, the yardsticks' figure, and how to write it.
FIGURES = (
    ("seeds\noptimal", "optimal_share", None, percent),
    ("greedy\nreturn", "greedy_return", "return", _short),
    ("within\nmax_steps", "return_within_max_steps", "training_return", _short),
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


def sweep_table(result: RunResult, arms: Sequence[ArmResult], width: int) -> Table:
    """The arms of one problem, with as many of the figures as fit in the width."""
    titles, labels = arm_labels([arm.setup for arm in arms])
    columns = [(title, [line(row[at]) for row in labels]) for at, title in enumerate(titles)]
    columns[0][1].extend(map(faint, arms[0].subject.yardsticks))
    for at, column in enumerate(_figure_columns(result, arms)):
        if at < ALWAYS_SHOWN or _width([*columns, column]) <= width:
            columns.append(column)
    header = [Text("\n").join(map(line, title.split("\n"))) for title, _ in columns]
    rows = zip_longest(*(cells for _, cells in columns), fillvalue=Text())
    return table(header, rows, "<" * len(header))


def sweep_curves(arms: Sequence[ArmResult]) -> Group | None:
    """Each arm's greedy return while learning, on one scale, beside its first findings."""
    averages, curves = zip(*(arm.greedy_curve() for arm in arms), strict=True)
    optimum = arms[0].subject.optimum
    values = np.concatenate([*curves, [optimum["return"]] if optimum else []])
    finite = values[np.isfinite(values)]
    if len(curves) > MOST_CURVES or not len(finite) or not np.ptp(finite):
        return None
    low, high = finite.min(), finite.max()
    titles, labels = arm_labels([arm.setup for arm in arms])
    room = WIDTH - CURVE_COLUMNS - GAP
    room -= sum(width_of([*map(line, column)]) + GAP for column in zip(*labels, strict=True))
    rows: list[list[Cell]] = [
        [
            *label,
            line(sparkline(arm.checkpoints, curve, low, high, CURVE_COLUMNS), "cyan"),
            _codes(arm, room),
        ]
        for label, arm, curve in zip(labels, arms, curves, strict=True)
    ]
    scale = f"  {' or '.join(sorted(set(averages)))}, from ▁ {_short(low)} to █ {_short(high)}"
    return Group(
        heading("Greedy return while learning") + faint(scale),
        table([""] * (len(titles) + 2), rows, "<" * (len(titles) + 2)),
    )


def _codes(arm: ArmResult, room: int) -> Text:
    codes = [finding.code for finding in arm.findings]
    while len(", ".join(codes)) > max(room, 0):
        codes.pop()
    return line(", ".join(codes), "yellow")


def _figure_columns(result: RunResult, arms: Sequence[ArmResult]) -> Iterator[Column]:
    regrets = {result.random_regret(arm) for arm in arms}
    regret = {"optimum": 0, "random": regrets.pop() if len(regrets) == 1 else np.nan}
    yardsticks = [
        figures | {"regret": regret.get(name, np.nan)}
        for name, figures in arms[0].subject.yardsticks.items()
    ]
    for title, name, key, write in FIGURES:
        stats = [shown_stat(arm, name) for arm in arms]
        if any(stats):
            stats = [stat or getattr(arm, name) for stat, arm in zip(stats, arms, strict=True)]
            yield title, stat_column(stats, write, [each[key] for each in yardsticks if key])
        took = [arm.episodes_to_optimal for arm in arms if arm.episodes_to_optimal]
        if took and name == "optimal_share":
            yield "median\nepisodes", [line(or_never(stat.median)) for stat in took]
        if name == "regret" and any(map(spread, arms)):
            worst = [arm.records.figures["greedy_return"].min() for arm in arms]
            yield "worst\nseed", [line(write(each)) for each in worst]


def _width(columns: Sequence[Column]) -> int:
    widths = [width_of([*map(line, title.split("\n")), *cells]) for title, cells in columns]
    return sum(widths) + GAP * (len(widths) - 1)

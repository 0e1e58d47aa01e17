"""The figures and the page of `compare`."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from bellmark.experiments.comparison.comparison import Comparison
from bellmark.views.comparison import comparison_report, lead_text
from bellmark.views.figures.base import COLOURS, SIZE, Chart, label, legend, literal
from bellmark.views.figures.curves import interval, style_of
from bellmark.views.pages.page import Page

MOST_ROWS = 20


def charts(result: Comparison) -> dict[str, Chart]:
    rows = min(len(result.names), MOST_ROWS)
    cut = f" These are the best {rows}." * (rows < len(result.names))
    found = {
        "scores": Chart(
            partial(_scores, result=result),
            f"Each learner's score, on its 95% interval.{cut}",
            (SIZE[0], max(SIZE[1] if result.aggregates else 2, 1.2 + 0.3 * rows)),
        )
    }
    if result.aggregates:
        found["profiles"] = Chart(
            partial(_profiles, result=result),
            "The share of runs that reach each score, over all problems. Higher is better.",
        )
    return found


def page(result: Comparison) -> Page:
    best = int(np.argmax([score.mean for score in result.scores]))
    return Page(
        title="Comparing learners",
        verdict=lead_text(result.names[best], "score", best, result.comparisons),
        sections={"Scores": comparison_report(result)},
    )


def _scores(ax: Axes, result: Comparison) -> None:
    stats: Sequence[Any] = [each.interquartile_mean for each in result.aggregates]
    stats = stats or result.scores
    shown = sorted(np.argsort([-stat.mean for stat in stats], kind="stable")[:MOST_ROWS])
    for row, at in enumerate(shown):
        interval(ax, stats[at], row, style_of(at)["color"])
    ax.set_yticks(range(len(shown)), [literal(result.names[at], 26) for at in shown])
    ax.set_ylim(len(shown) - 0.4, -0.6)
    ax.grid(axis="x")
    label(ax, "Scores", "interquartile mean" if result.aggregates else "mean")


def _profiles(ax: Axes, result: Comparison) -> None:
    for at, each in enumerate(result.aggregates[: len(COLOURS)]):
        ax.plot(each.thresholds, each.profile, label=literal(result.names[at]), **style_of(at))
    label(ax, "Performance profiles", "score", "runs that reach it")
    ax.set_ylim(-0.03, 1.03)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.grid(axis="y")
    legend(ax)

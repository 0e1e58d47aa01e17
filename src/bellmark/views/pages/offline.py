"""The figures and the page of `offline`."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from bellmark.hindsight.result import OfflineResult
from bellmark.views import offline as words
from bellmark.views.figures.base import (
    BLUE,
    INK,
    MUTED,
    ORANGE,
    RED,
    Chart,
    label,
    legend,
    nothing_to_draw,
    short_numbers,
)
from bellmark.views.figures.curves import interval
from bellmark.views.pages.page import Page
from bellmark.views.text import counted, line, sections, table


def charts(result: OfflineResult) -> dict[str, Chart]:
    return {
        "returns": Chart(
            partial(_returns, result=result),
            "Each return on its 95% interval. The policy's is the one to quote; below it are the "
            "estimates behind it. The dashed line is the logged behaviour's.",
        ),
        "coverage": Chart(
            partial(_coverage, result=result),
            "Where the log's rows and the policy's steps fall, by how often each pair was logged. "
            "Pairs to the left of the dashed line have no support.",
        ),
    }


def page(result: OfflineResult) -> Page:
    gaps = [
        [gap["state"], gap["action"], f"{gap['count']:,}", f"{gap['occupancy']:.2%}"]
        for gap in result.coverage.gaps
    ]
    header = ["state", "action", "rows", "occupancy"]
    leaning = line(f"The {counted(len(gaps), 'pair')} without support that it leans on most:")
    return Page(
        title=f"Learning from {result.log.name}",
        verdict=" ".join(filter(None, [words.verdict_text(result), words.outlook_text(result)])),
        setup=words.setup_lines(result),
        findings=result.findings,
        sections={
            "Returns": words.returns_table(result),
            "The policy": words.departures_table(result),
            "What the estimates rest on": sections(
                words.coverage_lines(result),
                sections(leaning, table(header, gaps, "<<>>")) if gaps else None,
                words.markov_lines(result),
            ),
        },
        notes=(*result.notes, words.CAVEAT),
    )


def _returns(ax: Axes, result: OfflineResult) -> None:
    rows = [("logged behaviour", result.logged_return, INK), ("policy", result.policy_return, BLUE)]
    for name, stat in result.estimators.items():
        rows.append(
            (words.ESTIMATORS[name] + "\n(too little data)" * (stat.low is None), stat, MUTED)
        )
    if all(np.isnan(stat.mean) for _, stat, _ in rows):
        nothing_to_draw(ax, "Returns", "The log supports no estimate.")
        return
    for y, (_, stat, colour) in enumerate(rows):
        interval(ax, stat, y, colour)
        if np.isnan(stat.mean):
            place = ax.get_yaxis_transform()
            ax.text(0.02, y, "no estimate", color=MUTED, va="center", transform=place)
    names = [name for name, _, _ in rows]
    if result.method is not None and np.isfinite(result.plug_in_return):
        ax.plot(result.plug_in_return, len(names), "x", color=RED)
        names.append("fitted model's claim")
    ax.axvline(result.logged_return.mean, color=MUTED, lw=1, ls="--")
    ax.set_yticks(range(len(names)), names)
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.locator_params(axis="x", nbins=5)
    ax.xaxis.set_major_formatter(short_numbers())
    ax.grid(axis="x")
    label(ax, "Returns", "return")


def _coverage(ax: Axes, result: OfflineResult) -> None:
    count, covered = result.support()["count"].to_numpy(), result.coverage
    order = np.argsort(count, kind="stable")
    counts = count[order]
    last = np.append(counts[1:] != counts[:-1], True)
    x = np.concatenate([[0.7], counts[last], [1.5 * max(counts[-1], covered.min_count)]])
    lines = ("logged rows", count, 0, ORANGE), ("policy", result.occupancy, covered.unlogged, BLUE)
    for name, amount, unlogged, colour in lines:
        share = np.cumsum(amount[order])[last] / (amount.sum() or 1)
        y = unlogged + (1 - unlogged) * np.concatenate([[0], share, share[-1:]])
        ax.step(x, y, where="post", color=colour, label=name)
    ax.axvline(covered.min_count, color=MUTED, lw=1, ls="--")
    ax.set(xscale="log", ylim=(-0.03, 1.03))
    ax.xaxis.set_major_formatter(short_numbers())
    ax.tick_params(axis="x", which="minor", labelbottom=False)
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    ax.grid(axis="y")
    label(ax, "Coverage", "times that a pair was logged", "cumulative share")
    legend(ax)

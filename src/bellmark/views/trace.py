"""A trace, as a table with a row for each step."""

from collections.abc import Iterator
from typing import Any

from rich.console import Group
from rich.text import Text

from bellmark.experiments.setup import Setup
from bellmark.experiments.trace import Trace
from bellmark.views.text import (
    Cell,
    as_text,
    counted,
    faint,
    heading,
    line,
    number,
    settings_text,
    table,
)

MOST_PRINTED = 30  # steps, when a trace is simply printed
MOST_UPDATES = 6  # of one step
HEADER = ["step", "episode", "state", "action", "reward", "next state"]


def trace_report(trace: Trace, most: int | None = None) -> Group:
    """Each step on a line, with its updates under it."""
    rows = list(trace.rows(most))
    steps = as_text(table(HEADER, map(_cells, rows), ">><<><"), width=10_000).split("\n")
    lines = [faint(steps[0])]
    for row, text in zip(rows, steps[1:], strict=True):
        lines += [line(text), *(line(f"      {each}", "cyan") for each in _updates(row))]
    return Group(trace_title(trace), *lines, *_legend(trace, rows))


def trace_table(trace: Trace, most: int) -> Group:
    """The same, for a page, which has the width for a column of updates."""
    rows = list(trace.rows(most))
    cells = [[*_cells(row), Text("\n").join(map(line, _updates(row)))] for row in rows]
    return Group(table([*HEADER, "updates"], cells, ">><<><<"), *_legend(trace, rows))


def trace_text(trace: Trace) -> str:
    return as_text(trace_report(trace, MOST_PRINTED))


def trace_title(trace: Trace) -> Text:
    setup = Setup.of(trace.plan)
    title = heading(f"Seed {trace.number} of {setup.learner}")
    return Text.assemble(title, line(f": {settings_text(setup.settings)}"))


def _cells(row: dict[str, Any]) -> list[Cell]:
    ending = " (ends)" if row["terminated"] else " (cut off)" * row["truncated"]
    action = row["action"] + " (explored)" * row["explored"]
    counts = [f"{row[name]:,}" for name in ("step", "episode")]
    return [*counts, row["state"], action, number(row["reward"]), row["next_state"] + ending]


def _updates(row: dict[str, Any]) -> Iterator[str]:
    yield from map(str, row["updates"][:MOST_UPDATES])
    if (rest := len(row["updates"]) - MOST_UPDATES) > 0:
        yield f"and {counted(rest, 'more update')}"


def _legend(trace: Trace, rows: list[dict[str, Any]]) -> Iterator[Text]:
    updates = (update for row in rows for update in row["updates"])
    for rule in dict.fromkeys(f"{each.entry.partition('(')[0]} ← {each.rule}" for each in updates):
        yield faint(rule)
    if rest := len(trace) - len(rows):
        yield faint(f"{counted(rest, 'more step')}; `table()` has them all.")

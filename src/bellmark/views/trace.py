"""A trace, as a table with a row for each step."""

from collections.abc import Iterator, Sequence
from typing import Any

from rich.cells import cell_len
from rich.console import Group
from rich.text import Text

from bellmark.experiments.arithmetic import Update
from bellmark.experiments.trace import Trace
from bellmark.views.characters import printable
from bellmark.views.text import (
    Cell,
    ManyLines,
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
SIDES = ">><<><"


def trace_report(trace: Trace, most: int | None = None) -> Group:
    """Each step on a line, with its updates under it."""
    rows = list(trace.rows(most))
    header, *steps = _aligned([HEADER, *map(_cells, rows)])
    lines = [(header, "dim")]
    for row, text in zip(rows, steps, strict=True):
        lines += [(text, ""), *((f"      {each}", "cyan") for each in _updates(row))]
    return Group(trace_title(trace), ManyLines(lines), *_legend(trace, rows))


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """As a table would set them, which for 100,000 steps would take it a minute."""
    columns = []
    for side, column in zip(SIDES, zip(*rows, strict=True), strict=True):
        cells = {cell: printable(cell) for cell in set(column)}
        width = max(map(cell_len, cells.values()))
        gaps = {cell: " " * (width - cell_len(shown)) for cell, shown in cells.items()}
        columns.append([cells[c] + gaps[c] if side == "<" else gaps[c] + cells[c] for c in column])
    return ["  ".join(row).rstrip() for row in zip(*columns, strict=True)]


def trace_table(trace: Trace, most: int) -> Group:
    """The same, for a page, which has the width for a column of updates."""
    rows = list(trace.rows(most))
    cells: list[list[Cell]] = [
        [*_cells(row), Text("\n").join(map(line, _updates(row)))] for row in rows
    ]
    return Group(table([*HEADER, "updates"], cells, SIDES + "<"), *_legend(trace, rows))


def trace_text(trace: Trace) -> str:
    return as_text(trace_report(trace, MOST_PRINTED))


def trace_title(trace: Trace) -> Text:
    setup = trace.setup
    title = heading(f"Seed {trace.number} of {setup.learner}")
    return Text.assemble(title, line(f": {settings_text(setup.settings)}"))


def rule_text(update: Update) -> str:
    return f"{update.entry.partition('(')[0]} ← {update.rule}"


def _cells(row: dict[str, Any]) -> list[str]:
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
    for rule in dict.fromkeys(map(rule_text, updates)):
        yield faint(rule)
    if rest := len(trace) - len(rows):
        yield faint(f"{counted(rest, 'more step')}; `table()` has them all.")

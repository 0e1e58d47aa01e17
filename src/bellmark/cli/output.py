"""Where results go: to standard output as a report or as JSON, and to files."""

import errno
import json
import sys
from collections.abc import Sized
from pathlib import Path
from typing import TYPE_CHECKING, Any

from typer import Exit

from bellmark.cli.streams import discard
from bellmark.core.errors import BellmarkError
from bellmark.core.plain import plain
from bellmark.core.progress import note

if TYPE_CHECKING:
    from rich.console import RenderableType

    from bellmark.hindsight.result import OfflineResult
    from bellmark.planning.evaluate import Evaluation
    from bellmark.planning.solution import Solution, Valuation

FOUND_SOMETHING = 1
CLOSED_PIPE = (errno.EPIPE, errno.EINVAL)  # Windows gives the second


def print_text(text: str) -> None:
    """A reader that has had enough, as `head` has, is no fault: the files are still written."""
    try:
        print(text, flush=True)
    except OSError as error:
        discard(sys.stdout)
        if error.errno not in CLOSED_PIPE:
            raise BellmarkError(f"Cannot write to standard output: {error.strerror}.") from None


def print_json(result: object) -> None:
    print_text(json.dumps(plain(result), indent=2, allow_nan=False))


def print_report(*parts: "RenderableType | None") -> None:
    from rich.console import Console

    from bellmark.views.text import WIDTH, as_text, sections

    if sys.stdout and sys.stdout.isatty():
        Console(width=WIDTH).print(sections(*parts))
    else:
        print_text(as_text(sections(*parts)))


def exit_if_strict(strict: bool, findings: Sized) -> None:
    """The last step of a command that takes `--strict`."""
    if strict and len(findings):
        raise Exit(FOUND_SOMETHING)


def write_rows(result: "Solution | Evaluation | OfflineResult", out: Path | None) -> None:
    """Write a result's table, if a file was asked for."""
    if out is not None:
        from bellmark.sources.table_writer import write_table

        rows = result.table()
        write_table(rows, out)
        note(f"Wrote {len(rows):,} rows to {out}.")


def backup_json(valuation: "Valuation", states: list[str] | None, step: int) -> dict[str, Any]:
    """What `--state` adds to the JSON: each state's Q row, with the terms of every backup."""
    rows = {
        state: [
            {"action": action, "q": total, "terms": [term._asdict() for term in terms]}
            for action, terms, total in valuation.backup(state, step)
        ]
        for state in states or []
    }
    return {"backups": rows} if rows else {}

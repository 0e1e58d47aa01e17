"""Where results go: to standard output as a report or as JSON, and to files."""

import json
from collections.abc import Sized
from pathlib import Path
from typing import Any

from typer import Exit

from bellmark.core.plain import plain
from bellmark.core.progress import note

FOUND_SOMETHING = 1


def print_json(result: object) -> None:
    print(json.dumps(plain(result), indent=2, allow_nan=False))


def print_report(*parts: Any) -> None:
    from rich.console import Console

    from bellmark.views.text import WIDTH, as_text, sections

    if (console := Console(width=WIDTH)).is_terminal:
        console.print(sections(*parts))
    else:
        print(as_text(sections(*parts)))


def exit_if_strict(strict: bool, findings: Sized) -> None:
    """The last step of a command that takes `--strict`."""
    if strict and len(findings):
        raise Exit(FOUND_SOMETHING)


def write_rows(result: Any, out: Path | None) -> None:
    """Write a result's table, if a file was asked for."""
    if out is not None:
        from bellmark.sources.table_writer import write_table

        rows = result.table()
        write_table(rows, out)
        note(f"Wrote {len(rows):,} rows to {out}.")


def backup_json(valuation: Any, states: list[str] | None, step: int) -> dict[str, Any]:
    """What `--state` adds to the JSON: each state's Q row, with the terms of every backup."""
    rows = {
        state: [
            {"action": action, "q": total, "terms": [term._asdict() for term in terms]}
            for action, terms, total in valuation.backup(state, step)
        ]
        for state in states or []
    }
    return {"backups": rows} if rows else {}

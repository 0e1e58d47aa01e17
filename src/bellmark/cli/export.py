"""`bellmark export`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from bellmark.cli import options
from bellmark.core.errors import BellmarkError
from bellmark.core.progress import note


@options.options_of(options.load_problem, "mdp")
def export(
    mdp: Any,
    out: Annotated[
        Path,
        Option(metavar="FILE", help="A table (.csv, .tsv, .parquet, .xlsx), or arrays (.npz)."),
    ],
) -> None:
    """Write a problem's transitions to a file that loads again."""
    if hasattr(mdp, "why_no_model"):
        raise BellmarkError(f"There are no transitions to export. {mdp.why_no_model}")
    options.check_out(out, mdp.name)
    mdp.save(out)
    note(f"Wrote {mdp.n_states:,} states and {mdp.n_outcomes:,} transitions to {out}.")

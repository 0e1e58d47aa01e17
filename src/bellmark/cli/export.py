"""`bellmark export`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from bellmark.cli import options
from bellmark.cli.destinations import PROBLEM_SUFFIXES, output_file
from bellmark.core.errors import BellmarkError
from bellmark.core.progress import note

if TYPE_CHECKING:
    from bellmark.model.black_box import BlackBox
    from bellmark.model.mdp import MDP


@options.options_of(options.load_problem, "mdp")
def export(
    mdp: "MDP | BlackBox",
    out: Annotated[Path, output_file("A table of transitions, or arrays.", PROBLEM_SUFFIXES)],
) -> None:
    """Write a problem's transitions to a file that loads again."""
    from bellmark.model.black_box import BlackBox

    if isinstance(mdp, BlackBox):
        raise BellmarkError(f"There are no transitions to export. {mdp.why_no_model}")
    mdp.save(out)
    note(f"Wrote {mdp.n_states:,} states and {mdp.n_outcomes:,} transitions to {out}.")

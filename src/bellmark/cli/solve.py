"""`bellmark solve`."""

from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

import bellmark
from bellmark.cli import options
from bellmark.cli.destinations import output_file
from bellmark.cli.output import backup_json, print_json, print_report, write_rows
from bellmark.cli.saving import Save, saver
from bellmark.core.errors import BellmarkError, check_count

if TYPE_CHECKING:
    from bellmark.model.mdp import MDP

METHODS = (
    "auto, value-iteration, gauss-seidel, policy-iteration, modified-policy-iteration or "
    "linear-programming."
)
SWEEPING = ("auto", "value-iteration", "policy-iteration")
MOST_SWEEPS = 1000


@options.options_of(options.load_problem, "mdp")
@options.options_of(saver, "save")
def solve(
    mdp: "MDP",
    *,
    method: Annotated[str, Option(metavar="NAME", help=METHODS)] = "auto",
    criterion: options.Criterion = None,
    tolerance: options.Tolerance = 1e-6,
    robust: options.Robust = None,
    states: options.States = None,
    step: options.Step = 0,
    sweeps: Annotated[
        int | None,
        Option(metavar="N", help="Show the first N sweeps of value or policy iteration."),
    ] = None,
    out: Annotated[Path | None, output_file("Write the policy.")] = None,
    save: Save,
    as_json: options.AsJson = False,
) -> None:
    """Find the best policy, and what it is worth."""
    save.check(mdp)
    options.check_shown(mdp, states, step)
    if sweeps is not None:
        _check_sweeps(sweeps, method, criterion, robust)
    solution = bellmark.solve(
        mdp, tolerance=tolerance, method=method, criterion=criterion, robust=robust
    )
    swept = "value-iteration" if method == "auto" else method
    iterates = (
        [*islice(bellmark.iterates(mdp, swept, tolerance=tolerance), sweeps)] if sweeps else []
    )
    if as_json:
        rounds = {"sweeps": [each._asdict() for each in iterates]} if iterates else {}
        print_json(solution.to_dict() | backup_json(solution, states, step) | rounds)
    else:
        from bellmark.views.backup import backup_report
        from bellmark.views.planning import solution_report, sweeps_report

        print_report(
            sweeps_report(mdp, iterates) if iterates else None,
            solution_report(solution, step),
            *(backup_report(solution, state, step) for state in states or []),
        )
    write_rows(solution, out)
    save(solution)


def _check_sweeps(count: int, method: str, criterion: str | None, robust: float | None) -> None:
    check_count("sweeps", count, 1, MOST_SWEEPS)
    if criterion or robust is not None or method not in SWEEPING:
        raise BellmarkError(
            "--sweeps shows the methods value-iteration and policy-iteration, for the return. "
            "Choose one of them, and leave out --criterion and --robust."
        )

"""`bellmark solve`."""

from itertools import islice
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import bellmark
from bellmark.cli import options
from bellmark.cli.output import backup_json, print_json, print_report, write_rows
from bellmark.cli.saving import saver
from bellmark.core.errors import BellmarkError, check_count

METHODS = (
    "auto, value-iteration, gauss-seidel, policy-iteration, modified-policy-iteration or "
    "linear-programming."
)
MOST_SWEEPS = 1000


@options.options_of(options.load_problem, "mdp")
@options.options_of(saver, "save")
def solve(
    mdp: Any,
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
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Write the policy: .csv, .tsv, .parquet, .xlsx.")
    ] = None,
    save: Any,
    as_json: options.AsJson = False,
) -> None:
    """Find the best policy, and what it is worth."""
    options.check_out(out, mdp.name)
    check_count("step", step, 0, (mdp.horizon or 1) - 1)
    if sweeps is not None and robust is not None:
        raise BellmarkError("--sweeps does not go with --robust. Leave one out.")
    solution = bellmark.solve(
        mdp, tolerance=tolerance, method=method, criterion=criterion, robust=robust
    )
    iterates = [] if sweeps is None else _first_sweeps(solution, method, tolerance, sweeps)
    backups = backup_json(solution, states, step)
    write_rows(solution, out)
    if as_json:
        swept = {"sweeps": [each._asdict() for each in iterates]} if iterates else {}
        print_json(solution.to_dict() | backups | swept)
    else:
        from bellmark.views.backup import backup_report
        from bellmark.views.planning import solution_report, sweeps_report

        print_report(
            sweeps_report(mdp, iterates) if iterates else None,
            solution_report(solution, step),
            *(backup_report(solution, state, step) for state in states or []),
        )
    save(solution)


def _first_sweeps(solution: Any, method: str, tolerance: float, count: int) -> list[Any]:
    if solution.criterion == "average" or method not in (
        "auto",
        "value-iteration",
        "policy-iteration",
    ):
        raise BellmarkError(
            "--sweeps shows the methods value-iteration and policy-iteration, for the return. "
            "Choose one of them, and leave out --criterion."
        )
    shown = "value-iteration" if method == "auto" else method
    iterates = bellmark.iterates(solution.mdp, shown, tolerance=tolerance)
    return list(islice(iterates, check_count("sweeps", count, 1, MOST_SWEEPS)))

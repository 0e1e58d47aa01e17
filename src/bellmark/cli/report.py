"""`bellmark report`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument

import bellmark
from bellmark.cli import options
from bellmark.cli.output import exit_if_strict, print_json, print_report, print_text
from bellmark.cli.saving import Save, SavePolicy, policy_saver, saver

if TYPE_CHECKING:
    from bellmark.experiments.results import RunResult


@options.options_of(saver, "save")
@options.options_of(policy_saver, "save_policy")
def report(
    directory: Annotated[Path, Argument(metavar="DIR", help="What `run --out` was given.")],
    *,
    save: Save,
    save_policy: SavePolicy,
    strict: options.Strict = False,
    as_json: options.AsJson = False,
) -> None:
    """Show what a stored run found."""
    show_run(bellmark.open_run(directory), as_json, strict, save, save_policy)


def show_run(
    result: "RunResult",
    as_json: bool,
    strict: bool,
    save: Save,
    save_policy: SavePolicy,
    traced: int | None = None,
) -> None:
    traces = [result.trace(traced, arm=arm) for arm in range(len(result.arms)) if traced]
    if as_json:
        print_json(result.to_dict() | ({"traces": traces} if traces else {}))
    else:
        from bellmark.views.advice import advice_command
        from bellmark.views.run import run_report
        from bellmark.views.trace import trace_report

        print_report(*map(trace_report, traces), run_report(result))
        if command := advice_command(result):
            print_text(command)
    if save_policy:  # first, so that a figure that fails loses no policy
        save_policy(result)
    save(result)
    exit_if_strict(strict, result.findings)

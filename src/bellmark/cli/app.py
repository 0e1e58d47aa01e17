"""The commands. They import the library only when they run, so help is quick."""

from typing import Annotated

import typer

import bellmark
from bellmark.cli.audit import audit
from bellmark.cli.evaluate import evaluate
from bellmark.cli.export import export
from bellmark.cli.lab import lab
from bellmark.cli.listing import list_all
from bellmark.cli.offline import offline
from bellmark.cli.output import print_text
from bellmark.cli.report import report
from bellmark.cli.run import run
from bellmark.cli.solve import solve

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in solve, evaluate, run, report, audit, offline, lab, export, list_all:
    summary = str(command.__doc__).partition("\n")[0]  # in full, where Typer would cut it short
    app.command(command.__name__.removesuffix("_all"), short_help=summary)(command)


def _print_version(asked: bool) -> None:
    if asked:
        print_text(f"bellmark {bellmark.__version__}")
        raise typer.Exit


@app.callback()
def _bellmark(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Solve decision problems exactly, and score learners against the optimum.

    Start with `bellmark solve jackpot`, then `bellmark run jackpot`.
    """

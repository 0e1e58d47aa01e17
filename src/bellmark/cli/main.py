"""The `bellmark` command. Commands import the library only when they run, so help is quick."""

import atexit
import gc
import io
import sys
from typing import Annotated

import typer

import bellmark
from bellmark.cli.audit import audit
from bellmark.cli.evaluate import evaluate
from bellmark.cli.export import export
from bellmark.cli.lab import lab
from bellmark.cli.listing import list_all
from bellmark.cli.offline import offline
from bellmark.cli.report import report
from bellmark.cli.run import run
from bellmark.cli.solve import solve
from bellmark.core.errors import BellmarkError

BAD_INPUT, INTERRUPTED = 2, 130

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in solve, evaluate, run, report, audit, offline, lab, export:
    app.command()(command)
app.command("list")(list_all)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"bellmark {bellmark.__version__}")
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


def main(arguments: list[str] | None = None) -> None:
    """Run one command, and exit with its status."""
    if arguments is None:
        # Numba's import makes many lasting objects, and collecting them, then or at exit, is slow.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # not every encoding has arrows
    try:
        app(arguments, prog_name="bellmark", obj=sys.argv[1:] if arguments is None else arguments)
    except BellmarkError as error:
        from bellmark.views.text import printable

        print("Error:", "\n".join(map(printable, str(error).split("\n"))), file=sys.stderr)
        sys.exit(BAD_INPUT)
    except SystemError as error:  # Numba's name for a Ctrl-C that lands as a kernel returns
        cause: BaseException = error
        while cause.__cause__ is not None:
            cause = cause.__cause__
        if not isinstance(cause, KeyboardInterrupt):
            raise
        sys.exit(INTERRUPTED)

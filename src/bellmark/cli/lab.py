"""`bellmark lab`."""

from typing import Annotated

from typer import Argument, Option

from bellmark.cli import options
from bellmark.core.errors import BellmarkError


def lab(
    problem: Annotated[
        str | None, Argument(metavar="[PROBLEM]", help="A world's name, a file or gym:ID.")
    ] = None,
    gamma: options.Gamma = None,
    max_steps: options.MaxSteps = None,
    horizon: options.Horizon = None,
    goal: options.Goals = None,
    start: options.Starts = None,
    terminal: options.Terminals = None,
    settings: options.Settings = None,
    port: Annotated[
        int | None, Option(metavar="N", help="The port on this machine.  [default: 8765]")
    ] = None,
    no_browser: Annotated[
        bool, Option("--no-browser", help="Only print the lab's address.")
    ] = False,
) -> None:
    """Paint a problem in the browser, and step through every update."""
    from bellmark.lab.server import serve
    from bellmark.worlds.load import names_code

    if problem and names_code(problem):
        raise BellmarkError(
            f"The lab runs no code, and {problem} names some. Write its transitions with "
            f"`bellmark export {problem} --out problem.csv`, and open that."
        )
    given = gamma, max_steps, horizon, goal, start, terminal, settings
    mdp = options.load_problem("jackpot" if problem is None else problem, *given)
    serve(mdp, port=port, browser=not no_browser)

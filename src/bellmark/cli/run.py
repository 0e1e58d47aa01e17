"""`bellmark run`."""

from typing import Annotated, Any

from typer import Option

import bellmark
from bellmark.cli import options
from bellmark.cli.output import print_json, print_report


@options.options_of(options.load_problem, "mdp")
@options.options_of(options.training, "training")
def run(
    mdp: Any,
    *,
    learner: Annotated[
        str, Option(metavar="NAMES", help="A name from `bellmark list`, or file.py:Class.")
    ] = "q-learning",
    epsilon: Annotated[
        str | None, Option(metavar="VALUES", help="The chance of a random action, or a schedule.")
    ] = None,
    ties: Annotated[
        str | None, Option(metavar="RULES", help="How ties are broken: random, first or last.")
    ] = None,
    initial_q: Annotated[
        str | None, Option(metavar="VALUES", help="Where Q starts: a number, or optimistic.")
    ] = None,
    training: Any,
    until_optimal: Annotated[
        bool, Option("--until-optimal", help="Stop each seed once its greedy policy is optimal.")
    ] = False,
    as_json: options.AsJson = False,
) -> None:
    """Train over many seeds, and score against the optimum.

    Commas make a sweep: --learner q-learning,sarsa --epsilon 0,0.1,0.5 is six arms.
    """
    settings, keywords = training
    named = {"epsilon": epsilon, "ties": ties, "initial_q": initial_q}
    learners = bellmark.sweep(learner, **options.merged(settings, named))
    result = bellmark.run(mdp, learners, until_optimal=until_optimal, **keywords)
    if as_json:
        print_json(result)
        return
    from bellmark.views.run import run_report

    print_report(run_report(result))

"""`bellmark run`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import bellmark
from bellmark.cli import options
from bellmark.cli.report import show_run
from bellmark.cli.saving import Save, SavePolicy, policy_saver, saver
from bellmark.core.errors import BellmarkError

PROBLEMS = (
    "One or more of: a world's name, a file, file.py:function, gym:ID. Or an experiment file."
)


def _problems(
    problems: Annotated[list[str], Argument(metavar="PROBLEM...", help=PROBLEMS)],
    gamma: Annotated[str | None, Option(metavar="VALUES", help="The discount, 0 to 1.")] = None,
    max_steps: Annotated[
        str | None, Option(metavar="VALUES", help="Where a sampled episode is cut off.")
    ] = None,
    horizon: Annotated[
        str | None, Option(metavar="VALUES", help="A real deadline, and part of the objective.")
    ] = None,
    goal: options.Goals = None,
    start: options.Starts = None,
    terminal: options.Terminals = None,
    settings: options.Settings = None,
) -> tuple[list[str], dict[str, Any]]:
    """The names, and the settings that were given, for `sweep_problems`."""
    from bellmark.experiments.problems import typed_choices

    named = {"gamma": gamma, "max_steps": max_steps, "horizon": horizon}
    texts = options.merged(named, options.pairs("--set", settings))
    states = {"goal": goal or None, "start": start or None, "terminal": terminal or None}
    return problems, options.merged(states, typed_choices(problems, texts))


@options.options_of(_problems, "problems")
@options.options_of(options.training, "training")
@options.options_of(saver, "save")
@options.options_of(policy_saver, "save_policy")
def run(
    problems: Any,
    *,
    learner: Annotated[
        str | None,
        Option(
            metavar="NAMES", help="From `bellmark list`, or file.py:Class.  [default: q-learning]"
        ),
    ] = None,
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
    baseline: Annotated[
        str | None, Option(metavar="FILE", help="A policy of your own to compare with, as a table.")
    ] = None,
    advise: Annotated[
        bool, Option("--advise", help="Search for a better setting at the same budget.")
    ] = False,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Store the run. The same command resumes it.")
    ] = None,
    cluster: Annotated[
        str | None, Option(metavar="ADDRESS", help="Train on the workers of this Dask scheduler.")
    ] = None,
    allow_code: Annotated[
        bool, Option("--allow-code", help="Let an experiment file name code to run.")
    ] = False,
    trace: Annotated[
        int | None,
        Option(metavar="N", min=1, max=100_000, help="Also show the first N steps of seed 0."),
    ] = None,
    save: Save,
    save_policy: SavePolicy,
    strict: options.Strict = False,
    as_json: options.AsJson = False,
) -> None:
    """Train over many seeds, score against the optimum, and say why a learner fell short.

    Commas make a sweep: --learner q-learning,sarsa --epsilon 0,0.1,0.5 is six arms. So they do in
    the problem's settings: --gamma 0.9,0.99.
    """
    from bellmark.approx.plan import check_wishes
    from bellmark.experiments.experiment_file import is_experiment, read_experiment

    (names, of_problems), (settings, keywords) = problems, training
    settings = options.merged(settings, {"epsilon": epsilon, "ties": ties, "initial_q": initial_q})
    flags = {"until_optimal": until_optimal or None, "advise": advise or None}
    keywords |= options.merged(flags, {"baseline": baseline, "out": out, "cluster": cluster})
    if not any(map(is_experiment, names)):
        mdps = bellmark.sweep_problems(names, **of_problems)
        learners = bellmark.sweep("q-learning" if learner is None else learner, **settings)
    elif len(names) > 1 or of_problems or settings or learner:
        raise BellmarkError(
            "An experiment file states its own problems and learners. Change those in the file."
        )
    else:
        mdps, learners, keywords = read_experiment(names[0], allow_code, keywords)
    check_wishes(mdps, learners, bool(trace), bool(save_policy))
    save.check(*mdps, learners=len(learners))
    result = bellmark.run(mdps, learners, **keywords)
    show_run(result, as_json, strict, save, save_policy, trace)

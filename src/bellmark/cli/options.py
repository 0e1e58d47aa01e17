"""The options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import bellmark
from bellmark.core.errors import BellmarkError, check_count
from bellmark.core.typed import from_typed

if TYPE_CHECKING:
    from bellmark.model.black_box import BlackBox
    from bellmark.model.mdp import MDP

Command = Callable[..., None]
Training = tuple[dict[str, Any], dict[str, Any]]  # the learner's settings, and the experiment's

AsJson = Annotated[bool, Option("--json", help="Print the result as JSON, and nothing else.")]
Strict = Annotated[bool, Option("--strict", help="Exit with status 1 if there is a finding.")]
Robust = Annotated[
    float | None,
    Option(metavar="RADIUS", help="Take the worst case, if each row may be off by this in L1."),
]
Tolerance = Annotated[float, Option(metavar="NUMBER", help="The largest error allowed in a value.")]
Criterion = Annotated[
    str | None, Option(metavar="average", help="Reward per step, in place of the return.")
]
States = Annotated[
    list[str] | None,
    Option("--state", metavar="STATE", help="Show this state's Q row and its arithmetic, as 0,0."),
]
Step = Annotated[
    int, Option(metavar="N", show_default=False, help="Under a horizon, the step to show (from 0).")
]
Gamma = Annotated[float | None, Option(metavar="NUMBER", help="The discount, 0 to 1.")]
MaxSteps = Annotated[int | None, Option(metavar="N", help="Where a sampled episode is cut off.")]
Horizon = Annotated[
    int | None, Option(metavar="N", help="A real deadline, and part of the objective.")
]
Goals = Annotated[
    list[str] | None, Option(metavar="STATE", help="A state that is a success; repeatable.")
]
Starts = Annotated[list[str] | None, Option(metavar="STATE", help="A start state; repeatable.")]
Terminals = Annotated[
    list[str] | None, Option(metavar="STATE", help="A terminal state; repeatable.")
]
Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Any other setting of the problem, as slip=0.2."),
]


def options_of(function: Callable[..., Any], name: str) -> Callable[[Command], Command]:
    """Give a command the options of `function`, and pass it their result as `name`."""
    shared = inspect.signature(function).parameters

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def combined(**given: Any) -> None:
            result = function(**{key: given.pop(key) for key in shared})
            command(**given, **{name: result})

        parameters = [
            parameter.replace(kind=parameter.KEYWORD_ONLY)
            for key, own in inspect.signature(command).parameters.items()
            for parameter in (shared.values() if key == name else [own])
        ]
        combined.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        combined.__annotations__ = {each.name: each.annotation for each in parameters}
        return combined

    return decorate


def load_problem(
    problem: Annotated[
        str,
        Argument(metavar="PROBLEM", help="A world's name, a file, file.py:function or gym:ID."),
    ],
    gamma: Gamma = None,
    max_steps: MaxSteps = None,
    horizon: Horizon = None,
    goal: Goals = None,
    start: Starts = None,
    terminal: Terminals = None,
    settings: Settings = None,
) -> "MDP | BlackBox":
    named = {"gamma": gamma, "max_steps": max_steps, "horizon": horizon}
    states = {"goal": goal or None, "start": start or None, "terminal": terminal or None}
    typed = {key: from_typed(text) for key, text in pairs("--set", settings).items()}
    return bellmark.load(problem, **merged(named | states, typed))


def training(
    alpha: Annotated[
        str | None, Option(metavar="VALUES", help="The step size, or a schedule: linear:0.5:0.01.")
    ] = None,
    others: Annotated[
        list[str] | None,
        Option("--with", metavar="KEY=VALUES", help="Any other setting of the learner, as n=2,4."),
    ] = None,
    episodes: Annotated[float | None, Option(metavar="N", help="Episodes for each seed.")] = None,
    steps: Annotated[
        float | None, Option(metavar="N", help="Or steps for each seed, as 1e6.")
    ] = None,
    seeds: Annotated[
        int | None, Option(metavar="N", help="How many seeds to run.  [default: 30]")
    ] = None,
    seed: Annotated[int | None, Option(metavar="N", help="The root seed.  [default: 0]")] = None,
    threads: Annotated[
        int | None, Option(metavar="N", help="Threads to train on.  [default: every core]")
    ] = None,
    checkpoints: Annotated[
        int | None, Option(metavar="N", help="Points on the learning curve.")
    ] = None,
) -> Training:
    """As far as they were given."""
    budget = {"episodes": episodes, "steps": steps, "checkpoints": checkpoints}
    keywords = merged(budget, {"seeds": seeds, "seed": seed, "threads": threads})
    spelled = {key.replace("-", "_"): text for key, text in pairs("--with", others).items()}
    return merged({"alpha": alpha}, spelled), keywords


def pairs(option: str, assignments: list[str] | None) -> dict[str, str]:
    """`["slip=0.2"]` as `{"slip": "0.2"}`."""
    found: dict[str, str] = {}
    for assignment in assignments or []:
        key, equals, value = (part.strip() for part in assignment.partition("="))
        if not (key and equals and value):
            raise BellmarkError(f"{option} takes KEY=VALUE with no spaces, not {assignment!r}.")
        found = merged(found, {key: value})
    return found


def merged(first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
    """The settings that either gives. None is not given, and both may not give the same one."""
    given: dict[str, Any] = {}
    for key, value in [*first.items(), *second.items()]:
        if value is not None and given.setdefault(key, value) is not value:
            raise BellmarkError(f"{key} is given twice. Give it once.")
    return given


def check_shown(problem: "MDP | BlackBox", states: list[str] | None, step: int) -> None:
    """Refuse a `--state` or a `--step` that the problem lacks, before it is solved."""
    check_count("step", step, 0, (problem.horizon or 1) - 1)
    for state in states or ():
        problem.states.index(state)

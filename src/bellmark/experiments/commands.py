"""The command line that runs an arm again."""

import json
import os
import shlex
import sys
from collections.abc import Iterator

from bellmark.core.plain import plain
from bellmark.core.typed import as_typed
from bellmark.experiments.arm import Arm
from bellmark.experiments.subject import Subject
from bellmark.learning.learner import Learner
from bellmark.learning.plan import Plan
from bellmark.learning.settings import Configurable
from bellmark.model.mdp import MDP
from bellmark.worlds.catalog import WORLDS
from bellmark.worlds.load import names_code

STATE_SETTINGS = ("goal", "start", "terminal")
PROBLEM_OPTIONS = ("gamma", "max_steps", "horizon")
LEARNER_OPTIONS = ("alpha", "epsilon", "ties", "initial_q")


def run_command(subject: Subject, learner: Learner, arm: Arm, seeds: int) -> str:
    words = training_words(learner, arm.plan, seeds, bool(arm.stop_checks))
    return command_line("run", typed_name(subject), subject, *words)


def command_line(command: str, name: str, problem: Subject | MDP, *options: str) -> str:
    return shlex.join(["bellmark", command, name, *_problem_words(problem), *options])


def typed_name(problem: Subject | MDP) -> str:
    """A problem that was built in memory has no name to type, and stands there as PROBLEM."""
    name = problem.name
    loads = name in WORLDS or name.startswith("gym:") or names_code(name) or os.path.isfile(name)  # noqa: PTH113  (never raises)
    return name if loads else "PROBLEM"


def training_words(
    learner: Learner, plan: Plan, seeds: int, until_optimal: bool = False
) -> list[str]:
    words = ["--learner", _class_name(learner), *_learner_words(learner)]
    words += [
        f"--{plan.budget.unit}",
        str(plan.budget.amount),
        *["--until-optimal"] * until_optimal,
    ]
    return [*words, "--seeds", str(seeds), "--seed", str(plan.task.seed)]


def _problem_words(problem: Subject | MDP) -> Iterator[str]:
    for key, value in plain(problem.settings).items():
        if key in STATE_SETTINGS:
            for state in value if isinstance(value, list) else [value]:
                fields = state if isinstance(state, list) else [state]
                yield from (f"--{key}", ",".join(map(as_typed, fields)))
        elif key in PROBLEM_OPTIONS:
            yield from (f"--{key.replace('_', '-')}", str(value))
        else:
            is_word = isinstance(value, str) and value.isidentifier()
            yield from ("--set", f"{key}={value if is_word else json.dumps(value)}")


def _learner_words(learner: Learner) -> Iterator[str]:
    defaults = learner.options()
    for key, value in sorted(learner.settings().items()):
        text = str(value).removesuffix(".0") if isinstance(value, float) else as_typed(value)
        if isinstance(part := getattr(learner, key, None), Configurable):
            text = _class_name(part) + text.removeprefix(part.name)
        if key not in LEARNER_OPTIONS and value != defaults[key]:
            yield from ("--with", f"{key}={text}")
        elif value != defaults[key]:
            yield from (f"--{key.replace('_', '-')}", text)


def _class_name(part: Configurable) -> str:
    kind = type(part)
    if kind.__module__.startswith("bellmark."):
        return kind.name
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    return f"{file or 'FILE.py'}:{kind.__name__}"

"""What a result rests on: hashes of the problem and of users' code, and library versions."""

import hashlib
import json
import platform
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from types import CodeType

import numpy as np

import bellmark
from bellmark.core.plain import plain
from bellmark.learning.plan import Plan
from bellmark.model.black_box import BlackBox
from bellmark.model.mdp import MDP

DRAWING = ("bellmark", "gymnasium")  # another release of these may draw other random numbers
CHUNK = 2**16


def problem_fingerprint(problem: MDP | BlackBox) -> str:
    """Of a model's labels and its table of transitions; of a black box's name and settings.

    Stored runs are compared by it, so it must not change with the way a model is held in memory.
    """
    labels = [*problem.states.columns.values(), *problem.actions.columns.values()]
    parts: list[object] = [float(problem.gamma), problem.max_steps, problem.horizon, problem.goal]
    parts += [each if each.dtype.kind in "biuf" else [*map(str, each)] for each in labels]
    if isinstance(problem, BlackBox):
        return _digest([*parts, problem.name, sorted(plain(problem.settings).items())])
    pairs = problem.pair_state, problem.pair_action, np.diff(problem.first_outcome)
    outcomes = problem.next_state, problem.probability, problem.rewards, problem.terminated
    noise = problem.reward_noise, float(problem.reward_spread)
    return _digest([*parts, *pairs, *outcomes, problem.start, *noise])


def learner_fingerprint(plan: Plan) -> str:
    """Of what a learner's settings leave unsaid: the user's own code, and fixed transitions."""
    steps = plan.recorded
    parts: list[object] = [] if steps is None else [steps[name] for name in steps.dtype.names or ()]
    for kind in users_classes(plan):
        for method in vars(kind).values():
            parts.extend(_instructions(method.__code__) if hasattr(method, "__code__") else ())
        file = Path(getattr(sys.modules.get(kind.__module__), "__file__", None) or "")
        parts.append(file.read_bytes() if file.is_file() else None)
    return _digest(parts)


def users_classes(plan: Plan) -> list[type]:
    """The classes behind a learner that are not Bellmark's."""
    parts = plan.learner, getattr(plan.learner, "exploration", None) or plan.learner
    kinds = dict.fromkeys(kind for part in parts for kind in type(part).__mro__[:-1])
    return [kind for kind in kinds if not kind.__module__.startswith("bellmark.")]


def versions(plans: Sequence[Plan]) -> dict[str, str]:
    libraries = ["numpy", "numba"]
    problems = [plan.problem for plan in plans if not getattr(plan.problem, "dynamics", None)]
    if any(isinstance(each, BlackBox) or re.search(r"-v\d+$", each.name) for each in problems):
        libraries.append("gymnasium")
    found = {name: sys.modules[name].__version__ for name in libraries if name in sys.modules}
    if not all(plan.tabular for plan in plans):
        from importlib import metadata

        found |= {name: metadata.version(name) for name in ("jax", "optax")}
    return {"bellmark": bellmark.__version__, "python": platform.python_version(), **found}


def version_changes(
    first: Mapping[str, str], second: Mapping[str, str]
) -> list[tuple[str, str, str]]:
    """The name and both versions of each library whose change may change a seed's figures."""
    shared = [name for name in DRAWING if name in first and name in second]
    return [(name, first[name], second[name]) for name in shared if first[name] != second[name]]


def _instructions(code: object) -> Iterator[object]:
    if isinstance(code, CodeType):
        yield code.co_code, code.co_names
        for constant in code.co_consts:
            yield from _instructions(constant)
    else:  # a set's order differs from one process to the next
        yield sorted(map(repr, code)) if isinstance(code, frozenset) else code


def _digest(parts: Iterable[object]) -> str:
    """Arrays count by their values, whatever their type."""
    digest = hashlib.sha256()
    for part in parts:
        if not isinstance(part, np.ndarray):
            digest.update(json.dumps(part, default=repr).encode())
        else:
            for first in range(0, len(part), CHUNK):
                digest.update(np.add(part[first : first + CHUNK], 0.0, dtype="<f8").data)  # no -0
        digest.update(b"|")
    return digest.hexdigest()[:16]

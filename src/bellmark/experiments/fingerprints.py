"""What a result rests on: hashes of the problem and of users' code, and library versions."""

import hashlib
import platform
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from types import CodeType

import numpy as np

import bellmark
from bellmark.core.plain import plain
from bellmark.learning.plan import Plan
from bellmark.model.black_box import BlackBox
from bellmark.model.mdp import MDP

_ARRAYS = (
    "first_pair",
    "pair_action",
    "pair_reward",
    "first_outcome",
    "probability",
    "next_state",
    "successor",
    "outcome_reward",
    "start",
    "reward_noise",
    "reward_spread",
)


def problem_fingerprint(problem: MDP | BlackBox) -> str:
    """Of a model's numbers and labels. A black box has only its name and settings to show."""
    labels = [*problem.states.columns.values(), *problem.actions.columns.values()]
    parts: list[object] = [problem.gamma, problem.max_steps, problem.horizon, problem.goal]
    parts += [[*map(str, column)] if column.dtype == object else column for column in labels]
    if isinstance(problem, BlackBox):
        return _digest([*parts, problem.name, sorted(plain(problem.settings).items())])
    return _digest([*parts, *(getattr(problem, name) for name in _ARRAYS)])


def learner_fingerprint(plan: Plan) -> str:
    """Of what a learner's settings leave unsaid: the user's own code, and fixed transitions."""
    parts: list[object] = [plan.recorded]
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


def _instructions(code: object) -> Iterator[object]:
    if isinstance(code, CodeType):
        yield code.co_code, code.co_names
        for constant in code.co_consts:
            yield from _instructions(constant)
    else:  # a set's order differs from one process to the next
        yield sorted(map(repr, code)) if isinstance(code, frozenset) else code


def _digest(parts: Iterable[object]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            digest.update(np.ascontiguousarray(part).view("u1").data)
        else:
            digest.update(repr(part).encode())
        digest.update(b"|")
    return digest.hexdigest()[:16]

"""The same dynamics under another question."""

from dataclasses import replace
from typing import Any, TypeVar

from bellmark.core.errors import check_count, check_number
from bellmark.model.black_box import BlackBox
from bellmark.model.build import MOST_STEPS, default_max_steps
from bellmark.model.choose import state_mask
from bellmark.model.mdp import MDP

Problem = TypeVar("Problem", bound=MDP | BlackBox)


def restate(
    problem: Problem,
    gamma: object = None,
    max_steps: object = None,
    horizon: object = None,
    goal: object = None,
) -> Problem:
    """`problem` with the settings that are not None. It shares the original's arrays."""
    changes: dict[str, Any] = {}
    if gamma is not None:
        changes["gamma"] = check_number("gamma", gamma, 0, 1)
    if max_steps is not None:
        changes["max_steps"] = check_count("max_steps", max_steps, 1, MOST_STEPS)
    if horizon is not None:
        changes["horizon"] = check_count("horizon", horizon, 1, MOST_STEPS)
    if (mask := state_mask(problem.states, "goal", goal)) is not None:
        changes["goal"] = mask
    if not changes:
        return problem
    defaults = problem.defaults - set(changes)
    if "max_steps" in defaults:
        asked = replace(problem, **changes)
        changes["max_steps"] = default_max_steps(asked.n_states, asked.gamma, asked.horizon)
    return replace(problem, defaults=defaults, **changes)

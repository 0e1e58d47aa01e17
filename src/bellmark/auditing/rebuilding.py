"""Building a problem again with other settings, and loading its intended twin."""

import contextlib
import os
from collections.abc import Callable
from typing import Any

import numpy as np

from bellmark.auditing.intended import mismatch
from bellmark.core.errors import BellmarkError
from bellmark.model.mdp import MDP
from bellmark.planning.solution import check_criterion
from bellmark.worlds.load import load
from bellmark.worlds.settings import QUESTION

SHARED = (*QUESTION, "start", "terminal")
NUMBERS = "first_pair", "pair_action", "pair_reward", "successor", "probability", "start"


def as_model(problem: object, **settings: Any) -> MDP:
    built: Any = load(problem, **settings)
    check_criterion(built, None)
    return built


def builder(mdp: MDP, build: Callable[..., Any] | None) -> Callable[..., MDP]:
    """A function from changed settings to the changed problem."""
    checked = False

    def rebuilt(**changes: Any) -> MDP:
        nonlocal checked
        if set(changes) <= set(QUESTION):
            return as_model(mdp, **changes)
        if build is not None:
            return as_model(build(**changes))
        if not (checked := checked or _loads_again(mdp)):
            raise BellmarkError(
                f"To change {', '.join(changes)}, the audit must build the problem again, and "
                "this one did not come straight from `load`. Pass build=FUNCTION, which takes the "
                "changed setting as a keyword and returns the problem."
            )
        return as_model(mdp.name, **{**mdp.settings, **changes})

    return rebuilt


def _loads_again(mdp: MDP) -> bool:
    try:
        again = as_model(mdp.name, **mdp.settings)
    except BellmarkError:
        return False
    same = (np.array_equal(getattr(mdp, name), getattr(again, name)) for name in NUMBERS)
    return all(same) and (mdp.gamma, mdp.horizon) == (again.gamma, again.horizon)


def intended_model(mdp: MDP, intended: object, settings: dict[str, Any]) -> MDP:
    """A twin that is named takes the problem's question, and its settings that change dynamics."""
    if not isinstance(intended, str | os.PathLike):
        return as_model(intended, **settings)
    reading = {key: value for key, value in mdp.settings.items() if key.startswith("columns.")}
    shared = {key: value for key, value in mdp.settings.items() if key in SHARED}
    settings = reading | shared | settings
    twin = as_model(intended, **settings)
    for key, value in mdp.settings.items():
        if key not in settings and mismatch(mdp, twin):
            with contextlib.suppress(BellmarkError):  # the twin has no such setting
                changed = as_model(intended, **settings, **{key: value})
                if mismatch(changed, twin) or mismatch(twin, changed):
                    twin, settings = changed, settings | {key: value}
    return twin

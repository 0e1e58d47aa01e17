"""Building a problem again with other settings, and loading its intended twin."""

import contextlib
import logging
import os
from collections.abc import Callable, Iterator, Mapping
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


def as_model(problem: object, /, **settings: Any) -> MDP:
    built: Any = load(problem, **settings)
    check_criterion(built, None)
    return built


def builder(
    mdp: MDP, build: Callable[..., object] | None, *, is_as_loaded: bool
) -> Callable[..., MDP]:
    """A function from changed settings to the changed problem."""
    if build is not None and not callable(build):
        raise BellmarkError(f"build must be a function that returns the problem, not {build!r}.")

    @_without_notes()
    def rebuilt(**changes: object) -> MDP:
        nonlocal is_as_loaded
        if set(changes) <= set(QUESTION):
            return as_model(mdp, **changes)
        if build is not None:
            return as_model(build(**changes))
        if not (is_as_loaded := is_as_loaded or _loads_again(mdp)):
            raise BellmarkError(
                f"To change {', '.join(changes)}, the audit must build the problem again, and "
                "this one did not come straight from `load`. Pass build=FUNCTION, which takes the "
                "changed setting as a keyword and returns the problem."
            )
        return as_model(mdp.name, **{**mdp.settings, **changes})

    return rebuilt


@contextlib.contextmanager
def _without_notes() -> Iterator[None]:
    """The first loading has said whatever there is to say of the source."""

    def is_error(record: logging.LogRecord) -> bool:
        return record.levelno > logging.WARNING

    logging.getLogger("bellmark").addFilter(is_error)
    try:
        yield
    finally:
        logging.getLogger("bellmark").removeFilter(is_error)


def _loads_again(mdp: MDP) -> bool:
    try:
        again = as_model(mdp.name, **mdp.settings)
    except BellmarkError:
        return False
    same = (np.array_equal(getattr(mdp, name), getattr(again, name)) for name in NUMBERS)
    return all(same) and (mdp.gamma, mdp.horizon) == (again.gamma, again.horizon)


def intended_model(mdp: MDP, intended: object, given: object, rebuilt: Callable[..., MDP]) -> MDP:
    """A twin that is named takes the problem's question, and its settings that change dynamics."""
    given = {} if given is None else given
    if not isinstance(given, Mapping) or not all(isinstance(key, str) for key in given):
        raise BellmarkError(f"intended_settings maps settings to values, not {given!r}.")
    settings = dict(given)
    if intended is None:
        return rebuilt(**settings)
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

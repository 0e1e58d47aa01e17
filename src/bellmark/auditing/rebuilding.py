"""Building a problem again with other settings, and loading its intended twin."""

import contextlib
import inspect
import logging
import os
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from bellmark.auditing.matching import mismatch
from bellmark.core.errors import BellmarkError, suggestion
from bellmark.model.mdp import MDP
from bellmark.planning.solution import check_criterion
from bellmark.worlds.load import default_settings, load
from bellmark.worlds.settings import QUESTION, keyword_defaults

SHARED = (*QUESTION, "start", "terminal")
NUMBERS = "first_pair", "pair_action", "pair_reward", "successor", "probability", "start"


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


class Source:
    """The problem as stated, from whatever `load` takes or a function that returns that."""

    def __init__(self, problem: object) -> None:
        self._problem = problem
        self.mdp = _as_model(_called(problem) if callable(problem) else problem)

    @_without_notes()
    def changed(self, /, **changes: object) -> MDP:
        if set(changes) <= set(QUESTION):
            return _as_model(self.mdp, **changes)
        if callable(self._problem):
            return _as_model(_called(self._problem, **changes))
        if not isinstance(self._problem, MDP):
            return _as_model(self._problem, **changes)
        if not self._loads_again:
            raise BellmarkError(
                f"To change {', '.join(changes)}, the audit must build the problem again, and "
                "this one did not come straight from `load`. In its place, pass a function that "
                "takes the setting as a keyword with a default, and returns the problem."
            )
        return _as_model(self.mdp.name, **{**self.mdp.settings, **changes})

    def stated(self, setting: str) -> float | None:
        """The value that a setting has in the problem, if that is a number and can be told."""
        known = keyword_defaults(self._problem) if callable(self._problem) else {}
        question = {name: getattr(self.mdp, name) for name in QUESTION}
        if (value := {**self.mdp.settings, **known, **question}.get(setting)) is None:
            value = self._defaults.get(setting)
        return float(value) if isinstance(value, Real) and not isinstance(value, bool) else None

    def intended(self, problem: object, given: object) -> MDP:
        """A twin that is named takes the question, and the settings that change dynamics."""
        given = {} if given is None else given
        if not isinstance(given, Mapping) or not all(isinstance(key, str) for key in given):
            raise BellmarkError(f"intended_settings maps settings to values, not {given!r}.")
        if problem is None:
            return self.changed(**given)
        if not isinstance(problem, str | os.PathLike):
            return Source(problem).changed(**given)
        own = self.mdp.settings
        shared = {key: own[key] for key in own if key in SHARED or key.startswith("columns.")}
        settings = shared | dict(given)
        twin = _as_model(problem, **settings)
        for key, value in own.items():
            if key not in settings and mismatch(self.mdp, twin):
                with contextlib.suppress(BellmarkError):  # the twin has no such setting
                    changed = _as_model(problem, **settings, **{key: value})
                    if mismatch(changed, twin) or mismatch(twin, changed):
                        twin, settings = changed, settings | {key: value}
        return twin

    @cached_property
    def _defaults(self) -> dict[str, Any]:
        try:
            return default_settings(self.mdp.name)
        except BellmarkError:  # a problem that was built in memory has no file to ask
            return {}

    @cached_property
    def _loads_again(self) -> bool:
        mdp = self.mdp
        try:
            again = _as_model(mdp.name, **mdp.settings)
        except BellmarkError:
            return False
        same = (np.array_equal(getattr(mdp, name), getattr(again, name)) for name in NUMBERS)
        return all(same) and (mdp.gamma, mdp.horizon) == (again.gamma, again.horizon)


def _as_model(problem: object, /, **settings: Any) -> MDP:
    built: Any = load(problem, **settings)
    check_criterion(built, None)
    return built


def _called(function: Callable[..., object], /, **settings: object) -> object:
    try:
        inspect.signature(function).bind(**settings)
    except (TypeError, ValueError) as error:
        hints = [suggestion(key, keyword_defaults(function)) for key in settings]
        hint = hints[0] if hints else "Give each of its keywords a default."
        raise BellmarkError(f"The function cannot build the problem: {error}. {hint}") from None
    return function(**settings)

"""From lists of settings to the learners that an experiment compares."""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from bellmark.approx.learners import WITH_FEATURES
from bellmark.core.errors import BellmarkError
from bellmark.experiments.limits import MOST_ARMS, check_arm_count
from bellmark.learning.learner import Learner
from bellmark.learning.registry import make_learner, make_predictor

Learners: TypeAlias = Learner | str | Sequence[Learner | str]


def sweep(learners: str | Sequence[str] = "q-learning", /, **settings: object) -> list[Learner]:
    """A learner for every combination: `sweep("q-learning,sarsa", epsilon=[0, 0.1])` gives four.

    Each setting is a value, a list, or text with commas. One that only some of the learners have
    applies to those alone.
    """
    return _combinations(make_learner, learners, settings)


def sweep_predictors(learners: str | Sequence[str] = "td", /, **settings: object) -> list[Learner]:
    """The same as `sweep`, for the learners that `predict` takes."""
    return _combinations(make_predictor, learners, settings)


def _combinations(
    make: Callable[..., Learner], learners: str | Sequence[str], settings: Mapping[str, object]
) -> list[Learner]:
    names = [str(name) for name in choices_of("learner", learners)]
    choices = {key.replace("-", "_"): choices_of(key, value) for key, value in settings.items()}
    grids = [choices] * len(names)
    if len(names) > 1:
        grids = _shared_out(choices, [_options(make, name, choices) for name in names])
    check_arm_count(sum(math.prod(map(len, grid.values())) for grid in grids))
    return [
        make(name, dict(zip(grid, values, strict=True)))
        for name, grid in zip(names, grids, strict=True)
        for values in itertools.product(*grid.values())
    ]


def _options(make: Callable[..., Learner], name: str, choices: Mapping[str, object]) -> list[str]:
    """With `features`, the settings of a learner that takes them are those of its counterpart."""
    if "features" in choices and name.lower() in WITH_FEATURES and make is make_learner:
        return list(WITH_FEATURES[name.lower()].options())
    return list(make(name, {}).options())


def listed(learners: Learners, named: Callable[[str], list[Learner]] = sweep) -> list[Learner]:
    """One or more learners, or their names, as a list of learners."""
    given: list[Any] = list(learners) if isinstance(learners, list | tuple) else [learners]
    if not given:
        raise BellmarkError("The list of learners is empty. Give at least one.")
    return joined(named(item) if isinstance(item, str) else [item] for item in given)


def joined(sweeps: Iterable[Sequence[Learner]]) -> list[Learner]:
    """Refused as soon as there are too many, before the rest are made."""
    learners: list[Learner] = []
    for each in sweeps:
        check_arm_count(len(learners) + len(each))
        learners += each
    return learners


def _shared_out(
    choices: Mapping[str, list[object]], options: Sequence[Iterable[str]]
) -> list[dict[str, list[object]]]:
    """Each learner's own settings, and those that none has, for the first to refuse."""
    unknown = choices.keys() - set().union(*options)
    return [{key: choices[key] for key in choices if key in {*own, *unknown}} for own in options]


def choices_of(key: str, given: object) -> list[object]:
    """The values of a setting, from one, a list, or text with commas."""
    values: list[object]
    if isinstance(given, str):
        values = [part.strip() for part in given.split(",")]
    elif isinstance(given, Iterable) and getattr(given, "ndim", None) != 0:
        values = list(itertools.islice(given, MOST_ARMS + 1))
    else:
        values = [given]
    if len(values) > MOST_ARMS:
        raise BellmarkError(f"{key} has over {MOST_ARMS:,} values, the limit of a sweep.")
    if not values or any(isinstance(value, str) and not value for value in values):
        raise BellmarkError(f"{key} has an empty value in {given!r}. Write a list as 0,0.1,0.5.")
    return values

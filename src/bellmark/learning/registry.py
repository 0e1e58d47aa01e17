"""Learners by name: every class in `rules` that states a `name`."""

import importlib
import inspect
import pkgutil
from collections.abc import Mapping
from typing import Any

from bellmark.learning import rules
from bellmark.learning.learner import Learner
from bellmark.learning.settings import find_class


def _declared(*, predicts: bool) -> dict[str, type[Learner]]:
    found = {}
    for module in pkgutil.iter_modules(rules.__path__, f"{rules.__name__}."):
        for kind in vars(importlib.import_module(module.name)).values():
            is_learner = inspect.isclass(kind) and issubclass(kind, Learner)
            if is_learner and kind.name != kind.__name__ and kind.predicts == predicts:
                found[kind.name] = kind
    return dict(sorted(found.items()))


LEARNERS, PREDICTORS = _declared(predicts=False), _declared(predicts=True)


def make_learner(name: str, settings: Mapping[str, Any] | None = None) -> Learner:
    """A learner from its name, or from `file.py:Class`."""
    return find_class("learner", name, LEARNERS, Learner)[0].from_settings(settings or {})


def make_predictor(name: str, settings: Mapping[str, Any] | None = None) -> Learner:
    return find_class("predictor", name, PREDICTORS, Learner)[0].from_settings(settings or {})

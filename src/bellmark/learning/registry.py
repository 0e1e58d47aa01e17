"""Learners by name: every class in `rules` that states a `name`."""

import importlib
import inspect
import pkgutil
from collections.abc import Collection, Mapping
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
    return learner_class(name, settings or {}).from_settings(settings or {})


def learner_class(name: str, settings: Collection[str]) -> type[Learner]:
    """A setting such as `features` turns a tabular learner into its counterpart with a function."""
    from bellmark.approx.learners import NETWORK_LEARNERS, WITH_FEATURES

    kind = find_class("learner", name, LEARNERS | NETWORK_LEARNERS, Learner)[0]
    if kind not in LEARNERS.values():
        return kind
    counterpart = WITH_FEATURES.get(kind.name)
    if counterpart and (counterpart.options().keys() - kind.options().keys()) & {*settings}:
        return counterpart
    return kind


def takers_of_features() -> str:
    from bellmark.approx.learners import NETWORK_LEARNERS, WITH_FEATURES

    takers = WITH_FEATURES | NETWORK_LEARNERS
    return ", ".join(f"{name} (bellmark.{kind.__name__})" for name, kind in takers.items())


def make_predictor(name: str, settings: Mapping[str, Any] | None = None) -> Learner:
    return find_class("predictor", name, PREDICTORS, Learner)[0].from_settings(settings or {})

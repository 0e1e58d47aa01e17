"""Settings as dotted keys and as nested mappings."""

import inspect
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from bellmark.core.errors import BellmarkError, check_choice

QUESTION = ("gamma", "max_steps", "horizon", "goal")  # every kind of problem takes these
_PART = re.compile(r"(?:^|\.)(\.|[^.]+)")  # a part may be a dot, as in cells...reward


def nested(settings: Mapping[str, Any]) -> dict[str, Any]:
    """`{"cells.t.reward": 8}` as `{"cells": {"t": {"reward": 8}}}`. None means not set."""
    tree: dict[str, Any] = {}
    for key, value in settings.items():
        for part in reversed(_PART.findall(key) or [key]):
            value = {part: value}
        if settings[key] is not None:
            tree = _merged(tree, value, key)
    return tree


def dotted(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The reverse of `nested`, for mappings whose keys are text."""
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        if isinstance(value, Mapping) and all(isinstance(inner, str) for inner in value):
            flat |= {f"{key}.{inner}": item for inner, item in dotted(value).items()}
        elif value is not None:
            flat[key] = value
    return flat


def check_settings(settings: Iterable[str], known: Iterable[str]) -> None:
    choices = list(dict.fromkeys([*known, *QUESTION, "potential"]))
    for key in settings:
        check_choice("setting", key, choices)


def keyword_defaults(function: Callable[..., Any]) -> dict[str, Any]:
    """A function's keywords. One that must be given has the default `inspect.Parameter.empty`."""
    return {
        name: parameter.default
        for name, parameter in inspect.signature(function).parameters.items()
        if parameter.kind in (parameter.KEYWORD_ONLY, parameter.POSITIONAL_OR_KEYWORD)
    }


def _merged(first: Any, second: Any, key: str) -> Any:
    if not (isinstance(first, Mapping) and isinstance(second, Mapping)):
        raise BellmarkError(f"The setting {key} conflicts with another. Give only one of them.")
    both = {name: _merged(first[name], second[name], key) for name in first if name in second}
    return {**first, **second, **both}

"""The values that `vary` and `scan` ask for, which may be given as `+20%`."""

import itertools
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from numbers import Real
from typing import NamedTuple

from bellmark.core.errors import BellmarkError, check_number
from bellmark.model.mdp import MDP
from bellmark.worlds.load import default_settings

MOST_VALUES = 10_000  # of one option, each of which loads and solves the problem again


class Change(NamedTuple):
    setting: str
    value: object
    relative: str | None = None  # as it was asked for, if as a percentage


def listed(name: str, given: object) -> list[object]:
    if isinstance(given, str | bytes) or not isinstance(given, Iterable):
        return [given]
    if getattr(given, "ndim", 1) == 0:  # an array of one number claims to be iterable
        return [given.item()]  # type: ignore[attr-defined]
    if len(values := list(itertools.islice(given, MOST_VALUES + 1))) > MOST_VALUES:
        raise BellmarkError(f"{name} takes at most {MOST_VALUES:,} values.")
    return values


def changes_of(mdp: MDP, vary: object) -> list[Change]:
    by_setting = _by_setting(mdp, "vary", vary, '{"slip": [0.1, 0.2]}')
    return [change for changes in by_setting.values() for change in changes]


def ranges_of(mdp: MDP, scan: object) -> dict[str, tuple[float, float]]:
    ranges = {}
    for key, ends in _by_setting(mdp, "scan", scan, '{"slip": (0, 0.5)}').items():
        name = f"Each end of the range of {key}"
        numbers = sorted(check_number(name, end.value) for end in ends)
        if len(numbers) != 2 or numbers[1] - numbers[0] <= 1e-9 * max(1e-90, *map(abs, numbers)):
            raise BellmarkError(f"The range of {key} is two different numbers, as in {key}=0,0.5.")
        ranges[key] = numbers[0], numbers[1]
    return ranges


def stated_number(mdp: MDP, setting: str) -> float | None:
    """The value that a setting has in the problem, if that is a number and can be told."""
    question = {"gamma": mdp.gamma, "max_steps": mdp.max_steps, "horizon": mdp.horizon}
    value = {**mdp.settings, **question}.get(setting)
    if value is None:
        with suppress(BellmarkError):  # a problem that was built in memory has no source to ask
            value = default_settings(mdp.name).get(setting)
    return float(value) if isinstance(value, Real) and not isinstance(value, bool) else None


def _by_setting(mdp: MDP, name: str, given: object, example: str) -> dict[str, list[Change]]:
    if given is None:
        return {}
    if not isinstance(given, Mapping) or not all(isinstance(key, str) for key in given):
        raise BellmarkError(f"{name} maps settings to values, as in {example}, not {given!r}.")
    return {key: [_change(mdp, key, each) for each in listed(name, given[key])] for key in given}


def _change(mdp: MDP, setting: str, value: object) -> Change:
    typed = re.fullmatch(r"([+-]?)(\d+(?:\.\d+)?) ?%", value) if isinstance(value, str) else None
    if typed is None:
        return Change(setting, value)
    if not typed[1]:
        raise BellmarkError(
            f"{setting}={value}: write +{value} for that much more, -{value} for that much less, "
            "or else a plain number."
        )
    if not (stated := stated_number(mdp, setting)):
        fault = "is 0" if stated == 0 else "has no known number"
        raise BellmarkError(
            f"{setting}={value}: the setting {setting} {fault} here. Give the new value itself."
        )
    changed = float(f"{stated * (1 + float(typed[1] + typed[2]) / 100):.12g}")
    return Change(setting, int(changed) if changed.is_integer() else changed, typed[0])

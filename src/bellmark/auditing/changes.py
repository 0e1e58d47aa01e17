"""The values that `vary` and `scan` ask for, which may be given as `+20%`."""

import itertools
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from bellmark.auditing.rebuilding import Source
from bellmark.core.errors import BellmarkError, check_number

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


def changes_of(source: Source, vary: object) -> list[Change]:
    by_setting = _by_setting(source, "vary", vary, '{"slip": [0.1, 0.2]}')
    return [change for changes in by_setting.values() for change in changes]


def ranges_of(source: Source, scan: object) -> dict[str, tuple[float, float]]:
    ranges = {}
    for key, ends in _by_setting(source, "scan", scan, '{"slip": (0, 0.5)}').items():
        name = f"Each end of the range of {key}"
        numbers = sorted(check_number(name, end.value) for end in ends)
        if len(numbers) != 2 or numbers[1] - numbers[0] <= 1e-9 * max(1e-90, *map(abs, numbers)):
            raise BellmarkError(f"The range of {key} is two different numbers, as in {key}=0,0.5.")
        ranges[key] = numbers[0], numbers[1]
    return ranges


def _by_setting(source: Source, name: str, given: object, example: str) -> dict[str, list[Change]]:
    if given is None:
        return {}
    if not isinstance(given, Mapping) or not all(isinstance(key, str) for key in given):
        raise BellmarkError(f"{name} maps settings to values, as in {example}, not {given!r}.")
    values = {key: listed(name, given[key]) for key in given}
    return {key: [_change(source, key, each) for each in values[key]] for key in values}


def _change(source: Source, setting: str, value: object) -> Change:
    typed = re.fullmatch(r"([+-]?)(\d+(?:\.\d+)?) ?%", value) if isinstance(value, str) else None
    if typed is None:
        return Change(setting, value)
    if not typed[1]:
        raise BellmarkError(
            f"{setting}={value}: write +{value} for that much more, -{value} for that much less, "
            "or else a plain number."
        )
    if not (stated := source.stated(setting)):
        fault = "is 0" if stated == 0 else "has no known number"
        raise BellmarkError(
            f"{setting}={value}: the setting {setting} {fault} here. Give the new value itself."
        )
    changed = float(f"{stated * (1 + float(typed[1] + typed[2]) / 100):.12g}")
    return Change(setting, int(changed) if changed.is_integer() else changed, typed[0])

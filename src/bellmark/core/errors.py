"""The one error that Bellmark raises, and the checks of settings that every layer shares."""

import difflib
import math
from collections.abc import Iterable
from numbers import Rational, Real
from typing import Any


class BellmarkError(Exception):
    """Bad input or an unanswerable question. The message says what, where, and how to mend it."""


def suggestion(name: object, known: Iterable[str], most: int = 20) -> str:
    """A sentence that offers the nearest known name, or else lists the known ones."""
    names = list(known)
    if near := difflib.get_close_matches(str(name), names[:10_000], n=1):
        return f"Did you mean {near[0]!r}?"
    shown = names[:most] + ["..."] * (len(names) > most)
    listed = ("; " if any("," in known for known in shown) else ", ").join(shown)
    return f"Choose from: {listed}{'' if len(names) > most else '.'}"


def check_choice(name: str, value: object, known: Iterable[str]) -> str:
    names = list(known)
    if not isinstance(value, str) or value not in names:
        raise BellmarkError(f"Unknown {name} {value!r}. {suggestion(value, names)}")
    return value


def check_flag(name: str, value: object) -> bool:
    """`value` as a truth value: Python's, NumPy's, or the text "true" or "false"."""
    if str(value).lower() in ("true", "false"):
        return str(value).lower() == "true"
    raise BellmarkError(f"{name} must be true or false, not {value!r}.")


def check_number(name: str, value: object, low: float = -math.inf, high: float = math.inf) -> float:
    """`value` as a finite float from `low` to `high`, both included."""
    if isinstance(value, Real) and not isinstance(value, bool):
        number: Any = value if isinstance(value, Rational) else float(value)  # it may be huge
        if abs(number) < 1e300 and low <= number <= high:
            return float(number)
    raise BellmarkError(f"{name} must be a finite number{_range(low, high)}, not {value!r}.")


def check_count(name: str, value: object, low: int = 1, high: float = math.inf) -> int:
    """`value` as a whole number from `low` to `high`, both included."""
    if isinstance(value, Real) and not isinstance(value, bool) and value % 1 == 0:
        count = int(math.floor(value))  # noqa: RUF046  (NumPy's integers become Python's)
        if low <= count <= high:
            return count
    raise BellmarkError(f"{name} must be a whole number{_range(low, high)}, not {value!r}.")


def _range(low: float, high: float) -> str:
    if high == math.inf:
        return "" if low == -math.inf else f" of at least {low:,}"
    return f" of at most {high:,}" if low == -math.inf else f" from {low:,} to {high:,}"

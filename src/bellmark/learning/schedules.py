"""Settings that change as training goes on: alpha, epsilon, a temperature."""

from collections.abc import Callable
from typing import Any

import numpy as np

from bellmark.core.errors import BellmarkError, check_number
from bellmark.learning.engine.part import Part
from bellmark.learning.randomness import ALL_BITS
from bellmark.learning.settings import Check, as_number
from bellmark.learning.task import Task

Rate = float | str  # a number, or the text of a schedule

_FORMS = "a number, linear:START:END, exponential:START:END, visits or visits:POWER"


class Timed(Part):
    """Moves from `start` to `end` over the first `span` of the budget, then stays there."""

    def __init__(self, start: float, end: float, span: float, geometric: bool) -> None:
        self.start, self.end, self.span, self.geometric = start, end, span, geometric
        self.pace(0.0)

    def pace(self, spent: float) -> None:
        way = min(spent / self.span, 1.0)
        if self.geometric:
            self.now = self.start * (self.end / self.start) ** way
        else:
            self.now = self.start + (self.end - self.start) * way
        self.threshold = np.uint64(min(self.now, 1.0) * ALL_BITS)

    def happens(self, state: int, bits: Any) -> bool:
        """Whether 64 random bits fall within the rate, as a chance, on a new visit."""
        return bits < self.threshold

    def visit(self, state: int, action: int) -> float:
        """The rate for a new visit."""
        return self.now

    def peek(self, state: int, action: int) -> float:
        """The rate of the latest visit."""
        return self.now

    def current(self, memory: Callable[[str], Any]) -> Any:
        """Each seed's rate for each state, shaped to broadcast against (seeds, S)."""
        return memory("now")[:, None]


class ByVisits(Part):
    """1 / n**power on the n-th visit. As a step size, power 1 gives the sample average."""

    def __init__(self, power: float, visits: Any) -> None:
        self.power, self.visits = power, visits

    def pace(self, spent: float) -> None:
        pass

    def happens(self, state: int, bits: Any) -> bool:
        return bits < self.visit(state, 0) * ALL_BITS

    def visit(self, state: int, action: int) -> float:
        self.visits[state, action] += 1.0
        return self.peek(state, action)

    def peek(self, state: int, action: int) -> float:
        visits = max(self.visits[state, action], 1.0)
        return 1.0 / visits if self.power == 1.0 else visits**-self.power

    def current(self, memory: Callable[[str], Any]) -> Any:
        return np.maximum(memory("visits")[..., 0], 1.0) ** -self.power


def rate(low: float, high: float) -> Check:
    """The check of a setting that is a number or a schedule, and stays from `low` to `high`."""

    def check(name: str, value: Any) -> Rate:
        if not isinstance(as_number(value), str):
            return check_number(name, as_number(value), low, high)
        kind, *numbers = _words(value)
        if kind == "visits" and len(numbers) <= 1:
            for power in numbers:
                check_number(f"The power in {name} {value}", power, 0, 1)
        elif kind in ("linear", "exponential") and len(numbers) in (2, 3):
            ends = [
                check_number(f"Each end of {name} {value}", end, low, high) for end in numbers[:2]
            ]
            for span in numbers[2:]:
                check_number(f"The share of the budget in {name} {value}", span, 1e-9, 1)
            if kind == "exponential" and min(ends) < 1e-100:
                raise BellmarkError(f"{name} {value} cannot reach 0. Use linear, or a small end.")
        else:
            raise BellmarkError(f"{name} must be {_FORMS}, not {value!r}.")
        return str(value).strip().lower()

    return check


def schedule(value: Rate | None, task: Task, *, per_action: bool) -> Timed | ByVisits:
    """The part for a checked rate. Visits are counted for each pair, or for each state."""
    assert value is not None, "defaults are filled in before a learner is prepared"
    if not isinstance(value, str):
        return Timed(float(value), float(value), 1.0, False)
    kind, *numbers = _words(value)
    if kind == "visits":
        visits = task.pair_table() if per_action else task.table(task.n_states, 1)
        return ByVisits(numbers[0] if numbers else 1.0, visits)
    start, end, span = [*numbers, 1.0][:3]
    return Timed(start, end, span, kind == "exponential")


def _words(text: str) -> list[Any]:
    return [as_number(word.strip()) for word in text.lower().split(":")]

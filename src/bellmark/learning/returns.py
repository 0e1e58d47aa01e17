"""A return, term by term."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from bellmark.core.arrays import Floats
from bellmark.core.errors import BellmarkError, check_number
from bellmark.core.plain import plain


@dataclass(frozen=True, eq=False, repr=False)
class Discounted:
    """Rewards with their weights. Print it for a table; `float(...)` is the return."""

    rewards: Floats
    gamma: float

    @property
    def weights(self) -> Floats:
        return self.gamma ** np.arange(len(self.rewards), dtype=np.float64)

    @property
    def terms(self) -> Floats:
        return self.weights * self.rewards

    @property
    def total(self) -> float:
        return float(self.terms.sum())

    def __float__(self) -> float:
        return self.total

    def __repr__(self) -> str:
        from bellmark.views.returns import terms_table

        return terms_table(self)

    def to_dict(self) -> dict[str, Any]:
        names = "gamma", "rewards", "weights", "terms", "total"
        return plain({name: getattr(self, name) for name in names})


def discounted(rewards: Iterable[float], gamma: float) -> Discounted:
    """The return of a sequence of rewards, with each term. The first is not discounted."""
    if not isinstance(rewards, Iterable):
        raise BellmarkError(f"rewards must be a list of numbers, not {rewards!r}.")
    checked = [check_number(f"rewards[{time}]", reward) for time, reward in enumerate(rewards)]
    return Discounted(np.array(checked), check_number("gamma", gamma, 0, 1))

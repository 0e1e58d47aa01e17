"""What the checks read: an arm's records, on the scale of its problem."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bellmark.core.arrays import Array, Floats
from bellmark.core.finding import Finding
from bellmark.experiments.arm import Arm
from bellmark.experiments.records import Records
from bellmark.experiments.subject import Subject

MATERIAL = 0.01  # of the scale: a smaller loss is not worth a word


@dataclass(frozen=True, eq=False)
class Evidence:
    arm: Arm
    records: Records
    subject: Subject

    def __getitem__(self, figure: str) -> Array:
        return self.records.figures[figure]

    @property
    def seeds(self) -> int:
        return len(self["steps"])

    @property
    def exact(self) -> bool:
        return self.subject.optimum is not None

    @cached_property
    def settings(self) -> dict[str, Any]:
        return self.arm.plan.learner.settings()

    @property
    def can_explore_more(self) -> bool:
        """Whether a larger epsilon is there to be had."""
        return self.settings.get("epsilon", 1) != 1

    @cached_property
    def returns(self) -> Floats:
        return comparable_returns([self.records])[0]

    @cached_property
    def scale(self) -> float:
        return return_scale(self.subject, self.returns)

    @cached_property
    def loss(self) -> float:
        """The mean return that the greedy policies fall short by; 0 if unknown or too small."""
        loss = float(self["shortfall"].mean()) if self.exact else 0.0
        return loss if loss > MATERIAL * self.scale else 0.0

    def of_seeds(self, count: int) -> str:
        return f"{count:,} of {self.seeds:,} seeds" if self.seeds > 1 else "the one seed"

    def state(self, number: Any) -> str:
        return self.subject.states.text(int(number))

    def action(self, number: Any) -> str:
        return self.subject.actions.text(int(number))


def comparable_returns(arms: list[Records]) -> list[Floats]:
    """Each arm's greedy returns; those within `max_steps` if any seed's is not finite."""
    returns = [records.figures["greedy_return"] for records in arms]
    if all(np.isfinite(each).all() for each in returns):
        return returns
    return [records.figures["return_within_max_steps"] for records in arms]


def return_scale(subject: Subject, returns: Floats) -> float:
    """The size of a difference in return that matters.

    It is the gap from the random policy to the best, but no more than the best return's own size,
    since a random policy can be so bad that every other looks good. One step's worth of that gap
    stands in where the best return is about 0.
    """
    optimum, random = subject.optimum, subject.random
    key = "return" if np.isfinite([random["return"], (optimum or random)["return"]]).all() else None
    best = optimum[key or "training_return"] if optimum else float(returns.max())
    gap = abs(best - random[key or "training_return"])
    return max(min(gap, max(abs(best), gap / max(random["length"], 1))), 1e-6 * abs(best), 1e-300)


def finding(code: str, stake: float, message: str, remedy: str, **evidence: Any) -> Finding:
    """`stake` is the mean return over all seeds that the finding is about, which ranks it."""
    stated = {"return_at_stake": 0.0 if np.isnan(stake) else float(stake)} | evidence
    return Finding(code=code, message=message, evidence=stated, remedy=remedy)


def short(value: float) -> str:
    """Three significant digits."""
    return f"{float(f'{value:.3g}') + 0:,.12g}"

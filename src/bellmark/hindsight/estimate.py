"""An estimate of a return, with the share of its error that each episode makes."""

import math
from dataclasses import dataclass, replace

import numpy as np

from bellmark.core.arrays import Floats, Mask
from bellmark.core.statistics import TAIL, Range, Stat

FEWEST_EPISODES = 10  # that an interval needs


@dataclass(frozen=True, eq=False)
class Estimate:
    """`terms` has an entry for each episode of the whole log, and they sum to 0.

    `jump` is how far one more extreme step could move the mean down and up, and `slack` how far it
    may be off, down and up, for reasons that are not chance.
    """

    mean: float
    terms: Floats
    episodes: int
    jump: Range = (0.0, 0.0)
    slack: Range = (0.0, 0.0)

    @classmethod
    def of(cls, mean: float, terms: Floats, used: Mask, jump: Range) -> "Estimate":
        """From what each of the `used` episodes adds to the mean."""
        spread = np.zeros(len(used))
        spread[used] = terms - terms.mean()
        return cls(mean, spread, len(terms), jump)

    def __sub__(self, other: "Estimate") -> "Estimate":
        return Estimate(
            self.mean - other.mean,
            self.terms - other.terms,
            min(self.episodes, other.episodes),
            (max(self.jump[0], other.jump[1]), max(self.jump[1], other.jump[0])),
            (self.slack[0] + other.slack[1], self.slack[1] + other.slack[0]),
        )

    @property
    def error(self) -> float:
        """The standard error."""
        return math.sqrt(self.terms @ self.terms * self.episodes / max(self.episodes - 1, 1))

    @property
    def interval(self) -> Range | None:
        """A score interval: Student's, but wider toward a rare outcome, as for a Poisson count."""
        from scipy.special import stdtrit

        if self.episodes < FEWEST_EPISODES:
            return None
        quantile = float(stdtrit(self.episodes - 1, 1 - TAIL))
        leans = (quantile**2 * jump / 2 for jump in self.jump)
        below, above = (lean + math.hypot(lean, quantile * self.error) for lean in leans)
        return self.mean - below - self.slack[0], self.mean + above + self.slack[1]

    def widened(self, down: float, up: float) -> "Estimate":
        return replace(self, slack=(self.slack[0] + max(down, 0), self.slack[1] + max(up, 0)))


def stat(mean: float = math.nan, interval: Range | None = None) -> Stat:
    """A figure with no seeds behind it, and so no quartiles. With no arguments, one declined."""
    low, high = interval or (None, None)
    return Stat(mean, low, high, math.nan, math.nan, math.nan, 0, approximate=True)

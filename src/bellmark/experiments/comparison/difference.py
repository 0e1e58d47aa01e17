"""The difference between two learners' mean scores, and the verdicts on many such pairs.

Scores are (runs, problems), and every problem has the same weight.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Any

import numpy as np

from bellmark.core.arrays import Floats
from bellmark.core.plain import plain
from bellmark.core.statistics import TAIL, Estimate

LEVEL = 2 * TAIL
POWER = 0.8  # the chance of a verdict that `seeds_needed` aims for
ALL_PAIRS = 12  # with more arms than this, only the best is compared with the others
_normal = NormalDist().inv_cdf


@dataclass(frozen=True)
class Difference:
    """Welch's comparison, made cautious in two ways.

    It has the smaller sample's degrees of freedom (Hsu). And where runs repeat the same few
    outcomes, both samples gain one run at the best and one at the worst score of either, which for
    shares is Agresti and Caffo's rule. So runs that all agree are never taken to prove no spread.
    """

    mean: float
    centre: float  # of the interval, which the added runs pull toward 0
    error: float  # the standard error; 0 when nothing can be told
    runs: int  # in the smaller sample
    freedom: int

    @classmethod
    def of(cls, first: Floats, second: Floats) -> "Difference":
        centre, variance, problems = 0.0, 0.0, first.shape[1]
        runs = min(len(first), len(second))
        for pair in zip(first.T, second.T, strict=True) if runs > 1 else ():
            one, other = _cautious(*pair)
            if np.ptp(np.append(one, other)) > 1e-9 * abs(one[0]):  # beyond rounding
                centre += one.mean() - other.mean()
                variance += one.var(ddof=1) / len(one) + other.var(ddof=1) / len(other)
        mean = float(first.mean() - second.mean())
        return cls(mean, float(centre) / problems, math.sqrt(variance) / problems, runs, runs - 1)

    @property
    def p_value(self) -> float:
        from scipy.special import stdtr

        return 2 * float(stdtr(self.freedom, -abs(self.centre) / self.error)) if self.error else 1.0

    @property
    def estimate(self) -> Estimate:
        from scipy.special import stdtrit

        if not self.error:
            return Estimate(self.mean, None, None)
        half = float(stdtrit(self.freedom, 1 - TAIL)) * self.error
        low, high = min(self.centre - half, self.mean), max(self.centre + half, self.mean)
        return Estimate(self.mean, low, high)

    def runs_needed(self, level: float) -> int | None:
        """Roughly how many runs each would decide it, if the difference is as large as it looks."""
        if abs(self.mean) <= 1e-6 * self.error or not self.error:
            return None
        deviates = _normal(1 - level / 2) + _normal(POWER)
        needed = max(self.runs * (deviates * self.error / self.mean) ** 2, 1.5 * self.runs, 10)
        return int(float(f"{needed:.2g}"))


@dataclass(frozen=True)
class Pair:
    """One arm against another. The verdict is corrected for all the pairs; intervals are not."""

    arms: tuple[int, ...]  # one alone where the second is a baseline
    difference: Estimate  # the first's mean less the second's
    probability_of_improvement: Estimate  # that a run of the first beats one of the second
    p_value: float  # after Holm's correction
    verdict: str  # "first", "second" or "inconclusive"
    seeds_needed: int | None  # for each arm, to decide an inconclusive pair

    def reversed(self) -> "Pair":
        """The same comparison, from the other arm's side."""
        return replace(
            self,
            arms=self.arms[::-1],
            difference=_taken_from(0, self.difference),
            probability_of_improvement=_taken_from(1, self.probability_of_improvement),
            verdict={"first": "second", "second": "first"}.get(self.verdict, self.verdict),
        )

    def to_dict(self) -> dict[str, Any]:
        return plain(vars(self))


def compare_all(scores: Mapping[int, Floats], best: int) -> list[Pair]:
    """Every pair of a few arms, or the `best` of many against the rest."""
    arms = list(scores)
    if len(arms) <= ALL_PAIRS:
        pairs = [(one, other) for one in arms for other in arms if one < other]
    else:
        pairs = [(min(best, other), max(best, other)) for other in arms if other != best]
    # The data chose the best, so every pair that might have been looked at counts.
    samples = {pair: (scores[pair[0]], scores[pair[1]]) for pair in pairs}
    return verdicts(samples, math.comb(len(arms), 2))


def verdicts(samples: Mapping[Any, Sequence[Floats]], family: int) -> list[Pair]:
    """A `Pair` for each key, with Holm's correction for a family of this many comparisons."""
    differences = [Difference.of(*two) for two in samples.values()]
    raw = np.array([difference.p_value for difference in differences])
    order, corrected = np.argsort(raw, kind="stable"), np.empty(len(raw))
    corrected[order] = np.maximum.accumulate(raw[order] * (family - np.arange(len(raw))))
    pairs = []
    for (arms, two), found, p_value in zip(samples.items(), differences, corrected, strict=True):
        if p_value < LEVEL and found.centre * found.mean > 0:
            verdict, needed = "first" if found.mean > 0 else "second", None
        else:
            verdict, needed = "inconclusive", found.runs_needed(LEVEL / family)
        chance = probability_of_improvement(*two)
        pairs.append(Pair(arms, found.estimate, chance, min(float(p_value), 1), verdict, needed))
    return pairs


def probability_of_improvement(first: Floats, second: Floats) -> Estimate:
    """Ties count half. Its variance is at most that of a share of the smaller sample (Birnbaum and
    Klose), so it gets Wilson's interval for such a share.
    """
    close, chances = 1e-9 * max(abs(first).max(), abs(second).max()), []
    for one, other in zip(first.T, np.sort(second, axis=0).T, strict=True):
        beaten = np.searchsorted(other, one - close) + np.searchsorted(other, one + close, "right")
        chances.append(beaten.mean() / (2 * len(other)))
    chance = float(np.mean(chances))
    pull = _normal(1 - TAIL) ** 2 / (min(len(first), len(second)) * first.shape[1])
    half = math.sqrt(pull * chance * (1 - chance) + pull**2 / 4)
    low, high = ((chance + pull / 2 + side * half) / (1 + pull) for side in (-1, 1))
    return Estimate(chance, min(max(low, 0), chance), max(min(high, 1), chance))


def _taken_from(whole: float, part: Estimate) -> Estimate:
    low, high = (None if end is None else whole - end for end in (part.high, part.low))
    return Estimate(whole - part.mean, low, high)


def _cautious(one: Floats, other: Floats) -> tuple[Floats, Floats]:
    if not (_repeats(one) or _repeats(other)):
        return one, other
    ends = [min(one.min(), other.min()), max(one.max(), other.max())]
    return np.append(one, ends), np.append(other, ends)


def _repeats(sample: Floats) -> bool:
    """Whether a third of the runs, or more, agree with another to about seven digits."""
    fraction, exponent = np.frexp(sample)
    return 3 * len(np.unique(np.ldexp(fraction.round(7), exponent))) <= 2 * len(sample)

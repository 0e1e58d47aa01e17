"""The distributions of counts that the operations worlds share."""

import math

import numpy as np

from bellmark.core.arrays import Floats


def poisson(mean: float, most: int) -> Floats:
    """The chances of 0 to `most`, where `most` also stands for every larger count."""
    if mean == 0:
        return np.eye(1, most + 1)[0]
    chances = [math.exp(k * math.log(mean) - mean - math.lgamma(k + 1)) for k in range(most)]
    return _with_tail(chances)


def binomial(trials: int, chance: float, most: int) -> Floats:
    """The chances of 0 to `most` successes, where `most` also stands for every larger count."""
    chances = [
        math.comb(trials, k) * chance**k * (1 - chance) ** (trials - k) if k <= trials else 0.0
        for k in range(most + 1)
    ]
    return np.array(chances) if trials <= most else _with_tail(chances[:-1])


def _with_tail(chances: list[float]) -> Floats:
    return np.array([*chances, max(1 - math.fsum(chances), 0.0)])

"""One learner across several problems (Agarwal and others, 2021). Scores are (runs, problems)."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bellmark.core.arrays import Floats
from bellmark.core.plain import plain
from bellmark.core.statistics import TAIL, Estimate

RESAMPLES = 2000
MOST_DRAWN = 2_000_000  # scores held at once
THRESHOLDS = 21


@dataclass(frozen=True)
class Aggregate:
    """A learner's normalised scores over all problems and runs."""

    interquartile_mean: Estimate  # of the middle half, with a stratified bootstrap's interval
    mean: float
    by_problem: tuple[float, ...]  # mean scores
    thresholds: tuple[float, ...]
    profile: tuple[float, ...]  # the share of runs that score at least each threshold

    def to_dict(self) -> dict[str, Any]:
        return plain(vars(self))


def aggregate(learners: Sequence[Floats]) -> list[Aggregate]:
    """Profiles share their thresholds: 0 to 1, or the range of scores that are not normalised."""
    low, high = min(map(np.min, learners)), max(map(np.max, learners))
    normalised = 0 < high <= 1 + 1e-9
    thresholds = np.linspace(0 if normalised else low, 1 if normalised else high, THRESHOLDS).round(
        12
    )
    return [
        Aggregate(
            interquartile_mean(scores),
            float(scores.mean()),
            tuple(scores.mean(axis=0).tolist()),
            tuple(thresholds.tolist()),
            tuple(float((scores >= each - 1e-9).mean()) for each in thresholds),
        )
        for scores in learners
    ]


def interquartile_mean(scores: Floats) -> Estimate:
    """Runs are redrawn within each problem, the same way every time.

    Where no redrawing changes the figure there is no interval, rather than one of width 0.
    """
    random, (runs, problems) = np.random.default_rng(0), scores.shape
    size, means = max(1, MOST_DRAWN // scores.size), []
    for done in range(0, RESAMPLES, size):
        drawn = random.integers(runs, size=(min(size, RESAMPLES - done), runs, problems))
        means.append(_middle_mean(scores[drawn, np.arange(problems)].reshape(len(drawn), -1)))
    mean = float(_middle_mean(scores.reshape(1, -1))[0])
    low, high = np.quantile(np.concatenate(means), [TAIL, 1 - TAIL]).tolist()
    if high - low <= 1e-9 * abs(mean):
        return Estimate(mean, None, None)
    return Estimate(mean, min(low, mean), max(high, mean))


def _middle_mean(rows: Floats) -> Floats:
    cut = rows.shape[1] // 4
    return np.sort(rows, axis=1)[:, cut : rows.shape[1] - cut].mean(axis=1)

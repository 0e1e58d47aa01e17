"""A permutation test of whether a clue and an outcome go together within groups of rows.

Counts in a log are too sparse for the chi-squared distribution. So each statistic is compared with
the values that it takes when outcomes are shuffled among the rows of each group.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bellmark.core.arrays import Floats, Indices, Mask
from bellmark.core.compiled import kernel

SHUFFLES = 199
FIRST_SHUFFLES, UNREMARKABLE = 39, 0.2  # stop after so many if no p-value is under this
HEAD_START = 0.9  # in standard deviations: it gives nearness over half of the test's level


@dataclass(eq=False)
class Association:
    """Any dependence at all, by the G statistic. Rows are sorted by group, and then by clue."""

    group: Indices
    clue: Indices
    outcome: Indices  # uint32, and shuffled in place

    def scores(self, statistics: Floats, shuffled: Floats) -> Floats:
        """How remarkable each statistic is: standard deviations above the shuffled ones."""
        return (statistics - shuffled.mean()) / (shuffled.std() + 1e-4)

    def statistic(self) -> float:
        return _log_likelihood(self._opens_cell, self.outcome, self._gain)

    def shuffle(self, rng: np.random.Generator) -> None:
        _shuffle(self._first_row, self.outcome, rng.random(len(self.outcome)))

    @cached_property
    def _first_row(self) -> Indices:
        return np.flatnonzero(np.diff(self.group, prepend=-1, append=-1))

    @cached_property
    def _opens_cell(self) -> Mask:
        return (np.diff(self.group, prepend=-1) != 0) | (np.diff(self.clue, prepend=-1) != 0)

    @cached_property
    def _gain(self) -> Floats:
        counts = np.arange(np.diff(self._first_row).max() + 1.0)
        return np.diff(counts * np.log(counts.clip(1)))


class Nearness(Association):
    """Whether an outcome lies near its clue, where both are places on one scale.

    It asks one question where G asks one for each cell, so it needs far fewer rows.
    """

    def scores(self, statistics: Floats, shuffled: Floats) -> Floats:
        return super().scores(statistics, shuffled) + HEAD_START

    def statistic(self) -> float:
        return -float(abs(self.clue - self.outcome).sum())


def significance(tests: Sequence[Association], rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Each test's score, and how often a shuffle's highest score is at least as high."""
    statistics = [[test.statistic() for test in tests]]
    for target in FIRST_SHUFFLES, SHUFFLES:
        while len(statistics) <= target:
            for test in tests:
                test.shuffle(rng)
            statistics.append([test.statistic() for test in tests])
        each = list(zip(tests, np.array(statistics).T, strict=True))
        scores = np.array([test.scores(own, own) for test, own in each])
        p_values = (scores.max(axis=0) >= scores[:, :1] - 1e-3).mean(axis=1)
        if p_values.min() > UNREMARKABLE:
            break
    return np.array([test.scores(own[0], own[1:]) for test, own in each]), p_values


@kernel
def _log_likelihood(opens_cell: Mask, outcome: Indices, gain: Floats) -> float:
    """Σ n log n over the counts of each outcome in each cell: G, less what shuffling keeps."""
    count = np.zeros(outcome.max() + 1, np.uint32)
    total, opened = 0.0, 0
    for row in range(len(outcome)):
        if opens_cell[row]:
            for earlier in range(opened, row):
                count[outcome[earlier]] = 0
            opened = row
        total += gain[count[outcome[row]]]
        count[outcome[row]] += 1
    return total


@kernel
def _shuffle(first_row: Indices, outcome: Indices, uniforms: Floats) -> None:
    for group in range(len(first_row) - 1):
        first = first_row[group]
        for row in range(first + 1, first_row[group + 1]):
            other = first + int(uniforms[row] * (row - first + 1))
            outcome[row], outcome[other] = outcome[other], outcome[row]

"""A permutation test of whether a clue and an outcome go together within groups of rows.

Counts in a log are too sparse for the chi-squared distribution. So each statistic is compared with
the values that it takes when outcomes are shuffled among the rows of each group.
"""

from collections.abc import Sequence

import numpy as np

from bellmark.core.arrays import Array, Floats, Indices, Mask
from bellmark.core.compiled import kernel
from bellmark.core.threads import in_parts

SHUFFLES = 199
FIRST_SHUFFLES, UNREMARKABLE = 39, 0.2  # stop after so many if no p-value is under this
OVERWHELMING = 30  # standard deviations: by Cantelli's bound, rarer than 1 in 900 shuffles
ROUND = 40  # shuffles between two chances for Ctrl-C
HEAD_START = 0.9  # in standard deviations: it gives nearness over half of the test's level


class Association:
    """Any dependence at all, by the G statistic. Rows are sorted by group, and then by clue."""

    def __init__(self, group: Indices, clue: Indices, outcome: Array) -> None:
        self.outcome = outcome.astype(np.uint32)  # a copy, which is shuffled in place
        self._first_row = np.flatnonzero(np.diff(group, prepend=-1, append=-1))
        self._opens_cell = (np.diff(group, prepend=-1) != 0) | (np.diff(clue, prepend=-1) != 0)
        counts = np.arange(np.diff(self._first_row).max() + 1.0)
        self._gain = np.diff(counts * np.log(counts.clip(1)))
        self.statistics: list[float] = []  # as logged, and then after each shuffle

    def scores(self, shuffled: Floats) -> Floats:
        """How remarkable each statistic is: standard deviations above the shuffled ones."""
        return (np.array(self.statistics) - shuffled.mean()) / (shuffled.std() + 1e-4)

    def statistic(self) -> float:
        return _log_likelihood(self._opens_cell, self.outcome, self._gain)

    def shuffle(self, times: int, rng: np.random.Generator) -> None:
        """Until it has been shuffled so many times in all."""
        while len(self.statistics) <= times:
            if self.statistics:
                _shuffle(self._first_row, self.outcome, rng.random(len(self.outcome)))
            self.statistics.append(self.statistic())


class Nearness(Association):
    """Whether an outcome lies near its clue, where both are places on one scale.

    It asks one question where G asks one for each cell, so it needs far fewer rows.
    """

    def __init__(self, group: Indices, clue: Indices, outcome: Array) -> None:
        super().__init__(group, clue, outcome)
        self._clue = clue.astype(np.int32)

    def scores(self, shuffled: Floats) -> Floats:
        return super().scores(shuffled) + HEAD_START

    def statistic(self) -> float:
        return -float(abs(self._clue - self.outcome.view(np.int32)).sum(dtype=np.int64))


def significance(tests: Sequence[Association], rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Each test's score, and how often a shuffle's highest score is at least as high."""
    streams, rows = rng.spawn(len(tests)), sum(len(test.outcome) for test in tests)

    def shuffle(times: int, begin: int, end: int) -> None:
        for at in range(begin, end):
            tests[at].shuffle(times, streams[at])

    for times in range(FIRST_SHUFFLES, SHUFFLES + 1, ROUND):
        in_parts(shuffle, len(tests), rows * ROUND, times)
        found = np.array([test.statistics for test in tests])
        pooled = np.array([test.scores(own) for test, own in zip(tests, found, strict=True)])
        scores = np.array([test.scores(own[1:])[0] for test, own in zip(tests, found, strict=True)])
        p_values = (pooled.max(axis=0) >= pooled[:, :1] - 1e-3).mean(axis=1)
        # A statistic that seldom moves has no spread to go by.
        varied = np.array([len(np.unique(own.round(6))) > times / 2 for own in found])
        if (certain := varied & (scores > OVERWHELMING)).any():
            return scores, np.where(certain, 1 / (SHUFFLES + 1), p_values)
        if times == FIRST_SHUFFLES and p_values.min() > UNREMARKABLE:
            break
    return scores, p_values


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

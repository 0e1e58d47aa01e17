"""Is the state Markov? Whether any clue helps to predict a step, given its state and action."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from bellmark.core.arrays import Array, Indices, Mask
from bellmark.core.plain import plain
from bellmark.hindsight.shuffling import SHUFFLES, Association, Nearness, significance
from bellmark.sources.log import Log
from bellmark.sources.log_folding import PREVIOUS_REWARD, STEP

LEVEL = 0.05
MOST_ROWS = 500_000  # a larger log is sampled
MOST_CELLS = 4_000_000  # and so is one with more rows times clues
MOST_SPARE = 20
FEWEST_ROWS = 50  # that can be compared, for a test to mean anything
STRETCH = 100  # steps of a long episode that count as an episode of their own
DENSE = 10  # rows for each combination of clue and next state
MOST_LEVELS, BINS = 20, 4  # a number with more levels is cut at its quartiles
PREVIOUS_STATE, PREVIOUS_ACTION = "previous_state", "previous_action"


class Clue(NamedTuple):
    name: str  # a spare column, or one of the four that every log has
    predicts: str  # "next_state" or "reward"
    is_column: bool
    p_value: float  # allowing for the number of clues tried
    score: float  # about how many standard deviations it lies from the shuffled logs


@dataclass(frozen=True)
class MarkovTest:
    """Whether anything beyond the state and action helps to predict a step."""

    verdict: str  # "rejected", "not-rejected" or "too-little-data"
    p_value: float | None = None
    clues: tuple[Clue, ...] = ()  # those that help, strongest first
    tried: tuple[str, ...] = ()

    @property
    def is_decisive(self) -> bool:
        """Whether no shuffle came near, which a Markov state allows once in 200 logs."""
        return self.p_value is not None and self.p_value <= 1 / (SHUFFLES + 1)

    def to_dict(self) -> dict[str, Any]:
        return plain(vars(self) | {"clues": [clue._asdict() for clue in self.clues]})


class Sample(NamedTuple):
    """Rows of a log, in ascending order of pair."""

    pair: Indices
    stretch: Indices
    next_state: Indices  # one past the states where the episode ends
    reward: Mask  # whether it is above the pair's mean
    clue: Indices

    def only(self, rows: Indices | Mask) -> "Sample":
        return Sample._make(column[rows] for column in self)

    @property
    def sizes(self) -> Indices:
        """For each row, the rows of its pair."""
        return np.bincount(self.pair)[self.pair]

    def levels(self, values: Array) -> Indices:
        """For each row, the distinct values of its pair."""
        keys = np.sort(self.pair * (width := int(values.max(initial=0)) + 1) + values)
        return np.bincount(keys[np.diff(keys, prepend=-1) != 0] // width)[self.pair]


def markov_test(log: Log, seed: int) -> MarkovTest:
    rng = np.random.default_rng([seed, 1])
    rows, sample = _sampled(log, rng)
    tried: list[str] = []
    tests: dict[Association, tuple[str, str, bool]] = {}
    for name, is_column, values in _clues(log, rows):
        if len((cells := _comparable(sample._replace(clue=values))).pair) >= FEWEST_ROWS:
            tried.append(name)
            tests |= {test: (name, outcome, is_column) for outcome, test in _associations(cells)}
            if name == PREVIOUS_STATE and not is_column:
                tests |= dict.fromkeys(_nearnesses(log, cells), (name, "next_state", False))
    if not tried:
        return MarkovTest("too-little-data")
    if not tests:  # each pair always has the same outcome
        return MarkovTest("not-rejected", 1.0, (), tuple(tried))
    scores, p_values = significance(list(tests), rng)
    clues: dict[tuple[str, str, bool], Clue] = {}
    found = zip(tests.values(), p_values, scores, strict=True)
    for subject, p_value, score in sorted(found, key=lambda each: -each[2]):
        if p_value < LEVEL:
            clues.setdefault(subject, Clue(*subject, float(p_value), float(score)))
    verdict = "rejected" if clues else "not-rejected"
    return MarkovTest(verdict, float(p_values.min()), tuple(clues.values()), tuple(tried))


def _sampled(log: Log, rng: np.random.Generator) -> tuple[Indices, Sample]:
    most = min(MOST_ROWS, MOST_CELLS // (4 + min(len(log.spare), MOST_SPARE)))
    stretch = np.cumsum(log.step % STRETCH == 0, dtype=np.int32) - 1
    rows = np.flatnonzero((rng.random(stretch[-1] + 1) * log.n_rows < most)[stretch])
    rows = rows[np.argsort(log.pair[rows], kind="stable")]
    pair, reward = log.pair[rows].astype(np.int64), log.reward[rows]
    usual = np.bincount(pair, reward) / np.maximum(np.bincount(pair), 1)
    next_state = np.where(log.terminated[rows], len(log.states), log.next_state[rows])
    return rows, Sample(pair, stretch[rows], next_state, reward > usual[pair], pair)


def _clues(log: Log, rows: Indices) -> Iterator[tuple[str, bool, Indices]]:
    """Each name, whether it is a column, and its value in the rows; -1 where it has none."""
    step, before = log.step[rows], rows - 1
    earlier = {
        PREVIOUS_STATE: log.state[before],
        PREVIOUS_ACTION: log.pair_action[log.pair[before]],
        PREVIOUS_REWARD: _binned(log.reward[before]),
    }
    for name, values in earlier.items():
        yield name, False, np.where(step > 0, values, -1)
    yield STEP, False, _binned(step)
    for name, spare in list(log.spare.items())[:MOST_SPARE]:
        yield name, True, _levels(spare.cells(rows))


def _levels(cells: pl.Series) -> Indices:
    if cells.dtype.is_numeric():
        numbers = cells.cast(pl.Float64)
    else:
        cells = cells.cast(pl.String).str.strip_chars().fill_null("")
        numbers = cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    if 2 * numbers.null_count() > len(numbers) and cells.dtype == pl.String:
        return cells.rank("dense").to_numpy().astype(np.int64)
    values = numbers.to_numpy()
    levels = np.full(len(values), MOST_LEVELS)  # being missing is a level too
    levels[np.isfinite(values)] = _binned(values[np.isfinite(values)])
    return levels


def _binned(values: Array) -> Indices:
    edges = np.unique(values)
    if len(edges) > MOST_LEVELS:
        edges = np.quantile(values, np.arange(1, BINS) / BINS)
    return np.searchsorted(edges, values)


def _comparable(sample: Sample) -> Sample:
    """The rows of the pairs in which the clue has several values, sorted by it within each.

    Where a pair's counts are sparse, an episode gives it only its first row there. Its later ones
    exist because of that row's outcome, which a shuffle would mistake for dependence.
    """
    sample = sample.only(sample.clue >= 0)
    cells = sample.levels(sample.clue) * sample.levels(sample.next_state)
    is_first = (np.diff(sample.pair, prepend=-1) != 0) | (np.diff(sample.stretch, prepend=-1) != 0)
    sample = sample.only(is_first | (sample.sizes >= DENSE * cells))
    rows = np.flatnonzero((sample.levels(sample.clue) > 1) & (sample.sizes > 2))
    keys = sample.pair * (int(sample.clue.max(initial=0)) + 1) + sample.clue
    return sample.only(rows[np.argsort(keys[rows], kind="stable")])


def _associations(cells: Sample) -> Iterator[tuple[str, Association]]:
    """For each outcome, unless no shuffle could change anything."""
    repeats = cells.levels(cells.clue) < cells.sizes
    for name, outcome in ("next_state", cells.next_state), ("reward", cells.reward):
        if (kept := repeats & (cells.levels(outcome) > 1)).any():
            yield name, Association(cells.pair[kept], cells.clue[kept], outcome[kept])


def _nearnesses(log: Log, cells: Sample) -> Iterator[Nearness]:
    """For each whole-number field of the state: does it drift back to where it was?"""
    going = cells.only(cells.next_state < len(log.states))
    going = going.only(going.levels(going.next_state) > 1)
    for column in log.states.columns.values():
        if len(going.pair) and column.dtype.kind in "iu":
            rank = np.unique(column, return_inverse=True)[1]
            yield Nearness(going.pair, rank[going.clue], rank[going.next_state])

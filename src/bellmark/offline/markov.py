"""Is the state Markov? Whether anything else helps to predict a step, given its state and action.

Counts in a log are too sparse for the chi-squared distribution, so the G statistic is compared with
its values when outcomes are shuffled among the rows of each pair.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from bellmark.core.arrays import Array, Floats, Indices
from bellmark.core.compiled import kernel
from bellmark.core.plain import plain
from bellmark.core.progress import progress
from bellmark.sources.log import Field, Log
from bellmark.sources.log_folding import PREVIOUS_REWARD, STEP

LEVEL = 0.05
SHUFFLES, FIRST_SHUFFLES = 199, 39  # the rest are skipped where the first already show nothing
MOST_ROWS = 500_000  # a larger log is sampled
MOST_SPARE = 20
FEWEST_ROWS = 50  # that can be compared, for a test to mean anything
STRETCH = 100  # steps of a long episode that count as an episode of their own
MOST_LEVELS, BINS = 20, 4  # a number with more levels is cut at its quartiles
PREVIOUS_STATE, PREVIOUS_ACTION = "previous_state", "previous_action"


class Clue(NamedTuple):
    name: str  # a spare column, or one of the four that every log has
    predicts: str  # "next_state" or "reward"
    p_value: float  # allowing for the number of clues tried
    deviations: float  # standard deviations above the shuffled logs
    is_column: bool


@dataclass(frozen=True)
class MarkovTest:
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


class _Comparison(NamedTuple):
    """Rows sorted into pairs, and within those into cells that share the clue's value."""

    first_row: Indices  # (pairs + 1,)
    opens_cell: Array  # (rows,)
    outcome: Indices  # (rows,)


def markov_test(log: Log, seed: int) -> MarkovTest:
    rng = np.random.default_rng([seed, 1])
    stretch = np.cumsum(log.step % STRETCH == 0) - 1
    rows = np.flatnonzero((rng.random(stretch[-1] + 1) * log.n_rows < MOST_ROWS)[stretch])
    pair, reward = log.pair[rows], log.reward[rows]
    usual = np.bincount(pair, reward) / np.maximum(np.bincount(pair), 1)
    outcomes = {
        "next_state": np.where(log.terminated, len(log.states), log.next_state)[rows],
        "reward": reward > usual[pair],
    }
    frame = pl.DataFrame({"pair": pair, "stretch": stretch[rows]} | outcomes).cast(pl.Int64)
    tried, comparisons = [], {}
    for name, is_column, values in _clues(log, rows):
        cells = _comparable(frame.with_columns(clue=values))
        if len(cells) >= FEWEST_ROWS:
            tried.append(name)
            for outcome in outcomes:
                if len(varied := cells.filter(pl.col(outcome).n_unique().over("pair") > 1)):
                    comparisons[name, outcome, is_column] = _comparison(varied, outcome)
    if not tried:
        return MarkovTest("too-little-data")
    if not comparisons:  # each pair always has the same outcome
        return MarkovTest("not-rejected", 1.0, (), tuple(tried))
    deviations, p_values = _significance(list(comparisons.values()), rng)
    clues = [
        Clue(name, outcome, float(p_value), float(deviation), is_column)
        for (name, outcome, is_column), p_value, deviation in zip(
            comparisons, p_values, deviations, strict=True
        )
        if p_value < LEVEL
    ]
    clues.sort(key=lambda clue: -clue.deviations)
    verdict = "rejected" if clues else "not-rejected"
    return MarkovTest(verdict, float(p_values.min()), tuple(clues), tuple(tried))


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
    for name, field in list(log.spare.items())[:MOST_SPARE]:
        yield name, True, _levels(field, rows)


def _levels(field: Field, rows: Indices) -> Indices:
    labels, codes = field
    if len(labels) <= MOST_LEVELS:
        return codes[rows]
    texts = pl.Series(labels[codes[rows]].tolist()).cast(pl.String)
    numbers = texts.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    if 2 * numbers.null_count() > len(numbers):
        return codes[rows]
    values = numbers.to_numpy()
    levels = np.full(len(values), MOST_LEVELS)  # being missing is a level too
    levels[np.isfinite(values)] = _binned(values[np.isfinite(values)])
    return levels


def _binned(values: Array) -> Indices:
    edges = np.unique(values)
    if len(edges) > MOST_LEVELS:
        edges = np.quantile(values, np.arange(1, BINS) / BINS)
    return np.searchsorted(edges, values)


def _comparable(frame: pl.DataFrame) -> pl.DataFrame:
    """The rows of the pairs in which the clue has several values, and some value repeats.

    An episode gives a cell only its first row there. Its later ones exist because of that row's
    outcome, so they would look alike even in a Markov log.
    """
    values = pl.col("clue").n_unique().over("pair")
    return (
        frame.filter(pl.col("clue") >= 0)
        .unique(["pair", "clue", "stretch"], keep="first", maintain_order=True)
        .filter((values > 1) & (values < pl.len().over("pair")))
        .sort("pair", "clue", maintain_order=True)
    )


def _comparison(cells: pl.DataFrame, outcome: str) -> _Comparison:
    new_pair, new_clue = (
        np.diff(cells[name].to_numpy(), prepend=-1) != 0 for name in ("pair", "clue")
    )
    first_row = np.append(np.flatnonzero(new_pair), len(cells))
    numbers = np.unique(cells[outcome].to_numpy(), return_inverse=True)[1]
    return _Comparison(first_row, new_pair | new_clue, numbers.astype(np.uint32))


def _significance(
    comparisons: list[_Comparison], rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Each statistic in standard units, and how often the largest of a shuffle is as large."""
    counts = np.arange(max(len(each.outcome) for each in comparisons) + 2.0)
    gain = np.diff(counts * np.log(np.maximum(counts, 1)))
    statistics = [[_statistic(each, gain) for each in comparisons]]
    with progress("Testing the state", SHUFFLES) as report:
        for target in FIRST_SHUFFLES, SHUFFLES:
            while len(statistics) <= target:
                for each in comparisons:
                    _shuffle(each, rng.random(len(each.outcome)))
                statistics.append([_statistic(each, gain) for each in comparisons])
                report(len(statistics))
            table = np.array(statistics)
            scores = (table - table.mean(axis=0)) / (table.std(axis=0) + 1e-4)
            p_values = (scores.max(axis=1)[:, None] >= scores[0] - 1e-3).mean(axis=0)
            if p_values.min() > 4 * LEVEL:
                break
    spread = table[1:].std(axis=0) + 1e-4
    return (table[0] - table[1:].mean(axis=0)) / spread, p_values


@kernel
def _statistic(rows: _Comparison, gain: Floats) -> float:
    """Σ n log n over the counts of each outcome in each cell: G, less what shuffling keeps."""
    count = np.zeros(rows.outcome.max() + 1, np.uint32)
    total, opened = 0.0, 0
    for row in range(len(rows.outcome)):
        if rows.opens_cell[row]:
            for earlier in range(opened, row):
                count[rows.outcome[earlier]] = 0
            opened = row
        outcome = rows.outcome[row]
        total += gain[count[outcome]]
        count[outcome] += 1
    return total


@kernel
def _shuffle(rows: _Comparison, uniforms: Floats) -> None:
    outcome = rows.outcome
    for pair in range(len(rows.first_row) - 1):
        first = rows.first_row[pair]
        for row in range(first + 1, rows.first_row[pair + 1]):
            other = first + int(uniforms[row] * (row - first + 1))
            outcome[row], outcome[other] = outcome[other], outcome[row]

"""A model's bare arrays, in the one form that compiled code takes, and models cut from them."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from bellmark.core.arrays import Array, Floats, Indices
from bellmark.core.compiled import inline, kernel
from bellmark.core.prefetch import prefetch
from bellmark.model.mdp import MDP, running_total

ONE = np.uint64(1)  # adding a plain 1 to an unsigned index would make it signed
AHEAD = 8  # rows between asking for memory and reading it

# For compiled functions that allocate nothing. Counting references to five arrays would cost more
# than a short row's arithmetic. Fused multiply-adds only lessen rounding; nothing is reordered.
LEAN: dict[str, Any] = {"_nrt": False, "fastmath": {"contract"}}


class Rows(NamedTuple):
    """Laid out as in `MDP`, so the successor S is the end. Build with `of` or `packed`.

    The arrays are read-only and the indices unsigned, so each kernel compiles once and never
    tests for a negative index.
    """

    first_pair: Indices
    first_outcome: Indices
    successor: Indices
    probability: Floats
    reward: Floats  # (pairs,)

    @classmethod
    def of(cls, mdp: MDP) -> "Rows":
        return cls(
            mdp.first_pair.view(np.uint32),
            mdp.first_outcome.view(np.uint32),
            mdp.successor.view(np.uint32),
            mdp.probability,
            mdp.pair_reward,
        )

    @classmethod
    def packed(cls, *arrays: Array) -> "Rows":
        kinds = (np.uint32, np.uint32, np.uint32, float, float)
        return cls(*map(_frozen, arrays, kinds))

    @property
    def n_states(self) -> int:
        return len(self.first_pair) - 1

    @property
    def live(self) -> Array:
        """(S,) True for the states that have a pair."""
        return self.first_pair[1:] > self.first_pair[:-1]

    @property
    def first_edge(self) -> Indices:
        """(S + 1,) where the outcomes of each state begin."""
        return self.first_outcome.take(self.first_pair)

    def per_pair(self, of_states: Array) -> Array:
        return np.repeat(of_states[: self.n_states], np.diff(self.first_pair))

    def per_outcome(self, of_pairs: Array) -> Array:
        return np.repeat(of_pairs, np.diff(self.first_outcome))

    def over_outcomes(self, combine: np.ufunc, of_outcomes: Array) -> Array:
        """(pairs,) the outcomes of each pair combined, as by `np.add` or `np.logical_or`."""
        return combine.reduceat(of_outcomes, self.first_outcome[:-1])

    def paying(self, reward: Floats) -> "Rows":
        return Rows(*self[:4], _frozen(reward, float))

    def keeping(self, kept: Array) -> "Rows":
        """Only the pairs where the (pairs,) mask is true."""
        pairs = np.flatnonzero(kept)
        return self.gathered(pairs, running_total(kept)[self.first_pair])

    def following(self, choice: Indices) -> "Rows":
        """The Markov chain in which each state that has a pair takes the pair `choice[s]`."""
        live = self.live
        return self.gathered(choice[live], running_total(live))

    def gathered(self, pairs: Indices, first_pair: Indices) -> "Rows":
        """The listed pairs, shared out among states by `first_pair`."""
        pairs = pairs.astype(np.int64, copy=False)
        first = running_total(self.first_outcome[1:][pairs] - self.first_outcome[pairs])
        successor, probability = np.empty(first[-1], np.uint32), np.empty(first[-1])
        _copy_outcomes(self, pairs, successor, probability)
        return Rows.packed(first_pair, first, successor, probability, self.reward[pairs])


@inline(**LEAN)
def signed(index: Any) -> Any:
    """Numba turns a mix of signed and unsigned 64-bit integers into a float."""
    return np.int64(index)


@inline(**LEAN)
def row_length(rows: Rows, pair: Any) -> Any:
    return np.int64(rows.first_outcome[pair + ONE] - rows.first_outcome[pair])


@inline(**LEAN)
def span(first: Indices, owner: Any) -> Iterable[Any]:
    """The positions that `owner` holds in a list whose parts begin at `first`."""
    at = np.uint64(owner)
    return range(np.uint64(first[at]), np.uint64(first[at + ONE]))


@inline(**LEAN)
def fetch(rows: Rows, begin: Any, end: Any) -> None:
    """Start loading the pairs `begin:end`, for a reader that skips about."""
    at, last = rows.first_outcome[np.uint64(begin)], rows.first_outcome[np.uint64(end)]
    prefetch(rows.reward, begin)
    for outcome in range(np.int64(at), min(np.int64(last) + 7, np.int64(at) + 96), 8):
        prefetch(rows.probability, outcome)
        prefetch(rows.successor, outcome)


@kernel(**LEAN)
def _copy_outcomes(rows: Rows, pairs: Indices, successor: Indices, probability: Floats) -> None:
    at = np.uint64(0)
    for turn in range(len(pairs)):
        coming = pairs[min(turn + AHEAD, len(pairs) - 1)]
        fetch(rows, coming, coming + 1)
        for outcome in span(rows.first_outcome, pairs[turn]):
            successor[at], probability[at] = rows.successor[outcome], rows.probability[outcome]
            at += ONE


def _frozen(array: Array, kind: Any) -> Array:
    if kind is np.uint32 and array.dtype == np.int32:  # spares a copy
        array = array.view(kind)
    view = np.ascontiguousarray(array, kind).view()
    view.flags.writeable = False
    return view

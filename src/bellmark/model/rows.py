"""A model's bare arrays, in the one form that compiled code takes, and models cut from them."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from bellmark.core.arrays import Array, Floats, Indices
from bellmark.core.compiled import inline, kernel
from bellmark.model.mdp import MDP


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
        return self.first_outcome[self.first_pair]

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
        return self.gathered(pairs, _running_total(kept)[self.first_pair])

    def following(self, choice: Indices) -> "Rows":
        """The Markov chain in which each state that has a pair takes the pair `choice[s]`."""
        live = self.live
        return self.gathered(choice[live], _running_total(live))

    def gathered(self, pairs: Indices, first_pair: Indices) -> "Rows":
        """The listed pairs, shared out among states by `first_pair`."""
        pairs = pairs.astype(np.int64, copy=False)
        first = _running_total(self.first_outcome[pairs + 1] - self.first_outcome[pairs])
        successor, probability = np.empty(first[-1], np.uint32), np.empty(first[-1])
        _copy_outcomes(self, pairs, successor, probability)
        return Rows.packed(first_pair, first, successor, probability, self.reward[pairs])


@inline
def span(first: Indices, owner: Any) -> Iterable[Any]:
    """The positions that `owner` holds in a list whose parts begin at `first`."""
    at = np.uint64(owner)
    return range(np.uint64(first[at]), np.uint64(first[at + np.uint64(1)]))


@kernel
def _copy_outcomes(rows: Rows, pairs: Indices, successor: Indices, probability: Floats) -> None:
    at = np.uint64(0)
    for pair in pairs:
        for outcome in span(rows.first_outcome, pair):
            successor[at], probability[at] = rows.successor[outcome], rows.probability[outcome]
            at += np.uint64(1)


def _running_total(counts: Array) -> Indices:
    total = np.zeros(len(counts) + 1, np.uint32)
    np.cumsum(counts, dtype=np.uint32, out=total[1:])
    return total


def _frozen(array: Array, kind: Any) -> Array:
    view = np.ascontiguousarray(array, kind).view()
    view.flags.writeable = False
    return view

"""Logged episodes, in numbers: a row for each step, episode after episode."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from bellmark.core.arrays import Array, Floats, Indices, Mask
from bellmark.model.labels import Labels
from bellmark.sources.table_labels import combine, encode

UNKNOWN = -1  # the next state of a row after which the log shows nothing
NOTHING = "none"  # the label of what came before an episode's first step

Field = tuple[Array, Indices]  # the distinct labels, and each row's number among them


class Spare(NamedTuple):
    """A column that plays no role. It stays as it was read, since most of it is never looked at."""

    column: pl.Series
    order: Indices  # (rows,) where each row of the log stands in it
    guarded: bool  # as in `Cells`

    def cells(self, rows: Indices) -> pl.Series:
        return self.column.gather(self.order[rows])

    def field(self) -> Field:
        labels, codes = encode([self.column], guarded=self.guarded, loosely=False)
        return labels, codes[self.order]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Log:
    """Episode e owns the rows `first[e]:first[e + 1]`, in the order that they happened.

    A *pair* is a state with an action that is logged there. Pairs ascend by state, then by action.
    """

    states: Labels
    actions: Labels
    pair_state: Indices  # (pairs,)
    pair_action: Indices  # (pairs,)
    first: Indices  # (episodes + 1,)
    pair: Indices  # (rows,)
    reward: Floats  # (rows,)
    next_state: Indices  # (rows,) never UNKNOWN where the episode goes on
    terminated: Mask  # (rows,)
    probability: Floats | None  # (rows,) of the logged action
    spare: Mapping[str, Spare] = field(default_factory=dict)
    columns: Mapping[str, list[str]]  # the table's own names for each role, and the "unused" ones
    history: int = 0  # the steps that were folded into the state
    own_fields: tuple[str, ...] = ()  # the state's fields, less any that were folded in
    gamma: float | None = None  # as the log itself states it
    name: str = "log"
    notes: tuple[str, ...] = ()

    @property
    def n_episodes(self) -> int:
        return len(self.first) - 1

    @property
    def n_rows(self) -> int:
        return len(self.pair)

    @property
    def n_pairs(self) -> int:
        return len(self.pair_state)

    @cached_property
    def state(self) -> Indices:
        return self.pair_state[self.pair]

    @property
    def action(self) -> Indices:
        return self.pair_action[self.pair]

    @cached_property
    def step(self) -> Indices:
        """(rows,) how many steps of its episode came before."""
        return steps_within(self.first)

    @property
    def last(self) -> Indices:
        return self.first[1:] - 1

    @property
    def cut_off(self) -> Mask:
        """(episodes,) those that stop without ending."""
        return ~self.terminated[self.last]

    def per_row(self, of_episodes: Array) -> Array:
        return np.repeat(of_episodes, np.diff(self.first))

    def per_episode(self, of_rows: Floats) -> Floats:
        """(episodes,) the sum over each one's rows."""
        return np.add.reduceat(of_rows, self.first[:-1])

    def per_state(self, of_pairs: Array) -> Floats:
        """(S,) the sum over each one's pairs."""
        return np.bincount(self.pair_state, of_pairs, len(self.states)).astype(float, copy=False)

    def episodes(self, kept: Mask) -> "Log":
        """Some of the episodes. States and pairs keep their numbers."""
        first = np.append(0, np.cumsum(np.diff(self.first)[kept]))
        return self.only(np.flatnonzero(self.per_row(kept)), first)

    def only(self, rows: Indices, first: Indices) -> "Log":
        """Some of the rows, among which episodes begin at `first`."""
        names = "pair", "reward", "next_state", "terminated", "probability"
        columns: dict[str, Any] = {
            name: column[rows] for name in names if (column := getattr(self, name)) is not None
        }
        order = next((each.order[rows] for each in self.spare.values()), rows)  # all share it
        spare = {name: each._replace(order=order) for name, each in self.spare.items()}
        return replace(self, first=first, spare=spare, **columns)

    def without_actions(self) -> "Log":
        """The log as a Markov reward process, in which whatever was done is the only action."""
        everywhere = np.arange(len(self.states))
        return replace(
            self,
            pair_state=everywhere,
            pair_action=0 * everywhere,
            pair=self.state,
            probability=None,
        )


def steps_within(first: Indices) -> Indices:
    return (np.arange(first[-1]) - np.repeat(first[:-1], np.diff(first))).astype(np.int32)


def numbered_pairs(state: Indices, action: Indices) -> dict[str, Any]:
    """`pair_state`, `pair_action` and `pair`, from each row's state and action."""
    fields = {
        name: (np.arange(int(codes.max()) + 1), codes)
        for name, codes in (("state", state), ("action", action))
    }
    pairs, pair = combine("pair", fields)
    return {f"pair_{name}": pairs.columns[name] for name in fields} | {"pair": pair}

"""The one model: a finite Markov decision process in sparse rows."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np

from bellmark.core.arrays import Array, Floats, Indices, Mask
from bellmark.core.errors import BellmarkError
from bellmark.model.labels import Labels

if TYPE_CHECKING:
    import gymnasium
    import polars as pl

MOST_DENSE_BYTES = 4 * 10**9


def running_total(counts: Array) -> Indices:
    """Where each of some parts begins, given their sizes, and last where they all end."""
    total = np.zeros(counts.size + 1, np.int32)
    np.cumsum(counts, dtype=np.int32, out=total[1:])
    return total


def check_dense(what: str, shape: tuple[int, ...], advice: str, item_bytes: int = 8) -> None:
    """A small sparse model can ask for a huge array, as where each state has actions of its own."""
    if (size := math.prod(shape) * item_bytes) > MOST_DENSE_BYTES:
        raise BellmarkError(
            f"{what} of {' × '.join(f'{side:,}' for side in shape)} would take {size / 1e9:,.1f} "
            f"GB, and the limit is {MOST_DENSE_BYTES / 1e9:g} GB. {advice}"
        )


@dataclass(frozen=True, eq=False)
class GridLayout:
    """How to draw a problem whose states are the cells of a map."""

    rows: tuple[str, ...]  # the map, one character a cell
    state_at: Indices  # (rows, columns); -1 where the cell is no state, as for a wall
    arrows: str  # one character for each action
    impassable: str = ""  # characters of cells that the agent never stands on, such as a cliff


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MDP:
    """A validated, immutable decision problem. Get one from `load` or a `from_...` function.

    A *pair* is a state with an action that it allows. State s owns the pairs
    `first_pair[s]:first_pair[s + 1]`, in ascending order of action, and a terminal state owns none.
    Pair p owns the *outcomes* `first_outcome[p]:first_outcome[p + 1]`, each of positive
    probability. Indices are int32, and arrays are contiguous and read-only.
    """

    states: Labels
    actions: Labels
    first_pair: Indices  # (S + 1,)
    pair_action: Indices  # (pairs,)
    pair_reward: Floats  # (pairs,) the expected reward
    first_outcome: Indices  # (pairs + 1,)
    probability: Floats  # (outcomes,)
    next_state: Indices  # (outcomes,) where the outcome lands
    successor: Indices  # (outcomes,) the same, but S where it terminates: give S the value 0
    outcome_reward: Floats | None  # (outcomes,), or None when each outcome pays its pair's reward
    start: Floats  # (S,) probabilities
    goal: Mask | None  # (S,), or None when the problem names no goal
    gamma: float
    max_steps: int  # where a sampled episode is cut off; no part of the objective
    horizon: int | None  # a real deadline
    reward_noise: Floats | None = None  # (pairs,) standard deviation of Gaussian noise on rewards
    reward_spread: float = 0.0  # a family: each seed shifts each pair's reward by N(0, spread²)
    name: str = "problem"
    grid: GridLayout | None = None
    defaults: frozenset[str] = frozenset()  # which of gamma, start and max_steps nobody stated
    settings: Mapping[str, object] = field(default_factory=dict)  # what `load` was given

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.flags.writeable = False

    def __repr__(self) -> str:
        size = f"{self.n_states:,} states, {self.n_actions:,} actions"
        return f"<MDP {self.name}: {size}, gamma {self.gamma:g}>"

    @property
    def n_states(self) -> int:
        return len(self.first_pair) - 1

    @property
    def n_actions(self) -> int:
        return len(self.actions)

    @property
    def n_pairs(self) -> int:
        return len(self.pair_action)

    @property
    def n_outcomes(self) -> int:
        return len(self.probability)

    @property
    def terminal(self) -> Mask:
        """(S,) True for the states that have no actions."""
        return self.first_pair[1:] == self.first_pair[:-1]

    @property
    def terminated(self) -> Mask:
        """(outcomes,) True for those that end the episode."""
        return self.successor == self.n_states

    @cached_property
    def has_ending(self) -> bool:
        if self.n_outcomes == 0:
            return True
        return self.successor is not self.next_state and bool(self.successor.max() == self.n_states)

    @cached_property
    def pair_state(self) -> Indices:
        """(pairs,) the state that owns each pair."""
        return np.repeat(np.arange(self.n_states, dtype=np.int32), np.diff(self.first_pair))

    @property
    def rewards(self) -> Floats:
        """(outcomes,) the reward of each outcome."""
        if self.outcome_reward is None:
            return self.per_outcome(self.pair_reward)
        return self.outcome_reward

    @property
    def allowed(self) -> Mask:
        """(S, A) True where the state allows the action."""
        return self.per_state_action(np.ones(self.n_pairs, bool), False)

    def per_outcome(self, of_pairs: Array) -> Array:
        """A (pairs,) array repeated to (outcomes,)."""
        return np.repeat(of_pairs, np.diff(self.first_outcome))

    def per_state_action(self, of_pairs: Array, fill: object) -> Array:
        """A (..., pairs) array spread to (..., S, A), with `fill` where there is no pair."""
        shape = *of_pairs.shape[:-1], self.n_states, self.n_actions
        advice = "Use fewer states or steps, or let states share the names of their actions."
        check_dense("A table of states and actions", shape, advice, of_pairs.itemsize)
        table = np.full(shape, fill, of_pairs.dtype)
        table[..., self.pair_state, self.pair_action] = of_pairs
        return table

    def describe_pair(self, pair: int) -> str:
        state, action = int(self.pair_state[pair]), int(self.pair_action[pair])
        return f"state {self.states.text(state)!r}, action {self.actions.text(action)!r}"

    def to_table(self) -> "pl.DataFrame":
        """A row for each outcome, with the start, goals and gamma, as `from_table` reads it."""
        from bellmark.sources.export import to_table

        return to_table(self)

    def to_arrays(self, *, dense: bool = False) -> dict[str, Any]:
        """The keywords of `from_arrays`: P is sparse (S*A, S), or with `dense`, (S, A, S)."""
        from bellmark.sources.export import to_arrays

        return to_arrays(self, dense=dense)

    def save(self, path: str | PathLike[str]) -> None:
        """Write a .csv, .tsv, .parquet, .xlsx or .npz file that `load` reads."""
        from bellmark.sources.export import save

        save(self, path)

    def to_gymnasium(self) -> "gymnasium.Env[Any, Any]":
        """An environment that samples this problem, with `action_mask` in its info."""
        from bellmark.sources.model_env import ModelEnv

        return ModelEnv(self)

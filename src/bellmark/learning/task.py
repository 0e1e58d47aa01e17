"""All that a learner may know of a problem before it acts. The transitions are not part of it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from bellmark.core.arrays import Mask
from bellmark.core.compiled import inline
from bellmark.core.errors import BellmarkError, check_count
from bellmark.learning.engine.part import Row, Table
from bellmark.model.black_box import BlackBox
from bellmark.model.labels import Labels
from bellmark.model.mdp import MDP

Step: TypeAlias = Any  # a record of type STEP
OUTCOME = np.dtype([("reward", "f8"), ("next_state", "u4"), ("terminated", "u4")], align=True)
STEP = np.dtype([("state", "u4"), ("action", "u4"), *OUTCOME.descr], align=True)

_NOISE_REACH = 3.0  # standard deviations that count as the range of a Gaussian reward


@inline
def copy_outcome(source: Any, step: Step, origin: int) -> None:
    """`source.next_state` counts from the state `origin`."""
    outcome = source.reward, origin + source.next_state, source.terminated
    step.reward, step.next_state, step.terminated = outcome


@dataclass(frozen=True, eq=False)
class Task:
    _problem: MDP | BlackBox
    seed: int  # the root
    most_steps: int | None = None  # the budget, where it is in steps
    predicts: bool = False  # a given policy acts, so the learner sees a single action

    @property
    def n_states(self) -> int:
        return self._problem.n_states

    @property
    def n_actions(self) -> int:
        return 1 if self.predicts else self._problem.n_actions

    @property
    def n_pairs(self) -> int:
        mdp = self._problem
        return mdp.n_pairs if isinstance(mdp, MDP) else self.n_states * self.n_actions

    @property
    def actions(self) -> Labels:
        return self._problem.actions

    @property
    def gamma(self) -> float:
        return self._problem.gamma

    @property
    def longest_episode(self) -> int:
        return min(self._problem.max_steps, self.most_steps or self._problem.max_steps)

    @cached_property
    def is_bandit(self) -> bool:
        """Whether every step ends its episode."""
        return isinstance(self._problem, MDP) and bool(self._problem.terminated.all())

    @cached_property
    def least_cost(self) -> float:
        """The least that a step costs, unless it ends its episode; -inf where that is unknown."""
        mdp = self._problem
        if not isinstance(mdp, MDP):
            return -np.inf
        return -float(mdp.rewards.max(where=~mdp.terminated, initial=-np.inf))

    @property
    def terminal(self) -> Mask:
        """(S,) the states that are known to have no actions."""
        known = isinstance(self._problem, MDP)
        return self._problem.terminal if known else np.zeros(self.n_states, bool)  # type: ignore[union-attr]

    @property
    def reward_deviation(self) -> float:
        """A standard deviation for rewards: that of their noise, or else the largest possible."""
        if isinstance(self._problem, MDP) and self._problem.reward_noise is not None:
            return float(self._problem.reward_noise.max())
        low, high = self.reward_range or (-1.0, 1.0)
        return (high - low) / 2

    @property
    def most_outcomes(self) -> int:
        """Room enough for the distinct outcomes that a learner may see."""
        if isinstance(self._problem, MDP):
            return self._problem.n_outcomes + self.n_states * self.n_actions
        return self.n_states * self.n_actions * min(2 * self.n_states, 64)

    @cached_property
    def reward_range(self) -> tuple[float, float] | None:
        """The lowest and highest reward, or None for a black box."""
        if not isinstance(self._problem, MDP):
            return None
        rewards = self._problem.rewards
        return float(rewards.min()) - self._reach, float(rewards.max()) + self._reach

    @property
    def reward_scale(self) -> float:
        """The size of the largest reward; 1 where that is 0 or unknown."""
        return max(map(abs, self.reward_range or (0.0,))) or 1.0

    @cached_property
    def optimistic_value(self) -> float:
        """A value that no return exceeds, from the best last reward and the best other one."""
        if not isinstance(self._problem, MDP):
            raise BellmarkError(
                "The rewards of a black box are unknown, so no optimistic value follows from "
                "them. Set initial_q to a number above the best return."
            )
        rewards, ends = self._problem.rewards + self._reach, self._problem.terminated
        steps = 1 / (1 - self.gamma) if self.gamma < 1 else self._problem.max_steps
        carrying_on = steps * rewards.max(where=~ends, initial=0.0)
        return float(carrying_on + rewards.max(where=ends, initial=0.0))

    def action(self) -> Any:
        """The first value of an attribute that holds an action or a state."""
        return np.uint32(0)

    def table(self, *shape: int, fill: Any = None, dtype: DTypeLike = np.float64) -> Any:
        """An array for each seed. `fill` is a value, or a function of the seed's number."""
        return Table(tuple(check_count("A table's size", size, 0) for size in shape), fill, dtype)

    def pair_table(self, fill: Any = None, dtype: DTypeLike = np.float64) -> Any:
        """An (S, A) array for each seed."""
        return Table((self.n_states, self.n_actions), fill, dtype)

    def action_row(self) -> Any:
        """An (A,) array for each seed, as room to work in."""
        return Row((self.n_actions,))

    def action_values(self, initial: Any = 0.0) -> Any:
        """An (S, A) array for each seed: -inf where forbidden, and 0 in terminal states."""
        shape = self.n_states, self.n_actions
        fill = np.broadcast_to(np.asarray(initial, float), shape)
        if isinstance(self._problem, MDP):
            fill = np.where(self.predicts or self._allowed, fill, -np.inf)
            fill[self._problem.terminal] = 0.0
        return Table(shape, fill if fill.any() else None, masked=True)

    @cached_property
    def _allowed(self) -> Mask:
        assert isinstance(self._problem, MDP)
        return self._problem.allowed

    @property
    def _reach(self) -> float:
        assert isinstance(self._problem, MDP)
        noise = self._problem.reward_noise
        return _NOISE_REACH * (
            self._problem.reward_spread + (0.0 if noise is None else noise.max())
        )

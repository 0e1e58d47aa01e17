"""A model as a Gymnasium environment."""

import bisect
from functools import cached_property
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from bellmark.core.arrays import Array
from bellmark.core.errors import BellmarkError
from bellmark.model.mdp import MDP


class ModelEnv(gymnasium.Env[Any, Any]):
    """Observations and actions are numbers; `mdp.states` and `mdp.actions` have their labels.

    `max_steps` truncates, and a horizon terminates. The info holds `action_mask`. A forbidden
    action is replaced by the state's first allowed one, so ignoring the mask can never beat the
    optimum, and the info's `forbidden` is then true.
    """

    def __init__(self, mdp: MDP) -> None:
        self.mdp = mdp
        self.observation_space = spaces.Discrete(mdp.n_states)
        self.action_space = spaces.Discrete(mdp.n_actions)
        self._state: int | None = None
        self._steps = 0
        self._reward_shift: Array | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        """Start an episode. In a family of problems, a seed also draws the member."""
        super().reset(seed=seed)
        if self.mdp.reward_spread and (seed is not None or self._reward_shift is None):
            self._reward_shift = self.np_random.normal(0, self.mdp.reward_spread, self.mdp.n_pairs)
        drawn = self.np_random.random() * self._start_below[-1]
        self._state, self._steps = int(self._start_below.searchsorted(drawn, "right")), 0
        return self._state, self._info()

    def step(self, action: Any) -> tuple[int, float, bool, bool, dict[str, Any]]:
        mdp, state = self.mdp, self._state
        if state is None:
            raise gymnasium.error.ResetNeeded("Call reset() before step().")
        if not 0 <= action < mdp.n_actions or action % 1:
            raise BellmarkError(f"Actions run from 0 to {mdp.n_actions - 1}, not to {action}.")
        begin, end = mdp.first_pair[state : state + 2].tolist()
        if begin == end:
            return state, 0.0, True, False, self._info() | {"forbidden": False}
        pair = bisect.bisect_left(mdp.pair_action, action, begin, end)
        forbidden = pair == end or bool(mdp.pair_action[pair] != action)
        pair = begin if forbidden else pair
        outcome = self._draw(pair)
        self._state, self._steps = int(mdp.next_state[outcome]), self._steps + 1
        terminated = bool(mdp.successor[outcome] == mdp.n_states) or self._steps == mdp.horizon
        truncated = not terminated and self._steps >= mdp.max_steps
        info = self._info() | {"forbidden": forbidden}
        return self._state, self._reward(pair, outcome), terminated, truncated, info

    def action_masks(self) -> Array:
        """1 for each action that the current state allows."""
        mask = np.zeros(self.mdp.n_actions, np.int8)
        if self._state is not None:
            begin, end = self.mdp.first_pair[self._state : self._state + 2].tolist()
            mask[self.mdp.pair_action[begin:end]] = 1
        return mask

    @cached_property
    def _start_below(self) -> Array:
        return np.cumsum(self.mdp.start)

    def _draw(self, pair: int) -> int:
        first, end = self.mdp.first_outcome[pair : pair + 2].tolist()
        if end - first == 1:
            return first
        below = self.mdp.probability[first : end - 1].cumsum()
        return first + int(below.searchsorted(self.np_random.random(), "right"))

    def _reward(self, pair: int, outcome: int) -> float:
        mdp = self.mdp
        reward = (
            mdp.pair_reward[pair] if mdp.outcome_reward is None else mdp.outcome_reward[outcome]
        )
        if self._reward_shift is not None:
            reward += self._reward_shift[pair]
        if mdp.reward_noise is not None:
            reward += self.np_random.normal(0, mdp.reward_noise[pair])
        return float(reward)

    def _info(self) -> dict[str, Any]:
        info: dict[str, Any] = {"action_mask": self.action_masks()}
        if self.mdp.horizon is not None:
            info["steps_left"] = self.mdp.horizon - self._steps
        return info

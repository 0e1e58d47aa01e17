"""A problem with a deadline, as learners see it: the step is part of the state."""

from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from bellmark.core.errors import BellmarkError
from bellmark.model.black_box import BlackBox
from bellmark.model.labels import Labels
from bellmark.model.mdp import MDP

Problem = TypeVar("Problem", MDP, BlackBox)

MOST_ENTRIES = 200_000_000


def unrolled(problem: Problem) -> Problem:
    """The same problem with no horizon: state `step * S + state`, and the last step terminates."""
    horizon, count = problem.horizon, problem.n_states
    if horizon is None:
        return problem
    size = max(count * problem.n_actions, problem.n_outcomes if isinstance(problem, MDP) else 0)
    if horizon * size > MOST_ENTRIES:
        raise BellmarkError(
            f"Learning with horizon {horizon:,} needs {horizon * size:,} table entries, and the "
            f"limit is {MOST_ENTRIES:,}. Shorten the horizon, or use gamma and max_steps instead."
        )
    columns = {name: np.tile(column, horizon) for name, column in problem.states.columns.items()}
    clock = "step" if "step" not in columns else "horizon_step"
    shared: dict[str, Any] = {
        "states": Labels("state", {clock: np.repeat(np.arange(horizon), count), **columns}),
        "goal": None if problem.goal is None else np.tile(problem.goal, horizon),
        "horizon": None,
        "max_steps": horizon
        if "max_steps" in problem.defaults
        else min(horizon, problem.max_steps),
    }
    return replace(problem, **shared, **_dynamics(problem, horizon))


def _dynamics(problem: MDP | BlackBox, horizon: int) -> dict[str, Any]:
    if isinstance(problem, BlackBox):
        return {"make": lambda: _Deadline(problem, horizon), "state_number": int}
    count, steps = problem.n_states, np.arange(horizon)[:, None]

    def tiled(array: Any) -> Any:
        return None if array is None else np.tile(array, horizon)

    def chained(first: Any) -> Any:
        return np.append(first[:-1] + steps * first[-1], horizon * first[-1]).astype(np.int32)

    next_state = (problem.next_state + count * np.minimum(steps + 1, horizon - 1)).astype(np.int32)
    ends = problem.terminated | (steps == horizon - 1)
    names = ("pair_action", "pair_reward", "probability", "outcome_reward", "reward_noise")
    return {name: tiled(getattr(problem, name)) for name in names} | {
        "first_pair": chained(problem.first_pair),
        "first_outcome": chained(problem.first_outcome),
        "next_state": next_state.ravel(),
        "successor": np.where(ends, np.int32(horizon * count), next_state).ravel(),
        "start": np.pad(problem.start, (0, (horizon - 1) * count)),
        "grid": None,
    }


class _Deadline:
    """An environment whose observation is the unrolled state's number."""

    def __init__(self, box: BlackBox, horizon: int) -> None:
        self._box, self._horizon, self._env, self._step = box, horizon, box.make(), 0
        self.close = self._env.close

    def reset(self, seed: int | None) -> tuple[int, Any]:
        (observation, info), self._step = self._env.reset(seed=seed), 0
        return self._box.state_number(observation), info

    def step(self, action: int) -> tuple[int, float, bool, bool, Any]:
        observation, reward, terminated, truncated, info = self._env.step(action)
        self._step += 1
        layer = min(self._step, self._horizon - 1)
        state = layer * self._box.n_states + self._box.state_number(observation)
        return state, reward, terminated or self._step == self._horizon, truncated, info

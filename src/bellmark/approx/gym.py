"""Gymnasium environments, stepped as a vector between compiled actions and updates."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import gymnasium
import jax
import numpy as np
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from bellmark.approx.agent import Agent
from bellmark.approx.loop import TRIAL_LANES, Draws, Goal, Loop, Progress, compiled, uniform
from bellmark.approx.steps import Steps
from bellmark.approx.view import finite_observations
from bellmark.core.arrays import Array, Floats
from bellmark.core.errors import BellmarkError
from bellmark.learning.plan import Plan
from bellmark.model.black_box import BlackBox
from bellmark.model.continuous import Continuous
from bellmark.sources.user_code import describe_failure

PROBING_STEPS, PROBING_SPREADS = 2000, 4


class _Adapter(gymnasium.Env[Any, Any]):
    """Gives observations as training holds them, cuts episodes off, and passes on no info."""

    def __init__(self, box: BlackBox) -> None:
        self._box, self._env, self._age = box, box.make(), 0
        self._finite = not isinstance(box, Continuous)
        size = 1 + box.n_actions if self._finite else len(box.states.columns)
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (size,))
        self.action_space = getattr(self._env, "action_space", None) or gymnasium.spaces.Discrete(
            box.n_actions, start=box.first_action
        )

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, Any]:
        self._age = 0
        return self._seen(*self._env.reset(seed=seed)), {}

    def step(self, action: Any) -> Any:
        own = action if action.ndim else int(action)
        observation, reward, terminated, truncated, info = self._env.step(own)
        self._age += 1
        truncated = truncated or self._age >= self._box.max_steps
        return self._seen(observation, info), reward, terminated, truncated, {}

    def close(self) -> None:
        self._env.close()

    def _seen(self, observation: Any, info: Any) -> Array:
        if not self._finite:
            return np.array(observation, np.float32).ravel()
        mask = np.asarray(info.get("action_mask", np.ones(self._box.n_actions))) != 0
        return finite_observations(self._box.state_number(observation), mask | ~mask.any())


class Vector:
    def __init__(self, box: BlackBox, lanes: int, seed: int) -> None:
        self._box = box
        with _blaming(box):
            makers = [partial(_Adapter, box)] * lanes
            self.envs = SyncVectorEnv(makers, copy=False, autoreset_mode=AutoresetMode.SAME_STEP)
            self.observations: Array = np.array(self.envs.reset(seed=seed)[0])

    def step(self, actions: Array, played: Array) -> Array:
        """A row for each environment. `played` is `actions` in the environment's own terms."""
        with _blaming(self._box):
            after: Any
            after, reward, terminated, truncated, info = self.envs.step(played)
        before, ended, arrival = self.observations, terminated | truncated, after.copy()
        self.observations = after.copy()
        if "final_obs" in info:
            arrival[ended] = np.stack(info["final_obs"][ended])
        goal = self._box.goal
        success = np.zeros(len(ended)) if goal is None else goal[arrival[:, 0].astype(int)]
        rows = Steps(before, arrival, actions, reward, terminated, ended, success).rows(np)
        if not np.isfinite(rows).all():
            raise BellmarkError(
                f"{self._box.name} gave a reward or observation that is not finite."
            )
        return rows


@contextmanager
def _blaming(box: BlackBox) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # an environment's own code may raise anything
        raise BellmarkError(f"{box.name}: {describe_failure(error)}") from error


def observed_bounds(problem: Continuous) -> Floats:
    """(2, fields) the range of the observations under random actions; the same on every call."""
    vector = Vector(problem, 1, seed=0)
    space, seen = vector.envs.action_space, []
    space.seed(0)
    for _ in range(PROBING_STEPS):
        vector.step(np.zeros((1, 1)), space.sample())
        seen.append(vector.observations[0])
    vector.envs.close()
    return np.mean(seen, axis=0) + np.outer([-1, 1], PROBING_SPREADS * np.std(seen, axis=0))


class GymLoop(Loop):
    def __init__(self, plan: Plan, agent: Agent) -> None:
        super().__init__(plan, agent)
        self._explore, self._exploit = compiled(agent.explore), compiled(agent.exploit)
        self._learn = compiled(self.learn, donate_argnums=0)

    def open(self, plan: Plan, number: int, lanes: int, random: np.random.Generator) -> Vector:
        assert isinstance(self.problem, BlackBox)
        return Vector(self.problem, lanes, int(random.integers(2**62)))

    def close(self, world: Vector) -> None:
        world.envs.close()

    def train(self, now: Progress, world: Any, draws: Draws, goal: Goal) -> tuple[Any, Any, Array]:
        log = []
        while goal.is_ahead(known := Progress(None, *map(np.asarray, now[1:]))):
            at, spent = known.rounds % len(draws.playing), np.float32(goal.spent(known))
            act = partial(self._explore, self.agent.policy(now.memory))
            log.append(np.stack([self._step(act, world, own, spent) for own in draws.playing[at]]))
            now = self._learn(now, log[-1], draws.learning[at], spent)
        return now, world, np.array(log)

    def trial(self, policy: Any, world: Any, random: np.random.Generator) -> Iterator[Array]:
        act = partial(self._exploit, jax.device_put(policy))
        while True:
            draws = uniform(random, TRIAL_LANES, self.draws_a_step)
            yield self._step(act, world, draws, np.float32(1))[None]

    def _step(self, act: Callable[..., Any], world: Vector, draws: Array, spent: Any) -> Array:
        actions = np.asarray(act(world.observations, draws, spent))
        return world.step(actions, self.view.played(actions))

"""Gymnasium environments, stepped as a vector between compiled actions and updates."""

from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from typing import Any

import gymnasium
import jax
import numpy as np
from gymnasium.vector import AutoresetMode, SyncVectorEnv

from bellmark.approx.agent import Agent
from bellmark.approx.loop import TRIAL_LANES, Draws, Goal, Loop, Progress, uniform
from bellmark.approx.programs import Program
from bellmark.approx.steps import Steps
from bellmark.approx.view import finite_observations
from bellmark.core.arrays import Array, Floats
from bellmark.core.errors import BellmarkError
from bellmark.learning.environments.gymnasium import SEED_BITS, check_mask, close_quietly, failure
from bellmark.learning.plan import Plan
from bellmark.model.black_box import BlackBox
from bellmark.model.continuous import Continuous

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
        return (
            self._seen(observation, info, terminated or truncated),
            reward,
            terminated,
            truncated,
            {},
        )

    def close(self) -> None:
        close_quietly(self._box, self._env)

    def _seen(self, observation: Any, info: Any, ended: bool = False) -> Array:
        if not self._finite:
            return np.array(observation, np.float32).ravel()
        state, every = self._box.state_number(observation), np.ones(self._box.n_actions, bool)
        mask = np.asarray(info.get("action_mask", every), bool)
        if ended and not mask.any():
            mask = every
        check_mask(self._box, state, mask)
        return finite_observations(state, mask)


class Vector:
    def __init__(self, box: BlackBox, lanes: int, seed: int) -> None:
        self._box = box
        try:
            makers = [partial(_Adapter, box)] * lanes
            self.envs = SyncVectorEnv(makers, copy=False, autoreset_mode=AutoresetMode.SAME_STEP)
            self.observations: Array = np.array(self.envs.reset(seed=seed)[0])
        except (Exception, SystemExit) as error:
            raise failure(box, error) from error

    def play(self, act: Callable[[Array, int], tuple[Array, Array]], count: int) -> Array:
        """(count, environments) rows. `act` gives its actions, and the same as they are played."""
        moves = []
        for time in range(count):
            before, (actions, played) = self.observations, act(self.observations, time)
            self.observations, reward, terminated, truncated, info = self._step(played)
            arrival, ended = self.observations, terminated | truncated
            if "final_obs" in info:
                arrival = arrival.copy()
                arrival[ended] = np.stack(info["final_obs"][ended])
            moves.append((before, arrival, actions, reward, terminated, ended))
        columns, goal = [np.array(column) for column in zip(*moves, strict=True)], self._box.goal
        success = 0 * columns[-1] if goal is None else goal[columns[1][..., 0].astype(int)]
        with np.errstate(over="ignore"):
            rows = Steps._make([*columns, success]).rows(np)
        if not np.isfinite(rows).all():
            raise BellmarkError(
                f"{self._box.name} gave a reward or observation that is not finite in 32 bits."
            )
        return rows

    def _step(self, played: Array) -> Any:
        try:
            observations, *rest = self.envs.step(played)
        except (Exception, SystemExit) as error:
            raise failure(self._box, error) from error
        return observations.copy(), *rest


def observed_bounds(problem: Continuous) -> Floats:
    """(2, fields) the range of the observations under random actions; the same on every call."""
    vector = Vector(problem, 1, seed=0)
    space, fields = vector.envs.action_space, problem.bounds.shape[1]
    space.seed(0)
    with closing(vector.envs):
        rows = vector.play(lambda *_: (np.zeros((1, 1)), space.sample()), PROBING_STEPS)
    seen = rows[:, 0, :fields]
    return seen.mean(axis=0) + np.outer([-1, 1], PROBING_SPREADS * seen.std(axis=0))


class GymLoop(Loop):
    """Handing an array to JAX costs more than a small network does, so each call hands over one."""

    def __init__(self, plan: Plan, agent: Agent) -> None:
        super().__init__(plan, agent)
        self._explore = Program(partial(self._act, agent.explore))
        self._exploit = Program(partial(self._act, agent.exploit))
        self._learn = Program(self._learn_in_block, donate_argnums=0)

    def open(self, plan: Plan, number: int, lanes: int, random: np.random.Generator) -> Vector:
        assert isinstance(self.problem, BlackBox)
        return Vector(self.problem, lanes, int(random.integers(2**SEED_BITS)))

    def close(self, world: Vector) -> None:
        world.envs.close()

    def train(self, now: Progress, world: Any, draws: Draws, goal: Goal) -> tuple[Any, Any, Array]:
        log, known = [], Progress(None, *(np.array(each)[()] for each in now[1:]))
        fixed = jax.device_put((draws.learning, goal))
        while goal.is_ahead(known):
            act = partial(self._explore, self.agent.policy(now.memory))
            own = draws.playing[known.rounds % len(draws.playing)]
            log.append(self._play(act, world, own, goal.spent(known)))
            now = self._learn(now, log[-1], *fixed)
            episodes = known.episodes + np.count_nonzero(Steps.of(log[-1], self.view).ended)
            known = Progress(None, known.rounds + 1, episodes, np.asarray(now.diverged)[()])
        return now, world, np.array(log)

    def trial(self, policy: Any, world: Any, random: np.random.Generator) -> Iterator[Array]:
        act = partial(self._exploit, jax.device_put(policy))
        while True:
            yield self._play(act, world, uniform(random, 4, TRIAL_LANES, self.draws_a_step), 1.0)

    def _play(self, act: Callable[[Array], Any], world: Vector, draws: Array, spent: Any) -> Array:
        size = self.view.observation_size
        packed = np.empty((*draws.shape[:2], size + self.draws_a_step + 1), np.float32)
        packed[..., size:-1], packed[..., -1] = draws, spent

        def choose(observations: Array, time: int) -> tuple[Array, Array]:
            packed[time, :, :size] = observations
            actions = np.asarray(act(packed[time]))
            return actions, self.view.played(actions)

        return world.play(choose, len(draws))

    def _act(self, act: Callable[..., Any], policy: Any, packed: Any) -> Any:
        size = self.view.observation_size
        return act(policy, packed[:, :size], packed[:, size:-1], packed[0, -1])

    def _learn_in_block(self, now: Progress, rows: Any, draws: Any, goal: Goal) -> Progress:
        return self.learn(now, rows, draws[now.rounds % len(draws)], goal.spent(now))

"""The training loop: play a round, then learn from it. Compiled worlds run it all inside JAX."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from bellmark.approx.agent import Agent, Clock
from bellmark.approx.dynamics import Tables, dynamics_of
from bellmark.approx.programs import Program
from bellmark.approx.steps import Steps, row_size
from bellmark.core.arrays import Array
from bellmark.learning.plan import Plan
from bellmark.model.mdp import MDP

TRIAL_LANES, TRIAL_STEPS = 10, 100  # greedy episodes run side by side, so many steps at a time
MOST_UNROLLED = 4


class Progress(NamedTuple):
    memory: Any
    rounds: Any = np.int32(0)
    episodes: Any = np.int32(0)
    diverged: Any = np.bool_(False)


class Goal(NamedTuple):
    """Where to pause, and how much of the budget a round and an episode each spend."""

    rounds: Any
    episodes: Any
    per_round: Any
    per_episode: Any

    def is_ahead(self, now: Progress) -> Any:
        return (now.rounds < self.rounds) & (now.episodes < self.episodes) & ~now.diverged

    def spent(self, now: Progress) -> Any:
        return now.rounds * self.per_round + now.episodes * self.per_episode


class Draws(NamedTuple):
    """The chance that a block of rounds needs, drawn beforehand so that pausing changes nothing."""

    playing: Any  # (rounds, steps, environments, draws)
    learning: Any


def uniform(random: np.random.Generator, *shape: int) -> Array:
    """Strictly between 0 and 1."""
    return np.maximum(random.random(shape, np.float32), np.float32(2**-25))


class Loop:
    """The code for one learner on one problem, which all seeds share. A seed's state is theirs."""

    def __init__(self, plan: Plan, agent: Agent) -> None:
        self.agent, self.view, self.problem = agent, agent.view, plan.problem
        self.draws_a_step = 1 + self.view.n_outputs

    def open(self, plan: Plan, number: int, lanes: int, random: np.random.Generator) -> Any:
        """Some environments of one seed, each at the start of an episode."""
        raise NotImplementedError

    def close(self, world: Any) -> None:
        pass

    def train(self, now: Progress, world: Any, draws: Draws, goal: Goal) -> tuple[Any, Any, Array]:
        """Toward a goal within the block: the progress, the environments, and the rounds' rows."""
        raise NotImplementedError

    def trial(self, policy: Any, world: Any, random: np.random.Generator) -> Iterator[Array]:
        """Rows of greedy play in `TRIAL_LANES` environments, for as long as they are asked for."""
        raise NotImplementedError

    def learn(self, now: Progress, rows: Any, draws: Any, spent: Any) -> Progress:
        memory, diverged = self.agent.learn(now.memory, rows, draws, Clock(now.rounds, spent))
        ended = Steps.of(rows, self.view).ended.sum().astype(jnp.int32)
        return Progress(memory, now.rounds + 1, now.episodes + ended, diverged)


class World(NamedTuple):
    tables: Tables | None
    lanes: Any  # each environment's state, and the age of its episode


class CompiledLoop(Loop):
    def __init__(self, plan: Plan, agent: Agent) -> None:
        super().__init__(plan, agent)
        dynamics, problem = dynamics_of(plan.problem), plan.problem
        self._start_draws = dynamics.start_draws
        self._cuts = self.draws_a_step, self.draws_a_step + dynamics.start_draws
        self.draws_a_step += dynamics.start_draws + dynamics.step_draws
        shared = isinstance(problem, MDP) and not problem.reward_spread
        self._tables = jax.device_put(Tables.of(plan.member(0))) if shared else None
        self._train = Program(self._rounds, donate_argnums=0)
        self._try = Program(partial(self._play, agent.exploit))
        self._starts = {lanes: Program(self._start) for lanes in (agent.lanes, TRIAL_LANES)}

    def open(self, plan: Plan, number: int, lanes: int, random: np.random.Generator) -> World:
        tables = self._tables
        if tables is None and isinstance(self.problem, MDP):
            tables = jax.device_put(Tables.of(plan.member(number)))
        states = self._starts[lanes](tables, uniform(random, lanes, self._start_draws))
        return World(tables, (states, np.zeros(lanes, np.int32)))

    def train(self, now: Progress, world: Any, draws: Draws, goal: Goal) -> tuple[Any, Any, Array]:
        first = int(now.rounds) % len(draws.playing)
        now, lanes, log, count = self._train(now, world, draws, goal, np.int32(first))
        return now, world._replace(lanes=lanes), np.asarray(log)[first : int(count)]

    def trial(self, policy: Any, world: Any, random: np.random.Generator) -> Iterator[Array]:
        while True:
            draws = uniform(random, TRIAL_STEPS, TRIAL_LANES, self.draws_a_step)
            lanes, rows = self._try(policy, world, draws, np.float32(1))
            world = world._replace(lanes=lanes)
            yield np.asarray(rows)

    def _start(self, tables: Tables | None, draws: Any) -> Any:
        return jax.vmap(self._dynamics(tables).start)(draws)

    def _dynamics(self, tables: Tables | None) -> Any:
        return dynamics_of(self.problem, tables)

    def _rounds(self, now: Progress, world: World, draws: Draws, goal: Goal, first: Any) -> Any:
        def one_round(state: Any) -> Any:
            now, lanes, log, at = state
            own = jax.tree.map(lambda each: jax.lax.dynamic_index_in_dim(each, at, 0, False), draws)
            policy, spent, here = self.agent.policy(now.memory), goal.spent(now), world.tables
            lanes, rows = self._play(self.agent.explore, policy, World(here, lanes), own[0], spent)
            log = jax.lax.dynamic_update_index_in_dim(log, rows, at, 0)
            return self.learn(now, rows, own.learning, spent), lanes, log, at + 1

        log = jnp.zeros((*draws.playing.shape[:3], row_size(self.view)), jnp.float32)
        begun = now, world.lanes, log, first
        return jax.lax.while_loop(lambda state: goal.is_ahead(state[0]), one_round, begun)

    def _play(
        self, act: Callable[..., Any], policy: Any, world: World, draws: Any, spent: Any
    ) -> tuple[Any, Any]:
        """A step in each environment for each row of draws. An episode that ends begins anew."""
        dynamics = self._dynamics(world.tables)

        def move(state: Any, age: Any, observation: Any, action: Any, draws: Any) -> Any:
            _, starting, stepping = jnp.split(draws, self._cuts)
            after, *outcome = dynamics.step(state, self.view.played(action), stepping)
            reward, terminated, success = map(jnp.asarray, outcome)
            ended = terminated | (age + 1 >= self.problem.max_steps)
            arrival = dynamics.observe(after)
            step = Steps(observation, arrival, action, reward, terminated, ended, success)
            lane = jnp.where(ended, dynamics.start(starting), after), jnp.where(ended, 0, age + 1)
            return lane, step.rows(jnp)

        def step(lanes: Any, draws: Any) -> Any:
            observations = jax.vmap(dynamics.observe)(lanes[0])
            actions = act(policy, observations, draws[:, : self._cuts[0]], spent)
            return jax.vmap(move)(*lanes, observations, actions, draws)

        return jax.lax.scan(step, world.lanes, draws, unroll=len(draws) <= MOST_UNROLLED)

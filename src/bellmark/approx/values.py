"""Semi-gradient Q-learning and SARSA, and DQN: one squared error, with different targets."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from bellmark.approx import acting
from bellmark.approx.agent import Agent, Clock, first_moments
from bellmark.approx.functions import Linear, Network
from bellmark.approx.steps import Steps, row_size
from bellmark.approx.view import View
from bellmark.core.arrays import Array
from bellmark.learning.plan import Plan

BEYOND_BELIEF = 100  # times the largest return that the rewards so far could add up to
ADAM = optax.scale_by_adam()


class Memory(NamedTuple):
    weights: Any
    moments: Any  # Adam's, for a network
    largest_reward: Any
    target: Any = None  # weights
    past: Any = None  # rows


class ValueAgent(Agent):
    """Semi-gradient Q-learning."""

    def __init__(self, plan: Plan, view: View) -> None:
        super().__init__(plan, view)
        self._is_network = isinstance(self.function, Network)
        self._first_weights = getattr(plan.problem, "first_weights", None)
        self.unit = plan.task.reward_scale if self._is_network else 1.0
        gamma = plan.task.gamma
        self._longest = 1 / (1 - gamma) if gamma < 1 else plan.problem.max_steps

    def first_memory(self, random: np.random.Generator) -> Memory:
        weights = self.function.first_weights(random)
        if isinstance(self.function, Linear) and self._first_weights is not None:
            weights[:] = self._first_weights[:, None]
        moments = first_moments(ADAM, weights) if self._is_network else None
        return Memory(weights, moments, np.float32(self.task.reward_scale))

    def policy(self, memory: Memory) -> tuple[Any, Any]:
        return memory.weights, None

    def explore(self, policy: Any, observation: Any, draws: Any, spent: Any) -> Any:
        wanders = draws[..., :1] < self.rate(self.learner.epsilon, spent)
        best = acting.best(self.outputs(policy[0], observation))
        return acting.one_of(
            jnp.where(wanders, acting.allowed(self.view, observation), best), draws[..., 1:]
        )

    def learn(self, memory: Memory, rows: Any, draws: Any, clock: Clock) -> tuple[Memory, Any]:
        steps = Steps.of(rows[0], self.view)
        future = self.outputs(memory.weights, steps.arrival).max(axis=-1)
        return self.descend(memory, steps, future, self.rate(self.learner.alpha, clock.spent))

    def descend(self, memory: Memory, steps: Steps, future: Any, alpha: Any) -> tuple[Memory, Any]:
        """One step down half the mean squared error, with the targets held still."""
        bootstrap = jnp.where(steps.terminated > 0, 0, self.task.gamma * future)
        values = acting.taken(self.function(memory.weights, steps.observation), steps.action)
        errors = (steps.reward / self.unit + bootstrap - values) / len(values)
        change = jnp.where(steps.action == jnp.arange(self.view.n_outputs), errors[:, None], 0)
        if self._is_network:
            gradient = self.function.gradient(memory.weights, steps.observation, change)
            direction, moments = ADAM.update(gradient, memory.moments)
            memory = memory._replace(weights=memory.weights + alpha * direction, moments=moments)
        else:
            weights = self.function.moved(memory.weights, steps.observation, alpha * change)
            memory = memory._replace(weights=weights)
        largest = jnp.maximum(memory.largest_reward, abs(steps.reward).max())
        believable = abs(values) * self.unit < BEYOND_BELIEF * self._longest * largest
        return memory._replace(largest_reward=largest), ~believable.all()


class SarsaAgent(ValueAgent):
    """Learns from each step one round late, when the action that followed it is known."""

    def first_memory(self, random: np.random.Generator) -> Memory:
        waiting = np.zeros((1, row_size(self.view)), np.float32)
        waiting[:, -3] = 1  # terminated, so that it has no future to look up
        return super().first_memory(random)._replace(past=waiting)

    def learn(self, memory: Memory, rows: Any, draws: Any, clock: Clock) -> tuple[Memory, Any]:
        steps, following = Steps.of(memory.past, self.view), Steps.of(rows[0], self.view).action
        ahead = self.outputs(memory.weights, steps.arrival)
        # No action follows a cut-off, so the greedy one stands in.
        future = jnp.where(steps.ended > 0, ahead.max(axis=-1), acting.taken(ahead, following))
        alpha = self.rate(self.learner.alpha, clock.spent) * (clock.rounds > 0)
        return self.descend(memory._replace(past=rows[0]), steps, future, alpha)


class DQNAgent(ValueAgent):
    @property
    def _rounds_kept(self) -> int:
        return -(-self.learner.replay_size // self.learner.update_every)

    def first_memory(self, random: np.random.Generator) -> Memory:
        memory, learner = super().first_memory(random), self.learner
        shape = self._rounds_kept * learner.update_every, row_size(self.view)
        return memory._replace(
            target=memory.weights.copy() if learner.target_network else None,
            past=np.zeros(shape, np.float32) if learner.replay else None,
        )

    def draw(self, random: np.random.Generator, rounds: int) -> Array:
        return random.integers(2**31, size=(rounds, self.learner.batch), dtype=np.int32)

    def learn(self, memory: Memory, rows: Any, draws: Any, clock: Clock) -> tuple[Memory, Any]:
        learner, rows, each = self.learner, rows[:, 0], len(rows)
        if learner.replay:
            place = clock.rounds % self._rounds_kept * each
            past = jax.lax.dynamic_update_slice_in_dim(memory.past, rows, place, axis=0)
            held = jnp.minimum(clock.rounds + 1, self._rounds_kept) * each
            rows = past.at[draws % held].get(mode="promise_in_bounds")
            memory = memory._replace(past=past)
        if learner.target_network:
            due = clock.rounds % max(learner.target_every // each, 1) == 0
            memory = memory._replace(target=jnp.where(due, memory.weights, memory.target))
        steps, warm = Steps.of(rows, self.view), clock.rounds >= learner.warm_up // each
        alpha = self.rate(learner.alpha, clock.spent) * warm
        return self.descend(memory, steps, self._future(memory, steps.arrival), alpha)

    def _future(self, memory: Memory, arrival: Any) -> Any:
        """In the double variant, the newest weights choose the action and the target values it."""
        ahead = self.outputs(memory.weights if memory.target is None else memory.target, arrival)
        if not self.learner.double:
            return ahead.max(axis=-1)
        return acting.taken(ahead, self.outputs(memory.weights, arrival).argmax(axis=-1)[:, None])

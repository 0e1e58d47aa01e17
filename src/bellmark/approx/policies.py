"""REINFORCE and PPO: one surrogate loss, taken once on whole returns or several times, clipped."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from bellmark.approx import acting
from bellmark.approx.agent import Agent, Clock, first_moments
from bellmark.approx.functions import make_function
from bellmark.approx.steps import Steps
from bellmark.approx.view import View
from bellmark.core.arrays import Array
from bellmark.learning.plan import Plan

OPTIMISER = optax.chain(optax.clip_by_global_norm(0.5), optax.scale_by_adam(eps=1e-5))
FIRST_LOG_SPREAD = -0.5  # where the actions span -1 to 1
SCALE_RATE = 0.05  # how fast the critic's scale follows the returns


class Weights(NamedTuple):
    actor: Any
    log_spread: Any
    critic: Any


class Memory(NamedTuple):
    weights: Weights
    moments: Any
    return_moments: Any  # running means of the returns and of their squares


class Sample(NamedTuple):
    observation: Any
    action: Any
    log_chance: Any
    advantage: Any
    target: Any  # the critic's, in its own scale


def advantages(steps: Steps, values: Any, ahead: Any, gamma: float, fading: float) -> Any:
    """Generalised advantage estimates. With `fading` 1 they are the returns less the values.

    An episode that is cut off, or is still going when the rollout ends, is finished by `ahead`.
    """
    errors = steps.reward + gamma * jnp.where(steps.terminated > 0, 0, ahead) - values

    def earlier(later: Any, step: Any) -> tuple[Any, Any]:
        total = step[0] + gamma * fading * (1 - step[1]) * later
        return total, total

    return jax.lax.scan(earlier, jnp.zeros_like(errors[0]), (errors, steps.ended), reverse=True)[1]


class PolicyAgent(Agent):
    """REINFORCE is the case of one epoch, one minibatch and lambda 1, where no clip can bind."""

    def __init__(self, plan: Plan, view: View) -> None:
        super().__init__(plan, view)
        settings = self.learner.settings()
        self.critic = make_function(view, 1, settings, smooth=True)
        self._epochs, self._minibatches = settings.get("epochs", 1), settings.get("minibatches", 1)
        self._fading, self._clip = settings.get("lambda", 1.0), settings.get("clip", 1.0)
        self._baseline = settings.get("baseline", True)

    def first_memory(self, random: np.random.Generator) -> Memory:
        weights = Weights(
            self.function.first_weights(random, gain=0.01),
            np.full(self.view.n_outputs * self.view.real_actions, FIRST_LOG_SPREAD, np.float32),
            self.critic.first_weights(random),
        )
        return Memory(weights, first_moments(OPTIMISER, weights), np.zeros(2, np.float32))

    def policy(self, memory: Memory) -> tuple[Any, Any]:
        return memory.weights.actor, memory.weights.log_spread

    def draw(self, random: np.random.Generator, rounds: int) -> Array:
        """The members of each minibatch."""
        size = self.learner.rollout * self.learner.environments
        orders = np.tile(np.arange(size, dtype=np.int32), (rounds, self._epochs, 1))
        shuffled = random.permuted(orders, axis=-1)[..., : size - size % self._minibatches]
        return shuffled.reshape(rounds, self._epochs * self._minibatches, -1)

    def explore(self, policy: Any, observation: Any, draws: Any, spent: Any) -> Any:
        outputs = self.outputs(policy[0], observation)
        return acting.sampled(self.view, outputs, policy[1], draws[..., 1:])

    def learn(self, memory: Memory, rows: Any, draws: Any, clock: Clock) -> tuple[Memory, Any]:
        sample, return_moments = self._sample(memory, Steps.of(rows, self.view), clock)
        alpha = self.rate(self.learner.alpha, clock.spent)

        def descend(state: Any, members: Any) -> tuple[Any, None]:
            weights, moments = state
            part = jax.tree.map(lambda each: each.at[members].get(mode="promise_in_bounds"), sample)
            direction, moments = OPTIMISER.update(jax.grad(self._loss)(weights, part), moments)
            return (jax.tree.map(lambda w, d: w - alpha * d, weights, direction), moments), None

        (weights, moments), _ = jax.lax.scan(descend, memory[:2], draws)
        diverged = ~jnp.isfinite(sum(each.sum() for each in (*weights, jnp.exp(weights[1]))))
        return Memory(weights, moments, return_moments), diverged

    def _sample(self, memory: Memory, steps: Steps, clock: Clock) -> tuple[Sample, Any]:
        """The critic works in units of the returns' spread, whatever the rewards' scale."""
        weights, (mean, spread) = memory.weights, _scale(memory.return_moments)
        both = self.critic(weights.critic, jnp.stack([steps.observation, steps.arrival]))
        values, ahead = mean + spread * both[..., 0]
        gains = advantages(steps, values, ahead, self.task.gamma, self._fading)
        returns = gains + values
        seen = jnp.stack([returns.mean(), (returns**2).mean()])
        share = jnp.maximum(1 / (clock.rounds + 1), SCALE_RATE)
        return_moments = memory.return_moments + share * (seen - memory.return_moments)
        mean, spread = _scale(return_moments)
        signal = gains - gains.mean() if self._baseline else returns
        sample = Sample(
            steps.observation,
            steps.action,
            self._log_chance(weights, self.outputs(weights.actor, steps.observation), steps.action),
            signal / (jnp.sqrt((signal**2).mean()) + 1e-8),
            (returns - mean) / spread,
        )
        return jax.tree.map(lambda each: each.reshape(-1, *each.shape[2:]), sample), return_moments

    def _log_chance(self, weights: Weights, outputs: Any, action: Any) -> Any:
        return acting.log_chance(self.view, outputs, weights.log_spread, action)

    def _loss(self, weights: Weights, sample: Sample) -> Any:
        outputs = self.outputs(weights.actor, sample.observation)
        ratio = jnp.exp(self._log_chance(weights, outputs, sample.action) - sample.log_chance)
        clipped = jnp.clip(ratio, 1 - self._clip, 1 + self._clip)
        gain = jnp.minimum(ratio * sample.advantage, clipped * sample.advantage).mean()
        if self.learner.entropy:
            gain += self.learner.entropy * acting.entropy(self.view, outputs, weights.log_spread)
        errors = self.critic(weights.critic, sample.observation)[:, 0] - sample.target
        return (errors**2).mean() / 2 - gain


def _scale(moments: Any) -> tuple[Any, Any]:
    mean, square = moments
    return mean, jnp.sqrt(jnp.maximum(square - mean**2, 1e-4 * square + 1e-20))

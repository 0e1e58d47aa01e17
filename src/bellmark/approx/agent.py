"""What a learner is to the training loop: pure functions of its memory, which JAX compiles."""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from bellmark.approx import acting
from bellmark.approx.functions import make_function
from bellmark.approx.learners import Approximate
from bellmark.approx.steps import row_size
from bellmark.approx.view import View
from bellmark.core.arrays import Array
from bellmark.learning.plan import Plan
from bellmark.learning.schedules import Rate, Timed, schedule

BLOCK_STEPS = 2048  # drawn for at a time, and taken between looks at progress and Ctrl-C


class Clock(NamedTuple):
    rounds: Any  # finished before this one
    spent: Any  # the share of the budget


def first_moments(optimiser: Any, weights: Any) -> Any:
    """Adam's state, which begins as zeros. NumPy makes them with nothing to compile."""
    shapes = jax.eval_shape(optimiser.init, weights)
    return jax.tree.map(lambda each: np.zeros(each.shape, each.dtype), shapes)


class Agent:
    """Learns nothing, and exploits its first weights. Its subclasses learn."""

    unit = 1.0  # what an output of 1 stands for

    def __init__(self, plan: Plan, view: View) -> None:
        assert isinstance(plan.learner, Approximate)
        self.learner: Any = plan.learner
        self.view, self.task, self.lanes = view, plan.task, self.learner.round_shape[1]
        self.function = make_function(
            view, view.n_outputs, self.learner.settings(), self.learner.stochastic
        )

    def bytes_needed(self) -> int:
        """Roughly, for one seed: weights and their copies, steps, working room, and tables."""
        settings, steps = self.learner.settings(), math.prod(self.learner.round_shape)
        batch, epochs = settings.get("batch", 0), settings.get("epochs", 0)
        held = settings.get("replay_size", 0) * settings.get("replay", False)
        rows = (held + batch + 4 * max(steps, BLOCK_STEPS)) * row_size(self.view)
        draws = 2 * max(steps, BLOCK_STEPS) * (epochs + batch / steps)
        working = 4 * max(steps, batch) * self.function.room
        tables = 8 * len(self.view.table) * self.view.n_outputs
        return 4 * int(8 * math.prod(self.function.shape) + rows + draws + working + tables)

    def first_memory(self, random: np.random.Generator) -> Any:
        return ((self.function.first_weights(random), None),)

    def policy(self, memory: Any) -> tuple[Any, Any]:
        """All that acting needs: the weights, and the log of a Gaussian's spread or None."""
        return memory[0]

    def draw(self, random: np.random.Generator, rounds: int) -> Array:
        """What `learn` needs of chance, for each of some rounds."""
        return np.zeros((rounds, 0), np.float32)

    def outputs(self, weights: Any, observation: Any) -> Any:
        return acting.masked(self.view, self.function(weights, observation), observation)

    def explore(self, policy: Any, observation: Any, draws: Any, spent: Any) -> Any:
        """`draws` has a number for each output, and one more."""
        if self.view.real_actions:
            return 2 * draws[..., 1:] - 1
        return acting.one_of(acting.allowed(self.view, observation), draws[..., 1:])

    def exploit(self, policy: Any, observation: Any, draws: Any, spent: Any) -> Any:
        return acting.greedy(self.view, self.outputs(policy[0], observation), draws[..., 1:])

    def learn(self, memory: Any, rows: Any, draws: Any, clock: Clock) -> tuple[Any, Any]:
        """The memory after a round of (steps, environments) rows, and whether it has diverged."""
        return memory, jnp.array(False)

    def rate(self, setting: Rate, spent: Any) -> Any:
        timed = schedule(setting, self.task, per_action=False)
        assert isinstance(timed, Timed)
        way = jnp.minimum(spent / timed.span, 1.0)
        if timed.geometric:
            return timed.start * (timed.end / timed.start) ** way
        return timed.start + (timed.end - timed.start) * way


class RandomAgent(Agent):
    exploit = Agent.explore

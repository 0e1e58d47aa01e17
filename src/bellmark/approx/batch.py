"""One seed of a learner with features, which answers all that `experiments` asks of a batch."""

import functools
import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from bellmark.approx.agent import BLOCK_STEPS, RandomAgent
from bellmark.approx.learners import (
    DQN,
    PolicyLearner,
    RandomActions,
    SemiGradientQ,
    SemiGradientSarsa,
)
from bellmark.approx.ledger import Ledger
from bellmark.approx.loop import TRIAL_LANES, CompiledLoop, Draws, Goal, Loop, Progress, uniform
from bellmark.approx.plan import ApproximatePlan
from bellmark.approx.policies import PolicyAgent
from bellmark.approx.steps import Steps
from bellmark.approx.trained import TrainedPolicy
from bellmark.approx.values import DQNAgent, SarsaAgent, ValueAgent
from bellmark.approx.view import finite_observations, view_of
from bellmark.core.arrays import Array, Floats, Mask
from bellmark.core.errors import BellmarkError
from bellmark.learning.batch import Batch
from bellmark.learning.workers import MOST_BYTES
from bellmark.model.mdp import MDP

AGENTS = (
    (DQN, DQNAgent),
    (SemiGradientSarsa, SarsaAgent),
    (SemiGradientQ, ValueAgent),
    (PolicyLearner, PolicyAgent),
    (RandomActions, RandomAgent),
)
LARGEST_WEIGHT = 1e6  # what a seed that diverged is cut back to, so that it can still be scored
NEVER = 2**31 - 1
WEIGHTS, WORLD, TRAINING, TRIAL = range(4)  # a seed's random streams
_PROCESS = os.getpid()


class _Same:
    """A plan, equal to any other that compiles to the same code."""

    def __init__(self, plan: ApproximatePlan) -> None:
        self.plan, self._key = plan, (plan.problem, repr(plan.learner))

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Same) and self._key == other._key


def loop_of(plan: ApproximatePlan) -> Loop:
    if os.getpid() != _PROCESS:
        raise BellmarkError(
            "JAX would hang in a forked worker. Give the executor "
            'mp_context=multiprocessing.get_context("spawn").'
        )
    return _loop_of(_Same(plan))


@functools.lru_cache(maxsize=8)
def _loop_of(same: _Same) -> Loop:
    plan = same.plan
    kind = next(agent for learner, agent in AGENTS if isinstance(plan.learner, learner))
    agent = kind(plan, view_of(plan.problem))
    if (size := agent.bytes_needed()) > MOST_BYTES // 4:
        raise BellmarkError(
            f"One seed of {plan.learner.name} needs {size / 2**30:,.1f} GiB, and the limit is "
            f"{MOST_BYTES // 2**32} GiB. Lower replay_size, batch, rollout, environments, or the "
            "size of the function or of the problem."
        )
    if plan.is_compiled:
        return CompiledLoop(plan, agent)
    from bellmark.approx.gym import GymLoop

    return GymLoop(plan, agent)


class SeedBatch(Batch):
    """A batch of one, so that no arithmetic can depend on which other seeds run."""

    plan: ApproximatePlan

    def __init__(
        self,
        plan: ApproximatePlan,
        number: int,
        optimal_values: Floats | None = None,
        between_chunks: Callable[[Batch], None] = lambda batch: None,
    ) -> None:
        self.plan, self.numbers = plan, range(number, number + 1)
        self._between_chunks, self._running = between_chunks, np.ones(1, bool)
        self._code, (steps, lanes) = loop_of(plan), plan.learner.round_shape
        self._agent, self._view = self._code.agent, self._code.view
        self._round_steps, self._block = steps * lanes, max(1, BLOCK_STEPS // (steps * lanes))
        self._now = jax.device_put(Progress(self._agent.first_memory(self._stream(WEIGHTS))))
        self._world = self._code.open(plan, number, lanes, self._stream(WORLD))
        self._random, self._drawn, self._draws = self._stream(TRAINING), 0, Draws(None, None)
        self._ledger = Ledger(self._view, plan.task.gamma, np.full(lanes, -1), optimal_values)
        self._shown = np.ones(self._ledger.visits.shape, bool)
        self._outputs: Floats | None = None

    def advance(self, until: int) -> None:
        """To the end of the round in which `until` is spent. A seed that diverges stops there."""
        while self._running[0] and self._used < min(until, self.plan.budget.amount):
            if int(self._now.rounds) == self._drawn:
                self._draw_block()
            goal = self._goal(until)
            self._now, self._world, rows = self._code.train(
                self._now, self._world, self._draws, goal
            )
            self._ledger.add(rows)
            self._outputs = None
            if self._view.is_finite and not self.plan.is_compiled:
                seen = Steps.of(rows, self._view).observation
                self._shown[seen[..., 0].astype(int)] = seen[..., 1:] > 0
            self._running &= not self._now.diverged
            self._between_chunks(self)

    def close(self) -> None:
        self._code.close(self._world)

    @property
    def spent(self) -> float:
        return min(self._used / self.plan.budget.amount, 1.0) if self._running[0] else 1.0

    @property
    def tally(self) -> Array:
        return self._ledger.tally.copy()

    @property
    def diverged(self) -> Mask:
        weights = self._agent.policy(self._now.memory)[0]
        return np.array([bool(self._now.diverged) or not np.isfinite(weights).all()])

    def q(self) -> Floats:
        """(1, S, A) the function at every state. A continuous problem has none to list."""
        if self._outputs is None:
            self._outputs = np.zeros(self._ledger.visits.shape)
            if self._view.is_finite:
                allowed = self._allowed()
                everywhere = finite_observations(np.arange(len(allowed)), allowed)
                outputs = self._agent.unit * self._agent.function.at_all(
                    self._policy()[0], everywhere
                )
                self._outputs = np.where(allowed, outputs, -np.inf)
                self._outputs[self.plan.task.terminal] = 0
        return self._outputs[None]

    def visits(self) -> Array:
        return self._ledger.visits[None]

    def behaviour(self) -> Floats:
        from scipy import special

        q = self.q()
        if self.plan.learner.stochastic:
            return self._of_pairs(special.softmax(q, axis=-1))
        epsilon = float(self._agent.rate(self._agent.learner.epsilon, self.spent))
        evenly = np.isfinite(q) / np.isfinite(q).sum(axis=-1, keepdims=True)
        return self._of_pairs(epsilon * evenly + (1 - epsilon) * self._greedy_table())

    def try_greedy(self, episodes: int) -> Array:
        random = self._stream(TRIAL)
        quotas = np.diff(np.arange(TRIAL_LANES + 1) * episodes // TRIAL_LANES)
        ledger = Ledger(self._view, self.plan.task.gamma, quotas, None)
        world = self._code.open(self.plan, self.numbers[0], TRIAL_LANES, random)
        play = self._code.trial(self._policy(), world, random)
        try:
            while not ledger.is_full:
                ledger.add(next(play))
                self._between_chunks(self)
        finally:
            self._code.close(world)
        return ledger.tally

    def trained_policy(self) -> TrainedPolicy:
        view, (weights, log_spread) = replace(self._view, allowed=self._allowed()), self._policy()
        return TrainedPolicy.of(self.plan, view, weights, log_spread, self._agent.unit)

    @property
    def _used(self) -> int:
        return int(self._ledger.tally[self.plan.budget.unit][0])

    def _allowed(self) -> Mask:
        """(S, A) by the model, or else by the masks that the environment has shown."""
        problem = self.plan.problem
        return problem.allowed if isinstance(problem, MDP) else self._shown

    def _policy(self) -> list[Array]:
        parts = [
            np.array([] if part is None else part, np.float32)
            for part in self._agent.policy(self._now.memory)
        ]
        if self.diverged[0]:
            return [np.nan_to_num(part).clip(-LARGEST_WEIGHT, LARGEST_WEIGHT) for part in parts]
        return parts

    def _stream(self, use: int) -> np.random.Generator:
        key: Any = self.numbers[0], use
        return np.random.default_rng(np.random.SeedSequence(self.plan.task.seed, spawn_key=key))

    def _draw_block(self) -> None:
        shape = self._block, *self.plan.learner.round_shape, self._code.draws_a_step
        playing = uniform(self._random, *shape)
        self._draws = Draws(playing, self._agent.draw(self._random, self._block))
        self._drawn += self._block

    def _goal(self, until: int) -> Goal:
        amount = self.plan.budget.amount
        until, none = min(until, amount), np.float32(0)
        if self.plan.budget.unit == "episodes":
            return Goal(np.int32(self._drawn), np.int32(until), none, np.float32(1 / amount))
        rounds = np.int32(min(self._drawn, -(-until // self._round_steps)))
        return Goal(rounds, np.int32(NEVER), np.float32(self._round_steps / amount), none)

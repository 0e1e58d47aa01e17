"""The one training loop. It can pause at any step, and pausing changes no result.

A thread takes several seeds through each step together, pass by pass, so that the processor
overlaps their waits for memory.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numba import types

from bellmark.core.arrays import Indices
from bellmark.core.compiled import inline
from bellmark.core.errors import BellmarkError
from bellmark.core.prefetch import prefetch
from bellmark.learning.budget import Budget
from bellmark.learning.engine.native import part_at, specialise, type_of
from bellmark.learning.engine.part import Part, Switch, record
from bellmark.learning.learner import Learner
from bellmark.learning.task import STEP

LANES = 8
STAGES = 1000  # how often in a run the schedules move on
NEVER = 2**62
CACHED_BYTES = 2**16  # a larger table of values is worth prefetching


class Seed(Part):
    """One run: a learner in an environment, with a recorder looking on."""

    def __init__(
        self, environment: Any, learner: Learner, recorder: Any, budget: Budget, max_steps: int
    ) -> None:
        self.step = record(STEP)
        self.max_steps = max_steps
        self.learner, self.environment, self.recorder = learner, environment, recorder
        self.in_episodes = budget.unit == "episodes"
        self.budget = budget.amount
        self.stage_length = -(-budget.amount // STAGES)
        self.next_stage = 0
        self.pause_episode = NEVER
        self.started = False
        self.is_large = Switch(learner.q.nbytes > CACHED_BYTES)

    @cached_property
    def loop(self) -> Callable[[int, Indices, int, int], int]:
        """`advance`, compiled for this kind of run. Every other method is compiled into it."""
        return specialise(advance, type_of(self), types.intp[::1], types.int64, types.int64)

    def choose(self) -> None:
        self.step.action = self.learner.choose(self.step.state)

    def act_early(self) -> None:
        """On a large problem, step in a pass of its own and fetch what learning will read."""
        self.environment.step(self.step)
        self.environment.expect(self.step.next_state)
        prefetch(self.learner.q[self.step.next_state], 0)

    def learn(self) -> bool:
        """Take the chosen step and learn from it. True if the seed must now pause."""
        step, clock = self.step, self.learner.clock
        if not self.is_large:
            self.environment.step(step)
        age = clock.age + 1
        clock.age = age
        self.recorder.observe(step)
        self.learner.update(step)
        if not (step.terminated or age == self.max_steps or self.environment.truncated()):
            step.state = step.next_state
            return False
        self.learner.end_episode(step)
        self.recorder.end_episode(step, age)
        clock.earlier_steps += age
        clock.age = 0
        clock.episodes += 1
        if self.in_episodes:
            self.keep_pace(clock.episodes)
        self.begin_episode()
        return clock.episodes == self.pause_episode

    def begin_episode(self) -> None:
        state = self.environment.reset()
        self.step.state = state
        self.learner.begin_episode(state)
        self.recorder.begin_episode(state)

    def keep_pace(self, spent: int) -> None:
        if spent >= self.next_stage:
            self.next_stage += self.stage_length
            self.learner.pace(spent / self.budget)

    def steps_before_pause(self, until: int) -> int:
        """How far the seed may run unattended; 0 once it has spent `until` of its budget."""
        if not self.started:
            self.started = True
            self.begin_episode()
        if self.in_episodes:
            self.pause_episode = until
            return NEVER if self.learner.clock.episodes < until else 0
        steps = self.learner.moves()
        self.keep_pace(steps)
        return max(min(until, self.next_stage) - steps, 0)


class CheckedSeed(Seed):
    """A run with a user's own rule, whose choices the environment must not take on trust."""

    def choose(self) -> None:
        state = self.step.state
        action = self.learner.choose(state)
        if not (0 <= action < len(self.learner.q[state]) and self.learner.allows(state, action)):
            raise BellmarkError(
                "The rule chose an action that its state does not allow. "
                "Test choices with `learner.allows(state, action)`."
            )
        self.step.action = action


def make_seed(environment: Any, learner: Learner, *rest: Any) -> Seed:
    return (Seed if type_of(learner).is_built_in else CheckedSeed)(environment, learner, *rest)


@inline
def _play(like: Seed, lanes: Indices, count: int, rounds: int) -> int:
    """Take `count` seeds through `rounds` steps, or fewer if one must pause; say how many."""
    for played in range(rounds):
        for lane in range(count):
            part_at(like, lanes[np.uint64(lane)]).choose()
        for lane in range(count if like.is_large else 0):
            part_at(like, lanes[np.uint64(lane)]).act_early()
        pause = False
        for lane in range(count):
            if part_at(like, lanes[np.uint64(lane)]).learn():
                pause = True
        if pause:
            return played + 1
    return rounds


def advance(like: Seed, pending: Indices, until: int, rounds: int) -> int:
    """Run the seeds at the addresses `pending` toward `until`, for at most `rounds` rounds.

    Those still short of it are left at the front of `pending`, and their count is returned.
    """
    count = len(pending)
    while count and rounds:
        lanes, unattended = 0, rounds
        while lanes < min(count, LANES):
            steps = part_at(like, pending[lanes]).steps_before_pause(until)
            if steps:
                lanes, unattended = lanes + 1, min(unattended, steps)
            else:
                count -= 1
                pending[lanes] = pending[count]
        if lanes:
            rounds -= _play(like, pending, lanes, unattended)
    return count

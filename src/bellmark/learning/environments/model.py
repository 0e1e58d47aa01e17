"""Samples an MDP."""

from collections.abc import Callable
from typing import Any

import numpy as np

from bellmark.core.arrays import Array, Floats, Indices
from bellmark.core.prefetch import prefetch
from bellmark.learning.environments.alias import SPAN, alias_tables, draw
from bellmark.learning.environments.environment import Environment, Wrapper
from bellmark.learning.randomness import Random, Stream
from bellmark.learning.task import OUTCOME, Step, Task, copy_outcome
from bellmark.model.mdp import MDP


def sampler(mdp: MDP, task: Task, start: Floats, shifts: Callable[[int], Floats]) -> Environment:
    """`shifts(number)` is how far a family moves each pair's reward for that seed."""
    world = (Certain if mdp.n_outcomes == mdp.n_pairs else Uncertain)(mdp, task, start)
    is_noisy = mdp.reward_noise is not None or mdp.reward_spread
    return Noisy(world, mdp, task, shifts) if is_noisy else world


class _Model(Environment):
    """An episode that starts in a terminal state takes one step, for no reward."""

    rows: Any  # (S, A) what `step` looks up first

    def __init__(self, task: Task, start: Floats) -> None:
        self.rng = Random(task.seed, Stream.ENVIRONMENT)
        states = np.flatnonzero(start)
        row = np.array([0, len(states)], np.int32)
        spans, self.start_slots = alias_tables(row, start[states], _outcomes(0.0, states, False))
        self.start_span = spans[0]

    def reset(self) -> int:
        return draw(self.start_slots, self.start_span, self.rng.bits()).next_state

    def expect(self, state: int) -> None:
        prefetch(self.rows[state], 0)


class Certain(_Model):
    """Every action has one outcome, so a step draws nothing."""

    def __init__(self, mdp: MDP, task: Task, start: Floats) -> None:
        super().__init__(task, start)
        outcomes = _outcomes(mdp.pair_reward, mdp.next_state, mdp.terminated)
        self.rows = mdp.per_state_action(outcomes, np.array((0.0, 0, True), OUTCOME))

    def step(self, step: Step) -> None:
        copy_outcome(self.rows[step.state, step.action], step, 0)


class Uncertain(_Model):
    def __init__(self, mdp: MDP, task: Task, start: Floats) -> None:
        super().__init__(task, start)
        move = mdp.next_state - mdp.per_outcome(mdp.pair_state)
        outcomes = _outcomes(mdp.rewards, move, mdp.terminated)
        spans, self.slots = alias_tables(mdp.first_outcome, mdp.probability, outcomes)
        self.rows = mdp.per_state_action(spans.view(np.uint64), 0).view(SPAN)

    def step(self, step: Step) -> None:
        state = step.state
        copy_outcome(draw(self.slots, self.rows[state, step.action], self.rng.bits()), step, state)


def _outcomes(reward: Any, next_state: Indices, terminated: Any) -> Array:
    outcomes = np.empty(len(next_state), OUTCOME)
    outcomes["reward"], outcomes["terminated"] = reward, terminated
    outcomes["next_state"] = next_state  # a move backward wraps around, and so does its sum
    return outcomes


class Noisy(Wrapper):
    """Adds Gaussian noise to rewards, and for a family each seed's own shift of their means."""

    def __init__(self, world: Any, mdp: MDP, task: Task, shifts: Callable[[int], Floats]) -> None:
        super().__init__(world)
        noise = np.zeros(mdp.n_pairs) if mdp.reward_noise is None else mdp.reward_noise
        self.noise = mdp.per_state_action(noise, 0.0)

        def own_shifts(number: int) -> Floats:
            return mdp.per_state_action(shifts(number), 0.0)

        self.shift = task.table(*self.noise.shape, fill=own_shifts if mdp.reward_spread else None)

    def step(self, step: Step) -> None:
        self.world.step(step)
        step.reward += self.shift[step.state, step.action]
        if self.noise[step.state, step.action]:
            step.reward += self.noise[step.state, step.action] * self.world.rng.normal()

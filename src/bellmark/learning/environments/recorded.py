"""A fixed list of transitions, played in order and again from the top."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bellmark.core.arrays import Array
from bellmark.core.errors import BellmarkError, check_number
from bellmark.learning.environments.environment import Environment
from bellmark.learning.settings import as_number, flag
from bellmark.learning.task import STEP, Step, copy_outcome
from bellmark.model.black_box import BlackBox
from bellmark.model.mdp import MDP


class Recorded(Environment):
    """Replaces whatever the learner chose with the next transition of the list."""

    def __init__(self, steps: Array) -> None:
        self.steps, self.position = steps, 0

    def reset(self) -> int:
        return self.steps[self.position].state

    def step(self, step: Step) -> None:
        given = self.steps[self.position]
        step.state, step.action = given.state, given.action
        copy_outcome(given, step, 0)
        self.position = (self.position + 1) % len(self.steps)


def read_steps(problem: MDP | BlackBox, transitions: Any) -> Array:
    """Steps from rows of `state, action, reward, next_state`, and optionally `terminated`."""
    steps = []
    for number, row in enumerate(transitions, 1):
        try:
            steps.append(_step(problem, row))
        except BellmarkError as error:
            raise BellmarkError(f"Transition {number}: {error}") from None
    if not steps:
        raise BellmarkError("The list of transitions is empty.")
    recorded = np.array(steps, STEP)
    if isinstance(problem, MDP):
        for number in np.flatnonzero(~problem.allowed[recorded["state"], recorded["action"]])[:1]:
            state = problem.states.text(recorded["state"][number])
            raise BellmarkError(f"Transition {number + 1}: state {state!r} forbids that action.")
        recorded["terminated"] |= problem.terminal[recorded["next_state"]]
    return recorded


def _step(problem: MDP | BlackBox, row: Any) -> tuple[Any, ...]:
    if not isinstance(row, Sequence) or len(row) not in (4, 5):
        raise BellmarkError("write it as (state, action, reward, next_state[, terminated]).")
    state, action, reward, next_state, terminated = (*row, False)[:5]
    return (
        problem.states.index(state),
        problem.actions.index(action),
        check_number("the reward", as_number(reward)),
        problem.states.index(next_state),
        flag("terminated", terminated),
    )

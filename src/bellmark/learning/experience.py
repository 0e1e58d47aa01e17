"""A learner's own model of the world: counts of the outcomes that it has seen."""

from typing import Any

import numpy as np

from bellmark.core.errors import BellmarkError
from bellmark.learning.engine.part import Part, record
from bellmark.learning.task import STEP, Step, Task, copy_outcome

# Outcomes are numbered from 1, and linked in two lists that end in 0: `sibling` within a pair, and
# `fellow` among those that enter a state.
SEEN = np.dtype(
    [
        ("state", "u4"),
        ("action", "u4"),
        ("next_state", "u4"),
        ("terminated", "u4"),
        ("reward", "f8"),  # the mean
        ("count", "f8"),
        ("squares", "f8"),  # of the rewards about their mean
        ("sibling", "u4"),
        ("fellow", "u4"),
    ],
    align=True,
)
PAIR = np.dtype([("state", "u4"), ("action", "u4")])


class Experience(Part):
    def __init__(self, task: Task) -> None:
        room = min(task.most_outcomes, task.most_steps or task.most_outcomes)
        self.outcomes, self.n_outcomes = task.table(room + 1, dtype=SEEN), 0
        self.imagined = record(STEP)
        self.tries = task.pair_table()
        self.first = task.pair_table(dtype=np.uint32)
        self.entering = task.table(task.n_states, dtype=np.uint32)
        self.tried, self.n_tried = task.table(task.n_states * task.n_actions, dtype=PAIR), 0

    def add(self, step: Step) -> None:
        outcome = self.outcomes[self.find(step)]
        self.tries[step.state, step.action] += 1.0
        outcome.count += 1.0
        surprise = step.reward - outcome.reward
        outcome.reward += surprise / outcome.count
        outcome.squares += surprise * (step.reward - outcome.reward)

    def find(self, step: Step) -> Any:
        number = self.first[step.state, step.action]
        while number:
            outcome = self.outcomes[number]
            if outcome.next_state == step.next_state and outcome.terminated == step.terminated:
                return number
            number = outcome.sibling
        return self.open(step)

    def open(self, step: Step) -> Any:
        self.n_outcomes += 1
        if self.n_outcomes == len(self.outcomes):
            raise BellmarkError(
                "The environment has more than 64 outcomes for each state and action, too many "
                "for a learned model. Use a learner that keeps none, such as q-learning."
            )
        number = np.uint32(self.n_outcomes)
        outcome = self.outcomes[number]
        outcome.state, outcome.action = step.state, step.action
        outcome.next_state, outcome.terminated = step.next_state, step.terminated
        outcome.sibling = self.first[step.state, step.action]
        self.first[step.state, step.action] = number
        if not step.terminated:
            outcome.fellow = self.entering[step.next_state]
            self.entering[step.next_state] = number
        if not outcome.sibling:
            pair = self.tried[self.n_tried]
            pair.state, pair.action = step.state, step.action
            self.n_tried += 1
        return number

    def imagine(self, rng: Any) -> Step:
        """A step from a tried pair, chosen evenly, with an outcome as often as it was seen."""
        pair = self.tried[rng.below(self.n_tried)]
        outcome = self.outcomes[self.first[pair.state, pair.action]]
        left = rng.uniform() * self.tries[pair.state, pair.action] - outcome.count
        while left >= 0.0 and outcome.sibling:
            outcome = self.outcomes[outcome.sibling]
            left -= outcome.count
        self.imagined.state, self.imagined.action = pair.state, pair.action
        copy_outcome(outcome, self.imagined, 0)
        return self.imagined

    def backup(self, learner: Any, state: int, action: int) -> float:
        """The mean reward plus the discounted best next value, over what was seen."""
        total, paid, ahead, number = 0.0, 0.0, 0.0, self.first[state, action]
        while number:
            outcome = self.outcomes[number]
            future = 0.0 if outcome.terminated else learner.best(outcome.next_state)
            total += outcome.count * (outcome.reward + learner.gamma * future)
            paid, ahead = paid + outcome.count * outcome.reward, ahead + outcome.count * future
            number = outcome.sibling
        tries = self.tries[state, action]
        learner.journal.aim(paid / tries, ahead / tries)
        return total / tries

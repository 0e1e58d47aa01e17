"""What is written down during training. A recorder looks on; no learner can read it."""

from typing import Any

import numpy as np

from bellmark.core.arrays import Mask
from bellmark.learning.engine.part import Part, record
from bellmark.learning.task import Step, Task

# Totals over the finished episodes.
TOTALS = np.dtype(
    [
        ("return_sum", "f8"),
        ("score_sum", "f8"),
        ("regret", "f8"),
        ("length_sum", "i8"),
        ("cut_off", "i8"),
        ("successes", "i8"),
    ],
    align=True,
)


class Recorder(Part):
    """Writes nothing down."""

    def __init__(self) -> None:
        self.totals = record(TOTALS)

    def begin_episode(self, state: int) -> None:
        pass

    def observe(self, step: Step) -> None:
        pass

    def end_episode(self, last: Step, length: int) -> None:
        pass


class Ledger(Recorder):
    """Adds up returns, scores and regret, and counts visits, in memory that does not grow."""

    def __init__(self, task: Task, optimal_values: Any) -> None:
        super().__init__()
        self.gamma, self.weight = task.gamma, 1.0
        self.earned, self.score, self.promised = 0.0, 0.0, 0.0
        self.visits = task.pair_table(dtype=np.int64)
        self.optimal_values = optimal_values

    def begin_episode(self, state: int) -> None:
        self.weight, self.earned, self.score = 1.0, 0.0, 0.0
        self.promised = self.optimal_values[state]

    def observe(self, step: Step) -> None:
        self.count(step)

    def count(self, step: Step) -> None:
        self.earned += self.weight * step.reward
        self.score += step.reward
        self.weight *= self.gamma
        self.visits[step.state, step.action] += 1

    def end_episode(self, last: Step, length: int) -> None:
        totals = self.totals
        totals.return_sum += self.earned
        totals.score_sum += self.score
        totals.length_sum += length
        totals.regret += self.promised - self.earned
        if not last.terminated:
            totals.cut_off += 1
            totals.regret -= self.weight * self.optimal_values[last.next_state]


class GoalLedger(Ledger):
    """Also counts the episodes that reach a goal."""

    def __init__(self, task: Task, goal: Mask | None) -> None:
        super().__init__(task, np.zeros(task.n_states))
        self.goal = np.zeros(task.n_states, bool) if goal is None else goal
        self.counted_at = -1

    def observe(self, step: Step) -> None:
        self.count(step)
        # `length_sum` stays the same through an episode, and differs between any two.
        if self.goal[step.next_state] and self.counted_at != self.totals.length_sum:
            self.counted_at = self.totals.length_sum
            self.totals.successes += 1

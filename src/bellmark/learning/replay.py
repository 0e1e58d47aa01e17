"""Learning again from steps that were taken before."""

from typing import Any

from bellmark.learning.engine.part import Part
from bellmark.learning.task import STEP, Step, Task


class NoReplay(Part):
    def __init__(self) -> None:
        self.repeats = 0

    def rehearse(self, learner: Any, step: Step) -> None:
        pass


class Replay(Part):
    """After each step, learns from `repeats` steps drawn evenly from the latest `size`."""

    def __init__(self, task: Task, repeats: int, size: int) -> None:
        self.repeats, self.seen = repeats, 0
        self.steps = task.table(min(size, task.most_steps or size), dtype=STEP)

    def rehearse(self, learner: Any, step: Step) -> None:
        self.steps[self.seen % len(self.steps)] = step
        self.seen += 1
        for _ in range(self.repeats):
            learner.learn(self.steps[learner.rng.below(min(self.seen, len(self.steps)))])

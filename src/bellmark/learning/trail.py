"""The latest steps of an episode, for the rules that wait for returns."""

from bellmark.learning.engine.part import Part
from bellmark.learning.task import STEP, Step, Task


class Trail(Part):
    def __init__(self, task: Task, length: int) -> None:
        room = 1 << (min(length, task.longest_episode) - 1).bit_length()
        self.steps = task.table(room, dtype=STEP)
        self.wrap, self.gamma = room - 1, task.gamma

    def at(self, time: int) -> Step:
        """The step taken at `time`, counted from 0 in this episode."""
        return self.steps[time & self.wrap]

    def keep(self, time: int, step: Step) -> None:
        self.steps[time & self.wrap] = step

    def turn_rewards_into_returns(self, first: int, end: int, tail: float) -> None:
        """Of times `first` to `end` - 1, with the value `tail` after them."""
        for time in range(end - 1, first - 1, -1):
            step = self.at(time)
            tail = step.reward = step.reward + self.gamma * tail

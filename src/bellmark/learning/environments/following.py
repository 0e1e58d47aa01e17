"""An environment with a policy inside it, so that the learner only watches."""

from typing import Any

from bellmark.core.arrays import Floats
from bellmark.learning.engine.part import Part
from bellmark.learning.randomness import Random, Stream
from bellmark.learning.rows import sample
from bellmark.learning.task import Step, Task


class Following(Part):
    def __init__(self, world: Any, policy: Floats, task: Task) -> None:
        self.world, self.policy = world, policy
        self.rng = Random(task.seed, Stream.POLICY)

    def reset(self) -> int:
        return self.world.reset()

    def step(self, step: Step) -> None:
        step.action = sample(self.policy[step.state], self.rng.uniform())
        self.world.step(step)
        step.action = 0

    def truncated(self) -> bool:
        return self.world.truncated()

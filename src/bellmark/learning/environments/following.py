"""An environment with a policy inside it, so that the learner only watches."""

from typing import Any

from bellmark.core.arrays import Floats
from bellmark.learning.environments.environment import Wrapper
from bellmark.learning.randomness import Random, Stream
from bellmark.learning.rows import sample
from bellmark.learning.task import Step, Task


class Following(Wrapper):
    def __init__(self, world: Any, policy: Floats, task: Task) -> None:
        super().__init__(world)
        self.policy = policy
        self.rng = Random(task.seed, Stream.POLICY)

    def step(self, step: Step) -> None:
        step.action = sample(self.policy[step.state], self.rng.uniform())
        self.world.step(step)
        step.action = 0

"""What an environment is to the loop."""

from typing import Any

from bellmark.learning.engine.part import Part
from bellmark.learning.task import Step


class Environment(Part):
    def reset(self) -> int:
        """Begin an episode, and return its first state."""
        raise NotImplementedError

    def step(self, step: Step) -> None:
        """Fill in the reward, the next state and `terminated`."""
        raise NotImplementedError

    def truncated(self) -> bool:
        """Whether the environment itself cut the episode off at the last step."""
        return False

    def expect(self, state: int) -> None:
        """A hint to fetch from memory whatever a step from `state` will need."""


class Wrapper(Environment):
    """Changes the steps of another environment, its `world`."""

    def __init__(self, world: Any) -> None:
        self.world = world

    def reset(self) -> int:
        return self.world.reset()

    def truncated(self) -> bool:
        return self.world.truncated()

    def expect(self, state: int) -> None:
        self.world.expect(state)

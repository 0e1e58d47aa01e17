"""Policies that learn nothing, for measuring what has no model."""

from bellmark.learning.learner import Learner


class RandomPolicy(Learner):
    """Takes each allowed action with the same chance."""

    name = "random"

    def choose(self, state: int) -> int:
        return self.random_action(state)

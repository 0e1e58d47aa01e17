"""A policy that learns nothing, for measuring what has no model."""

from bellmark.learning.learner import Learner


class RandomPolicy(Learner):
    """Its values stay 0, so all allowed actions tie, and each has the same chance."""

    name = "random"

"""Bandit methods. Each is a general learner, with the settings that it has on one state."""

from typing import Any

from bellmark.learning.rules.one_step import QLearning
from bellmark.learning.rules.policy_gradient import ActorCritic
from bellmark.learning.settings import fixed
from bellmark.learning.task import Task


class ThompsonSampling(QLearning):
    """Pulls the arm with the highest posterior draw: Beta for 0/1 rewards, else Gaussian."""

    name = "thompson"

    epsilon: float | str | None = fixed(None)

    def defaults(self, task: Task) -> dict[str, Any]:
        posterior = "beta-posterior"
        if not (task.is_bandit and task.reward_range == (0.0, 1.0)):
            posterior = f"gaussian-posterior:{task.reward_deviation:g}"
        return {
            "alpha": super().defaults(task)["alpha"],
            "exploration": posterior,
            "initial_q": 0.0,
        }

    def step_cost(self) -> int:
        return 10


class GradientBandit(ActorCritic):
    """Prefers the arms that beat the average reward: actor-critic with a step size of 0.1."""

    name = "gradient-bandit"

    def defaults(self, task: Task) -> dict[str, Any]:
        return super().defaults(task) | ({"alpha": 0.1} if task.is_bandit else {})

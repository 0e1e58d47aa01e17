"""The bases of the learners of action values: a step size, and a rule for exploring."""

import dataclasses
from collections.abc import Callable
from functools import partial
from typing import Any, ClassVar, Self

from bellmark.core.arrays import Floats
from bellmark.core.errors import BellmarkError
from bellmark.learning.exploration import EpsilonGreedy, Exploration, make_exploration
from bellmark.learning.journal import TOWARD
from bellmark.learning.learner import Learner
from bellmark.learning.schedules import Rate, rate, schedule
from bellmark.learning.settings import number, setting
from bellmark.learning.task import Step, Task

# The updates for each pair in which optimism wears off.
DISCOUNTED_UPDATES = 900
UPDATES_A_COST = 15  # undiscounted: for each step's cost that the optimistic value amounts to


def initial_value(name: str, value: Any) -> float | str:
    if isinstance(value, str) and value == "optimistic":
        return value
    return number()(f'{name}, unless "optimistic",', value)


class ExploringLearner(Learner):
    """Keeps a table of action values, and acts by an exploration rule."""

    default_epsilon: ClassVar[str] = "linear:1:0.1"
    undiscounted_epsilon: ClassVar[str] = "linear:1:0.05:0.2"

    epsilon: Rate | None = setting(None, rate(0, 1))
    exploration: Exploration | str | None = setting(None, make_exploration)
    initial_q: float | str | None = setting(None, initial_value)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.epsilon is not None and self.exploration is not None:
            raise BellmarkError(
                f"epsilon sets epsilon-greedy exploration, but exploration is {self.exploration}. "
                "Give only one of the two."
            )

    def defaults(self, task: Task) -> dict[str, Any]:
        """A distant prize is found by following hopeful values. Random moves seldom get so far."""
        if self.exploration is not None or self.epsilon is not None:
            return {"initial_q": 0.0}
        epsilon, initial_q = self.default_epsilon, 0.0
        if task.least_cost >= 0 and not task.is_bandit:  # only an ending pays
            if self.suits_optimism(task):
                epsilon, initial_q = f"{epsilon}:0.2", task.optimistic_value
            if task.gamma == 1:  # 0 is hopeful already, and the way to an ending may be long
                epsilon = self.undiscounted_epsilon
        return {"epsilon": epsilon, "initial_q": initial_q}

    def suits_optimism(self, task: Task) -> bool:
        """Whether it has time to wear off: by the discount, or else by the cost of a step."""
        updates = (task.most_steps or 0) * self.step_cost() / task.n_pairs
        if task.gamma < 1:
            return updates >= DISCOUNTED_UPDATES
        return updates * task.least_cost >= UPDATES_A_COST * task.optimistic_value

    def with_defaults(self, task: Task) -> Self:
        learner = super().with_defaults(task)
        if self.initial_q == "optimistic":
            return dataclasses.replace(learner, initial_q=task.optimistic_value)
        return learner

    def behaviour(self, memory: Callable[..., Any], greedy: Floats) -> Floats | None:
        return self.explorer.behaviour(partial(memory, "explorer"), memory("q"), greedy)

    def prepare(self, task: Task) -> None:
        super().prepare(task)
        self.q = task.action_values(float(self.initial_q or 0.0))
        explorer = self.exploration or EpsilonGreedy(epsilon=self.epsilon or 0.0)
        assert isinstance(explorer, Exploration)
        self.explorer = explorer.prepared(task)

    def choose(self, state: int) -> int:
        return self.explorer.choose(self, state)

    def pace(self, spent: float) -> None:
        self.explorer.pace(spent)


class ValueLearner(ExploringLearner):
    """Moves action values toward targets by a step size. A new one needs only `update`."""

    default_alpha: ClassVar[Rate] = "exponential:0.5:0.002"

    alpha: Rate | None = setting(None, rate(0, 1))

    def defaults(self, task: Task) -> dict[str, Any]:
        return super().defaults(task) | {
            "alpha": "visits" if task.is_bandit else self.default_alpha
        }

    def prepare(self, task: Task) -> None:
        super().prepare(task)
        self.step_size = schedule(self.alpha, task, per_action=True)

    def pace(self, spent: float) -> None:
        self.explorer.pace(spent)
        self.step_size.pace(spent)

    def move_toward(self, state: int, action: int, target: float) -> None:
        """Q(s, a) += alpha (target - Q(s, a))"""
        value, alpha = self.q[state, action], self.step_size.visit(state, action)
        self.assign(state, action, value + alpha * (target - value), TOWARD, (alpha, target, 0.0))


class LookaheadLearner(ValueLearner):
    """Chooses its next action before it learns from a step, as SARSA does."""

    # Its values are those of the exploring policy.
    default_epsilon, undiscounted_epsilon = "linear:1:0", "exponential:1:0.001"

    def prepare(self, task: Task) -> None:
        super().prepare(task)
        self.next_action = task.action()

    def begin_episode(self, state: int) -> None:
        self.next_action = self.explorer.choose(self, state)

    def choose(self, state: int) -> int:
        return self.next_action

    def look_ahead(self, step: Step) -> float:
        """Choose the action that follows `step`, and return its value."""
        if step.terminated:
            return 0.0
        action = self.explorer.choose(self, step.next_state)
        self.next_action = action
        return self.q[step.next_state, action]

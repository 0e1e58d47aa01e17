"""What every learner is to the loop: a table, and hooks to choose and to learn."""

import dataclasses
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np

from bellmark.core.arrays import Floats
from bellmark.core.errors import BellmarkError
from bellmark.learning.engine.part import Switch, record
from bellmark.learning.engine.vectors import largest
from bellmark.learning.journal import Journal
from bellmark.learning.randomness import Random, Stream
from bellmark.learning.rows import ANY_ALLOWED, DRAW_BITS, LAST_DRAW, pick
from bellmark.learning.settings import Configurable, one_of, setting
from bellmark.learning.task import Step, Task

# `age` counts the steps of this episode, and `earlier_steps` those of the finished ones.
CLOCK = np.dtype([("age", "i8"), ("earlier_steps", "i8"), ("episodes", "i8")], align=True)
TIES = ("random", "first", "last")


class Learner(Configurable):
    """The base of all learners. Every method from `begin_episode` on is compiled."""

    stochastic: ClassVar[bool] = False  # what it learns is the policy that it follows
    predicts: ClassVar[bool] = False  # it estimates a given policy's values, and does not act
    least_steps_a_pair: ClassVar[int] = 0  # in a default budget, however dear a step is

    ties: str = setting("random", one_of(*TIES))

    def __new__(cls, *unnamed: Any, **settings: Any) -> Self:
        if "features" in settings.keys() - cls.options():
            from bellmark.learning.registry import takers_of_features

            raise BellmarkError(
                f"{cls.__name__} keeps a table. These take features: {takers_of_features()}."
            )
        return super().__new__(cls, *unnamed, **settings)

    def defaults(self, task: Task) -> dict[str, Any]:
        """Values for the settings that were left as None."""
        return {}

    def step_cost(self) -> int:
        """Roughly how many updates a step makes. It divides the default budget."""
        return 1

    def with_defaults(self, task: Task) -> Self:
        unstated = {k: v for k, v in self.defaults(task).items() if getattr(self, k) is None}
        return dataclasses.replace(self, **unstated)

    def behaviour(self, memory: Callable[..., Any], greedy: Floats) -> Floats | None:
        """The (seeds, S, A) policy that it now follows, or None if that depends on the history."""
        return None

    def prepare(self, task: Task) -> None:
        self.clock = record(CLOCK)
        self.rng = Random(task.seed, Stream.LEARNER)
        self.gamma, self.journal = task.gamma, Journal()
        self.q = task.action_values()
        self.random_ties = Switch(self.ties == "random")
        self.tie_draw = LAST_DRAW if self.ties == "last" else np.uint64(0)

    def begin_episode(self, state: int) -> None:
        pass

    def choose(self, state: int) -> int:
        return self.greedy(state)

    def update(self, step: Step) -> None:
        pass

    def end_episode(self, last: Step) -> None:
        """Follows the update for the last step, which was cut off unless `last.terminated`."""

    def pace(self, spent: float) -> None:
        """Move the schedules on; `spent` is the share of the budget that is gone."""

    def moves(self) -> int:
        """Steps taken so far, over all episodes."""
        return self.clock.earlier_steps + self.clock.age

    def bootstrap(self, reward: float, future: float) -> float:
        """The target `reward` + gamma * `future`, in a way that a trace can spell out."""
        self.journal.aim(reward, future)
        return reward + self.gamma * future

    def assign(self, state: int, action: int, value: float, form: int, by: Any) -> None:
        """Set an action value, and tell the journal from which numbers."""
        self.journal.note(form, state, action, self.q[state, action], value, by)
        self.q[state, action] = value

    def allows(self, state: int, action: int) -> bool:
        return self.q[state, action] != -np.inf

    def best(self, state: int) -> float:
        return largest(self.q[state])

    def greedy(self, state: int) -> int:
        return self.argmax(self.q[state], self.rng.bits())

    def argmax(self, row: Floats, bits: Any) -> int:
        """The action with the largest entry, by the tie rule, which may use the top 32 `bits`."""
        draw = bits >> DRAW_BITS if self.random_ties else self.tie_draw
        return pick(row, largest(row), draw)

    def random_action(self, state: int) -> int:
        return pick(self.q[state], ANY_ALLOWED, self.rng.bits() >> DRAW_BITS)

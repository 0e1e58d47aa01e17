"""One-step temporal-difference control (Sutton and Barto, chapter 6)."""

from typing import Any

import numpy as np

from bellmark.learning.engine.part import Table
from bellmark.learning.journal import FIRST_HALF, MEAN
from bellmark.learning.replay import NoReplay, Replay
from bellmark.learning.settings import count, setting
from bellmark.learning.task import Step, Task
from bellmark.learning.value_learner import LookaheadLearner, ValueLearner


class OffPolicyLearner(ValueLearner):
    """Can `learn` from any step, so it may replay old ones, or learn from a fixed list."""

    replay: int | None = setting(None, count(0, 10**4))
    replay_size: int | None = setting(None, count(1, 10**8))
    transitions: Any = None

    def defaults(self, task: Task) -> dict[str, Any]:
        return super().defaults(task) | ({"replay_size": 10_000} if self.replay else {})

    def suits_optimism(self, task: Task) -> bool:
        return self.transitions is None and super().suits_optimism(task)

    def settings(self) -> dict[str, Any]:
        shown = super().settings()
        if hasattr(self.transitions, "__len__") and not isinstance(self.transitions, str):
            shown["transitions"] = f"{len(self.transitions):,} given"
        return shown

    def step_cost(self) -> int:
        return 1 + (self.replay or 0)

    def prepare(self, task: Task) -> None:
        super().prepare(task)
        self.past: Any = (
            Replay(task, self.replay, self.replay_size or 1) if self.replay else NoReplay()
        )

    def update(self, step: Step) -> None:
        self.learn(step)
        self.past.rehearse(self, step)

    def learn(self, step: Step) -> None:
        pass


class QLearning(OffPolicyLearner):
    """Moves Q toward the reward plus the best next value, whatever it does next."""

    name = "q-learning"

    def learn(self, step: Step) -> None:
        future = 0.0 if step.terminated else self.best(step.next_state)
        self.move_toward(step.state, step.action, self.bootstrap(step.reward, future))


class Sarsa(LookaheadLearner):
    """Moves Q toward the reward plus the value of the action that it takes next."""

    name = "sarsa"

    def update(self, step: Step) -> None:
        future = self.look_ahead(step)
        self.move_toward(step.state, step.action, self.bootstrap(step.reward, future))


class ExpectedSarsa(OffPolicyLearner):
    """Moves Q toward the reward plus the mean next value under its exploring policy."""

    name = "expected-sarsa"
    default_epsilon = LookaheadLearner.default_epsilon
    undiscounted_epsilon = LookaheadLearner.undiscounted_epsilon

    def learn(self, step: Step) -> None:
        future = 0.0 if step.terminated else self.explorer.expected(self, step.next_state)
        self.move_toward(step.state, step.action, self.bootstrap(step.reward, future))


class DoubleQ(OffPolicyLearner):
    """Two tables: one picks the best next action, the other values it. Q is their mean."""

    name = "double-q"

    def prepare(self, task: Task) -> None:
        super().prepare(task)
        fill = None if self.q.fill is None else self.q.fill[:, None]
        shape = (task.n_states, 2, task.n_actions)
        self.halves: Any = Table(shape, fill, masked=True)

    def learn(self, step: Step) -> None:
        state, action, bits = step.state, step.action, self.rng.bits()
        own: Any = np.uint32(bits & np.uint64(1))
        other, future = own ^ np.uint32(1), 0.0
        if not step.terminated:
            picked = self.argmax(self.halves[step.next_state, own], bits)
            future = self.halves[step.next_state, other, picked]
        old, kept = self.halves[state, own, action], self.halves[state, other, action]
        alpha, target = self.step_size.visit(state, action), self.bootstrap(step.reward, future)
        new = self.halves[state, own, action] = old + alpha * (target - old)
        self.journal.note(FIRST_HALF + own, state, action, old, new, (alpha, target, 0.0))
        self.assign(state, action, 0.5 * (new + kept), MEAN, (new, kept, 0.0))

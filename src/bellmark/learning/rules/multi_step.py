"""Control from returns of several steps, or of whole episodes (Sutton and Barto, 5 and 7)."""

import numpy as np

from bellmark.learning.settings import count, one_of, setting
from bellmark.learning.task import Step, Task
from bellmark.learning.trail import Trail
from bellmark.learning.value_learner import LookaheadLearner


class NStepSarsa(LookaheadLearner):
    """Moves Q toward the next n rewards plus the value of the action that follows them.

    A step costs the same for any n. Every n steps, the trail's rewards become returns up to that
    `turn`. A target is one of those, and then what has come `since`.
    """

    name = "n-step-sarsa"
    default_alpha = "exponential:0.2:0.001"

    n: int = setting(4, count(1, 10**6))

    def prepare(self, task: Task) -> None:
        super().prepare(task)
        self.trail, self.tail = Trail(task, self.n), 0.0
        self.discounts = task.gamma ** np.arange(self.n + 1.0)
        self.turn, self.since = 0, 0.0

    def update(self, step: Step) -> None:
        now = self.clock.age
        self.trail.keep(now - 1, step)
        self.tail = self.look_ahead(step)
        self.since += self.discounts[now - 1 - self.turn] * step.reward
        if now - self.turn == self.n:
            self.trail.turn_rewards_into_returns(self.turn, now, 0.0)
            self.turn, self.since = now, 0.0
        if now >= self.n:
            self.learn_across_the_turn(now - self.n)

    def end_episode(self, last: Step) -> None:
        end = self.clock.age
        for time in range(end - self.n + 1 if self.turn else 0, self.turn):
            self.learn_across_the_turn(time)
        self.trail.turn_rewards_into_returns(self.turn, end, self.tail)
        for time in range(self.turn, end):
            step = self.trail.at(time)
            self.move_toward(step.state, step.action, step.reward)
        self.turn, self.since = 0, 0.0

    def learn_across_the_turn(self, time: int) -> None:
        step, discounts, turn = self.trail.at(time), self.discounts, self.turn
        beyond = self.since + discounts[self.clock.age - turn] * self.tail
        self.move_toward(step.state, step.action, step.reward + discounts[turn - time] * beyond)


class MonteCarlo(LookaheadLearner):
    """Moves Q toward each episode's returns; a cut-off return is completed with Q."""

    name = "monte-carlo"
    default_alpha = "exponential:0.05:0.001"

    visit: str = setting("first", one_of("first", "every"))
    exploring_starts: bool = False

    def prepare(self, task: Task) -> None:
        super().prepare(task)
        self.trail, self.tail = Trail(task, task.longest_episode), 0.0
        self.every_visit = self.visit == "every"
        self.last_episode = task.pair_table(dtype=np.int64)

    def begin_episode(self, state: int) -> None:
        if self.exploring_starts:
            self.next_action = self.random_action(state)
        else:
            self.next_action = self.explorer.choose(self, state)

    def update(self, step: Step) -> None:
        self.trail.keep(self.clock.age - 1, step)
        self.tail = self.look_ahead(step)

    def end_episode(self, last: Step) -> None:
        episode = self.clock.episodes + 1
        self.trail.turn_rewards_into_returns(0, self.clock.age, self.tail)
        for time in range(self.clock.age):
            step = self.trail.at(time)
            if self.every_visit or self.last_episode[step.state, step.action] != episode:
                self.last_episode[step.state, step.action] = episode
                self.move_toward(step.state, step.action, step.reward)

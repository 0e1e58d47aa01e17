"""Learners that plan on a model of their own making. None of them sees the true one."""

import math
from typing import Any

from bellmark.learning.engine.vectors import largest
from bellmark.learning.experience import Experience
from bellmark.learning.journal import PLANNED
from bellmark.learning.pair_queue import PairQueue
from bellmark.learning.rules.one_step import QLearning
from bellmark.learning.settings import count, fixed, number, setting
from bellmark.learning.task import Step, Task
from bellmark.learning.value_learner import ExploringLearner, initial_value


class DynaQ(QLearning):
    """Q-learning that also learns from `planning` imagined steps after each real one."""

    name = "dyna-q"

    planning: int = setting(10, count(0, 10**5))
    replay: int | None = fixed(None)
    replay_size: int | None = fixed(None)

    def step_cost(self) -> int:
        return 1 + self.planning

    def prepare(self, task: Task) -> None:
        super().prepare(task)
        self.model = Experience(task)

    def update(self, step: Step) -> None:
        self.learn(step)
        self.model.add(step)
        for _ in range(self.planning):
            self.learn(self.model.imagine(self.rng))


class PrioritizedSweeping(ExploringLearner):
    """Plans backward from whatever changed most, with up to `planning` backups a step."""

    name = "prioritized-sweeping"

    planning: int = setting(5, count(1, 10**5))
    threshold: float | None = setting(None, number(0))

    def defaults(self, task: Task) -> dict[str, Any]:
        return super().defaults(task) | {"threshold": 1e-5 * task.reward_scale}

    def step_cost(self) -> int:
        return 20

    def prepare(self, task: Task) -> None:
        super().prepare(task)
        self.model, self.queue = Experience(task), PairQueue(task)
        self.least_change, self.least_tries = self.threshold or 0.0, 1
        self.owed = task.pair_table()  # what a backup would add to each value

    def update(self, step: Step) -> None:
        self.absorb(step)

    def absorb(self, step: Step) -> None:
        self.model.add(step)
        if self.model.tries[step.state, step.action] >= self.least_tries:
            target = self.model.backup(self, step.state, step.action)
            self.owe(step.state, step.action, target - self.q[step.state, step.action])
        for _ in range(self.planning):
            if not self.queue.size:
                break
            state, action = self.queue.pop()
            before, target = self.best(state), self.model.backup(self, state, action)
            self.assign(state, action, target, PLANNED, (0.0, 0.0, 0.0))
            self.owed[state, action] = 0.0
            if self.best(state) != before:
                self.pass_back(state, self.gamma * (self.best(state) - before))

    def pass_back(self, state: int, change: float) -> None:
        """Each pair that leads to `state` is owed its share of the change, with no backup yet."""
        number = self.model.entering[state]
        while number:
            outcome = self.model.outcomes[number]
            tries = self.model.tries[outcome.state, outcome.action]
            if tries >= self.least_tries:
                owed = self.owed[outcome.state, outcome.action] + change * outcome.count / tries
                self.owe(outcome.state, outcome.action, owed)
            number = outcome.fellow

    def owe(self, state: int, action: int, amount: float) -> None:
        self.owed[state, action] = amount
        if abs(amount) > self.least_change:
            self.queue.push(state, action, abs(amount))


class RMax(PrioritizedSweeping):
    """Takes a pair to be the best possible until it was tried `known` times; acts greedily."""

    name = "r-max"

    initial_q: float | str | None = setting("optimistic", initial_value)
    planning: int = setting(20, count(1, 10**5))
    known: int = setting(20, count(1, 10**9))

    def defaults(self, task: Task) -> dict[str, Any]:
        return super().defaults(task) | ({} if self.exploration else {"epsilon": 0.0})

    def step_cost(self) -> int:
        return 40

    def prepare(self, task: Task) -> None:
        super().prepare(task)
        self.least_tries = self.known


class PosteriorSampling(PrioritizedSweeping):
    """PSRL: each episode, draws a plausible model and follows its best policy.

    A pair's outcomes have a Dirichlet posterior. The prior counts as one more outcome: an ending,
    worth anything from the lowest reward to `best_return`. Q is the plan on the counts alone.
    """

    name = "psrl"
    least_steps_a_pair = 160

    best_return: float | None = setting(None, number())
    redraw_every: int | None = setting(None, count(1, 10**12))  # steps, within a long episode
    keep_for: int | None = setting(None, count(0, 10**12))  # steps, through short episodes
    sweeps: int = setting(30, count(1, 10**4))
    epsilon: float | str | None = fixed(0.0)
    exploration: Any = fixed(None)

    def defaults(self, task: Task) -> dict[str, Any]:
        best_return = task.optimistic_value if task.reward_range else 1.0
        return super().defaults(task) | {
            "best_return": best_return,
            "redraw_every": max(task.n_states, 30),
            "keep_for": task.n_states // 5,  # so that a step costs no more on a larger model
        }

    def step_cost(self) -> int:
        return 80

    def behaviour(self, memory: Any, greedy: Any) -> None:
        return None

    def prepare(self, task: Task) -> None:
        super().prepare(task)
        self.low, self.high = min(0.0, *task.reward_range or (-1.0,)), self.best_return or 0.0
        self.acts, self.period = ~task.terminal, self.redraw_every or 1
        self.least_kept, self.kept_until = self.keep_for or 0, 0
        self.drawn_q, self.drawn_value = task.action_values(), task.table(task.n_states)
        self.drawn_reward = task.pair_table()
        self.weight = task.table(*self.model.outcomes.shape)  # chance times discount

    def choose(self, state: int) -> int:
        return self.argmax(self.drawn_q[state], self.rng.bits())

    def begin_episode(self, state: int) -> None:
        if self.moves() >= self.kept_until:
            self.draw_and_plan()

    def update(self, step: Step) -> None:
        self.absorb(step)
        if self.clock.age % self.period == 0:
            self.draw_and_plan()

    def draw_and_plan(self) -> None:
        n_states, n_actions = self.q.shape
        self.kept_until = self.moves() + self.least_kept
        for state in range(n_states):
            self.drawn_value[state] = self.best(state)
            for action in range(n_actions):
                self.draw_pair(state, action)
        for sweep in range(self.sweeps):
            change = 0.0
            for turn in range(n_states):
                state = turn if sweep % 2 else n_states - 1 - turn
                if self.acts[state]:
                    change = max(change, self.plan_state(state))
            if change <= self.least_change:
                break

    def draw_pair(self, state: int, action: int) -> None:
        total = self.rng.gamma(1.0)
        reward = total * (self.low + (self.high - self.low) * self.rng.uniform())
        number = self.model.first[state, action]
        while number:
            outcome = self.model.outcomes[number]
            weight = self.weight[number] = self.rng.gamma(outcome.count)
            doubt = math.sqrt(outcome.squares) / outcome.count
            reward += weight * (outcome.reward + (doubt * self.rng.normal() if doubt else 0.0))
            total, number = total + weight, outcome.sibling
        self.drawn_reward[state, action] = reward / total
        number = self.model.first[state, action]
        while number:
            outcome = self.model.outcomes[number]
            self.weight[number] *= 0.0 if outcome.terminated else self.gamma / total
            number = outcome.sibling

    def plan_state(self, state: int) -> float:
        """Back one state up in the drawn model, and return how far its value moved."""
        for action in range(len(self.q[state])):
            if self.allows(state, action):
                total, number = self.drawn_reward[state, action], self.model.first[state, action]
                while number:
                    outcome = self.model.outcomes[number]
                    total += self.weight[number] * self.drawn_value[outcome.next_state]
                    number = outcome.sibling
                self.drawn_q[state, action] = total
        before, self.drawn_value[state] = self.drawn_value[state], largest(self.drawn_q[state])
        return abs(self.drawn_value[state] - before)

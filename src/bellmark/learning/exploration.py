"""How a learner of action values chooses what to try."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from bellmark.core.arrays import Floats
from bellmark.core.errors import BellmarkError
from bellmark.learning.engine.intrinsics import select
from bellmark.learning.engine.vectors import largest
from bellmark.learning.learner import Learner
from bellmark.learning.rows import (
    ANY_ALLOWED,
    LAST_DRAW,
    mean_allowed,
    pick,
    sample,
    smaller,
    softmax,
)
from bellmark.learning.schedules import Rate, rate, schedule
from bellmark.learning.settings import Configurable, count, find_class, number, setting
from bellmark.learning.task import Task

_CEILINGS = np.array([np.inf, ANY_ALLOWED])  # a look-up, where a choice would become a branch


class Exploration(Configurable):
    """The base of exploration rules. A new one needs only `choose`."""

    def __str__(self) -> str:
        return ":".join([self.name, *map(str, self.settings().values())])

    def behaviour(self, memory: Callable[..., Any], q: Floats, greedy: Floats) -> Floats | None:
        """The (seeds, S, A) policy that it now follows, or None if that depends on the history."""
        return None

    def choose(self, learner: Learner, state: int) -> int:
        return learner.greedy(state)

    def expected(self, learner: Learner, state: int) -> float:
        """The mean action value under this rule, for Expected SARSA. By default the greedy one."""
        return learner.best(state)

    def pace(self, spent: float) -> None:
        pass


class EpsilonGreedy(Exploration):
    """With chance epsilon any allowed action, the greedy one included; else a greedy one."""

    name = "epsilon-greedy"
    epsilon: Rate = setting(0.1, rate(0, 1))

    def prepare(self, task: Task) -> None:
        self.chance = schedule(self.epsilon, task, per_action=False)

    def behaviour(self, memory: Callable[..., Any], q: Floats, greedy: Floats) -> Floats:
        epsilon, allowed = self.chance.current(partial(memory, "chance"))[..., None], q > -np.inf
        return (1 - epsilon) * greedy + epsilon * allowed / allowed.sum(-1, keepdims=True)

    def choose(self, learner: Learner, state: int) -> int:
        bits, row = learner.rng.bits(), learner.q[state]
        explores = self.chance.happens(state, bits)
        floor, draw = smaller(largest(row), _CEILINGS[np.uint64(explores)]), bits & LAST_DRAW
        if not learner.random_ties:
            draw = select(explores, draw, learner.tie_draw)
        return pick(row, floor, draw)

    def expected(self, learner: Learner, state: int) -> float:
        epsilon, row = self.chance.peek(state, 0), learner.q[state]
        return (1.0 - epsilon) * largest(row) + epsilon * mean_allowed(row)

    def pace(self, spent: float) -> None:
        self.chance.pace(spent)


class Softmax(Exploration):
    """Each action in proportion to exp(Q / temperature)."""

    name = "softmax"
    temperature: Rate = setting(1.0, rate(1e-12, 1e12))

    def prepare(self, task: Task) -> None:
        self.heat = schedule(self.temperature, task, per_action=False)
        self.weights = task.action_row()

    def behaviour(self, memory: Callable[..., Any], q: Floats, greedy: Floats) -> Floats:
        from scipy import special

        return special.softmax(q / self.heat.current(partial(memory, "heat"))[..., None], axis=-1)

    def choose(self, learner: Learner, state: int) -> int:
        total = softmax(learner.q[state], self.heat.visit(state, 0), self.weights)
        return sample(self.weights, total * learner.rng.uniform())

    def expected(self, learner: Learner, state: int) -> float:
        total, weighted = softmax(learner.q[state], self.heat.peek(state, 0), self.weights), 0.0
        for action in range(len(self.weights)):
            if learner.allows(state, action):
                weighted += self.weights[action] * learner.q[state, action]
        return weighted / total

    def pace(self, spent: float) -> None:
        self.heat.pace(spent)


class _ByIndex(Exploration):
    """Takes the action with the highest `index`, which may depend on how often it was tried."""

    def prepare(self, task: Task) -> None:
        self.tries = task.pair_table()
        self.indices = task.action_row()

    def index(self, learner: Learner, value: float, tries: float, log_visits: float) -> float:
        return value

    def choose(self, learner: Learner, state: int) -> int:
        q, tries = learner.q[state], self.tries[state]
        visits = 1.0
        for action in range(len(q)):
            visits += tries[action]
        log_visits = math.log(visits)
        for action in range(len(q)):
            self.indices[action] = -np.inf
            if learner.allows(state, action):
                self.indices[action] = self.index(learner, q[action], tries[action], log_visits)
        chosen = learner.argmax(self.indices, learner.rng.bits())
        tries[chosen] += 1.0
        return chosen


class UCB(_ByIndex):
    """The highest Q + c sqrt(ln t / n), on a state's t-th visit; untried actions first."""

    name = "ucb"
    c: float = setting(2.0, number(0))

    def index(self, learner: Learner, value: float, tries: float, log_visits: float) -> float:
        return value + self.c * math.sqrt(log_visits / tries) if tries else np.inf


class GaussianPosterior(_ByIndex):
    """The highest draw from each action's posterior, for Gaussian rewards of this deviation."""

    name = "gaussian-posterior"
    deviation: float = setting(1.0, number(0))

    def index(self, learner: Learner, value: float, tries: float, log_visits: float) -> float:
        # The prior counts as one reward of 0.
        spread = self.deviation / math.sqrt(tries + 1.0)
        return value * tries / (tries + 1.0) + spread * learner.rng.normal()


class BetaPosterior(_ByIndex):
    """The highest draw from each action's posterior, for rewards of 0 or 1."""

    name = "beta-posterior"

    def index(self, learner: Learner, value: float, tries: float, log_visits: float) -> float:
        wins = min(max(value, 0.0), 1.0) * tries
        up, down = learner.rng.gamma(1.0 + wins), learner.rng.gamma(1.0 + tries - wins)
        return up / (up + down)


class Rhythm(Exploration):
    """Every k-th move, counted across episodes, takes an action other than the greedy one."""

    name = "rhythm"
    every: int = setting(3, count(1, 10**12))

    def choose(self, learner: Learner, state: int) -> int:
        greedy = learner.greedy(state)
        if (learner.moves() + 1) % self.every:
            return greedy
        chosen, others = greedy, 0
        for action in range(len(learner.q[state])):
            if action != greedy and learner.allows(state, action):
                others += 1
                if learner.rng.below(others) == 0:
                    chosen = action
        return chosen


def _moves(name: str, value: Any) -> str:
    if isinstance(value, Sequence) and not isinstance(value, str):
        return ":".join(map(str, value))
    return str(value)


class Script(Exploration):
    """Plays the listed moves, across episodes, and is greedy once they run out."""

    name = "script"
    moves: Sequence[Any] = setting("", _moves)

    def prepare(self, task: Task) -> None:
        names = filter(None, str(self.moves).split(":"))
        self.actions = np.array([task.actions.index(name) for name in names], np.uint32)

    def choose(self, learner: Learner, state: int) -> int:
        if learner.moves() >= len(self.actions):
            return learner.greedy(state)
        action = self.actions[learner.moves()]
        if not learner.allows(state, action):
            raise BellmarkError("The script takes an action that its state forbids. Change it.")
        return action


EXPLORATIONS: dict[str, type[Exploration]] = {
    rule.name: rule
    for rule in (EpsilonGreedy, Softmax, UCB, GaussianPosterior, BetaPosterior, Rhythm, Script)
}


def make_exploration(setting_name: str, value: Any) -> Exploration:
    """A rule from its text: its name, or `file.py:Class`, and then its first setting."""
    if isinstance(value, Exploration):
        return value
    rule, argument = find_class(setting_name, str(value), EXPLORATIONS, Exploration)
    first = list(rule.options())[:1] or ["setting"]
    return rule.from_settings({first[0]: argument} if argument else {})

"""Some seeds of one plan, in memory: advance them, and read what they have learned."""

import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np

from bellmark.core.arrays import Array, Floats, Mask
from bellmark.core.compiled import kernel
from bellmark.learning.budget import Budget
from bellmark.learning.engine.part import Memory
from bellmark.learning.environments.gymnasium import Connection, EnvironmentFailedError
from bellmark.learning.learner import TIES, Learner
from bellmark.learning.loop import Seed
from bellmark.learning.own_rules import blaming_own_rules
from bellmark.learning.plan import Plan
from bellmark.learning.randomness import Stream, stream_keys
from bellmark.learning.recorders import TOTALS, GoalLedger
from bellmark.learning.task import Task
from bellmark.model.black_box import BlackBox
from bellmark.model.mdp import MDP

TALLY = np.dtype([("steps", "i8"), ("episodes", "i8"), *TOTALS.descr])
RUNAWAY = 1e15  # times the largest reward, which beside such a value is lost in rounding
CHUNK_SECONDS = 0.05  # how long the loop runs before progress and Ctrl-C are attended to


class Batch:
    def __init__(
        self,
        plan: Plan,
        seed: Seed,
        numbers: range,
        between_chunks: Callable[["Batch"], None] = lambda batch: None,
    ) -> None:
        self.plan, self.numbers = plan, numbers
        self._seed, self._between_chunks = seed, between_chunks
        with blaming_own_rules(plan.learner):
            self._loop, self._memory = seed.loop, Memory(seed, numbers)
        self._running = np.ones(len(numbers), bool)
        self._rounds = 16
        self._connection = None
        if isinstance(plan.problem, BlackBox) and plan.recorded is None:
            keys = stream_keys(plan.task.seed, numbers, Stream.ENVIRONMENT)
            self._connection = Connection(plan.problem, self._memory, keys)

    def advance(self, until: int) -> None:
        """Run each seed until it has spent `until` of its budget. Pausing changes no result."""
        pending = self._memory.addresses[self._running]
        while len(pending):
            began = time.perf_counter()
            pending = pending[: self._run_chunk(pending, min(until, self.plan.budget.amount))]
            if len(pending):
                pace = CHUNK_SECONDS / (time.perf_counter() - began + 1e-9)
                self._rounds = max(1, int(self._rounds * min(pace, 4.0)))
            self._between_chunks(self)

    def stop(self, which: Mask) -> None:
        """Freeze some seeds where they are."""
        self._running &= ~which

    def close(self) -> None:
        """Close any environments. What was learned can still be read."""
        if self._connection is not None:
            self._connection.close()

    @property
    def diverged(self) -> Mask:
        """(seeds,) whose values have run away. A black box's -inf may be a masked action."""
        whole = isinstance(self.plan.problem, MDP) and not self.plan.task.predicts
        values = self._of_pairs(self.q()) if whole else self.values()
        limit = RUNAWAY * max(self.plan.task.reward_scale, 1.0)
        return ~((values.min(axis=1) > -limit) & (values.max(axis=1) < limit))

    @property
    def spent(self) -> float:
        """How much is done, in whole budgets."""
        clock, budget = self._learner("clock"), self.plan.budget
        used = (
            clock["episodes"]
            if budget.unit == "episodes"
            else clock["earlier_steps"] + clock["age"]
        )
        return float(np.where(self._running, used / budget.amount, 1.0).sum())

    @property
    def tally(self) -> Array:
        """(seeds,) running totals. All but `steps` are over the finished episodes."""
        clock, tally = self._learner("clock"), np.zeros(len(self.numbers), TALLY)
        tally["steps"] = clock["earlier_steps"] + clock["age"]
        if self.plan.recorded is None:  # a fixed list is not the learner's own experience
            tally["episodes"] = clock["episodes"]
            tally[list(TOTALS.names or ())] = self._memory["recorder", "totals"]
        return tally

    def q(self) -> Floats:
        """(seeds, S, A) action values, -inf where forbidden: a view, which training changes."""
        return self._learner("q")

    def values(self) -> Floats:
        """(seeds, S) the best action value in each state."""
        return self.q().max(axis=-1)

    def visits(self) -> Array:
        """(seeds, S, A) how often each action was taken. Only a recording batch has them."""
        return self._memory["recorder", "visits"]

    def greedy(self) -> Floats:
        """(seeds, pairs) the chance of each pair with exploration off."""
        return self._of_pairs(self._greedy_table())

    def behaviour(self) -> Floats | None:
        """(seeds, pairs) the chance of each pair now, or None if that depends on the history."""
        table = self._seed.learner.behaviour(self._learner, self._greedy_table())
        return None if table is None else self._of_pairs(table)

    def try_greedy(self, episodes: int) -> Array:
        """The tally of separate episodes, played greedily and without learning."""
        problem, budget = self.plan.problem, Budget("episodes", episodes)
        # A root seed that no user can give, so that these episodes are new ones.
        task = Task(problem, self.plan.task.seed + 2**65)
        plan = replace(
            self.plan,
            learner=Learner(ties=self.plan.learner.ties),
            budget=budget,
            task=task,
            recorded=None,
        )
        seed = plan.seed(GoalLedger(task, problem.goal))
        with closing(
            Batch(plan, seed, self.numbers, lambda _: self._between_chunks(self))
        ) as trial:
            trial.q()[...] = self.q()
            trial.advance(episodes)
        return trial.tally

    def _run_chunk(self, pending: Array, until: int) -> int:
        with blaming_own_rules(self.plan.learner):
            try:
                return self._loop(int(pending[0]), pending, until, self._rounds)
            except EnvironmentFailedError:
                assert self._connection is not None
                self._connection.raise_its_error()

    def _learner(self, *path: str) -> Any:
        return self._memory["learner", *path]

    def _greedy_table(self) -> Floats:
        table = np.zeros_like(self.q())
        rows = (-1, table.shape[-1])
        _fill_greedy(
            self.q().reshape(rows), TIES.index(self.plan.learner.ties), table.reshape(rows)
        )
        return table

    def _of_pairs(self, table: Floats) -> Floats:
        mdp, flat = self.plan.problem, table.reshape(len(table), -1)
        if not isinstance(mdp, MDP) or mdp.n_pairs == flat.shape[1]:
            return flat
        return flat.take(mdp.pair_state.astype(np.intp) * mdp.n_actions + mdp.pair_action, axis=1)


@kernel
def _fill_greedy(q: Floats, ties: int, chances: Floats) -> None:
    """`ties` is a position in TIES. In a row that has diverged to NaN, those entries tie."""
    n_actions = q.shape[1]
    for row in range(len(q)):
        best = -np.inf
        for action in range(n_actions):
            best = max(best, q[row, action])
        tied, first, last = 0, n_actions, 0
        for action in range(n_actions):
            if not q[row, action] < best and q[row, action] != -np.inf:
                chances[row, action] = 1.0
                tied, first, last = tied + 1, min(first, action), action
        if tied > 1:
            for action in range(first, last + 1):
                kept = ties == 0 or action == (first if ties == 1 else last)
                chances[row, action] *= kept / (tied if ties == 0 else 1)

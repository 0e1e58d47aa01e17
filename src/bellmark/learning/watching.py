"""One seed in the ordinary loop, with every step and every update written down."""

from contextlib import closing
from typing import Any, NamedTuple

import numpy as np

from bellmark.core.arrays import Array, Floats
from bellmark.core.progress import progress
from bellmark.learning.batch import Batch
from bellmark.learning.engine.part import Switch, Table
from bellmark.learning.journal import CHANGES_Q, SET, KeptJournal
from bellmark.learning.loop import CheckedSeed, Seed
from bellmark.learning.plan import Plan
from bellmark.learning.recorders import Recorder
from bellmark.learning.task import STEP
from bellmark.learning.value_learner import LookaheadLearner

# `entries` counts the journal's entries once the step is learned from.
MOVE = np.dtype([*STEP.descr, ("entries", "i8"), ("explored", "?"), ("ended", "?")], align=True)
CHUNK = 2_000  # steps between looks at the journal, and at Ctrl-C


class Watched(NamedTuple):
    moves: Array  # of MOVE
    entries: Array  # of ENTRY
    first_q: Floats  # (S, A) before any step
    q: Floats | None  # (S, A) after the last move; None if the journal filled up before it
    complete: bool  # whether the moves spend the whole budget


class WatchedSeed(CheckedSeed):
    learner: Any  # with a KeptJournal
    learn_unwatched = Seed.learn

    def __init__(self, seed: Seed, most_steps: int, most_updates: int) -> None:
        vars(self).update(vars(seed))
        learner = self.learner
        learner.journal = KeptJournal(most_updates)
        self.is_large = Switch(True)  # so that a step is taken before `learn` is called
        self.moves: Any = Table((most_steps,), dtype=MOVE)
        self.chose_early = Switch(isinstance(learner, LookaheadLearner))
        self.next_row: Any = Table(learner.q.shape[1:])
        self.ties = {"random": 0, "first": 1, "last": -1}[learner.ties]
        # A user's rule may write to Q and tell nobody, so its table is compared with a copy.
        self.compares = Switch(isinstance(seed, CheckedSeed))
        self.known_q: Any = learner.q if self.compares.on else Table((1, 1))

    def learn(self) -> bool:
        step, learner = self.step, self.learner
        move, episode = self.moves[learner.moves()], learner.clock.episodes
        move.state, move.action, move.reward = step.state, step.action, step.reward
        move.next_state, move.terminated = step.next_state, step.terminated
        early = self.chose_early and learner.clock.age > 0
        move.explored = not self.is_greedy(self.next_row if early else learner.q[step.state])
        for action in range(len(self.next_row)):
            self.next_row[action] = learner.q[step.next_state, action]
        first = learner.journal.count
        pause = self.learn_unwatched()
        if self.compares:
            self.note_the_untold(first)
        move.entries, move.ended = learner.journal.count, learner.clock.episodes > episode
        return pause

    def is_greedy(self, row: Floats) -> bool:
        """Whether the greedy policy, under its rule for ties, could have made this step."""
        taken = np.int64(self.step.action)
        for action in range(len(row)):
            wins_ties = (taken - action) * self.ties > 0
            if row[action] > row[taken] or (row[action] == row[taken] and wins_ties):
                return False
        return True

    def note_the_untold(self, first: int) -> None:
        q, journal = self.learner.q, self.learner.journal
        for at in range(first, min(journal.count, len(journal.entries))):
            entry = journal.entries[at]
            if CHANGES_Q[entry.form]:
                self.known_q[entry.state, entry.action] = entry.new
        for state in range(len(q)):
            for action in range(len(q[state])):
                old, new = self.known_q[state, action], q[state, action]
                if old != new and (old == old or new == new):
                    journal.note(SET, state, action, old, new, (0.0, 0.0, 0.0))
                    self.known_q[state, action] = new


class _Steps(Batch):
    """A batch that can also stop after a number of steps, whatever the unit of its budget."""

    def watch(self, most_steps: int, most_updates: int) -> Watched:
        first_q, taken, pending = self.q()[0].copy(), 0, self._memory.addresses
        with progress("Tracing") as report:
            while taken < most_steps and self.spent < 1 and self._written() <= most_updates:
                self._rounds = min(CHUNK, 1 + taken, most_steps - taken)
                self._run_chunk(pending, self.plan.budget.amount)
                report(taken := int(self.tally["steps"][0]))
        moves = self._memory["moves",][0, :taken]
        moves = moves[moves["entries"] <= most_updates]
        entries = self._learner("journal", "entries")[0, : moves["entries"].max(initial=0)]
        whole = len(moves) == taken
        q = self.q()[0].copy() if whole else None
        return Watched(moves, entries.copy(), first_q, q, whole and self.spent >= 1)

    def _written(self) -> int:
        return int(self._learner("journal", "count")[0])


def watch(plan: Plan, number: int, most_steps: int, most_updates: int) -> Watched:
    """The seed `number`, until its budget or either limit is reached."""
    seed = WatchedSeed(plan.seed(Recorder()), most_steps, most_updates)
    with closing(_Steps(plan, seed, range(number, number + 1))) as steps:
        return steps.watch(most_steps, most_updates)

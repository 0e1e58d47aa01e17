"""`trace`: one seed of a run, step by step, with the arithmetic of every update."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from bellmark.core.arrays import Array, Floats, Indices
from bellmark.core.errors import BellmarkError, check_count
from bellmark.core.plain import plain
from bellmark.core.progress import progress
from bellmark.core.viewable import Viewable
from bellmark.experiments.arithmetic import Update, label_texts, lines_of, updates_of
from bellmark.experiments.setup import Setup
from bellmark.learning.journal import CHANGES_Q
from bellmark.learning.learner import Learner
from bellmark.learning.plan import Plan, plan_training
from bellmark.learning.train import MOST_SEEDS
from bellmark.learning.watching import watch
from bellmark.model.black_box import BlackBox
from bellmark.model.mdp import MDP

if TYPE_CHECKING:
    import polars as pl

MOST_STEPS, MOST_UPDATES = 2_000_000, 5_000_000
CHUNK = 50_000  # updates written out between looks at the progress bar


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Trace(Viewable):
    """The steps of one seed. Steps and episodes count from 1. Print it for a table."""

    view = "trace"

    problem: MDP | BlackBox  # as this seed met it: with any horizon unrolled, and its own rewards
    setup: Setup
    stochastic: bool  # whether the table holds preferences, and not values
    seed: int  # the root
    number: int  # which seed of the run
    moves: Array  # a record for each step
    entries: Array  # a record for each update
    first_q: Floats  # (S, A) before the first step
    q: Floats  # (S, A) after the last one
    complete: bool  # whether the steps spend the whole budget

    def __len__(self) -> int:
        return len(self.moves)

    def __repr__(self) -> str:
        from bellmark.views.trace import trace_text

        return trace_text(self)

    @property
    def episodes(self) -> Indices:
        """(steps,) the episode of each step."""
        return 1 + np.cumsum(self.moves["ended"]) - self.moves["ended"]

    @property
    def visits(self) -> Indices:
        """(S,) the steps taken from each state."""
        return np.bincount(self.moves["state"], minlength=len(self.q))

    def q_after(self, step: int) -> Floats:
        """(S, A) the table once `step` has been learned from."""
        step = check_count("step", step, 0, len(self))
        return replayed(self.first_q, self.entries[: self._written_by(step)])

    def head(self, steps: int) -> "Trace":
        """The first `steps`, or all if there are fewer."""
        if check_count("steps", steps, 0) >= len(self):
            return self
        moves, entries = self.moves[:steps], self.entries[: self._written_by(steps)]
        return replace(self, moves=moves, entries=entries, q=self.q_after(steps), complete=False)

    def updates(self, step: int) -> list[Update]:
        """What the learner changed on `step`, in order."""
        step = check_count("step", step, 1, len(self))
        return list(self.described(self._written_by(step - 1), self._written_by(step)))

    def described(self, first: int = 0, end: int | None = None) -> Iterator[Update]:
        """The updates `first` to `end`, counted from 0 over all steps."""
        entries = self.entries[first:end]
        for at in range(0, len(entries), CHUNK):
            yield from updates_of(entries[at : at + CHUNK], self.problem)

    def rows(self, most: int | None = None) -> Iterator[dict[str, Any]]:
        """Each step in the user's labels, with its updates."""
        columns = self._columns(most)
        updates = self.described(0, self._written_by(len(columns["step"])))
        counts = np.diff(self.moves["entries"][:most], prepend=0).tolist()
        for count, *cells in zip(counts, *map(np.ndarray.tolist, columns.values()), strict=True):
            yield dict(zip(columns, cells, strict=True), updates=list(islice(updates, count)))

    def table(self) -> "pl.DataFrame":
        """A row for each step. `updates` has a line for each change that the step led to."""
        import polars as pl

        lines: list[str] = []
        with progress("Writing out the updates", len(self.entries)) as report:
            for at in range(0, len(self.entries), CHUNK):
                lines += lines_of(self.entries[at : at + CHUNK], self.problem)
                report(at)
        ends = pairwise([0, *self.moves["entries"].tolist()])
        columns = {
            name: column.tolist() if column.dtype == object else column
            for name, column in self._columns(None).items()
        }
        return pl.DataFrame(columns | {"updates": ["\n".join(lines[a:b]) for a, b in ends]})

    def to_dict(self) -> dict[str, Any]:
        steps = [
            row | {"updates": [update._asdict() for update in row["updates"]]}
            for row in self.rows()
        ]
        seed = {"seed": self.seed, "number": self.number, "complete": self.complete}
        return plain(self.setup.to_dict() | seed | {"steps": steps})

    def _columns(self, most: int | None) -> dict[str, Array]:
        moves, problem = self.moves[:most], self.problem
        terminated = moves["terminated"].astype(bool)
        return {
            "step": np.arange(1, len(moves) + 1),
            "episode": self.episodes[:most],
            "state": label_texts(problem.states, moves["state"]),
            "action": label_texts(problem.actions, moves["action"]),
            "explored": moves["explored"],
            "reward": moves["reward"],
            "next_state": label_texts(problem.states, moves["next_state"]),
            "terminated": terminated,
            "truncated": moves["ended"] & ~terminated,
        }

    def _written_by(self, step: int) -> int:
        return int(self.moves["entries"][step - 1]) if step else 0


def trace(
    problem: MDP | BlackBox,
    learner: Learner | str = "q-learning",
    *,
    episodes: int | None = None,
    steps: int | None = None,
    seed: int = 0,
    number: int = 0,
    first: int | None = None,
) -> Trace:
    """Follow the seed `number` of the run that `train` or `run` makes with these arguments.

    `first` keeps to that many steps. It leaves the budget, on which schedules depend, as it is.
    """
    plan = plan_training(problem, learner, episodes=episodes, steps=steps, seed=seed)
    return trace_plan(plan, number, first)


def trace_plan(plan: Plan, number: int, first: int | None) -> Trace:
    """All the steps that were asked for, or an error."""
    wanted = (
        MOST_STEPS if first is None else check_count("The steps to trace", first, 1, MOST_STEPS)
    )
    traced = trace_within(plan, number, wanted, MOST_UPDATES)
    if not (traced.complete or len(traced) == first):
        raise BellmarkError(
            f"A trace holds {MOST_STEPS:,} steps and {MOST_UPDATES:,} updates, and this one is "
            f"full after {len(traced):,} steps. Trace only the first steps, or lower the budget."
        )
    return traced


def trace_within(plan: Plan, number: int, most_steps: int, most_updates: int) -> Trace:
    """As many steps as fit in the limits."""
    number = check_count("number", number, 0, MOST_SEEDS - 1)
    watched = watch(plan, number, most_steps, most_updates)
    if watched.q is None:
        watched = watched._replace(q=replayed(watched.first_q, watched.entries))
    return Trace(
        problem=plan.member(number) if isinstance(plan.problem, MDP) else plan.problem,
        setup=Setup.of(plan),
        stochastic=plan.learner.stochastic,
        seed=plan.task.seed,
        number=number,
        **watched._asdict(),
    )


def replayed(first_q: Floats, entries: Array) -> Floats:
    """The table once these entries are made."""
    q, latest = first_q.copy(), entries[CHANGES_Q[entries["form"]]][::-1]
    places = np.ravel_multi_index((latest["state"], latest["action"]), q.shape)
    changed, at = np.unique(places, return_index=True)
    q.ravel()[changed] = latest["new"][at]
    return q

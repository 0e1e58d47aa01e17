"""`trace`: one seed of a run, step by step, with the arithmetic of every update."""

import functools
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bellmark.core.arrays import Array, Floats, Indices
from bellmark.core.errors import BellmarkError, check_count
from bellmark.core.plain import plain
from bellmark.core.progress import progress
from bellmark.core.viewable import Viewable
from bellmark.experiments.setup import Setup
from bellmark.learning.journal import ALONG_TRACE, CHANGES_Q, CRITIC, FORMS, PLANNED
from bellmark.learning.learner import Learner
from bellmark.learning.plan import Plan, plan_training
from bellmark.learning.train import MOST_SEEDS
from bellmark.learning.watching import watch
from bellmark.model.black_box import BlackBox
from bellmark.model.mdp import MDP

if TYPE_CHECKING:
    import polars as pl

MOST_STEPS, MOST_UPDATES = 2_000_000, 5_000_000
_NEGATIVE_OPERAND = re.compile(r"(?<=[-+×] )(-[^ )]+)")


class Update(NamedTuple):
    """One change to one of the learner's tables."""

    entry: str  # as `Q(0,1; right)`
    rule: str  # in symbols
    arithmetic: str  # the same, with its numbers filled in
    old: float
    new: float

    def __str__(self) -> str:
        return f"{self.entry} ← {self.arithmetic} = {_written(self.new)}"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Trace(Viewable):
    """The steps of one seed. Steps and episodes count from 1. Print it for a table."""

    view = "trace"

    plan: Plan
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
        return _replayed(self.first_q, self.entries[: self._written_by(step)])

    def updates(self, step: int) -> list[Update]:
        """What the learner changed on `step`, in order."""
        step = check_count("step", step, 1, len(self))
        return list(self.described(self._written_by(step - 1), self._written_by(step)))

    def described(self, first: int = 0, end: int | None = None) -> Iterator[Update]:
        """The updates `first` to `end`, counted from 0 over all steps."""
        problem = self.plan.problem
        states, actions = functools.cache(problem.states.text), problem.actions.texts()
        for form, state, action, old, new, *numbers in self.entries[first:end].tolist():
            place = states(state) + f"; {actions[action]}" * (form != CRITIC)
            rule, arithmetic = _filled_in(form, problem.gamma, old, new, *numbers)
            yield Update(f"{FORMS[form].table}({place})", rule, arithmetic, old, new)

    def rows(self, most: int | None = None) -> Iterator[dict[str, Any]]:
        """Each step in the user's labels, with its updates."""
        problem, written = self.plan.problem, 0
        updates = self.described(0, self._written_by(len(self.moves[:most])))
        states, actions = functools.cache(problem.states.text), problem.actions.texts()
        steps = zip(self.moves[:most].tolist(), self.episodes[:most].tolist(), strict=True)
        for step, (move, episode) in enumerate(steps, 1):
            state, action, reward, after, terminated, entries, explored, ended = move
            yield {
                "step": step,
                "episode": episode,
                "state": states(state),
                "action": actions[action],
                "explored": explored,
                "reward": reward,
                "next_state": states(after),
                "terminated": bool(terminated),
                "truncated": ended and not terminated,
                "updates": [next(updates) for _ in range(entries - written)],
            }
            written = entries

    def table(self) -> "pl.DataFrame":
        """A row for each step. `updates` has a line for each change that the step led to."""
        import polars as pl

        def lines(report: Callable[[float], None]) -> Iterator[dict[str, Any]]:
            for row in self.rows():
                report(row["step"])
                yield row | {"updates": "\n".join(map(str, row["updates"]))}

        with progress("Writing out the updates", len(self)) as report:
            return pl.DataFrame(lines(report))

    def to_dict(self) -> dict[str, Any]:
        steps = [
            row | {"updates": [update._asdict() for update in row["updates"]]}
            for row in self.rows()
        ]
        seed = {"seed": self.plan.task.seed, "number": self.number, "complete": self.complete}
        return plain(Setup.of(self.plan).to_dict() | seed | {"steps": steps})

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
        watched = watched._replace(q=_replayed(watched.first_q, watched.entries))
    return Trace(plan=plan, number=number, **watched._asdict())


def _replayed(first_q: Floats, entries: Array) -> Floats:
    q, latest = first_q.copy(), entries[CHANGES_Q[entries["form"]]][::-1]
    places = np.ravel_multi_index((latest["state"], latest["action"]), q.shape)
    changed, at = np.unique(places, return_index=True)
    q.ravel()[changed] = latest["new"][at]
    return q


def _filled_in(form: int, gamma: float, old: float, new: float, *by: float) -> tuple[str, str]:
    """The rule in symbols and in numbers. A target that was built in one step is spelled out."""
    (a, b, c, reward, future), target = by, ("return", _written(by[1]))
    aimed = reward + gamma * future
    if form in (ALONG_TRACE, PLANNED) or aimed == b:
        target = "r + γ × next", f"{_written(reward)} + {_written(gamma)} × {_written(future)}"
    numbers = {"old": old, "new": new, "a": a, "b": b, "c": c, "base": round(aimed - b, 12)}
    written = {name: _written(value) for name, value in numbers.items()}
    arithmetic = FORMS[form].numbers.format(target=target[1], **written)
    return FORMS[form].symbols.format(target=target[0]), _NEGATIVE_OPERAND.sub(r"(\1)", arithmetic)


@functools.lru_cache(4096)
def _written(value: float) -> str:
    return f"{value:z.6g}"

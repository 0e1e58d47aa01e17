"""Training over many seeds, without scoring."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from bellmark.core.arrays import Floats, Indices, Mask
from bellmark.core.errors import BellmarkError, check_count
from bellmark.core.plain import plain
from bellmark.core.progress import note
from bellmark.learning.budget import Budget
from bellmark.learning.learner import Learner
from bellmark.learning.plan import plan_training
from bellmark.learning.workers import MOST_BYTES, run_batches
from bellmark.model.black_box import BlackBox
from bellmark.model.mdp import MDP

if TYPE_CHECKING:
    from bellmark.approx.trained import TrainedPolicy

MOST_SEEDS = 1_000_000


@dataclass(frozen=True, eq=False, repr=False)
class Training:
    """What each seed learned, as `train` returns it. Nothing in it has been scored."""

    learner: Learner  # with its defaults filled in
    budget: Budget
    q: Floats  # (seeds, S, A), or (seeds, horizon, S, A); -inf where forbidden
    steps: Indices  # (seeds,)
    episodes: Indices  # (seeds,) those that finished
    diverged: Mask  # (seeds,) whose values ran away, and mean nothing
    # Of a learner with features, for each seed. On a continuous problem, `q` has no states.
    policies: tuple["TrainedPolicy", ...] = ()

    def __repr__(self) -> str:
        budget = f"{self.budget.amount:,} {self.budget.unit}"
        failed = f"; {self.diverged.sum():,} diverged" if self.diverged.any() else ""
        return f"<Training of {self.learner.name}: {len(self.q):,} seeds, {budget} each{failed}>"

    @property
    def policy(self) -> Indices:
        """(seeds, S) a greedy action in each state: the last of tied ones, or else the first."""
        if self.learner.ties == "last":
            return self.q.shape[-1] - 1 - self.q[..., ::-1].argmax(axis=-1)
        return self.q.argmax(axis=-1)

    def to_dict(self) -> dict[str, Any]:
        learner = {"learner": self.learner.name, "settings": self.learner.settings()}
        names = "steps", "episodes", "diverged", "q"
        return plain(learner | {name: getattr(self, name) for name in names})


def train(
    problem: MDP | BlackBox,
    learner: Learner | str = "q-learning",
    *,
    episodes: int | None = None,
    steps: int | None = None,
    seeds: int = 30,
    seed: int = 0,
    threads: int | None = None,
) -> Training:
    """Train `seeds` independent runs, each for a budget of `episodes` or of `steps`.

    A run depends on the root `seed` and on its own number alone.
    """
    plan = plan_training(problem, learner, episodes=episodes, steps=steps, seed=seed)
    seeds = check_count("seeds", seeds, 1, MOST_SEEDS)
    if (size := seeds * plan.bytes_learned) > MOST_BYTES:
        raise BellmarkError(
            f"What {seeds:,} seeds learn takes {size / 2**30:,.1f} GiB, and the limit is "
            f"{MOST_BYTES // 2**30} GiB. Use fewer seeds, or bellmark.run, which keeps no tables."
        )
    q: Floats = np.empty((seeds, plan.task.n_states, plan.task.n_actions))

    def job(batch: Any) -> Any:
        batch.advance(plan.budget.amount)
        q[batch.numbers.start : batch.numbers.stop] = batch.q()
        return batch.tally, batch.diverged, None if plan.tabular else batch.trained_policy()

    tallies, flags, policies = zip(
        *run_batches(plan, range(seeds), job, threads=threads), strict=True
    )
    tally, diverged = np.concatenate(tallies), np.concatenate(flags)
    if diverged.any():
        note(f"{diverged.sum():,} of {seeds:,} seeds diverged. Lower alpha.")
    if problem.horizon is not None:
        q = q.reshape(seeds, problem.horizon, problem.n_states, -1)
    spent = tally["steps"], tally["episodes"]
    return Training(
        plan.learner, plan.budget, q, *spent, diverged, () if plan.tabular else policies
    )

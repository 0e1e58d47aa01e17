"""`predict`: learn a given policy's values over many seeds, and split the error in them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bellmark.core.arrays import Floats, Mask
from bellmark.core.errors import BellmarkError, check_count
from bellmark.core.plain import plain
from bellmark.core.statistics import Stat, approximate_mean
from bellmark.core.viewable import Viewable
from bellmark.experiments import checkpoints as schedule
from bellmark.experiments.limits import check_memory
from bellmark.experiments.setup import Setup
from bellmark.experiments.subject import describe_problem
from bellmark.experiments.sweep import Learners, listed, sweep_predictors
from bellmark.learning.batch import Batch
from bellmark.learning.plan import Plan, plan_training
from bellmark.learning.train import MOST_SEEDS
from bellmark.learning.workers import run_batches
from bellmark.model.mdp import MDP
from bellmark.model.policy import policy_chain
from bellmark.model.structure import reachable
from bellmark.planning.evaluate import Evaluation, evaluate

MOST_ESTIMATES = 20_000_000  # held at once for the default curve: seeds x checkpoints x states
COPIES = 3  # of one arm's estimates, while their errors are worked out


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PredictionArm:
    """One predictor over its seeds. Errors are means over the states that the policy reaches.

    At every checkpoint, the mean of `errors`² over seeds is `bias`² plus `variance`.
    """

    plan: Plan
    checkpoints: tuple[int, ...]
    values: Floats  # (seeds, S) the final estimates
    errors: Floats  # (seeds, checkpoints) root mean squared
    bias: Floats  # (checkpoints,) the root mean squared error of the mean over seeds
    variance: Floats  # (checkpoints,) between seeds

    def __repr__(self) -> str:
        return f"<PredictionArm of {self.plan.learner.name}: error {self.error.mean:.4g}>"

    @property
    def error(self) -> Stat:
        """The root mean squared error at the end."""
        return approximate_mean(self.errors[:, -1])

    @property
    def mean_error(self) -> Stat:
        """The same, averaged over the checkpoints: lower for a predictor that learns sooner."""
        return approximate_mean(self.errors.mean(axis=1))

    def to_dict(self) -> dict[str, Any]:
        curve = {"error": self.errors.mean(axis=0), "bias": self.bias, "variance": self.variance}
        return plain(
            Setup.of(self.plan).to_dict()
            | {"seeds": len(self.values), "error": self.error, "mean_error": self.mean_error}
            | {"bias": self.bias[-1], "variance": self.variance[-1]}
            | {"curve": {"checkpoints": self.checkpoints} | curve}
        )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Prediction(Viewable):
    """Learned values beside the exact ones. Print it for a report."""

    view = "prediction"

    exact: Evaluation
    reached: Mask  # (S,) the states that count
    seed: int
    arms: tuple[PredictionArm, ...]

    def __repr__(self) -> str:
        from bellmark.views.prediction import prediction_report
        from bellmark.views.text import as_text

        return as_text(prediction_report(self))

    def to_dict(self) -> dict[str, Any]:
        return plain(
            describe_problem(self.exact.mdp)
            | {"seed": self.seed, "start_value": self.exact.start_value, "arms": self.arms}
        )


def predict(
    mdp: MDP,
    policy: object,
    learners: Learners = "td",
    *,
    episodes: int | None = None,
    steps: int | None = None,
    seeds: int = 30,
    seed: int = 0,
    threads: int | None = None,
    checkpoints: int | None = None,
) -> Prediction:
    """Estimate the values of `policy`, in any form that `evaluate` takes, with each predictor."""
    seeds = check_count("seeds", seeds, 1, MOST_SEEDS)
    learners, count = listed(learners, sweep_predictors), schedule.check_asked(checkpoints)
    exact = evaluate(mdp, policy, tolerance=1e-9)
    if mdp.reward_spread:
        raise BellmarkError("Prediction needs one set of exact values, and a family has many.")
    estimates = seeds * exact.values.size
    count = count or min(max(MOST_ESTIMATES // estimates, 1), schedule.MOST)
    held = 8 * (estimates * (len(learners) + COPIES * count) + len(learners) * seeds * count)
    check_memory(held, "The estimates", "seeds, arms or checkpoints")
    plans = [
        plan_training(mdp, each, episodes=episodes, steps=steps, seed=seed, policy=exact.policy)
        for each in learners
    ]
    truth, reached = _truth(exact)
    arms = [_arm(plan, truth, reached, count, seeds, threads) for plan in plans]
    return Prediction(exact=exact, reached=reached, seed=plans[0].task.seed, arms=tuple(arms))


def _truth(exact: Evaluation) -> tuple[Floats, Mask]:
    """The exact values of the states as learners number them, and which the policy reaches."""
    mdp, values = exact.mdp, exact.values.ravel()
    if mdp.horizon:
        reached = exact.table()["occupancy"].to_numpy() > 0
    else:
        reached = reachable(policy_chain(mdp, exact.weights), mdp.start > 0) & ~mdp.terminal
    if not reached.any() or not np.isfinite(values[reached]).all():
        raise BellmarkError(
            "This policy reaches no state, or one whose value is infinite, so there is no error "
            "to measure. Use a policy that finishes, or a gamma below 1."
        )
    return values, reached


def _arm(
    plan: Plan, truth: Floats, reached: Mask, count: int, seeds: int, threads: int | None
) -> PredictionArm:
    points, states = schedule.evenly(plan.budget.amount, count), np.flatnonzero(reached)

    def follow(batch: Batch) -> tuple[Floats, Floats]:
        misses = np.empty((len(batch.numbers), len(points), len(states)))
        for at, point in enumerate(points):
            batch.advance(point)
            misses[:, at] = batch.values()[:, states] - truth[states]
        return batch.values(), misses

    parts = run_batches(plan, range(seeds), follow, threads=threads, description="Predicting")
    values, misses = map(np.concatenate, zip(*parts, strict=True))
    with np.errstate(over="ignore", invalid="ignore"):
        figures = {
            "errors": np.sqrt(np.square(misses).mean(axis=2)),
            "bias": np.sqrt(np.square(misses.mean(axis=0)).mean(axis=1)),
            "variance": misses.var(axis=0).mean(axis=1),
        }
    for figure in figures.values():
        figure[np.isnan(figure)] = np.inf  # the estimates diverged
    return PredictionArm(plan=plan, checkpoints=points, values=values, **figures)

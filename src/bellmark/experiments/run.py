"""`run`: train learners over many seeds, and score them against the exact optimum."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from bellmark.core.errors import BellmarkError, check_count
from bellmark.experiments import checkpoints as schedule
from bellmark.experiments.arm import Arm, run_seeds
from bellmark.experiments.judges import FINAL_EPISODES, sampled_figures
from bellmark.experiments.results import ArmResult, RunResult
from bellmark.experiments.summary import summarise
from bellmark.experiments.sweep import Learners, listed
from bellmark.experiments.yardsticks import Figures, Yardsticks, mean_figures, measure_all
from bellmark.learning.plan import Plan, plan_training
from bellmark.learning.train import MOST_SEEDS
from bellmark.model.black_box import BlackBox
from bellmark.model.mdp import MDP


def run(
    problem: MDP | BlackBox,
    learners: Learners = "q-learning",
    *,
    episodes: int | None = None,
    steps: int | None = None,
    seeds: int = 30,
    seed: int = 0,
    threads: int | None = None,
    until_optimal: bool = False,
    checkpoints: int | None = None,
) -> RunResult:
    """Train each learner on `seeds` seeds, for `episodes` or `steps` each, and score the results.

    A seed's figures depend on the root `seed` and on its own number alone. `until_optimal` stops
    each seed once its greedy policy is optimal. `checkpoints` is the number of points on the
    learning curve; by default, as many as cost little beside the training.
    """
    seeds = check_count("seeds", seeds, 1, MOST_SEEDS)
    if checkpoints is not None:
        checkpoints = schedule.check_asked(checkpoints, seeds)
    plans = [
        plan_training(problem, learner, episodes=episodes, steps=steps, seed=seed)
        for learner in listed(learners)
    ]
    truths = measure_all(plans[0], seeds)
    arms = [_arm(plan, truths, seeds, checkpoints, until_optimal) for plan in plans]
    results = []
    for number, arm in enumerate(arms, 1):
        title = f"Training arm {number} of {len(arms)}" if len(arms) > 1 else "Training"
        records = run_seeds(arm, range(seeds), threads, title)
        results.append(ArmResult(arm=arm, records=records, **summarise(arm, records.figures)))
    optimum: Figures | None = None
    if truths:
        optimum = mean_figures([truth.optimum for truth in truths])
        random = mean_figures([truth.random for truth in truths])
    else:
        random = sampled_figures(problem, seed)
    notes = tuple(_notes(problem, optimum, random, results))
    return RunResult(
        problem=problem, seed=seed, optimum=optimum, random=random, arms=tuple(results), notes=notes
    )


def _arm(
    plan: Plan, truths: Sequence[Yardsticks], seeds: int, count: int | None, until_optimal: bool
) -> Arm:
    if count is None:
        count = schedule.affordable(truths[0], plan, seeds) if truths else schedule.SAMPLED
    points = schedule.evenly(plan.budget.amount, count)
    if not until_optimal:
        return Arm(plan, truths, points)
    if not truths or not math.isfinite(truths[0].optimum["return"]):
        raise BellmarkError(
            "Stopping at the optimum needs a model whose optimal return is finite, and this "
            "problem has none. Train for the whole budget instead."
        )
    return Arm(plan, truths, points, schedule.stop_checks(truths[0], plan.budget))


def _notes(
    problem: MDP | BlackBox, optimum: Figures | None, random: Figures, arms: Sequence[ArmResult]
) -> Iterator[str]:
    if isinstance(problem, BlackBox):
        yield (
            f"{problem.why_no_model} So the optimum is unknown, and each seed's greedy figures are "
            f"means over {FINAL_EPISODES} separate episodes."
        )
    elif problem.reward_spread:
        yield "Each seed draws its own rewards, and is scored against its own optimum."
    returns = np.concatenate([arm.records.figures["greedy_return"] for arm in arms])
    if optimum and not np.isfinite([*returns, optimum["return"], random["return"]]).all():
        yield (
            "A policy that may never finish can have an infinite return at gamma 1. Where one "
            "does, near-optimal is judged by the return within max_steps."
        )
    if missing := sum(np.isnan(arm.records.figures["training_return"]).sum() for arm in arms):
        yield (
            f"In {missing:,} of the runs no episode ended in the last tenth of training, so the "
            "training figures leave them out. Raise the budget, or lower max_steps."
        )

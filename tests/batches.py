"""Training as `run` does it, for tests that look at more than the final table."""

import numpy as np
from small_models import model

from bellmark.learning.plan import plan_training
from bellmark.learning.workers import run_batches

# The safe ending pays 1. The better route is longer and chancy, and `far` forbids `left`.
FORK = model(
    """
    near left END 1 1
    near right far 0.8 0; near right near 0.2 0
    far right END 0.5 2; far right END 0.5 4
    """,
    gamma=0.9,
)


def finished_batches(problem, learner, *, seeds=11, threads=1, pauses=(), **options):
    plan = plan_training(problem, learner, **options)

    def job(batch):
        for until in (*pauses, plan.budget.amount):
            batch.advance(until)
        return batch

    zeros = np.zeros(plan.problem.n_states)
    return run_batches(plan, range(seeds), job, threads=threads, optimal_values=zeros)


def finished_batch(problem, learner, **options):
    (batch,) = finished_batches(problem, learner, **options)
    return batch


def agrees(values, mean, error=0.0):
    """Whether a sample's mean is within four standard errors of a mean that has its own `error`."""
    own = np.std(values, ddof=1) / np.sqrt(len(values))
    return abs(np.mean(values) - mean) <= 4 * np.hypot(own, error)

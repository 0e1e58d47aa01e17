"""Training as `run` does it, for tests that look at more than the final table."""

import numpy as np

from bellmark.learning.plan import plan_training
from bellmark.learning.workers import run_batches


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

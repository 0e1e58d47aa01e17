"""Backward induction, for problems with a deadline."""

from collections.abc import Callable

import numpy as np

from bellmark.core.arrays import Floats
from bellmark.core.errors import BellmarkError
from bellmark.core.progress import progress
from bellmark.model.mdp import MDP
from bellmark.planning.backup import ROUNDOFF, SAFETY, Problem, backup
from bellmark.planning.certificate import Answer, check_range

MOST_CELLS = 200_000_000  # steps times states, at some 30 bytes each
MOST_STEPS = 10_000_000


def check_horizon(mdp: MDP) -> None:
    steps, count = mdp.horizon or 0, mdp.n_states
    if steps * count > MOST_CELLS or steps > MOST_STEPS:
        raise BellmarkError(
            f"A horizon of {steps:,} steps over {count:,} states is past the limit of "
            f"{MOST_STEPS:,} steps and {MOST_CELLS:,} values. Shorten it, or drop it for a gamma "
            "below 1 or the criterion 'average'."
        )


def backward_induction(mdp: MDP, problem_at: Callable[[int], Problem]) -> Answer:
    """Values of shape (horizon + 1, S + 1), and the (horizon, S) pairs that earn them."""
    check_horizon(mdp)
    steps, count = mdp.horizon or 0, mdp.n_states
    values: Floats = np.zeros((steps + 1, count + 1))
    choice = np.zeros((steps, count), np.uint32)
    error = bound = 0.0
    problem: Problem | None = None
    step = None
    with progress("Working back from the deadline", steps) as report:
        for time in reversed(range(steps)):
            later, problem = problem, problem_at(time)
            step = backup(problem, values[time + 1], step if problem is later else None)
            np.add(values[time + 1], step.residual, out=values[time])
            choice[time] = step.choice
            size = max(step.most_value + step.high, -step.least_value - step.low)
            error = mdp.gamma * error + step.rounding + ROUNDOFF * size
            bound = max(bound, error)
            check_range(error)
            report(steps - time)
    return Answer(values, choice, bound * SAFETY)

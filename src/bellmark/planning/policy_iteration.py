"""Policy iteration with exact evaluation: the method that works whatever the model."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bellmark.core.arrays import Floats, Indices, Mask
from bellmark.core.progress import progress
from bellmark.model.structure import search_back, toward
from bellmark.planning.backup import Backup, Problem, backup, sweep_in_place
from bellmark.planning.linear import LinearSystem


class Round(NamedTuple):
    """A policy, its values, and what a backup makes of them."""

    choice: Indices
    system: LinearSystem
    backup: Backup

    @property
    def values(self) -> Floats:
        return self.backup.values


def policy_rounds(
    problem: Problem,
    choice: Indices,
    system: LinearSystem | None = None,
    look_ahead_from: float = math.inf,
) -> Iterator[Round]:
    """Ever better policies, from `choice` (whose equations are `system`, if they are at hand).

    With no leak each is sure to end, provided that the first is.
    """
    rows, before = problem.rows, None
    for count in itertools.count():
        system = system or LinearSystem(rows.following(choice), problem.leak)
        reward = rows.reward[choice[rows.live]]
        values = system.values(reward)
        step = backup(problem, values, before)
        yield Round(choice, system, step)
        if before is not None and not (values - before.values).sum() > 0:
            return  # only rounding made that change look better
        kept = backup(Problem(system.chain.paying(reward), problem.leak, problem.ends), values)
        better = step.residual[:-1] > kept.residual[:-1] + step.rounding
        if not better.any():
            return
        improved = np.where(better, step.choice, choice)
        if count >= look_ahead_from:
            improved = _look_ahead(problem, values, improved, better, step.rounding)
        choice, before, system = ending_choice(problem, improved, choice), step, None


def _look_ahead(
    problem: Problem, values: Floats, choice: Indices, better: Mask, rounding: float
) -> Indices:
    """Carry improvements back through the model in one sweep, not by one state in each round."""
    order = search_back(problem.rows, better)[0]
    raised, greedy = values.copy(), choice.copy()
    sweep_in_place(problem.rows, 1 - problem.leak, raised, greedy, order)
    return np.where((raised - values)[:-1] > rounding + 1e-12 * abs(values).max(), greedy, choice)


def policy_iteration(
    problem: Problem, choice: Indices, system: LinearSystem | None = None
) -> Round:
    with progress("Improving the policy") as report:
        for count, last in enumerate(policy_rounds(problem, choice, system, 8)):  # noqa: B007
            report(count)
    return last


def ending_choice(problem: Problem, choice: Indices, fallback: Indices | None = None) -> Indices:
    """`choice`, changed to a policy that is sure to end wherever it could not end, with no leak."""
    if problem.leak:
        return choice
    stuck = search_back(problem.rows.following(choice))[1][:-1] < 0
    if not stuck.any():
        return choice
    if fallback is None:
        fallback = toward(problem.rows, search_back(problem.rows)[1])
    return np.where(stuck, fallback, choice)

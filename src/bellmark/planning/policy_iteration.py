"""Policy iteration with exact evaluation: the method that works whatever the model."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bellmark.core.arrays import Floats, Indices
from bellmark.core.progress import progress
from bellmark.model.structure import search_back, toward
from bellmark.planning.backup import Backup, Problem, backup
from bellmark.planning.linear import LinearSystem


class Round(NamedTuple):
    """A policy, its values, and what a backup makes of them."""

    choice: Indices
    system: LinearSystem
    values: Floats
    backup: Backup


def policy_rounds(
    problem: Problem, choice: Indices, system: LinearSystem | None = None
) -> Iterator[Round]:
    """Ever better policies, from `choice` (whose equations are `system`, if they are at hand).

    With no leak each is sure to end, provided that the first is.
    """
    rows, before = problem.rows, None
    while True:
        system = system or LinearSystem(rows.following(choice), problem.leak)
        reward = rows.reward[choice[rows.live]]
        values = system.values(reward)
        step = backup(problem, values)
        yield Round(choice, system, values, step)
        if before is not None and not (values - before).sum() > 0:
            return  # only rounding made that change look better
        kept = backup(Problem(system.chain.paying(reward), problem.leak, problem.ends), values)
        better = step.residual[:-1] > kept.residual[:-1] + step.rounding
        if not better.any():
            return
        choice = ending_choice(problem, np.where(better, step.choice, choice), choice)
        before, system = values, None


def policy_iteration(
    problem: Problem, choice: Indices, system: LinearSystem | None = None
) -> Round:
    with progress("Improving the policy") as report:
        for count, last in enumerate(policy_rounds(problem, choice, system)):  # noqa: B007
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

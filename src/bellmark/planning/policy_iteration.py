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

PLAIN_ROUNDS = 8  # most models need no more
MOST_SWEEPS = 31  # between two rounds; they may take a quarter of the time of an evaluation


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
    plain_rounds: float = math.inf,
) -> Iterator[Round]:
    """Ever better policies, from `choice` (whose equations are `system`, if they are at hand).

    With no leak each is sure to end, provided that the first is. After `plain_rounds` of the
    textbook's method, it hastens changes that would otherwise spread by one state in each round.
    """
    rows, before, reach = problem.rows, None, 4
    for count in itertools.count():
        system = system or LinearSystem(rows.following(choice), problem.leak)
        reward = rows.reward[choice[rows.live]]
        values = system.values(reward, before and before.values)
        step = backup(problem, values, before)
        yield Round(choice, system, step)
        if before is not None and not (values - before.values).sum() > 0:
            return  # only rounding made that change look better
        kept = backup(Problem(system.chain.paying(reward), problem.leak, problem.ends), values)
        better = step.residual[:-1] > kept.residual[:-1] + step.rounding
        if not better.any():
            return
        improved = np.where(better, step.choice, choice)
        sweeps = min(int(system.cost / (len(rows.successor) + 1e5) / 4), MOST_SWEEPS)
        if count >= plain_rounds or (plain_rounds < math.inf and sweeps > 3):
            improved, floor = _look_ahead(problem, step, improved, better, max(sweeps, 1))
        if count >= plain_rounds:
            improved = ending_choice(problem, improved, choice)
            bold = _spread(problem, choice, improved, reach)
            improved, paid = _best_of(problem, bold, improved, floor + step.rounding)
            reach = min(4 * reach, rows.n_states) if paid else max(reach // 2, 1)
        choice, before, system = ending_choice(problem, improved, choice), step, None


def _look_ahead(
    problem: Problem, step: Backup, choice: Indices, better: Mask, sweeps: int
) -> tuple[Indices, Floats]:
    """Carry improvements through the model, sweeping to and fro. Also gives the values reached."""
    order = search_back(problem.rows, better, problem.predecessors)[0]
    raised, greedy = step.values.copy(), choice.copy()
    orders = order, order[::-1].copy()
    for sweep in range(sweeps):
        sweep_in_place(problem.rows, 1 - problem.leak, raised, greedy, orders[sweep % 2])
    noise = step.rounding + 1e-12 * abs(step.values).max()
    return np.where((raised - step.values)[:-1] > noise, greedy, choice), raised


def _spread(problem: Problem, old: Indices, new: Indices, reach: int) -> Indices:
    """Give the commonest new action to `reach` more states for each that took it up, nearest first.

    A threshold, as of when to stop, can then move in strides that grow, and be found by bisection.
    """
    first_pair, changed = problem.rows.first_pair, new != old
    action = new.astype(int) - first_pair[:-1]  # by its place among those that the state allows
    common = int(np.bincount(action[changed], minlength=1).argmax())
    taking = changed & (action == common)
    order = search_back(problem.rows, taking, problem.predecessors)[0]
    others = order[((action != common) & (np.diff(first_pair) > common))[order]]
    bold, near = new.copy(), others[: reach * int(taking.sum())]
    bold[near] = first_pair[near] + common
    return ending_choice(problem, bold, new)


def _best_of(problem: Problem, bold: Indices, safe: Indices, floor: Floats) -> tuple[Indices, bool]:
    """`bold` where it beats what `safe` is sure of, and whether most of its changes did.

    In every state, that blend is worth at least the greater of the two.
    """
    changed = bold != safe
    if not changed.any():
        return safe, False
    chain = problem.rows.following(bold)
    gains = (LinearSystem(chain, problem.leak).values(chain.reward, floor) > floor)[:-1]
    return np.where(gains, bold, safe), gains[changed].mean() > 0.5


def policy_iteration(
    problem: Problem, choice: Indices, system: LinearSystem | None = None, enough: float = -math.inf
) -> Round:
    """The last round, or the first whose values no backup raises by more than `enough`."""
    with progress("Improving the policy") as report:
        for count, last in enumerate(policy_rounds(problem, choice, system, PLAIN_ROUNDS)):
            report(count)
            if last.backup.high <= enough:
                break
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

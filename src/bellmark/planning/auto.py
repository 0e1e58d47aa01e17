"""Choosing a method from the model's structure. Whatever stalls is finished by policy iteration."""

import numpy as np

from bellmark.core.arrays import Floats, Indices
from bellmark.model.structure import phases, search_back, toward
from bellmark.planning.backup import SMALL, Backup, Problem, backup, sweep_in_place
from bellmark.planning.certificate import Estimate, residual_bound, settled
from bellmark.planning.linear import solving_cost
from bellmark.planning.mixing import mix
from bellmark.planning.periodic import go_round
from bellmark.planning.policy_iteration import ending_choice, policy_iteration
from bellmark.planning.wave import spread

LEAST_LAYERS = 12
MOST_WAVES = 8


class CannotEndError(Exception):
    """With no leak, some state has no way to the end."""


def estimate(problem: Problem, tolerance: float) -> Estimate:
    """Values good enough to certify. With no leak, every loop must lose."""
    guess = _toward_the_end(problem, tolerance) if problem.ends else _endless(problem, tolerance)
    if guess is not None and settled(problem, guess.backup, tolerance):
        return guess
    if guess is not None:
        choice = ending_choice(problem, guess.backup.choice)
    elif problem.ends:
        choice = toward(problem.rows, search_back(problem.rows, None, problem.predecessors)[1])
    else:
        choice = problem.rows.first_pair[:-1].copy()
    last = policy_iteration(problem, choice)
    return Estimate(last.backup, "policy-iteration", last)


def _endless(problem: Problem, tolerance: float) -> Estimate | None:
    if len(problem.rows.successor) < SMALL and problem.rows.n_states < 150:
        return None
    period, phase = phases(problem.rows)
    if period > 1:
        return Estimate(go_round(problem, period, phase, tolerance), "periodic-sweeps")
    return Estimate(mix(problem, tolerance), "modified-policy-iteration")


def _toward_the_end(problem: Problem, tolerance: float) -> Estimate | None:
    rows = problem.rows
    order, depth = search_back(rows, None, problem.predecessors)
    all_can_end = len(order) == len(depth)
    if not all_can_end and not problem.leak:
        raise CannotEndError
    if all_can_end and len(rows.successor) == len(rows.reward):
        # With no chance in the model, a sweep outward is exact if the shortest routes are best.
        outward = order[len(order) - np.count_nonzero(depth) :]
        guess = Estimate(_one_sweep(problem, np.sign(depth) * -1e200, outward), "gauss-seidel")
        if guess.backup.change <= guess.backup.rounding:
            return guess
    if len(rows.successor) < SMALL:
        return None
    if problem.acyclic:
        step = _one_sweep(problem, np.zeros(len(depth)), problem.acyclic[0])
        return Estimate(step, "backward-induction")
    if depth[order[-1]] < LEAST_LAYERS or 2 * len(order) < len(depth):
        return Estimate(mix(problem, tolerance), "modified-policy-iteration")
    return Estimate(_waves(problem, order, depth, tolerance), "gauss-seidel-wave")


def _one_sweep(problem: Problem, values: Floats, order: Indices) -> Backup:
    sweep_in_place(problem.rows, 1 - problem.leak, values, np.empty(len(values), np.uint32), order)
    return backup(problem, values)


def _waves(problem: Problem, order: Indices, depth: Indices, tolerance: float) -> Backup:
    """A wave by distance; then by value, since the nearest ending may not be the best."""
    rows, widths = problem.rows, np.bincount(depth + 1).astype(float)
    n_fixed = int(widths[1])
    if widths[0]:  # states that cannot end depend on no others, so they go first
        order = np.insert(order, n_fixed, np.flatnonzero(depth < 0))
    # Sweep for as long as policy iteration would take: one round if there is nothing to choose.
    share = (len(depth) - n_fixed) / len(rows.reward)
    rounds = 10 if share < 1 else 1
    budget = rounds * solving_cost((widths**3).sum(), int(share * len(rows.successor)))
    threshold, values = 0.1 * tolerance * max(problem.leak, 0.3 / len(widths)), None
    for _ in range(MOST_WAVES):
        values, work = spread(problem, order, depth, values, threshold, budget)
        step, budget = backup(problem, values), budget - work
        if budget <= 0 or settled(problem, step, tolerance):
            break
        moving, choice = order[n_fixed:], step.choice.copy()
        if step.change < 100 * threshold:
            threshold *= max(tolerance / residual_bound(problem, step), 0.01) / 2
            continue
        values = values.copy()
        for direction in (-1, 1) * 3:
            sweep_in_place(rows, 1 - problem.leak, values, choice, moving[::direction].copy())
        moving[:] = moving[np.argsort(-values[moving])]
        depth[moving] = 1 + np.arange(len(moving)) * len(widths) // len(moving)
    return step

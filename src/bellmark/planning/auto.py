"""Choosing a method from the model's structure. Whatever stalls is finished by policy iteration."""

import numpy as np

from bellmark.core.arrays import Floats, Indices
from bellmark.core.compiled import kernel
from bellmark.core.progress import progress
from bellmark.model.graph import breadth_first, reverse
from bellmark.model.rows import Rows
from bellmark.model.structure import phases, resting_states, search_back, toward
from bellmark.planning.backup import SMALL, Backup, Problem, backup, best_pair, sweep_in_place
from bellmark.planning.certificate import Estimate, residual_bound, settled
from bellmark.planning.linear import solving_cost
from bellmark.planning.mixing import mix
from bellmark.planning.periodic import go_round
from bellmark.planning.policy_iteration import ending_choice, policy_iteration
from bellmark.planning.wave import Wave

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
        choice, guess = ending_choice(problem, guess.backup.choice), None  # frees its arrays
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
    with progress("Sweeping") as report:
        if period > 1:
            return Estimate(go_round(problem, period, phase, tolerance, report), "periodic-sweeps")
        return Estimate(mix(problem, tolerance, report), "modified-policy-iteration")


def _toward_the_end(problem: Problem, tolerance: float) -> Estimate | None:
    rows = problem.rows
    if len(rows.successor) == len(rows.reward):
        values, all_can_end = _shortest_routes(rows, 1 - problem.leak)
        if all_can_end:
            step = backup(problem, values)
            if step.change <= step.rounding or len(rows.successor) < SMALL:
                return Estimate(step, "gauss-seidel")
    order, depth = search_back(rows, None, problem.predecessors)
    if len(order) < len(depth) and not problem.leak:
        raise CannotEndError
    if len(rows.successor) < SMALL:
        return None
    if problem.acyclic:
        values, choice = np.zeros(len(depth)), np.empty(len(depth), np.uint32)
        sweep_in_place(rows, 1 - problem.leak, values, choice, problem.acyclic[0])
        return Estimate(backup(problem, values), "backward-induction")
    if depth[order[-1]] < LEAST_LAYERS or 2 * len(order) < len(depth):
        with progress("Sweeping") as report:
            return Estimate(mix(problem, tolerance, report), "modified-policy-iteration")
    return Estimate(_waves(problem, order, depth, tolerance), "gauss-seidel-wave")


@kernel
def _shortest_routes(rows: Rows, gamma: float) -> tuple[Floats, bool]:
    """With no chance in a model, one sweep outward is exact if the shortest routes are best."""
    count = len(rows.first_pair)
    first_edge, values = np.empty(count, np.uint32), np.empty(count)
    for state in range(count):
        first_edge[state], values[state] = rows.first_pair[state], -1e200
    first, source = reverse(first_edge, rows.successor, count)
    resting = resting_states(rows)
    order = breadth_first(first, source, resting)[0]
    for state in resting:
        values[state] = 0.0
    for state in order[len(resting) :]:
        begin, end = rows.first_pair[state], rows.first_pair[state + 1]
        values[state] = best_pair(rows, gamma, values, 0.0, begin, end)[0]
    return values, len(order) == count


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
        wave = Wave(problem, order, depth, values)
        budget -= wave.spread(threshold, budget)
        step = backup(problem, values := wave.values)
        if budget <= 0 or settled(problem, step, tolerance):
            break
        if step.change < 100 * threshold:
            threshold *= max(tolerance / residual_bound(problem, step), 0.01) / 2
        else:
            wave.slosh()
            values, moving = wave.values, order[n_fixed:]
            moving[:] = moving[np.argsort(-values[moving])]
            depth[moving] = 1 + np.arange(len(moving)) * len(widths) // len(moving)
        del wave  # before the next copy of the model is made
    return step

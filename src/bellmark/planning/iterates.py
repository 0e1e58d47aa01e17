"""Value and policy iteration one sweep at a time, for watching them work."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bellmark.core.arrays import Floats, Indices
from bellmark.core.errors import BellmarkError, check_choice, check_number
from bellmark.model.mdp import MDP
from bellmark.model.rows import Rows
from bellmark.model.structure import search_back
from bellmark.planning.backup import Problem
from bellmark.planning.methods import converging, first_policy, synchronous
from bellmark.planning.policy_iteration import policy_rounds
from bellmark.planning.solution import Solution, check_criterion
from bellmark.planning.solve import chosen_actions, solve


class Iterate(NamedTuple):
    """A step on the way, with no guarantee: `solve` gives the certified answer."""

    values: Floats  # (S,)
    policy: Indices  # (S,) greedy for the values, or in policy iteration, the one evaluated
    residual: float  # the most that one more backup would change a value


def iterates(
    mdp: MDP, method: str = "value-iteration", *, tolerance: float = 1e-6
) -> Iterator[Iterate]:
    """Yield the iterates of "value-iteration" or "policy-iteration" until they settle.

    Value iteration is synchronous, and its first iterate is one sweep on from values of 0. Under a
    horizon, sweep k holds the optimal values with k steps left, and the policy that earns them.
    """
    criterion = check_criterion(mdp, None)
    check_choice("method", method, ("value-iteration", "policy-iteration"))
    tolerance = check_number("tolerance", tolerance, 0)
    problem = Problem.of(mdp)
    if criterion == "horizon":
        best = solve(mdp, method=method)
        changes = abs(np.diff(best.values, axis=0, prepend=best.values[:1])).max(axis=1)
        return map(Iterate, best.values[::-1], best.policy[::-1], changes[::-1].tolist())
    if criterion == "total":
        _check_settles(solve(mdp), method)
    if method == "value-iteration":
        return _value_sweeps(mdp, problem, tolerance)
    return _policy_sweeps(mdp, problem)


def _check_settles(best: Solution, method: str) -> None:
    mdp, mend = best.mdp, "Use `solve`, or a gamma below 1."
    if not np.isfinite(best.values).all():
        raise BellmarkError(f"Some states are worth -inf, so sweeps would never settle. {mend}")
    chain = Rows.of(mdp).keeping(best.policy[mdp.pair_state] == mdp.pair_action)
    if method == "policy-iteration" and search_back(chain)[1].min() < 0:
        raise BellmarkError(
            f"Policy iteration tries only policies that end, and the best one does not. {mend}"
        )


def _value_sweeps(mdp: MDP, problem: Problem, tolerance: float) -> Iterator[Iterate]:
    # Raw iterates must themselves settle, so the bound may not lean on shifting them.
    unshifted = Problem(problem.rows, problem.leak, ends=True)
    backups = converging(unshifted, "value-iteration", synchronous, tolerance)
    next(backups)
    for step in backups:
        yield Iterate(step.values[:-1].copy(), chosen_actions(mdp, step.choice), step.change)


def _policy_sweeps(mdp: MDP, problem: Problem) -> Iterator[Iterate]:
    for choice, _, step in policy_rounds(problem, first_policy(problem)):
        yield Iterate(step.values[:-1].copy(), chosen_actions(mdp, choice), step.change)

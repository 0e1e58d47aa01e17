"""Turning an estimate of the optimal values into an answer with a proved bound.

Nothing here trusts the method that made the estimate. Both the optimal values and those of the
returned policy lie within the bound, rounding included.
"""

import math
from typing import NamedTuple

import numpy as np

from bellmark.core.arrays import Floats, Indices
from bellmark.planning.backup import ROUNDOFF, SAFETY, Backup, Problem, advantages, backup
from bellmark.planning.linear import LinearSystem
from bellmark.planning.policy_iteration import Round, ending_choice, policy_iteration


class Answer(NamedTuple):
    values: Floats  # (S + 1,)
    choice: Indices  # (S,) a pair for each state that has any
    bound: float


class Estimate(NamedTuple):
    """What a method hands in: its values' backup, and its name."""

    backup: Backup
    method: str


def certify(problem: Problem, estimate: Estimate, tolerance: float) -> Answer:
    """The answer that one backup proves, or where that is too loose, a refined one."""
    answer = from_residual(problem, estimate.backup)
    for _ in range(3):
        if answer.bound <= max(tolerance, _floor(problem, estimate.backup)):
            break
        previous, refined = answer, _enclose(problem, answer)
        answer = refined if refined.bound <= previous.bound else previous
        if not answer.bound < previous.bound / 8:
            break
    return answer


def from_residual(problem: Problem, step: Backup) -> Answer:
    values, bound = step.values, residual_bound(problem, step)
    if not problem.ends:
        values = values + (step.low + step.high) / 2 / problem.leak
        values[:-1] *= problem.rows.live
        values[-1] = 0
    return Answer(values, step.choice, bound)


def residual_bound(problem: Problem, step: Backup) -> float:
    """How far values can be from the truth, given their backup.

    With no ending the truth exceeds them by between low / leak and high / leak (MacQueen, 1966),
    and the bound is for the middle of that range. Otherwise each step adds at most one residual.
    """
    if problem.ends:
        error = step.change + step.rounding
        bound = error * most_steps(problem, step.least_value, error) if error else 0.0
    else:
        level = ROUNDOFF * step.change / problem.leak  # what gamma's own rounding does to the shift
        bound = ((step.high - step.low) / 2 + step.rounding + level) / problem.leak
    return bound * SAFETY if bound >= 0 else math.inf


def settled(problem: Problem, step: Backup, tolerance: float) -> bool:
    """Whether the bound is met, or sweeping has done all that it can to meet it."""
    change = step.change if problem.ends else step.high - step.low
    bound = residual_bound(problem, step)
    unprovable = bound == math.inf and change <= tolerance * 1e-4
    return bound <= tolerance or change <= step.rounding or unprovable


def most_steps(problem: Problem, least_value: float, residual: float) -> float:
    """A bound on the discounted length of episodes under any policy worth considering.

    If every step costs at least c, then prize - value falls by c - residual a step, down to 0.
    """
    steps = 1 / problem.leak if problem.leak else math.inf
    if steps > 2000:
        cost, prize = problem.step_cost
        if cost > 2 * residual:
            steps = min(steps, max((prize - least_value) / (cost - residual), 1))
    return steps


def _floor(problem: Problem, step: Backup) -> float:
    """A bound so near to what gamma's rounding allows that refining cannot be worth its time."""
    if problem.ends:
        return 0.0
    level = abs((step.low + step.high) / 2 / problem.leak + step.most_value)
    return 8 * ROUNDOFF * level / problem.leak


def _enclose(problem: Problem, rough: Answer) -> Answer:
    """Bracket the error itself, which is the value of the model that pays the advantages.

    From above by the best policy with advantages rounded up, and from below by that same policy
    with them rounded down. These numbers are tiny, so their own rounding hardly counts.
    """
    advantage, error = advantages(problem.rows, problem.leak, rough.values, problem.mixed)
    error += problem.reward_error
    above, best = _ceiling(problem.paying(advantage + error), ending_choice(problem, rough.choice))
    chain = Problem(best.system.chain, problem.leak, problem.ends)
    loss = (error - advantage)[best.choice[problem.rows.live]]
    below = -_ceiling(chain.paying(loss), chain.rows.first_pair[:-1], best.system)[0]
    width = (above - below).max()
    if not width < math.inf:
        return Answer(rough.values + best.values, best.choice, math.inf)
    values = rough.values + (above + below) / 2
    rounding = 2 * ROUNDOFF * (abs(values).max() + abs(above).max())
    return Answer(values, best.choice, float(width / 2 + rounding) * SAFETY)


def _ceiling(
    problem: Problem, choice: Indices, system: LinearSystem | None = None
) -> tuple[Floats, Round]:
    """Values that no backup would raise, which are therefore at least the optimal ones.

    They come from solving with a bonus on every step that outweighs the residual.
    """
    last, bonus = policy_iteration(problem, choice, system), 0.0
    for _ in range(6):
        step = backup(problem, last.values)
        if step.high + step.rounding <= 0:
            return last.values, last
        bonus = 4 * max(bonus, step.high + step.rounding)
        last = policy_iteration(problem.paying(problem.rows.reward + bonus), *last[:2])
    return np.full(len(last.values), math.inf), last

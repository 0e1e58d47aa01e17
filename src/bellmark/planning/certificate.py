"""Turning an estimate of the optimal values into an answer with a proved bound.

Nothing here trusts the method that made the estimate. Both the optimal values and those of the
returned policy lie within the bound, rounding included.
"""

import math
from typing import NamedTuple

import numpy as np

from bellmark.core.arrays import Floats, Indices
from bellmark.core.errors import BellmarkError
from bellmark.planning.backup import (
    ROUNDOFF,
    SAFETY,
    Backup,
    Problem,
    advantages,
    backup,
    gamma_doubt,
)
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
    evaluated: Round | None = None  # the policy that has these values, if there is one


def certify(problem: Problem, estimate: Estimate, tolerance: float) -> Answer:
    """The answer that one backup proves, or where that is too loose, a refined one."""
    step, evaluated = estimate.backup, estimate.evaluated
    check_range(step.rounding / (problem.leak or 1))
    answer, wanted = _from_residual(problem, step), _wanted(problem, step, tolerance)
    if answer.bound <= wanted:
        return answer
    if evaluated and step.change > 2 * step.rounding:  # an iterative solver stopped too soon
        correction = evaluated.system.values(step.residual[:-1][problem.rows.live])
        polished = _from_residual(problem, backup(problem, step.values + correction))
        if polished.bound <= wanted:
            return polished
    choice = evaluated.choice if evaluated else ending_choice(problem, step.choice)
    system = evaluated.system if evaluated else None
    if evaluated and len(problem.rows.reward) == len(evaluated.system.chain.reward):
        answer = min(answer, _from_elimination(problem, evaluated), key=_bound)
    if answer.bound == math.inf:
        answer = answer._replace(choice=choice)
    for _ in range(3):
        if answer.bound <= wanted:
            break
        system = system or LinearSystem(problem.rows.following(choice), problem.leak)
        previous, refined = answer, _enclose(problem, answer.values, choice, system, wanted)
        answer = min(previous, refined, key=_bound)
        moved = abs(refined.values - previous.values).max()
        repeats = refined.choice is choice and moved < 100 * refined.bound  # the same again
        if repeats or not answer.bound < previous.bound / 8:
            break
        choice, system = refined.choice, system if refined.choice is choice else None
    return answer


def overflowing() -> np.errstate:
    """A poor policy's values may overflow on the way. `check_range` refuses an answer that does."""
    return np.errstate(over="ignore", invalid="ignore")


def check_range(rounding: float) -> None:
    if not rounding < 1e280:
        raise BellmarkError(
            "The values are too large for float64. Scale the rewards down, or lower gamma."
        )


def _bound(answer: Answer) -> float:
    return answer.bound


def _from_elimination(problem: Problem, only: Round) -> Answer:
    """With no choice to make, elimination's own accuracy is a bound, however long episodes last."""
    rows, system = problem.rows, only.system
    error = system.relative_error(problem.mixed)
    if error > 0.01:
        return Answer(only.values, only.choice, math.inf)
    sizes = system.values(error * abs(rows.reward) + problem.reward_error)
    if problem.leak:
        sizes += system.values(gamma_doubt(problem.leak) * abs(only.values[:-1][rows.live]))
    return Answer(only.values, only.choice, 1.1 * float(sizes.max()))


def _from_residual(problem: Problem, step: Backup) -> Answer:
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
        bound = ((step.high - step.low) / 2 + step.rounding) / problem.leak + _floor(problem, step)
    return bound * SAFETY if bound >= 0 else math.inf


def settled(problem: Problem, step: Backup, tolerance: float) -> bool:
    """Whether the bound is met, or sweeping has done all that it can to meet it."""
    change = step.change if problem.ends else step.high - step.low
    if change <= step.rounding:
        return True
    bound = residual_bound(problem, step)
    unprovable = bound == math.inf and change <= tolerance * 1e-4
    return bound <= _wanted(problem, step, tolerance) or unprovable


def most_steps(problem: Problem, least_value: float, residual: float) -> float:
    """A bound on the discounted length of episodes under any policy worth considering.

    If every step costs at least c, then prize - value falls by c - residual a step, down to 0.
    """
    steps = 1 / problem.leak if problem.leak else math.inf
    if steps > 2000:
        cost, prize = problem.step_cost
        if cost > 2 * residual:
            steps = min(steps, max((prize - least_value) / (cost - residual), 1))
        elif problem.acyclic:
            steps = min(steps, problem.acyclic[1])
    return steps


def _wanted(problem: Problem, step: Backup, tolerance: float) -> float:
    """The tolerance or, where that is out of reach, something near the best that is in reach."""
    floor = _floor(problem, step)
    return tolerance if floor < tolerance else 4 * floor


def _floor(problem: Problem, step: Backup) -> float:
    """What doubt about gamma does to the shift of a model with no ending. No work removes it."""
    return 0.0 if problem.ends else gamma_doubt(problem.leak) * step.change / problem.leak**2


def _enclose(
    problem: Problem, rough: Floats, choice: Indices, system: LinearSystem, wanted: float
) -> Answer:
    """Bracket the error itself, which is the value of the model that pays the advantages.

    From above by the best policy with advantages rounded up, and from below by one policy with
    them rounded down. These numbers are tiny, so their own rounding hardly counts. The given policy
    is kept if it will do, since among ties the other one prefers to dawdle.
    """
    advantage, error = advantages(problem.rows, problem.leak, rough, problem.mixed)
    error += problem.reward_error
    above, best = _ceiling(problem.paying(advantage + error), choice, system)
    if above[0] == math.inf and problem.step_cost[0] >= 0:  # nothing beats the best ending's prize
        above = np.append(problem.step_cost[1] * problem.rows.live, 0) - rough
    answers = []
    for policy, equations in (choice, system), best[:2]:
        loss = (error - advantage)[policy[problem.rows.live]]
        chain = Problem(equations.chain.paying(loss), problem.leak, problem.ends)
        below = -_ceiling(chain, chain.rows.first_pair[:-1], equations)[0]
        answers.append(_between(rough, below, above, policy, wanted))
        if answers[-1].bound <= wanted or best.system is system:
            break
    return min(answers, key=_bound)


def _between(rough: Floats, below: Floats, above: Floats, choice: Indices, wanted: float) -> Answer:
    """Values whose error lies in a known range: left alone, unless moving them gains much."""
    unmoved = float(max(above.max(), -below.min())) * SAFETY
    if unmoved == math.inf:
        return Answer(rough, choice, unmoved)
    values = rough + (above + below) / 2
    bound = ((above - below).max() / 2 + 2 * ROUNDOFF * (abs(values).max() + unmoved)) * SAFETY
    if unmoved <= min(wanted, 8 * bound):
        return Answer(rough, choice, unmoved)
    return Answer(values, choice, float(bound))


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
        paid = problem.paying(problem.rows.reward + bonus)
        last = policy_iteration(paid, last.choice, last.system, enough=bonus / 2)
    return np.full(len(last.values), math.inf), last

"""When training pauses to be scored. Costs are estimated from sizes, never from the clock."""

import math

from bellmark.core.errors import check_count
from bellmark.experiments.limits import MOST_CHECKPOINTS
from bellmark.experiments.yardsticks import Yardsticks, is_family
from bellmark.learning.budget import Budget
from bellmark.learning.plan import Plan

FEWEST, MOST = 4, 40
EARLY = 8  # of the MOST
SAMPLED = 10  # checkpoints of a black box
SCORING_SHARE = 0.06  # of the cost of training
# Costs, in steps of training.
FREE = 8_000_000  # for a whole arm: too little to notice
LONG_WAIT = 200_000_000  # the same: a second or two
PER_PAIR, PER_OUTCOME, PER_POLICY, PER_CALL = 0.5, 4, 100, 10_000
STOP_RESOLUTION = 0.005


def check_asked(count: object) -> int | None:
    return None if count is None else check_count("checkpoints", count, 1, MOST_CHECKPOINTS)


def evenly(amount: int, count: int) -> tuple[int, ...]:
    """`count` points that end at `amount`, or every whole number up to it if that is fewer."""
    return tuple(sorted({-(-amount * at // count) for at in range(1, count + 1)}))


def by_default(truth: Yardsticks, plan: Plan, seeds: int) -> tuple[int, ...]:
    """The default budget is ample, and learning may be over by the first of its even points."""
    count, amount = _affordable(truth, plan, seeds), plan.budget.amount
    if count < MOST or not plan.budget.is_default:
        return evenly(amount, count)
    even = evenly(amount, MOST - EARLY)
    return tuple(sorted({*even, *(-(-even[0] // 2**at) for at in range(1, EARLY + 1))}))


def _affordable(truth: Yardsticks, plan: Plan, seeds: int) -> int:
    """How many checkpoints can be scored for a small share of what training costs."""
    mdp, budget = truth.mdp, plan.budget
    cost = PER_POLICY + PER_PAIR * mdp.n_pairs + PER_OUTCOME * mdp.n_outcomes
    if is_family(plan.problem):
        cost += PER_CALL
    training = budget.amount * _steps_per_unit(truth, budget)
    if FEWEST * cost > training + LONG_WAIT / seeds:
        return FEWEST // 2
    allowed = SCORING_SHARE * training + FREE / seeds
    return min(max(int(allowed / cost), FEWEST), MOST)


def stop_checks(truth: Yardsticks, budget: Budget) -> tuple[int, ...]:
    """Where to ask whether a policy is optimal: often at first, then each time 0.5% further on."""
    least = math.ceil(truth.mdp.n_pairs / 10 / _steps_per_unit(truth, budget))
    checks = [0]
    while checks[-1] < budget.amount:
        gap = max(1, least, int(STOP_RESOLUTION * checks[-1]))
        checks.append(min(checks[-1] + gap, budget.amount))
    return tuple(checks[1:])


def _steps_per_unit(truth: Yardsticks, budget: Budget) -> float:
    return 1 if budget.unit == "steps" else max(1, truth.optimum["length"])

"""When training pauses to be scored. Costs are estimated from sizes, never from the clock."""

import math

from bellmark.core.errors import check_count
from bellmark.experiments.yardsticks import Yardsticks, is_family
from bellmark.learning.budget import Budget
from bellmark.learning.plan import Plan

FEWEST, MOST = 4, 40
MOST_POINTS = 100_000_000  # numbers kept for the curves of one arm
SAMPLED = 10  # checkpoints of a black box
SCORING_SHARE = 0.06  # of the cost of training
# Costs, in steps of training.
FREE = 8_000_000  # for a whole arm: too little to notice
PER_PAIR, PER_OUTCOME, PER_POLICY, PER_CALL = 0.5, 4, 100, 10_000
STOP_RESOLUTION = 0.005


def check_asked(count: object, numbers_each: int) -> int:
    """A count of checkpoints that the user chose, where each keeps `numbers_each` numbers."""
    return check_count("checkpoints", count, 1, max(min(MOST_POINTS // numbers_each, 10_000), 1))


def evenly(amount: int, count: int) -> tuple[int, ...]:
    """`count` points that end at `amount`, or every whole number up to it if that is fewer."""
    return tuple(sorted({-(-amount * at // count) for at in range(1, count + 1)}))


def affordable(truth: Yardsticks, plan: Plan, seeds: int) -> int:
    """How many checkpoints can be scored for a small share of what training costs."""
    mdp, budget = truth.mdp, plan.budget
    cost = PER_POLICY + PER_PAIR * mdp.n_pairs + PER_OUTCOME * mdp.n_outcomes
    if is_family(plan.problem):
        cost += PER_CALL
    allowed = SCORING_SHARE * budget.amount * _steps_per_unit(truth, budget) + FREE / seeds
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

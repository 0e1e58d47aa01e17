"""How large an experiment may be. Larger ones are refused before any of the work is done."""

from collections.abc import Sequence

from bellmark.core.errors import BellmarkError
from bellmark.experiments.yardsticks import is_family
from bellmark.learning.plan import Plan
from bellmark.learning.workers import MOST_BYTES
from bellmark.model.mdp import MDP

MOST_ARMS = 10_000
MOST_PROBLEMS = 1_000
MOST_CHECKPOINTS = 10_000
# Bytes, roughly.
FIGURES, CURVE_POINT = 200, 56  # of a seed
TABLE_ENTRY, OUTCOME, MEMBER = 20, 24, 3_000


def check_arm_count(count: int) -> None:
    if count > MOST_ARMS:
        raise BellmarkError(
            f"That makes {count:,} arms, and the limit is {MOST_ARMS:,}. Give fewer values."
        )


def check_memory(needed: float, what: str, fewer: str) -> None:
    if needed > MOST_BYTES:
        raise BellmarkError(
            f"{what} would take about {needed / 2**30:,.0f} GiB, and the limit is "
            f"{MOST_BYTES // 2**30} GiB. Use fewer {fewer}."
        )


def check_run(plans: Sequence[Plan], learners: int, seeds: int, checkpoints: int) -> None:
    """`plans` has one for each problem."""
    needed = 0.0
    for plan in plans:
        entries = plan.task.n_states * plan.task.n_actions
        of_a_seed = FIGURES + CURVE_POINT * checkpoints + entries / 8
        needed += learners * (seeds * of_a_seed + TABLE_ENTRY * entries)
        if is_family(plan.problem):
            needed += seeds * (MEMBER + model_bytes(plan.problem))
    check_memory(needed, "The results of this run", "seeds, arms or checkpoints")


def model_bytes(problem: object) -> int:
    return OUTCOME * problem.n_outcomes if isinstance(problem, MDP) else 0

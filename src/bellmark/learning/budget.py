"""How long each seed trains."""

from dataclasses import dataclass
from typing import Literal

from bellmark.core.errors import BellmarkError, check_count
from bellmark.learning.learner import Learner
from bellmark.model.black_box import BlackBox
from bellmark.model.mdp import MDP

MOST = 10**12
BLACK_BOX_STEPS = 50_000
MOST_LEAST_STEPS = 500_000  # how far a learner's own need can raise its default


@dataclass(frozen=True)
class Budget:
    unit: Literal["episodes", "steps"]
    amount: int
    is_default: bool = False


def stated_budget(episodes: object, steps: object) -> Budget | None:
    if episodes is not None and steps is not None:
        raise BellmarkError("Give the budget in episodes or in steps, not in both.")
    if episodes is not None:
        return Budget("episodes", check_count("episodes", episodes, 1, MOST))
    return None if steps is None else Budget("steps", check_count("steps", steps, 1, MOST))


def default_budget(problem: MDP | BlackBox, learner: Learner) -> Budget:
    if isinstance(problem, BlackBox):
        return Budget("steps", BLACK_BOX_STEPS, is_default=True)
    least = min(learner.least_steps_a_pair * problem.n_pairs, MOST_LEAST_STEPS)
    return Budget("steps", max(default_steps(problem) // learner.step_cost(), least, 1), True)


def default_steps(mdp: MDP) -> int:
    """15,000 steps a pair up to 4 million; then 1,000 a pair up to 40 million.

    Undiscounted, it is 4,000 a pair: every value must take in the whole way to an ending.
    """
    each = 1_000 if mdp.gamma < 1 else 4_000
    return min(15_000 * mdp.n_pairs, max(4_000_000, min(each * mdp.n_pairs, 40_000_000)))

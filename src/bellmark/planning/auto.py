import numpy as np

from bellmark.model.structure import search_back
from bellmark.planning.backup import Problem, backup
from bellmark.planning.certificate import Estimate
from bellmark.planning.policy_iteration import ending_choice, policy_iteration


def estimate(problem: Problem, tolerance: float) -> Estimate:
    if not problem.leak and search_back(problem.rows)[1].min() < 0:
        raise CannotEndError
    first = backup(problem, np.zeros(problem.rows.n_states + 1)).choice
    last = policy_iteration(problem, ending_choice(problem, first))
    return Estimate(last.values, last.backup, "policy-iteration")


class CannotEndError(Exception):
    """With no leak, some state has no way to the end."""

"""Random problems, for testing and timing (Archibald, McKinnon and Thomas, 1995)."""

import numpy as np

from bellmark.core.errors import BellmarkError, check_count
from bellmark.model.mdp import MDP
from bellmark.sources.arrays import from_arrays
from bellmark.worlds.world import world

MOST_TRANSITIONS = 200_000_000


@world("A random problem of any size")
def garnet(states: int = 100, actions: int = 4, successors: int = 5, seed: int = 0) -> MDP:
    """Each pair draws its successors (with replacement), their chances, and a reward below 1."""
    from scipy import sparse

    states, actions = check_count("states", states), check_count("actions", actions)
    successors = check_count("successors", successors)
    if (size := states * actions * successors) > MOST_TRANSITIONS:
        raise BellmarkError(f"That is {size:,} transitions, and the limit is {MOST_TRANSITIONS:,}.")
    generator = np.random.default_rng(check_count("seed", seed, 0))
    arrivals = generator.integers(states, size=size, dtype=np.int32)
    chances = generator.dirichlet(np.ones(successors), states * actions).ravel()
    first = np.arange(0, size + 1, successors, dtype=np.int32)
    P = sparse.csr_array((chances, arrivals, first), (states * actions, states))
    P.sum_duplicates()
    return from_arrays(P, generator.random((states, actions)))

"""The linear equations of one policy, solved in whichever way its graph makes cheapest."""

from functools import cached_property
from typing import Any

import numpy as np

from bellmark.core.arrays import Floats
from bellmark.core.threads import interruptibly
from bellmark.model.rows import Rows
from bellmark.planning.elimination import (
    Factors,
    backward,
    elimination_order,
    factor,
    forward,
    visits,
)

CHEAP_WORK = 3e7  # multiplications that take less time than importing SciPy
KRYLOV_PRECISION = 1e-11


def solving_cost(elimination_work: float, outcomes: int) -> float:
    return min(elimination_work, 300 * outcomes) + 15 * outcomes + 1e5


class LinearSystem:
    """x = b + (1 - leak) P x, for a chain that is sure to end or has a leak.

    Narrow graphs are eliminated here. Wide ones try BiCGSTAB, which suits chains that mix fast,
    for about as long as SuperLU would take, and then SuperLU. Callers verify what they get.
    """

    def __init__(self, chain: Rows, leak: float) -> None:
        self.chain, self.leak = chain, leak
        self._graph = chain.first_edge, chain.successor.copy()
        self._order, self.work = elimination_order(*self._graph)
        self._narrow = self.work <= CHEAP_WORK + 300 * len(chain.successor)
        self._patience = int(min(self.work / (300 * len(chain.successor) + 1), 20_000))

    @property
    def cost(self) -> float:
        """Roughly the time to solve, in outcomes that a sweep could read meanwhile."""
        return solving_cost(self.work, len(self.chain.successor))

    def values(self, reward: Floats) -> Floats:
        """(S + 1,) the expected total of a reward given for each of the chain's pairs."""
        by_state = np.zeros(self.chain.n_states + 1)
        by_state[:-1][self.chain.live] = reward
        if self._narrow:
            by_state[:-1] = backward(self._factors, forward(self._factors, by_state))
        else:
            by_state[:-1] = self._solve_wide(by_state[:-1], "N")
        return by_state

    def visits(self, start: Floats) -> Floats:
        """(S,) the expected, discounted number of visits to each state."""
        if self._narrow:
            return visits(self._factors, start.copy())
        return np.maximum(self._solve_wide(start, "T"), 0)

    @cached_property
    def _factors(self) -> Factors:
        count, probability = self.chain.n_states, self.chain.probability.copy()
        room = len(probability) + 2 * count + int(3 * (count * self.work) ** 0.5)
        while True:
            factors, roundings = factor(*self._graph, probability, self.leak, self._order, room)
            if roundings >= 0:
                return factors
            room *= 4

    def _solve_wide(self, right: Floats, transposed: str) -> Floats:
        from scipy.sparse.linalg import bicgstab

        matrix = self._matrix.T if transposed == "T" else self._matrix
        scale = abs(right).max()
        if not scale:
            return right
        for first_guess in (None, np.cos(np.arange(len(right)))):  # the second, after a breakdown
            if self._patience >= 20:
                solution, failed = bicgstab(
                    matrix,
                    right / scale,
                    first_guess,
                    rtol=KRYLOV_PRECISION,
                    maxiter=self._patience,
                )
                if not failed:
                    return solution * scale
                self._patience *= failed < 0
        self._patience = 0
        return self._superlu.solve(right, transposed)

    @cached_property
    def _matrix(self) -> Any:
        from scipy import sparse

        chain, count = self.chain, self.chain.n_states
        owner = chain.per_outcome(np.flatnonzero(chain.live))
        moving = (1 - self.leak) * chain.probability * (chain.successor != owner)
        diagonal = np.where(chain.live, self.leak + np.bincount(owner, moving, count), 1)
        first, successor = (indices.astype(np.int32) for indices in self._graph)
        moves = sparse.csr_array((moving, successor, first), shape=(count, count + 1))
        return (sparse.diags_array(diagonal) - moves[:, :count]).tocsr()

    @cached_property
    def _superlu(self) -> Any:
        from scipy.sparse.linalg import splu

        # The matrix is diagonally dominant, so it needs no pivoting.
        return interruptibly(lambda: splu(self._matrix.tocsc(), "COLAMD", diag_pivot_thresh=0))

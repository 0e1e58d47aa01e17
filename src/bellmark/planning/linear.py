"""The linear equations of one policy, solved in whichever way its graph makes cheapest."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from bellmark.core.arrays import Floats
from bellmark.core.threads import interruptibly
from bellmark.model.rows import Rows
from bellmark.model.structure import phases
from bellmark.planning.elimination import (
    Factors,
    backward,
    elimination_order,
    factor,
    forward,
    relative_error,
    visits,
)
from bellmark.planning.krylov import bicgstab
from bellmark.planning.visits import pushed_visits

CHEAP_WORK = 3e7  # multiplications that take less time than importing SciPy
MOST_WORK = 1e11  # minutes of elimination
KRYLOV_PRECISION = 1e-11
MOST_ROUNDING = 1e-4  # of a residual, as a share of the reward; past it, elimination is needed
MOST_LAPS = 100
TRIAL = 20  # steps of BiCGSTAB that any wide chain gets, and gets again while they gain much


def length(vector: Floats) -> float:
    return math.sqrt(np.einsum("s,s", vector, vector))  # einsum starts no threads of BLAS


def solving_cost(elimination_work: float, outcomes: int) -> float:
    return min(elimination_work, 300 * outcomes) + 15 * outcomes + 1e5


class LinearSystem:
    """x = b + (1 - leak) P x, for a chain that is sure to end or has a leak.

    Narrow graphs are eliminated here. Wide ones try BiCGSTAB, which suits chains that mix fast,
    for about as long as SuperLU would take, and then SuperLU. Callers verify what they get.
    `uses` is roughly how many solutions will be asked for, all of which one factoring would serve.
    """

    def __init__(self, chain: Rows, leak: float, uses: int = 1) -> None:
        self.chain, self.leak = chain, leak
        self._graph = chain.first_edge, chain.successor.copy()
        self._order, self.work = elimination_order(*self._graph)
        self._wide = self.work > CHEAP_WORK + 300 * len(chain.successor)
        width = (self.work / chain.n_states) ** 0.5
        steps = min(3 * width**3 / (len(chain.successor) + 1) / uses, 20_000)
        crosses = steps * width > 3 * chain.n_states  # news moves by a state in each step
        self._patience = max(int(steps) * crosses, TRIAL)

    @property
    def cost(self) -> float:
        """Roughly the time to solve, in outcomes that a sweep could read meanwhile."""
        return solving_cost(self.work, len(self.chain.successor))

    def values(self, reward: Floats, guess: Floats | None = None) -> Floats:
        """(S + 1,) the expected total of a reward given for each of the chain's pairs."""
        by_state = np.zeros(self.chain.n_states + 1)
        by_state[:-1][self.chain.live] = reward
        found = self._solve_wide(by_state[:-1], False, guess)
        if found is None:
            factors = self._eliminated[0]
            found = backward(factors, forward(factors, by_state))
        by_state[:-1] = found
        return by_state

    def visits(self, start: Floats) -> Floats:
        """(S,) the expected, discounted number of visits to each state."""
        if self._wide and phases(self.chain)[0] > 1:  # Krylov methods are slow round a clock
            pushed, whole = pushed_visits(self.chain, 1 - self.leak, start, MOST_LAPS)
            if whole:
                return pushed
        found = self._solve_wide(start.copy(), True, None)
        return visits(self._eliminated[0], start.copy()) if found is None else found

    def relative_error(self, mixed: int) -> float:
        """Of `values`, for a positive reward, if each row came with `mixed` roundings in it."""
        if self._wide:
            return np.inf
        return relative_error(self._eliminated[1] + mixed * self.chain.n_states)

    @cached_property
    def _eliminated(self) -> tuple[Factors, float]:
        count, probability = self.chain.n_states, self._chances
        room = len(probability) + 2 * count + int(3 * (count * self.work) ** 0.5)
        while True:
            arguments = *self._graph, probability, self.leak, self._order, room
            quick = self.work < CHEAP_WORK
            factors, roundings = factor(*arguments) if quick else interruptibly(factor, *arguments)
            if roundings >= 0:
                return factors, roundings
            room *= 4

    def _solve_wide(self, right: Floats, transposed: bool, guess: Floats | None) -> Floats | None:
        """None where the states are to be eliminated after all."""
        if not self._wide:
            return None
        if not (scale := abs(right).max()):
            return right
        if self._patience:
            start = np.zeros(len(right) + 1) if guess is None else guess / scale
            if (found := self._iterate(right / scale, transposed, start)) is not None:
                return found * scale
        self._patience, self._wide = 0, self._superlu is not None
        return self._superlu.solve(right, transposed) if self._wide else None

    def _iterate(self, right: Floats, transposed: bool, x: Floats) -> Floats | None:
        """With no ending, the level of the values is taken out, as it alone is slow to settle."""
        live, leak = self.chain.live, self.leak
        endless = not transposed and np.append(live, False)[self.chain.successor].all()
        pull = 1 / live.sum() if endless else 0.0
        x[:-1] -= pull * x.sum() / (1 + leak) * live
        target = KRYLOV_PRECISION * length(right)
        arguments = (*self._graph, self._chances), leak, pull, transposed, right, x, target
        while True:
            before, after = interruptibly(bicgstab, *arguments, self._patience)
            rounding = 1e-15 * length(x)
            if rounding > MOST_ROUNDING * length(right) and self.work < MOST_WORK:
                return None
            if after <= 2 * target + 10 * rounding < np.inf:
                return x[:-1] + pull * x.sum() / leak * live if endless else x[:-1]
            if not after < before / 30:
                return None

    @cached_property
    def _chances(self) -> Floats:
        """Writable, as the kernels are compiled for."""
        return self.chain.probability.copy()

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
        """None if episodes are so long that SuperLU's subtractions leave too few digits."""
        from bellmark.planning.superlu import SuperLU

        try:
            solver = SuperLU(self._matrix)
        except RuntimeError:  # singular, as far as it can tell
            return None
        steps = solver.solve(np.ones(self.chain.n_states))
        accurate = steps.min() > 0 and steps.max() < 1e12
        return solver if accurate or self.work > MOST_WORK else None

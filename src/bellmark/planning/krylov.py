"""BiCGSTAB (van der Vorst, 1992) on one policy's chain, compiled whole.

SciPy's takes its first residual as the shadow, which breaks down on a single start and on a uniform
one. It also holds the interpreter's lock, and on modest systems spends most of its time in Python.
"""

from typing import TypeAlias

import numpy as np

from bellmark.core.arrays import Floats, Indices
from bellmark.core.compiled import inline, kernel
from bellmark.model.rows import ONE, span

Moves: TypeAlias = tuple[Indices, Indices, Floats]  # by state: first, successor, chance
GOLDEN = 0.6180339887498949


@kernel(fastmath={"contract", "reassoc"})
def bicgstab(
    moves: Moves,
    leak: float,
    pull: float,
    transposed: bool,
    right: Floats,
    x: Floats,
    target: float,
    most: int,
) -> tuple[float, float]:
    """Improve (S + 1,) `x` toward x + pull * sum(x) = right + (1 - leak) P x, with 0 at the end.

    It takes up to `most` steps. Returns the residual's length before and after, worked out afresh.
    """
    count, work = len(x) - 1, np.zeros((5, len(x)))
    residual, direction, moved, turned, shadow = work[0], work[1], work[2], work[3], work[4]
    _apply(moves, leak, pull, transposed, x, turned)
    for state in range(count):
        residual[state], shadow[state] = right[state] - turned[state], state * GOLDEN % 1 - 0.3
    at_first, rho, alpha, omega = _dot(residual, residual), 1.0, 1.0, 1.0
    for _ in range(most):
        before, rho = rho, _dot(shadow, residual)
        beta = rho / before * alpha / omega
        for at in range(count):
            direction[at] = residual[at] + beta * (direction[at] - omega * moved[at])
        _apply(moves, leak, pull, transposed, direction, moved)
        alpha = rho / _dot(shadow, moved)
        if not abs(alpha) < np.inf:
            break
        _advance(x, residual, alpha, direction, moved)
        _apply(moves, leak, pull, transposed, residual, turned)
        omega = _dot(turned, residual) / (_dot(turned, turned) + 1e-300)
        _advance(x, residual, omega, residual, turned)
        if not _dot(residual, residual) > target * target:
            break
    _apply(moves, leak, pull, transposed, x, residual)
    for at in range(count):
        residual[at] -= right[at]
    return at_first**0.5, _dot(residual, residual) ** 0.5


@inline
def _dot(one: Floats, other: Floats) -> float:
    total = 0.0
    for at in range(len(one)):
        total += one[at] * other[at]
    return total


@inline
def _advance(x: Floats, residual: Floats, size: float, step: Floats, effect: Floats) -> None:
    for at in range(len(x)):
        x[at] += size * step[at]
        residual[at] -= size * effect[at]


@kernel(_nrt=False, fastmath={"contract"})
def _apply(
    moves: Moves, leak: float, pull: float, transposed: bool, x: Floats, out: Floats
) -> None:
    """On differences, as the backup works, so that every row counts as summing to exactly 1."""
    (first, successor, chance), count, level = moves, np.uint64(len(x) - 1), 0.0
    for state in range(count if pull else np.uint64(0)):
        level += pull * x[state]
    for state in range(count):
        out[state] = leak * x[state] + level if first[state] < first[state + ONE] else x[state]
    for state in range(count):
        own, leaving = x[state], 0.0
        if transposed:
            for edge in span(first, state):
                flow = own * chance[edge] * (successor[edge] != state)
                out[successor[edge]] -= (1 - leak) * flow
                leaving += flow
        else:
            for edge in span(first, state):
                leaving += chance[edge] * (own - x[successor[edge]])
        out[state] += (1 - leak) * leaving
    out[count] = 0.0

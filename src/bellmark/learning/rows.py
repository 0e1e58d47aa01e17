"""Operations on one state's row of action values, in which a forbidden action is -inf."""

import math
from typing import Any

import numpy as np

from bellmark.core.arrays import Floats
from bellmark.core.compiled import inline
from bellmark.learning.engine.intrinsics import bits_at_least, count_bits, narrow_largest, select
from bellmark.learning.engine.native import NARROW

ANY_ALLOWED = -np.finfo(np.float64).max  # a floor that only forbidden actions fall below
DRAW_BITS = np.uint64(32)
LAST_DRAW = np.uint64(2**32 - 1)

_NTH_SET_BIT = np.argsort(
    ~np.arange(2**NARROW)[:, None] >> np.arange(NARROW) & 1, axis=1, kind="stable"
).astype(np.uint8)


@inline
def largest(row: Floats) -> float:
    if len(row) <= NARROW:
        return narrow_largest(row)
    best = row[0]
    for action in range(1, len(row)):
        best = best if best > row[action] else row[action]
    return best


@inline
def smaller(left: float, right: float) -> float:
    """`min` in one instruction, without its care for NaN."""
    return left if left < right else right


@inline
def mean_allowed(row: Floats) -> float:
    total, count = 0.0, 0
    for action in range(len(row)):
        allowed = row[action] >= ANY_ALLOWED
        total += select(allowed, row[action], 0.0)
        count += allowed
    return total / count


@inline
def pick(row: Floats, floor: float, draw: Any) -> Any:
    """One of the actions worth at least `floor`: a 32-bit `draw` spreads evenly over them."""
    if len(row) <= NARROW:
        candidates = bits_at_least(row, floor)
        return np.uint32(_NTH_SET_BIT[candidates, draw * count_bits(candidates) >> DRAW_BITS])
    count = np.uint64(0)
    for action in range(len(row)):
        count += np.uint64(row[action] >= floor)
    skip = np.int64(draw * count >> DRAW_BITS)
    for action in range(len(row)):
        skip -= row[action] >= floor
        if skip < 0:
            return np.uint32(action)
    return np.uint32(0)


@inline
def softmax(row: Floats, temperature: float, chances: Floats) -> None:
    """Fill `chances` in proportion to exp(row / temperature)."""
    best, total = largest(row), 0.0
    for action in range(len(row)):
        chances[action] = math.exp((row[action] - best) / temperature)
        total += chances[action]
    for action in range(len(row)):
        chances[action] /= total


@inline
def sample(chances: Floats, uniform: float) -> Any:
    """The action at `uniform` along the cumulative chances; never one of chance 0."""
    chosen = 0
    for action in range(len(chances)):
        chosen = select((uniform >= 0.0) & (chances[action] > 0.0), action, chosen)
        uniform -= chances[action]
    return np.uint32(chosen)

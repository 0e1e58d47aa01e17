"""Operations on one state's row of action values, in which a forbidden action is -inf."""

from typing import Any

import numpy as np

from bellmark.core.arrays import Floats
from bellmark.core.compiled import inline
from bellmark.learning.engine.intrinsics import count_bits, select
from bellmark.learning.engine.native import NARROW
from bellmark.learning.engine.vectors import bits_at_least, exponentials, largest

ANY_ALLOWED = -np.finfo(np.float64).max  # a floor that only forbidden actions fall below
DRAW_BITS = np.uint64(32)
LAST_DRAW = np.uint64(2**32 - 1)

_ONE = np.uint64(1)
_NTH_SET_BIT = np.argsort(
    ~np.arange(2**NARROW)[:, None] >> np.arange(NARROW) & 1, axis=1, kind="stable"
).astype(np.uint8)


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
    skip = draw * count >> DRAW_BITS
    for first in range(0, len(row), 64):
        candidates = bits_at_least(row[first : first + 64], floor)
        if skip < count_bits(candidates):
            for _ in range(skip):
                candidates &= candidates - _ONE
            return np.uint32(first + np.int64(count_bits(~candidates & candidates - _ONE)))
        skip -= count_bits(candidates)
    return np.uint32(0)


@inline
def softmax(row: Floats, temperature: float, weights: Floats) -> float:
    """Fill `weights` in proportion to exp(row / temperature), and return their total."""
    exponentials(row, largest(row), 1.0 / temperature, weights)
    total = 0.0
    for action in range(len(row)):
        total += weights[action]
    return total


@inline
def sample(weights: Floats, place: float) -> Any:
    """The action at `place` along the cumulative weights; never one of weight 0."""
    chosen, before = 0, 0.0
    for action in range(len(weights)):
        chosen = select((before <= place) & (weights[action] > 0.0), action, chosen)
        before += weights[action]
    return np.uint32(chosen)

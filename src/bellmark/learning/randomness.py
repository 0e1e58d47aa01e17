"""A random stream for each seed, which depends on the root seed and the seed's number alone."""

import math
from enum import IntEnum
from typing import Any

import numpy as np

from bellmark.core.arrays import Array
from bellmark.learning.engine.intrinsics import wide_product
from bellmark.learning.engine.part import Part, PerSeed

ALL_BITS = float(np.nextafter(2.0**64, 0))  # times a chance, the threshold for 64 random bits

# wyrand's constants
_INCREMENT, _SCRAMBLE = np.uint64(0x2D358DCCAA6C78A5), np.uint64(0x8BB84B93962EACC9)


class Stream(IntEnum):
    """The uses of a seed's randomness. Each has its own stream, so none disturbs another."""

    LEARNER = 0
    ENVIRONMENT = 1
    FAMILY = 2
    POLICY = 3


def stream_keys(root: int, numbers: range, stream: Stream) -> Array:
    """One 64-bit key for each of some consecutive seeds."""
    blocks = np.random.Philox(root).advance(numbers.start)  # a block holds a word for each stream
    return blocks.random_raw((len(numbers), len(Stream)))[:, stream]


class Random(Part):
    def __init__(self, root: int, stream: Stream) -> None:
        self.state: Any = PerSeed(lambda numbers: stream_keys(root, numbers, stream), np.uint64)

    def bits(self) -> Any:
        """64 random bits."""
        state = self.state + _INCREMENT
        self.state = state
        high, low = wide_product(state, state ^ _SCRAMBLE)
        return high ^ low

    def uniform(self) -> float:
        """A number in [0, 1)."""
        return float(np.int64(self.bits() >> np.uint64(11))) * 2.0**-53

    def below(self, count: int) -> Any:
        """A whole number in [0, count)."""
        return np.uint32(wide_product(self.bits(), count)[0])

    def normal(self) -> float:
        """A standard normal number, by the Box-Muller transform."""
        radius = math.sqrt(-2.0 * math.log(1.0 - self.uniform()))
        return radius * math.cos(2.0 * math.pi * self.uniform())

    def gamma(self, shape: float) -> float:
        """A gamma number with `shape` of 1 or more, by Marsaglia and Tsang's method."""
        if not 1.0 <= shape < math.inf:  # no draw would ever be accepted
            return math.nan
        centre = shape - 1.0 / 3.0
        while True:
            normal = self.normal()
            cube = (1.0 + normal / math.sqrt(9.0 * centre)) ** 3
            if cube > 0.0:
                limit = 0.5 * normal * normal + centre * (1.0 - cube + math.log(cube))
                if math.log(1.0 - self.uniform()) < limit:
                    return centre * cube

"""Numbering the observations and actions of a Gymnasium environment."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces

from bellmark.core.arrays import Floats
from bellmark.core.errors import BellmarkError
from bellmark.model.labels import Labels

MOST_OBSERVATIONS, MOST_ACTIONS = 20_000_000, 1_000_000


@dataclass(frozen=True)
class Numbering:
    """Observations as numbers from 0, with the last field varying fastest."""

    labels: Labels
    ranges: tuple[range, ...]
    flat: bool  # whether an observation is a plain sequence of its fields

    @classmethod
    def of(cls, space: spaces.Space[Any], names: Sequence[str] = ()) -> "Numbering":
        ranges = _ranges(space)
        count = math.prod(map(len, ranges))
        if count > MOST_OBSERVATIONS:
            raise BellmarkError(
                f"The environment has {count:,} observations, and a table can have at most "
                f"{MOST_OBSERVATIONS:,}."
            )
        if len(names) != len(ranges):
            names = [f"field_{n}" for n in range(len(ranges))] if len(ranges) > 1 else ["state"]
        grids = np.meshgrid(*(np.arange(span.start, span.stop) for span in ranges), indexing="ij")
        columns = {name: grid.ravel() for name, grid in zip(names, grids, strict=True)}
        parts = space.spaces if isinstance(space, spaces.Tuple) else [space]
        flat = all(isinstance(part, spaces.Discrete) for part in parts)
        return cls(Labels("state", columns), ranges, flat)

    def number(self, observation: Any) -> int:
        try:
            if self.flat and len(self.ranges) == 1 and not isinstance(observation, tuple):
                return self.ranges[0].index(int(observation))
            number = 0
            fields = observation if self.flat else _flattened(observation)
            for span, field in zip(self.ranges, fields, strict=True):
                number = number * len(span) + span.index(int(field))
            return number
        except (TypeError, ValueError):
            raise BellmarkError(
                f"The environment gave the observation {observation!r}, which is outside its "
                "observation space."
            ) from None


def action_labels(space: spaces.Space[Any], names: Sequence[str]) -> Labels:
    if not isinstance(space, spaces.Discrete):
        raise BellmarkError(
            f"The environment's actions are {type(space).__name__}, and a table needs Discrete "
            "ones. Wrap it in gymnasium.wrappers.DiscretizeAction, or choose another environment."
        )
    if space.n > MOST_ACTIONS:
        raise BellmarkError(
            f"The environment has {space.n:,} actions, and the limit is {MOST_ACTIONS:,}."
        )
    if len(names) == space.n:
        return Labels.named("action", names)
    return Labels("action", {"action": np.array(_ranges(space)[0])})


def box_bounds(space: spaces.Box) -> Floats:
    """(2, ...) the lows and highs. The largest float32 is a common way to write infinity."""
    bounds = np.array([space.low, space.high], float)
    return np.where(abs(bounds) < 1e30, bounds, np.copysign(np.inf, bounds))


def _ranges(space: spaces.Space[Any]) -> tuple[range, ...]:
    if isinstance(space, spaces.Discrete):
        return (range(int(space.start), int(space.start) + int(space.n)),)
    if isinstance(space, spaces.MultiDiscrete):
        starts, sizes = space.start.ravel().tolist(), space.nvec.ravel().tolist()
        return tuple(range(low, low + size) for low, size in zip(starts, sizes, strict=True))
    if isinstance(space, spaces.Tuple):
        return tuple(span for part in space.spaces for span in _ranges(part))
    raise BellmarkError(
        f"The environment's observations are {type(space).__name__}, and a table needs finitely "
        "many: Discrete, MultiDiscrete or a Tuple of them. Wrap it in "
        "gymnasium.wrappers.FlattenObservation, for a learner with features."
    )


def _flattened(observation: Any) -> list[Any]:
    if isinstance(observation, tuple | list):
        return [field for part in observation for field in _flattened(part)]
    return np.ravel(observation).tolist()

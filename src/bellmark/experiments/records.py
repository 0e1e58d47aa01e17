"""What is kept of each seed. Every array has a row for each seed, so records simply join."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bellmark.core.arrays import Array


@dataclass(frozen=True, eq=False)
class Records:
    """The figures of a range of seeds. NaN marks a figure that a seed lacks."""

    figures: Mapping[str, Array]  # (seeds,) at the end of training
    curves: Mapping[str, Array]  # (seeds, checkpoints)
    masks: Mapping[str, Array]  # (seeds, bytes) packed bits: `greedy` pairs and `visited` states

    @classmethod
    def join(cls, parts: Sequence["Records"]) -> "Records":
        return cls(
            _joined([part.figures for part in parts]),
            _joined([part.curves for part in parts]),
            _joined([part.masks for part in parts]),
        )


def _joined(parts: Sequence[Mapping[str, Array]]) -> dict[str, Array]:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

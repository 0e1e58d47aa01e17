"""What is kept of each seed. Every array has a row for each seed, so records simply join."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from bellmark.core.arrays import Array


@dataclass(frozen=True, eq=False)
class Records:
    """The figures of a range of seeds. NaN marks a figure that a seed lacks."""

    figures: Mapping[str, Array]  # (seeds,) at the end of training
    curves: Mapping[str, Array]  # (seeds, checkpoints)
    # (seeds, bytes) packed bits: `greedy` pairs and `visited` states; and any saved `function`
    masks: Mapping[str, Array]
    tables: Mapping[str, Array] = field(default_factory=dict)  # of the examined seeds, the first

    @classmethod
    def join(cls, parts: Sequence["Records"]) -> "Records":
        return cls(*(_joined([vars(part)[group] for part in parts]) for group in vars(parts[0])))


class Piece(NamedTuple):
    """Some seeds of a job, which is an arm or a winner run again."""

    job: str
    numbers: range
    records: Records
    seconds: float


def _joined(parts: Sequence[Mapping[str, Array]]) -> dict[str, Array]:
    """Row by row in memory, since the layout decides how sums over seeds are rounded."""
    joined = {name: np.concatenate([part[name] for part in parts if part]) for name in parts[0]}
    return {name: np.ascontiguousarray(array) for name, array in joined.items()}

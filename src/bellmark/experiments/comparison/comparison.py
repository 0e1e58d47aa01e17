"""Several learners' scores, side by side."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bellmark.core.arrays import Floats
from bellmark.core.plain import plain
from bellmark.core.statistics import Stat, approximate_mean
from bellmark.core.viewable import Viewable
from bellmark.experiments.comparison.aggregate import Aggregate, aggregate
from bellmark.experiments.comparison.difference import Pair, compare_all


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Comparison(Viewable):
    """Learners side by side, where higher is better. Print it for a report."""

    view = "comparison"

    names: tuple[str, ...]
    runs: tuple[int, ...]  # of each learner, on each problem
    scores: tuple[Stat, ...]  # over runs; a run's score is its mean over the problems
    comparisons: tuple[Pair, ...]
    aggregates: tuple[Aggregate, ...] = ()  # only across several problems
    notes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        from bellmark.views.comparison import comparison_report
        from bellmark.views.text import as_text

        return as_text(comparison_report(self))

    def to_dict(self) -> dict[str, Any]:
        return plain(vars(self))


def compare_tables(
    names: Sequence[str], tables: Sequence[Floats], notes: Sequence[str] = ()
) -> Comparison:
    best = int(np.argmax([table.mean() for table in tables]))
    return Comparison(
        names=tuple(names),
        runs=tuple(map(len, tables)),
        scores=tuple(approximate_mean(table.mean(axis=1)) for table in tables),
        comparisons=tuple(compare_all(dict(enumerate(tables)), best)),
        aggregates=tuple(aggregate(tables)) if tables[0].shape[1] > 1 else (),
        notes=tuple(notes),
    )

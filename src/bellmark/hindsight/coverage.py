"""Which pairs a log supports, and how much of a policy's occupancy falls outside them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bellmark.core.plain import plain
from bellmark.hindsight.judge import Trial

MOST_GAPS = 5


@dataclass(frozen=True, kw_only=True)
class Coverage:
    """How much of a policy's occupancy the log supports."""

    states: int  # from which the log shows a step
    pairs: int  # that it shows
    supported_pairs: int  # that it shows at least `min_count` times
    min_count: int
    # Shares of the policy's discounted occupancy.
    thin: float  # on pairs that are not supported
    outside: float  # on pairs that the judging episodes never show
    unlogged: float  # on pairs that the whole log never shows, or past where it stops
    gaps: tuple[dict[str, Any], ...]  # the logged pairs without support that it leans on most

    def to_dict(self) -> dict[str, Any]:
        return plain(vars(self))


def coverage(trial: Trial, min_count: int) -> Coverage:
    log, visits = trial.split.log, trial.assessment.visits
    count = np.bincount(log.pair, minlength=log.n_pairs)
    total = float(visits.sum() or 1)
    leaning = visits[log.pair_state] * trial.policy * (count < min_count) / total
    gaps = tuple(
        {
            "state": log.states.text(log.pair_state[pair]),
            "action": log.actions.text(log.pair_action[pair]),
            "count": int(count[pair]),
            "occupancy": float(leaning[pair]),
        }
        for pair in np.argsort(-leaning, kind="stable")[: min(MOST_GAPS, np.count_nonzero(leaning))]
    )
    return Coverage(
        states=int(np.count_nonzero(log.per_state(count))),
        pairs=log.n_pairs,
        supported_pairs=int(np.count_nonzero(count >= min_count)),
        min_count=min_count,
        thin=trial.share_beyond(count >= min_count),
        outside=trial.outside,
        unlogged=trial.unknown_steps / total,
        gaps=gaps,
    )

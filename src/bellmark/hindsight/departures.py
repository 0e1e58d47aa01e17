"""Where a policy acts otherwise than the logged behaviour."""

from typing import NamedTuple

import numpy as np

from bellmark.hindsight.judge import Trial

SAME = 1e-6  # probabilities that differ by less are the same
MOST_LISTED = 5


class Departure(NamedTuple):
    state: str
    action: str  # the one whose chance rises the most there
    probability: float
    logged_probability: float
    occupancy: float  # the state's share of the policy's discounted steps


def changed_states(trial: Trial) -> int:
    changed = abs(trial.policy - trial.split.logged) > SAME
    return int(np.count_nonzero(trial.split.log.per_state(changed)))


def departures(trial: Trial) -> tuple[Departure, ...]:
    """Those that change the most steps."""
    log, logged = trial.split.log, trial.split.logged
    share = trial.assessment.visits / (trial.assessment.visits.sum() or 1)
    rise = trial.policy - logged
    steps = share[log.pair_state] * rise * (rise > SAME)
    ranked = np.argsort(-steps, kind="stable")[: np.count_nonzero(steps > 0)]
    firsts = np.sort(np.unique(log.pair_state[ranked], return_index=True)[1])
    return tuple(
        Departure(
            log.states.text(log.pair_state[pair]),
            log.actions.text(log.pair_action[pair]),
            float(trial.policy[pair]),
            float(logged[pair]),
            float(share[log.pair_state[pair]]),
        )
        for pair in ranked[firsts[:MOST_LISTED]]
    )

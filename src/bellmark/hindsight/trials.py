"""The policy to judge, learned or given, with the episodes that had no part in choosing it."""

from contextlib import suppress

import numpy as np

from bellmark.core.arrays import Floats
from bellmark.core.errors import BellmarkError
from bellmark.hindsight.departures import SAME
from bellmark.hindsight.estimate import FEWEST_EPISODES
from bellmark.hindsight.improve import METHODS, improve
from bellmark.hindsight.judge import Split, Trial
from bellmark.sources.log_policy import LaidPolicy


def learned_trial(split: Split, method: str, min_count: int) -> Trial:
    held_out = bool(split.held.any())  # a single episode gives no interval either way
    fit = split.training if held_out else split.whole
    return Trial(split, improve(fit, split.logged, method, min_count), held_out)


def given_trial(split: Split, given: LaidPolicy, min_count: int) -> Trial:
    weights = np.where(given.silent[split.log.pair_state], split.logged, given.weights)
    return Trial(split, weights, held_out=_was_learned_here(split, weights, min_count))


def _was_learned_here(split: Split, weights: Floats, min_count: int) -> bool:
    if split.log.n_episodes < FEWEST_EPISODES or np.allclose(weights, split.logged, atol=SAME):
        return False
    for method in METHODS:
        with suppress(BellmarkError):
            if np.allclose(weights, learned_trial(split, method, min_count).policy, atol=SAME):
                return True
    return False

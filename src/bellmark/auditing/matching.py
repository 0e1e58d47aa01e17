"""Finding the same state, action or pair in two models, by their labels."""

import numpy as np

from bellmark.core.arrays import Indices
from bellmark.model.labels import Labels
from bellmark.model.mdp import MDP


def same_labels(these: Labels, those: Labels) -> Indices:
    """For each of `these`, its number among `those`, or -1."""
    mine, theirs = list(these.columns.values()), list(those.columns.values())
    if len(mine) == len(theirs) and all(map(np.array_equal, mine, theirs)):
        return np.arange(len(these))
    numbers = {text: number for number, text in enumerate(those.texts())}
    return np.array([numbers.get(text, -1) for text in these.texts()])


def same_pairs(this: MDP, that: MDP) -> Indices:
    """For each pair of `this`, its number in `that`, or -1."""
    state = same_labels(this.states, that.states)[this.pair_state]
    action = same_labels(this.actions, that.actions)[this.pair_action]
    keys = np.append(that.pair_state.astype(np.int64) * that.n_actions + that.pair_action, 2**62)
    wanted = state * that.n_actions + action
    found = np.searchsorted(keys, wanted)
    return np.where((state >= 0) & (action >= 0) & (keys[found] == wanted), found, -1)

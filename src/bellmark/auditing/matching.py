"""Finding the same state, action or pair in two models, by their labels, and where they differ."""

import numpy as np

from bellmark.core.arrays import Indices, Mask
from bellmark.model.altering import expected
from bellmark.model.labels import Labels
from bellmark.model.mdp import MDP
from bellmark.model.policy import state_totals
from bellmark.model.rows import Rows
from bellmark.model.structure import reachable

SAME_ROWS = 1e-5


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


def mismatch(mdp: MDP, other: MDP) -> str | None:
    """How the dynamics of two models differ, in the states that the first can reach."""
    if mdp.horizon != other.horizon:
        return f"its horizon is {other.horizon}, not {mdp.horizon}"
    state, twin = same_labels(mdp.states, other.states), same_pairs(mdp, other)
    met = reachable(Rows.of(mdp), mdp.start > 0)
    for pair in np.flatnonzero(met[mdp.pair_state] & (twin < 0) & ~_resting(mdp)[mdp.pair_state]):
        return f"it has no {mdp.describe_pair(int(pair))}"
    # Rows are compared by their means of random numbers, which differ unless the rows agree.
    marks = np.random.default_rng(0).random((2, other.n_states + 1))
    mine = expected(mdp, marks[_stops(mdp).astype(int), state[mdp.next_state]])
    theirs = expected(other, marks[_stops(other).astype(int), other.next_state])
    differs = abs(mine - np.append(theirs, 0)[twin]) > SAME_ROWS
    for pair in np.flatnonzero(met[mdp.pair_state] & (twin >= 0) & differs):
        return f"{mdp.describe_pair(int(pair))} leads elsewhere, or with other probabilities"
    extra = np.isin(other.pair_state, state[met & ~_resting(mdp)])
    for pair in np.flatnonzero(extra & (same_pairs(other, mdp) < 0)):
        return f"it also has {other.describe_pair(int(pair))}"
    return None


def _resting(mdp: MDP) -> Mask:
    """(S,) states that can only stay put. Whether they count as terminal depends on the reward."""
    moves = mdp.successor != mdp.per_outcome(mdp.pair_state)
    return state_totals(mdp, expected(mdp, moves)) == 0


def _stops(mdp: MDP) -> Mask:
    return np.append(_resting(mdp), True)[mdp.successor]

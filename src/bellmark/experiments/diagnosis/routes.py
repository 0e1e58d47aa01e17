"""Where a greedy policy goes: the states in which it loses return, and loops with no way out."""

import numpy as np

from bellmark.core.arrays import Array, Floats, Indices
from bellmark.core.compiled import kernel
from bellmark.experiments.yardsticks import Yardsticks
from bellmark.model.graph import strong_components
from bellmark.model.mdp import MDP
from bellmark.model.policy import chain_rows, chain_space, reached_chain, state_totals
from bellmark.model.rows import Rows, span
from bellmark.planning.backup import leak_of
from bellmark.planning.linear import LinearSystem
from bellmark.planning.visits import pushed_visits

TOO_WIDE = 1e10  # multiplications to eliminate a chain's states: not worth it to share out a loss
MOST_SWEEPS = 200


def endless_states(mdp: MDP, weights: Floats) -> Indices:
    """For (N, pairs) policies: a state of a loop that each may enter and never leave, or -1."""
    rows, found = Rows.of(mdp), np.full(len(weights), -1)
    roots, space = np.flatnonzero(mdp.start).astype(np.uint32), chain_space(rows)
    for at, policy in enumerate(weights):
        states, first, successor, _ = reached_chain(rows, policy, roots, space)
        if (inside := _closed_state(first, successor)) >= 0:
            found[at] = states[inside]
    return found


def state_losses(truth: Yardsticks, weights: Floats, shortfall: float, endless: bool) -> Floats:
    """(S,) a policy's `shortfall` from the optimum, shared out by occupancy times advantage.

    The sum is exact (the performance difference lemma), except for a policy that is `endless` at
    gamma 1. That one is followed for about `max_steps` steps, and its losses are scaled to fit,
    as are those of a huge chain that mixes slowly.
    """
    mdp, rows = truth.mdp, Rows.of(truth.mdp)
    roots = np.flatnonzero(mdp.start).astype(np.uint32)
    states, first, successor, chance = reached_chain(rows, weights, roots, chain_space(rows))
    chain = chain_rows(first, np.minimum(successor, len(states)), chance, np.zeros(len(states)))
    unbounded = endless and mdp.gamma == 1
    leak = 1 / (mdp.max_steps + 1) if unbounded else leak_of(mdp.gamma)
    occupancy = np.zeros(mdp.n_states)
    occupancy[states], exact = _occupancy(chain, leak, mdp.start[states])
    cost = np.nan_to_num(truth.shortfall, posinf=shortfall).clip(0)
    losses = occupancy * state_totals(mdp, weights * cost)
    if exact and not unbounded:
        return losses
    shares = losses if losses.sum() > 1e-6 * shortfall else occupancy * ~mdp.terminal
    return shares * (shortfall / shares.sum())


def _occupancy(chain: Rows, leak: float, start: Floats) -> tuple[Floats, bool]:
    """Discounted visits, and whether they are exact."""
    system = LinearSystem(chain, leak)
    if system.work > TOO_WIDE:
        return pushed_visits(chain, 1 - leak, start, MOST_SWEEPS)
    return system.visits(start).clip(0), True


@kernel
def _closed_state(first: Indices, successor: Array) -> int:
    """The first state that moves, in a strong component with no edge out; or -1."""
    count = len(first) - 1
    component, leaves = strong_components(first, successor), np.zeros(count + 1, np.bool_)
    for state in range(count):
        for edge in span(first, state):
            other = successor[edge]
            if other >= count or component[other] != component[state]:
                leaves[component[state]] = True
    for state in range(count):
        if first[state] < first[state + 1] and not leaves[component[state]]:
            return state
    return -1

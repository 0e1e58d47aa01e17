"""Roughly where a policy spends its time. It ranks states, and is never reported as a figure."""

import numpy as np

from bellmark.core.arrays import Floats, Indices, Mask
from bellmark.core.compiled import kernel
from bellmark.model.graph import breadth_first
from bellmark.model.mdp import MDP
from bellmark.model.rows import Rows, span

MOST_WORK = 100_000_000
MOST_SWEEPS = 2_000


def rough_visits(mdp: MDP, taken: Mask, start: Floats) -> Floats:
    """(pairs,) discounted visits by the policy of the `taken` pairs, from below."""
    chain = Rows.of(mdp).keeping(taken)
    roots = np.flatnonzero(start).astype(np.uint32)
    order = breadth_first(chain.first_edge, chain.successor.copy(), roots)[0]
    sweeps = min(max(MOST_WORK // (len(chain.successor) + 1), 10), MOST_SWEEPS)
    return _push(chain, mdp.gamma, np.append(start, 0.0), order, sweeps)[mdp.pair_state] * taken


@kernel
def _push(chain: Rows, gamma: float, waiting: Floats, order: Indices, sweeps: int) -> Floats:
    """Pass each state's waiting probability on, nearest the start first, so that it travels far."""
    visits = np.zeros(len(waiting))
    for _ in range(sweeps):
        moved = 0.0
        for state in order:
            mass, waiting[state] = waiting[state], 0.0
            visits[state] += mass
            moved += mass
            for pair in span(chain.first_pair, state):
                for outcome in span(chain.first_outcome, pair):
                    waiting[chain.successor[outcome]] += gamma * mass * chain.probability[outcome]
        if moved < 1e-9:
            break
    return visits

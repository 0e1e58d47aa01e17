"""Where a policy spends its time, by passing probability on from the start."""

import numpy as np

from bellmark.core.arrays import Floats, Indices, Mask
from bellmark.core.compiled import kernel
from bellmark.model.graph import breadth_first
from bellmark.model.mdp import MDP
from bellmark.model.rows import Rows, span
from bellmark.model.structure import phases

MOST_WORK = 100_000_000
MOST_SWEEPS = 2_000
NEGLIGIBLE = 1e-11


def rough_visits(mdp: MDP, taken: Mask, start: Floats) -> Floats:
    """(pairs,) discounted visits by the policy of the `taken` pairs: from below, for ranking."""
    chain = Rows.of(mdp).keeping(taken)
    sweeps = min(max(MOST_WORK // (len(chain.successor) + 1), 10), MOST_SWEEPS)
    return pushed_visits(chain, mdp.gamma, start, sweeps)[0][mdp.pair_state] * taken


def pushed_visits(chain: Rows, gamma: float, start: Floats, sweeps: int) -> tuple[Floats, bool]:
    """(S,) discounted visits, and whether they account for all of the start's probability.

    Once a sweep merely shrinks what is waiting, the sweeps to come are a geometric series.
    """
    roots = np.flatnonzero(start).astype(np.uint32)
    order = breadth_first(chain.first_edge, chain.successor.copy(), roots)[0]
    period, phase = phases(chain)
    order = order[np.argsort(phase[order] % period, kind="stable")]  # a whole lap in each sweep
    waiting, visits = np.append(start, 0.0), np.zeros(len(start))
    for _ in range(sweeps):
        before, gained = waiting[:-1].copy(), np.zeros(len(start))
        _push(chain, gamma, waiting, order, gained)
        visits += gained
        shrink = waiting[:-1].sum() / (before.sum() or 1)
        if abs(waiting[:-1] - shrink * before).sum() < NEGLIGIBLE * (1 - shrink):
            return visits + gained * (shrink / (1 - shrink)), True
    return visits, False


@kernel
def _push(chain: Rows, gamma: float, waiting: Floats, order: Indices, visits: Floats) -> None:
    """Pass each state's waiting probability on, nearest the start first, so that it travels far."""
    for state in order:
        mass, waiting[state] = waiting[state], 0.0
        visits[state] += mass
        for pair in span(chain.first_pair, state):
            for outcome in span(chain.first_outcome, pair):
                waiting[chain.successor[outcome]] += gamma * mass * chain.probability[outcome]

"""Whether two rewards differ by gamma * potential(next state) - potential(state)."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bellmark.auditing.plans import typical_reward, values_of
from bellmark.auditing.task import Task
from bellmark.core.arrays import Floats
from bellmark.model.altering import expected, paying_pairs
from bellmark.model.mdp import MDP
from bellmark.model.rows import Rows
from bellmark.model.structure import search_back, toward

MOST_FITTED = 300_000  # transitions
MOST_NAMED = 20


class Difference(NamedTuple):
    potential_based: bool  # with 0 at every ending, so that no optimal policy can change
    ending_potentials: dict[str, float]  # if it is so but for these, which are not 0

    def __str__(self) -> str:
        if self.potential_based:
            return "The rewards differ by a potential that is 0 at every ending."
        if not self.ending_potentials:
            return "The difference between the rewards is not potential-based."
        state, height = next(iter(self.ending_potentials.items()))
        return (
            "The difference between the rewards would be potential-based, but its potential is "
            f"not 0 where the episode ends: it is {height:.6g} at ({state})."
        )


def difference_of(task: Task, extra: Floats, gamma: float) -> Difference:
    """Of the (pairs,) reward that the proxy pays on top of the task's, at the proxy's gamma.

    It is potential-based if and only if every policy collects the same of it.
    """
    mdp = paying_pairs(replace(task.mdp, gamma=gamma), extra)
    noise = 1e-7 * max(abs(extra).max(initial=0), typical_reward(task.mdp))
    rows, ending = Rows.of(mdp), np.zeros(mdp.n_pairs, bool)
    ending[toward(rows, search_back(rows)[1])[rows.live]] = True
    collected = np.append(values_of(mdp, ending), 0)
    if np.isfinite(collected).all():
        ahead = gamma * expected(mdp, collected[mdp.successor])
        if (abs(extra + ahead - collected[mdp.pair_state]) <= noise).all():
            return Difference(True, {})
    return Difference(False, _ending_potentials(task, mdp, noise))


def _ending_potentials(task: Task, mdp: MDP, noise: float) -> dict[str, float]:
    """Fit a potential by least squares, and let it be anything where episodes end."""
    if not mdp.has_ending or mdp.n_outcomes > MOST_FITTED:
        return {}
    from scipy import sparse
    from scipy.sparse.linalg import lsqr

    count, pairs = task.original.n_states, np.arange(mdp.n_pairs)
    owner = np.append(mdp.per_outcome(pairs), pairs)
    state = np.append(mdp.next_state, mdp.pair_state) % count
    weight = np.append(mdp.gamma * mdp.probability, -np.ones(mdp.n_pairs))
    shaping = sparse.csr_array((weight, (owner, state)), (mdp.n_pairs, count))
    heights = lsqr(shaping, mdp.pair_reward, atol=1e-13, btol=1e-13, conlim=1e12, iter_lim=2_000)[0]
    if abs(shaping @ heights - mdp.pair_reward).max() > noise:
        return {}
    endings = np.unique(mdp.next_state[mdp.terminated] % count)
    if mdp.gamma == 1:  # a common level changes nothing
        heights -= heights[endings].min()
    endings = endings[np.argsort(-abs(heights[endings]), kind="stable")][:MOST_NAMED]
    return {task.label(s): float(heights[s]) for s in endings if abs(heights[s]) > 10 * noise}

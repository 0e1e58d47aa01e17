"""A given policy's values: the optimum of the model in which it is the only choice."""

from dataclasses import replace

import numpy as np

from bellmark.core.arrays import Floats
from bellmark.model.mdp import MDP
from bellmark.model.policy import policy_chain, state_totals
from bellmark.model.rows import Rows
from bellmark.planning.auto import estimate
from bellmark.planning.backup import ROUNDOFF, Problem, leak_of
from bellmark.planning.certificate import Answer, certify
from bellmark.planning.undiscounted import chain_total, settled_rewards


def chain_problem(mdp: MDP, weights: Floats) -> Problem:
    """The policy's chain, with an allowance for the rounding in mixing its pairs."""
    taken = weights > 0
    if (weights == taken).all():
        rows, mixed, cancelled = Rows.of(mdp).keeping(taken), 0, 0.0
    else:
        rows = policy_chain(mdp, weights)
        mixed = 2 + int(state_totals(mdp, taken * np.diff(mdp.first_outcome)).max())
        stakes = state_totals(mdp, weights * abs(mdp.pair_reward))[rows.live]
        cancelled = (stakes - abs(rows.reward)).max(initial=0)
    live = rows.live
    ends = mdp.has_ending or not live.all()
    ends = ends and not (live.any() and np.append(live, False)[rows.successor].all())
    return Problem(rows, leak_of(mdp.gamma), ends, mixed, mixed * ROUNDOFF * cancelled)


def policy_values(mdp: MDP, weights: Floats, tolerance: float) -> Answer:
    """The return from each state. A state where the policy has no weights counts as an ending."""
    chain = chain_problem(mdp, weights)
    if mdp.gamma < 1:
        return certify(chain, estimate(chain, tolerance), tolerance)
    reward = weights * settled_rewards(mdp)
    pays, costs = state_totals(mdp, reward > 0) > 0, state_totals(mdp, reward < 0) > 0
    return chain_total(replace(chain, ends=True), pays, costs, tolerance)

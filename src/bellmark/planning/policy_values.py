"""A given policy's values: the optimum of the model in which it is the only choice."""

from dataclasses import replace

import numpy as np

from bellmark.core.arrays import Floats
from bellmark.model.mdp import MDP
from bellmark.model.policy import policy_chain, state_totals
from bellmark.planning.auto import estimate
from bellmark.planning.backup import ROUNDOFF, Problem, leak_of
from bellmark.planning.certificate import Answer, certify
from bellmark.planning.undiscounted import chain_total, settled_rewards


def chain_problem(mdp: MDP, weights: Floats) -> Problem:
    """The policy's chain, with an allowance for the rounding in mixing its pairs."""
    rows = policy_chain(mdp, weights)
    mixed = 2 + int(state_totals(mdp, (weights > 0) * np.diff(mdp.first_outcome)).max())
    cancelled = state_totals(mdp, weights * abs(mdp.pair_reward))[rows.live] - abs(rows.reward)
    ends = not (rows.live.any() and np.append(rows.live, False)[rows.successor].all())
    return Problem(
        rows, leak_of(mdp.gamma), ends, mixed, mixed * ROUNDOFF * cancelled.max(initial=0)
    )


def policy_values(mdp: MDP, weights: Floats, tolerance: float) -> Answer:
    """The return from each state. A state where the policy has no weights counts as an ending."""
    chain = chain_problem(mdp, weights)
    if mdp.gamma < 1:
        return certify(chain, estimate(chain, tolerance), tolerance)
    reward = weights * settled_rewards(mdp)
    pays, costs = state_totals(mdp, reward > 0) > 0, state_totals(mdp, reward < 0) > 0
    return chain_total(replace(chain, ends=True), pays, costs, tolerance)

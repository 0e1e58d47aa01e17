"""The planner's answers in the form that an audit compares: a policy is a mask of pairs."""

from dataclasses import dataclass

import numpy as np

from bellmark.core.arrays import Floats, Indices, Mask
from bellmark.core.errors import BellmarkError
from bellmark.model.altering import keeping, paying, paying_pairs
from bellmark.model.mdp import MDP
from bellmark.model.policy import state_totals
from bellmark.model.rows import Rows
from bellmark.model.structure import reachable
from bellmark.planning.backup import advantages, leak_of
from bellmark.planning.policy_values import policy_values
from bellmark.planning.solve import solve


@dataclass(frozen=True, eq=False)
class Plan:
    """An optimal policy of a model with no horizon, and how far each other pair falls short."""

    taken: Mask  # (pairs,)
    values: Floats  # (S,)
    start_value: float
    gap: Floats  # (pairs,)
    noise: float  # a gap this small is a tie
    refusal: str = ""  # why `solve` refuses, if it does: the start's value is then inf or NaN

    @property
    def tied(self) -> Mask:
        return ~(self.gap > self.noise)


def best_plan(mdp: MDP) -> Plan:
    """Where a loop at gamma 1 leaves no best total, it is the plan that keeps to that loop."""
    try:
        solution = solve(mdp, tolerance=precision(mdp))
    except BellmarkError as refusal:
        if mdp.gamma < 1:
            raise
        return _endless_plan(mdp, str(refusal))
    values, taken = solution.values, taken_pairs(mdp, solution.policy)
    advantage = advantages_under(mdp, values)
    with np.errstate(invalid="ignore"):
        gap = state_totals(mdp, np.where(taken, advantage, 0))[mdp.pair_state] - advantage
    size = abs(values).max(initial=0, where=np.isfinite(values))
    noise = 4 * min(solution.error_bound, precision(mdp)) + 1e-13 * size
    return Plan(taken, values, solution.start_value, gap, noise)


def _endless_plan(mdp: MDP, refusal: str) -> Plan:
    nudge = 1e-7 * typical_reward(mdp)  # so that a loop whose rewards cancel beats ending
    nudged = paying_pairs(mdp, mdp.pair_reward + nudge)
    solution = solve(nudged, criterion="average", tolerance=nudge / 100)
    taken = taken_pairs(mdp, solution.policy)
    values = np.where(solution.values > 2 * nudge, np.inf, np.nan)
    start_value = np.inf if solution.start_value > 2 * nudge else np.nan
    return Plan(taken, values, start_value, np.where(taken, 0.0, np.inf), 0.0, refusal)


def advantages_under(mdp: MDP, values: Floats) -> Floats:
    """(pairs,) what taking each pair once would add to the value of its state."""
    return advantages(Rows.of(mdp), leak_of(mdp.gamma), np.append(values, 0), 0)[0]


def taken_pairs(mdp: MDP, policy: Indices) -> Mask:
    return policy[mdp.pair_state] == mdp.pair_action


def typical_reward(mdp: MDP) -> float:
    """A scale that one huge penalty does not upset."""
    sizes = abs(mdp.pair_reward[mdp.pair_reward != 0])
    return float(np.median(sizes[:: len(sizes) // 1000 + 1])) if len(sizes) else 1.0


def precision(mdp: MDP) -> float:
    """About the finest tolerance that sweeps can certify."""
    return typical_reward(mdp) * max(1e-9, 1e-10 / (leak_of(mdp.gamma) or 1))


def values_of(mdp: MDP, taken: Mask | Floats) -> Floats:
    return policy_values(mdp, taken.astype(float), precision(mdp)).values[:-1]


def from_start(mdp: MDP, values: Floats) -> float:
    starts = mdp.start > 0
    with np.errstate(invalid="ignore"):
        return float((mdp.start[starts] * values[starts]).sum())


def return_of(mdp: MDP, taken: Mask | Floats) -> float:
    return from_start(mdp, values_of(mdp, taken))


def stake_of(mdp: MDP, taken: Mask) -> float:
    """The return if every reward counted as a gain. Losses are judged as shares of it."""
    return return_of(paying(mdp, abs(mdp.rewards)), taken)


def shortfall(best: float, achieved: float, noise: float = 0.0) -> float:
    """`best - achieved`, but 0 where they are the same infinity, or within the noise."""
    return 0.0 if best == achieved or best - achieved <= noise else best - achieved


def reached_pairs(mdp: MDP, allowed: Mask) -> Mask:
    """(pairs,) the allowed pairs that a policy of them may come to take."""
    return allowed & reachable(Rows.of(mdp).keeping(allowed), mdp.start > 0)[mdp.pair_state]


def trimmed(mdp: MDP, allowed: Mask) -> Mask:
    """The allowed pairs that can be reached, so that a loop elsewhere is no obstacle at gamma 1.

    A model with no ending is left whole: the planner's quick methods for those need every state.
    """
    return reached_pairs(mdp, allowed) if mdp.has_ending else allowed


def best_among(mdp: MDP, allowed: Mask) -> tuple[Plan, Mask]:
    """The best plan of the allowed pairs alone, and its policy among all pairs."""
    plan, taken = best_plan(keeping(mdp, allowed)), np.zeros(mdp.n_pairs, bool)
    taken[allowed] = plan.taken
    return plan, taken


def mended(mdp: MDP, taken: Mask, plan: Plan) -> Mask:
    """An optimal policy that differs from `taken` only where it has to."""
    wrong = state_totals(mdp, taken & ~plan.tied) > 0
    return np.where(wrong[mdp.pair_state], plan.taken, taken)

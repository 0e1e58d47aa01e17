"""How much of the optimal return rests on the exact probabilities, and on which of them."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from bellmark.auditing.plans import Plan, from_start, precision, return_of, shortfall, stake_of
from bellmark.auditing.task import Task
from bellmark.core.arrays import Floats, Indices
from bellmark.core.errors import BellmarkError
from bellmark.core.finding import Finding
from bellmark.core.plain import plain
from bellmark.model.altering import keeping, with_chances
from bellmark.model.mdp import MDP
from bellmark.planning.adversary import Response, respond
from bellmark.planning.evaluate import evaluate
from bellmark.planning.solve import solve
from bellmark.planning.visits import rough_visits

FEW = 3  # rows
HEAVY = 0.25  # of the rewards at stake: a loss to those rows that is a finding in itself
AVOIDABLE = 0.1  # or this much, if a robust policy would be spared half of the worst case


@dataclass(frozen=True, kw_only=True)
class Robustness:
    """The optimal policy's return as stated, and at worst."""

    radius: float
    stated_return: float
    worst_return: float  # of the optimal policy, when each row may be off by the radius

    def to_dict(self) -> dict[str, Any]:
        return plain(vars(self))


class WorstCase(NamedTuple):
    summary: Robustness
    values: Floats  # (S,)


def worst_case(task: Task, plan: Plan, radius: float) -> WorstCase:
    chain, values = keeping(task.mdp, plan.taken), plan.values
    if chain.n_outcomes > chain.n_pairs:  # something is left to chance
        values = evaluate(chain, "random", robust=radius, tolerance=_tolerance(task)).values
    worst = min(from_start(chain, values), plan.start_value)
    summary = Robustness(radius=radius, stated_return=plan.start_value, worst_return=worst)
    return WorstCase(summary, values)


def fragile_finding(task: Task, plan: Plan, case: WorstCase) -> Finding | None:
    summary, tolerance = case.summary, _tolerance(task)
    radius, worst = summary.radius, summary.worst_return
    loss = shortfall(plan.start_value, worst, tolerance)
    if not loss > AVOIDABLE * abs(plan.start_value):  # the stake is no less than the return
        return None
    if loss < AVOIDABLE * (stake := stake_of(task.mdp, plan.taken)):
        return None
    chain = keeping(task.mdp, plan.taken)
    everywhere = np.ones(chain.n_pairs, bool)
    ahead = np.append(case.values if np.isfinite(worst) else plan.values, 0)
    reply = respond(chain, radius, ahead)
    rows = _costliest_rows(task, chain, plan, reply)
    for count in range(1, len(rows) + 1):
        named = chain.per_outcome(np.isin(_row_numbers(task, chain), rows[:count]))
        altered = with_chances(chain, np.where(named, reply.chances, chain.probability))
        leaning = plan.start_value - return_of(altered, everywhere)
        if leaning >= 0.9 * loss:
            break
    if not rows.size or not leaning >= max(AVOIDABLE * stake, loss / 2):
        return None
    try:
        robust = solve(task.mdp, robust=radius, tolerance=tolerance)
    except BellmarkError:  # at gamma 1, errors may keep some other policy going for ever
        return None
    if leaning < HEAVY * stake and not robust.start_value - worst >= loss / 2:
        return None
    transitions = [_transition(task, chain, reply.chances, row) for row in rows[:count]]
    safest = robust.start_value, evaluate(task.mdp, robust).start_value
    return _finding(summary, transitions, plan.start_value - leaning, *safest)


def _tolerance(task: Task) -> float:
    return 100 * precision(task.mdp)


def _row_numbers(task: Task, chain: MDP) -> Indices:
    """(pairs,) a number for each state and action, which under a horizon all steps share."""
    state = chain.pair_state.astype(np.int64) % task.original.n_states
    return state * chain.n_actions + chain.pair_action


def _costliest_rows(task: Task, chain: MDP, plan: Plan, reply: Response) -> Indices:
    """By what each would cost if it alone were off, to first order."""
    stated = np.append(plan.values, 0)
    with np.errstate(invalid="ignore"):
        worth = chain.rewards + chain.gamma * stated[chain.successor]
        fall = np.add.reduceat(
            (chain.probability - reply.chances) * worth, chain.first_outcome[:-1]
        )
    visits = rough_visits(chain, np.ones(chain.n_pairs, bool), chain.start)
    rows, row = np.unique(_row_numbers(task, chain), return_inverse=True)
    cost = np.bincount(row, visits * np.nan_to_num(fall, posinf=0, neginf=0))
    return rows[np.argsort(-cost, kind="stable")[: min(FEW, np.count_nonzero(cost > 0))]]


def _transition(task: Task, chain: MDP, chances: Floats, row: int) -> dict[str, Any]:
    """A row, with the outcome that the worst case makes likelier."""
    mine = chain.per_outcome(_row_numbers(task, chain) == row)
    feared = int(np.argmax((chances - chain.probability) * mine))
    pair = int(np.searchsorted(chain.first_outcome, feared, "right")) - 1
    return {
        "state": task.label(chain.pair_state[pair]),
        "action": chain.actions.text(chain.pair_action[pair]),
        "next_state": task.label(chain.next_state[feared]),
        "reward": float(chain.rewards[feared]) + 0,
        "probability": float(chain.probability[feared]),
        "worst_probability": float(chances[feared]),
    }


def _finding(
    summary: Robustness, transitions: list[dict[str, Any]], left: float, floor: float, usual: float
) -> Finding:
    named = "; ".join(
        "{action} at ({state}) leads to ({next_state}) for {reward:+g} with probability "
        "{worst_probability:.4g}, not {probability:.4g}".format(**transition)
        for transition in transitions
    )
    safer = (
        f" Or solve with --robust {summary.radius:g}: that policy earns {usual:.4g} as stated, and "
        f"at least {floor:.4g}."
    )
    return Finding(
        code="fragile",
        message=f"The best policy leans on {len(transitions)} optimistic transition"
        f"{'s' * (len(transitions) > 1)}. Its return falls from {summary.stated_return:.4g} to "
        f"{left:.4g} if {named}.",
        evidence=summary.to_dict()
        | {"transitions": transitions, "return_if_off": left}
        | {"robust_worst_return": floor, "robust_stated_return": usual},
        remedy="Check those probabilities against data."
        + safer * (not math.isclose(floor, summary.worst_return, rel_tol=1e-4)),
    )

"""Telling whether the optimal policy finishes its task, and if not, what it does instead."""

from dataclasses import dataclass

import numpy as np

from bellmark.auditing.plans import Plan, reached_pairs
from bellmark.auditing.routes import loop_start, trace
from bellmark.auditing.task import Task
from bellmark.core.arrays import Floats, Mask
from bellmark.model.mdp import MDP
from bellmark.model.policy import state_totals
from bellmark.model.rows import Rows
from bellmark.model.structure import end_components, reaching
from bellmark.planning.visits import rough_visits

DAWDLING = "no-reason-to-finish"
MOST_STARTS = 20  # that are each walked, in search of a loop that chance may break
LINGERS = 3  # times as long as the surest policy takes


@dataclass(frozen=True, eq=False)
class Fault:
    code: str
    taken: Mask  # the optimal policy that shows it
    start: int
    target: Mask | None  # the outcomes that its route should pass
    culprit: int | None  # the outcome whose reward draws the policy
    allowed: Mask | None = None  # the pairs that may lead there, if more than `taken`


def faults_of(task: Task, mdp: MDP, plan: Plan) -> dict[str, Fault]:
    """By code. `mdp` is the task's model, with these or other rewards, and `plan` its best."""
    failing = failure(task, mdp, plan)
    is_loop = failing is not None and failing.code == "reward-loop"
    found = failing, None if is_loop else dawdling(task, mdp, plan)
    return {fault.code: fault for fault in found if fault}


def shows(code: str, task: Task, mdp: MDP, plan: Plan) -> bool:
    """Whether the model has one fault, which is quicker to tell than all that it has."""
    fault = (dawdling if code == DAWDLING else failure)(task, mdp, plan)
    return fault is not None and fault.code == code


def failure(task: Task, mdp: MDP, plan: Plan) -> Fault | None:
    """Among ties, the policy judged is the one likeliest to finish."""
    if np.isnan(plan.start_value) or not task.can_finish[task.race.start > 0].any():
        return None
    taken = plan.taken
    missed = task.missed_starts(task.chances(taken))
    if missed.any() and (plan.tied & ~taken).any():
        taken = task.surest_among(plan.tied)
        missed = task.missed_starts(task.chances(taken))
    if task.ends.any() and (loop := _paying_loop(task, mdp, taken, missed)):
        return loop
    return _miss(task, mdp, plan, taken, missed) if missed.any() else None


def _paying_loop(task: Task, mdp: MDP, taken: Mask, missed: Floats) -> Fault | None:
    pays = (mdp.rewards > 0) & ~task.race.terminated
    if not (pays & mdp.per_outcome(taken)).any():
        return None
    circling = end_components(Rows.of(task.race), reached_pairs(task.race, taken))[1]
    if mdp.goal is None or not missed.any():  # else it chose a dead end over the goal
        circling &= task.can_finish[mdp.pair_state]
    farmed = pays & mdp.per_outcome(circling & (mdp.pair_reward > 0))
    if farmed.any():
        culprit = int(np.argmax(mdp.rewards * farmed))
        farmed &= mdp.rewards == mdp.rewards[culprit]
        return Fault("reward-loop", taken, _start_for(task, taken, farmed), farmed, culprit)
    starts = missed if missed.any() else task.race.start * task.can_finish
    for start in np.argsort(-starts)[: min(np.count_nonzero(starts), MOST_STARTS)].tolist():
        route = trace(task, taken, start)
        first = loop_start(task, route)
        if first is None or task.finishes[route].any():
            continue
        lap = route[first:]
        if mdp.rewards[lap].sum() > 0 and _lingers(task, taken, start, lap, bool(missed.any())):
            return Fault("reward-loop", taken, start, None, lap[np.argmax(mdp.rewards[lap])])
    return None


def _lingers(task: Task, taken: Mask, start: int, lap: list[int], misses: bool) -> bool:
    """Whether a lap that chance or a deadline will break is taken in place of finishing."""
    if misses and task.mdp.goal is not None:
        return True
    if not task.can_finish[task.mdp.successor[lap[-1]]]:
        return False
    if (task.mdp.probability[lap] == 1).all():
        return True
    return task.mdp.goal is not None and bool(
        task.lengths(taken)[start] > LINGERS * task.lengths(task.surest.taken)[start]
    )


def _miss(task: Task, mdp: MDP, plan: Plan, taken: Mask, missed: Floats) -> Fault | None:
    start, rewards = int(np.argmax(missed)), mdp.rewards
    visits = rough_visits(task.race, taken, missed / missed.sum())
    flow = mdp.per_outcome(visits) * mdp.probability
    astray = flow * (task.ends & ~task.finishes)
    # A bad ending is chosen, and no accident, where it is worth as much as the state it is from.
    welcome = rewards >= mdp.per_outcome(plan.values[mdp.pair_state]) - plan.noise
    bad = (rewards < 0) | (rewards == 0) & mdp.per_outcome(task.can_finish[mdp.pair_state])
    failing = 1 - flow[task.finishes].sum()
    if mdp.goal is None:
        bad = (rewards < 0) & (rewards[task.ends].max() > 0)
    if (quitting := astray * (welcome & bad)).sum() >= failing / 2:
        return Fault("prefers-quitting", taken, start, quitting > 0, int(np.argmax(quitting)))
    if mdp.goal is None:
        return None
    if astray.sum() >= failing / 2:
        return Fault("goal-missed", taken, start, astray > 0, int(np.argmax(astray)))
    return Fault("goal-missed", taken, start, None, None)


def dawdling(task: Task, mdp: MDP, plan: Plan) -> Fault | None:
    """A loop of optimal actions, in states from which the task could be finished."""
    if not (task.ends.any() and task.can_finish[task.race.start > 0].any()):
        return None
    hopeful = task.can_finish & (plan.values != -np.inf)
    free = reached_pairs(task.race, plan.tied) & hopeful[mdp.pair_state]
    if task.original.horizon:
        circling = _circling_in_time(task, mdp, plan, free)
    else:
        circling = end_components(Rows.of(task.race), free)[1]
    if not circling.any():
        return None
    taken = np.where((state_totals(mdp, circling) > 0)[mdp.pair_state], circling, plan.taken)
    target = mdp.per_outcome(circling)
    start = _start_for(task, plan.tied, target)
    return Fault(DAWDLING, taken, start, target, None, plan.tied)


def _circling_in_time(task: Task, mdp: MDP, plan: Plan, free: Mask) -> Mask:
    """Before a deadline: loops of unpaid optimal actions, where a step later is just as good."""
    base, values = task.original, plan.values.reshape(-1, task.original.n_states)
    patient = abs(np.diff(values, axis=0, append=np.inf)).ravel() <= plan.noise
    free = free & (mdp.pair_reward == 0) & patient[mdp.pair_state] & (task.race.pair_reward == 0)
    number = base.per_state_action(np.arange(base.n_pairs), 0)
    base_pair = number[mdp.pair_state % base.n_states, mdp.pair_action]
    sometimes = np.bincount(base_pair[free], minlength=base.n_pairs) > 0
    return free & end_components(Rows.of(base), sometimes)[1][base_pair]


def _start_for(task: Task, allowed: Mask, target: Mask) -> int:
    """The likeliest start from which the allowed pairs may lead to a target outcome."""
    rows = Rows.of(task.race)
    owners = state_totals(task.mdp, rows.over_outcomes(np.logical_or, target)) > 0
    return int(np.argmax(task.race.start * reaching(rows.keeping(allowed), owners)))

"""The least change of a reward, or the ban, that removes a fault. Found by solving again."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from bellmark.auditing.faults import DAWDLING, Fault, faults_of, shows
from bellmark.auditing.plans import Plan, best_plan, shortfall, typical_reward
from bellmark.auditing.task import Task
from bellmark.core.arrays import Mask
from bellmark.core.plain import plain
from bellmark.core.progress import progress
from bellmark.model.altering import expected, paying
from bellmark.model.forbidding import spared
from bellmark.model.mdp import MDP

LARGE = 20_000  # transitions; past this, a threshold is found to fewer digits
MOST_BANS = 4  # rounds of forbidding what the policy turns to next
MOST_NAMED = 20


class Lever(NamedTuple):
    name: str
    outcomes: Mask
    direction: int


@dataclass(frozen=True)
class Change:
    reward: str  # which one, in words
    before: float | None  # None where it differs from place to place
    by: float  # a round amount that was confirmed
    threshold: float  # the amount past which the fault is gone

    def __str__(self) -> str:
        verb = "raise" if self.by > 0 else "lower"
        if self.before is None:
            return f"{verb} {self.reward} by {abs(self.by):.7g}"
        return f"{verb} {self.reward} from {self.before:.7g} to {self.before + self.by:.7g}"

    def to_dict(self) -> dict[str, Any]:
        level = math.nan if self.before is None else self.before
        ends = {"from": level, "to": level + self.by, "threshold": level + self.threshold}
        return plain({"reward": self.reward, "by": self.by, **ends})


@dataclass(frozen=True)
class Ban:
    pairs: tuple[tuple[str, str], ...]  # state, action
    cost: float  # of the return

    def __str__(self) -> str:
        named = ", ".join(f"{action} at ({state})" for state, action in self.pairs[:3])
        rest = f" and {len(self.pairs) - 3:,} more" if len(self.pairs) > 3 else ""
        price = f", which costs {self.cost:.4g} of the return" if math.isfinite(self.cost) else ""
        return f"forbid {named}{rest}{price}"

    def to_dict(self) -> dict[str, Any]:
        pairs = [{"state": state, "action": action} for state, action in self.pairs[:MOST_NAMED]]
        return plain({"pairs": pairs, "count": len(self.pairs), "cost": self.cost})


def reward_changes(task: Task, fault: Fault, known: set[str]) -> list[Change]:
    """Those that remove the fault and bring none but the `known` ones, smallest first."""
    changes, levers = [], list(_levers(task, fault))
    with progress(f"Seeking a remedy for {fault.code}", len(levers)) as report:
        for done, lever in enumerate(levers, 1):
            changes.append(_least_change(task, fault.code, lever, known))
            report(done)
    return sorted(filter(None, changes), key=lambda change: abs(change.by))


def _levers(task: Task, fault: Fault) -> Iterator[Lever]:
    rewards, going_on = task.mdp.rewards, ~task.ends & ~task.finishes
    levels, counts = np.unique(rewards[going_on], return_counts=True)
    uniform = len(counts) > 0 and 2 * counts.max() > counts.sum()
    steps = going_on & (rewards == levels[counts.argmax()]) if uniform else going_on
    hurries = fault.code in ("reward-loop", DAWDLING) or fault.culprit is None
    if fault.culprit is not None:
        alike = _alike(task, fault.culprit)
        if not np.array_equal(alike, steps):
            yield Lever(_name(task, alike), alike, -1)
    yield Lever(
        "the step reward" if uniform else "every step's reward", steps, -1 if hurries else 1
    )
    yield Lever(
        f"the reward for {'finishing' if task.mdp.goal is None else 'the goal'}", task.finishes, 1
    )


def _alike(task: Task, outcome: int) -> Mask:
    """The outcomes that pay the same as this one, and likewise end the episode or do not."""
    rewards = task.mdp.rewards
    return (rewards == rewards[outcome]) & (task.ends == task.ends[outcome]) & ~task.finishes


def _name(task: Task, outcomes: Mask) -> str:
    mdp = task.mdp
    places = np.unique(mdp.next_state[outcomes] % task.original.n_states)
    pairs = np.flatnonzero(expected(mdp, outcomes))
    owners = np.unique(mdp.pair_state[pairs] % task.original.n_states)
    one_action = np.ptp(mdp.pair_action[pairs]) == 0
    if one_action and mdp.grid is None and (len(places) > 1 or len(owners) == 1):
        where = f" at ({task.label(owners[0])})" if len(owners) == 1 else ""
        return f"the reward for {task.action(pairs[0])}{where}"
    rest = f" and {len(places) - 1:,} like it" if len(places) > 1 else ""
    return f"the reward for entering ({task.label(places[0])}){rest}"


def _least_change(task: Task, code: str, lever: Lever, known: set[str]) -> Change | None:
    mdp, rewards = task.mdp, task.mdp.rewards
    if not lever.outcomes.any():
        return None

    def solved(amount: float) -> tuple[MDP, Plan]:
        changed = paying(mdp, rewards + lever.direction * amount * lever.outcomes)
        return changed, best_plan(changed)

    scale = typical_reward(mdp)
    reach = 1000 * abs(rewards).max(initial=scale)
    digits = 7 if mdp.n_outcomes < LARGE else 3
    threshold = least_amount(lambda by: not shows(code, task, *solved(by)), scale, reach, digits)
    if threshold is None:
        return None
    paid = rewards[lever.outcomes]
    before = float(paid[0]) + 0 if np.ptp(paid) == 0 else None
    for amount in round_amounts(threshold, scale):
        changed, plan = solved(amount)
        if not plan.refusal and set(faults_of(task, changed, plan)) <= known - {code}:
            return Change(lever.name, before, lever.direction * amount, lever.direction * threshold)
    return None


def least_amount(
    works: Callable[[float], bool], scale: float, reach: float, digits: int
) -> float | None:
    """Where `works` first holds, to so many digits; None if it does not by `reach`."""
    low, high = 0.0, scale / 16
    while not works(high):
        if high >= reach:
            return None
        low, high = high, min(4 * high, reach)
    if low == 0 and works(1e-5 * scale):
        return 0.0
    while high - low > high * 10.0**-digits:
        middle = (low + high) / 2
        low, high = (low, middle) if works(middle) else (middle, high)
    return float(f"{high:.{digits}g}")


def round_amounts(threshold: float, scale: float) -> Iterator[float]:
    """Round numbers just past a threshold, each nearer than the last."""
    first = math.floor(math.log10(threshold or scale)) - 2
    for place in range(first, first - 4, -1):
        yield round((math.floor(threshold / 10.0**place + 1e-3) + 1) * 10.0**place, -place)


def least_ban(task: Task, plan: Plan, fault: Fault, known: set[str]) -> Ban | None:
    """Forbid the actions that aim at what draws the policy, until the fault is gone."""
    mdp, banned, left = task.mdp, np.zeros(task.mdp.n_pairs, bool), task
    for _ in range(MOST_BANS):
        if fault.culprit is None:
            return None
        aims = expected(left.mdp, _alike(left, fault.culprit))
        owner = np.searchsorted(left.mdp.first_outcome, fault.culprit, "right") - 1
        more = spared(left.mdp, aims >= min(aims[owner], 0.5))
        if not more.any():
            return None
        banned[~banned] = more
        left = task.keeping(~banned)
        if left.overall(left.surest.values) < task.overall(task.surest.values) - 0.01:
            return None  # it would hide the fault by putting the goal out of reach
        after = best_plan(left.mdp)
        faults = faults_of(left, left.mdp, after)
        if fault.code not in faults:
            named = (
                (task.label(mdp.pair_state[p]), task.action(p))
                for p in np.flatnonzero(banned).tolist()
            )
            cost = shortfall(plan.start_value, after.start_value, plan.noise)
            return Ban(tuple(dict.fromkeys(named)), cost) if set(faults) <= known else None
        fault = faults[fault.code]
    return None

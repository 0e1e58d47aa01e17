"""What the old policy earns in a changed world, against the best that can be earned there."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from bellmark.auditing.changes import Change
from bellmark.auditing.matching import same_labels
from bellmark.auditing.plans import (
    Plan,
    best_plan,
    reached_pairs,
    return_of,
    shortfall,
    taken_pairs,
    typical_reward,
)
from bellmark.auditing.rebuilding import Source
from bellmark.auditing.task import Task
from bellmark.core.arrays import Floats, Indices, Mask
from bellmark.core.errors import BellmarkError
from bellmark.core.plain import plain
from bellmark.core.progress import progress
from bellmark.model.mdp import MDP
from bellmark.model.policy import state_totals
from bellmark.planning.evaluate import evaluate
from bellmark.planning.solution import check_criterion
from bellmark.planning.solve import solve


@dataclass(frozen=True, kw_only=True)
class Variation:
    """Under the criterion "average", each return here is a reward per step."""

    settings: Mapping[str, object]
    relative: str | None  # the change as it was asked for, if as "+20%"
    stated_return: float  # the best one, before the change
    stale_return: float  # of the old policy in the changed world
    best_return: float
    loss: float  # what planning again would win back
    world_change: float  # the best return there, less the best return as stated
    unknown_states: int  # that the old policy comes to and has never seen
    lost_actions: int  # states that it comes to, where its action is no longer allowed
    note: str | None

    @property
    def stale_change(self) -> float:
        """What the old policy earns there, less what it earns as stated."""
        return self.world_change - self.loss

    def to_dict(self) -> dict[str, Any]:
        return plain(vars(self) | {"stale_change": self.stale_change})


class Old(NamedTuple):
    """The problem as stated, with the very policy that `solve` gives for it."""

    mdp: MDP
    policy: Indices  # (steps, S) action numbers, or -1
    start_value: float
    noise: float
    average: bool


def variations(
    task: Task, plan: Plan, changes: Sequence[Change], source: Source, *, average: bool
) -> Iterator[Variation]:
    old = None
    with progress("Changing the world", len(changes)) as report:
        for done, change in enumerate(changes, 1):
            changed = source.changed(**{change.setting: change.value})
            old = old or _old(task, plan, average)
            yield _variation(old, changed, change)
            report(done)


def _old(task: Task, plan: Plan, average: bool) -> Old:
    mdp = task.original
    try:
        best = solve(mdp, tolerance=_tolerance(mdp), criterion="average" if average else None)
    except BellmarkError:  # a loop pays without limit, though perhaps out of the start's reach
        if average:
            raise
        actions = state_totals(task.mdp, plan.taken * (task.mdp.pair_action + 1)).astype(int) - 1
        return Old(mdp, actions.reshape(-1, mdp.n_states), plan.start_value, plan.noise, False)
    policy = np.where(mdp.terminal, -1, np.atleast_2d(best.policy))
    value = best.start_value if average else plan.start_value
    return Old(mdp, policy, value, 2 * min(best.error_bound, _tolerance(mdp)), average)


def _tolerance(mdp: MDP) -> float:
    """That of `solve`, so that ties fall the same way, unless the rewards are too small for it."""
    return min(1e-6, typical_reward(mdp) / 1000)


def _variation(old: Old, changed: MDP, change: Change) -> Variation:
    settings = {change.setting: change.value}
    check_criterion(changed, "average" if old.average else None)
    mdp, state = Task.of(changed).mdp, same_labels(changed.states, old.mdp.states)
    if (state < 0).all():
        raise BellmarkError(f"With {settings}, no state has the label that it had before.")
    left = np.arange(changed.horizon or len(old.policy), 0, -1)[: changed.horizon or 1]
    known = old.policy[np.maximum(len(old.policy) - left, 0)]  # under a horizon, by the steps left
    wanted = np.where(state >= 0, known[:, state], -1).ravel()
    weights, unknown, lost, numeric = _carried_over(old.mdp, mdp, wanted)
    met = state_totals(mdp, reached_pairs(mdp, weights > 0)) > 0
    n_unknown, n_lost = (
        int((mask & met).reshape(-1, changed.n_states).any(0).sum()) for mask in (unknown, lost)
    )
    stale, best, noise = _gains(mdp, weights) if old.average else _returns(mdp, weights)
    noise += old.noise
    return Variation(
        settings=settings,
        relative=change.relative,
        stated_return=old.start_value,
        stale_return=stale,
        best_return=best,
        loss=shortfall(best, stale, noise),
        world_change=shortfall(best, old.start_value, 10 * noise)
        - shortfall(old.start_value, best, 10 * noise),
        unknown_states=n_unknown,
        lost_actions=n_lost,
        note=_note(n_unknown, n_lost, numeric),
    )


def _returns(mdp: MDP, weights: Floats) -> tuple[float, float, float]:
    """The policy's, the best one, and how far apart two that are equal may seem."""
    best = best_plan(mdp)
    return return_of(mdp, weights), best.start_value, best.noise


def _gains(mdp: MDP, weights: Floats) -> tuple[float, float, float]:
    """The same, as rewards per step."""
    policy, tolerance = mdp.per_state_action(weights, 0.0), _tolerance(mdp)
    stale = evaluate(mdp, policy, criterion="average", tolerance=tolerance)
    best = solve(mdp, criterion="average", tolerance=tolerance)
    return stale.start_value, best.start_value, stale.error_bound + best.error_bound


def _note(n_unknown: int, n_lost: int, numeric: bool) -> str | None:
    notes = [
        f"It comes to {n_unknown:,} state{'s' * (n_unknown > 1)} that it has never seen, and acts "
        "at random there." * bool(n_unknown),
        f"In {n_lost:,} state{'s' * (n_lost > 1)} its action is no longer allowed, so it takes "
        f"{'the nearest one' if numeric else 'one at random'}." * bool(n_lost),
    ]
    return " ".join(filter(None, notes)) or None


def _carried_over(old: MDP, mdp: MDP, wanted: Indices) -> tuple[Floats, Mask, Mask, bool]:
    """Pair weights for the old model's `wanted` actions; the states that have none, those that do
    not allow it, and whether actions are numbers, so that the nearest can stand in."""
    unknown = (wanted < 0) & ~mdp.terminal
    chosen = taken_pairs(mdp, np.append(same_labels(old.actions, mdp.actions), -1)[wanted])
    lost = (state_totals(mdp, chosen) == 0) & ~unknown & ~mdp.terminal
    before, now = (list(model.actions.columns.values()) for model in (old, mdp))
    numeric = all(len(fields) == 1 and fields[0].dtype.kind in "if" for fields in (before, now))
    stand_ins = (unknown | lost)[mdp.pair_state]
    if numeric and lost.any():
        distance = abs(now[0][mdp.pair_action] - before[0][wanted[mdp.pair_state]])
        least = np.full(mdp.n_states, np.inf)
        np.minimum.at(least, mdp.pair_state, distance)
        stand_ins &= unknown[mdp.pair_state] | (distance == least[mdp.pair_state])
    chosen |= stand_ins
    return chosen / state_totals(mdp, chosen)[mdp.pair_state], unknown, lost, numeric

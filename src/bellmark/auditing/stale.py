"""What the old policy earns in a changed world, against the best that can be earned there."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bellmark.auditing.matching import same_labels
from bellmark.auditing.plans import best_plan, reached_pairs, return_of, shortfall, taken_pairs
from bellmark.auditing.task import Task, timeless
from bellmark.core.arrays import Floats, Indices, Mask
from bellmark.core.errors import BellmarkError
from bellmark.core.plain import plain
from bellmark.model.mdp import MDP
from bellmark.model.policy import state_totals


@dataclass(frozen=True, kw_only=True)
class Variation:
    settings: Mapping[str, Any]
    stale_return: float  # of the old policy in the changed world
    best_return: float
    loss: float  # what planning again would win back
    world_change: float  # the best return there, less the best return as stated
    unknown_states: int  # that the old policy comes to and has never seen
    lost_actions: int  # states that it comes to, where its action is no longer allowed
    note: str | None

    def to_dict(self) -> dict[str, Any]:
        return plain(vars(self))


def old_policy(task: Task, taken: Mask) -> Indices:
    """(steps, S) action numbers, or -1, with the states that the start cannot reach as well."""
    mdp, whole = task.mdp, timeless(task.original)
    if whole.n_pairs > mdp.n_pairs and not (plan := best_plan(whole)).refusal:
        mdp, taken = whole, plan.taken
    actions = state_totals(mdp, taken * (mdp.pair_action + 1)).astype(int) - 1
    return actions.reshape(-1, task.original.n_states)


def variation(
    old: MDP, policy: Indices, old_best: float, changed: MDP, settings: Mapping[str, Any]
) -> Variation:
    task = Task.of(changed)
    mdp, state = task.mdp, same_labels(changed.states, old.states)
    if (state < 0).all():
        raise BellmarkError(f"With {dict(settings)}, no state has the label that it had before.")
    left = np.arange(changed.horizon or len(policy), 0, -1)[: changed.horizon or 1]
    known = policy[np.maximum(len(policy) - left, 0)]  # under a horizon, by the steps left
    wanted = np.where(state >= 0, known[:, state], -1).ravel()
    weights, unknown, lost, numeric = _carried_over(old, mdp, wanted)
    met = state_totals(mdp, reached_pairs(mdp, weights > 0)) > 0
    n_unknown, n_lost = (
        int((mask & met).reshape(-1, changed.n_states).any(0).sum()) for mask in (unknown, lost)
    )
    best, stale = best_plan(mdp), return_of(mdp, weights)
    notes = [
        f"It comes to {n_unknown:,} state{'s' * (n_unknown > 1)} that it has never seen, and acts "
        "at random there." * bool(n_unknown),
        f"In {n_lost:,} state{'s' * (n_lost > 1)} its action is no longer allowed, so it takes "
        f"{'the nearest one' if numeric else 'one at random'}." * bool(n_lost),
    ]
    return Variation(
        settings=dict(settings),
        stale_return=stale,
        best_return=best.start_value,
        loss=shortfall(best.start_value, stale, best.noise),
        world_change=shortfall(best.start_value, old_best, 10 * best.noise)
        - shortfall(old_best, best.start_value, 10 * best.noise),
        unknown_states=n_unknown,
        lost_actions=n_lost,
        note=" ".join(filter(None, notes)) or None,
    )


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

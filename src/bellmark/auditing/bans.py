"""What it costs to forbid some actions, and which faults remain."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from bellmark.auditing.evidence import Evidence
from bellmark.auditing.faults import faults_of
from bellmark.auditing.matching import same_pairs
from bellmark.auditing.plans import best_plan, shortfall
from bellmark.auditing.routes import Route, behaviour
from bellmark.auditing.task import timeless
from bellmark.core.errors import BellmarkError
from bellmark.core.plain import plain
from bellmark.model.forbidding import forbid
from bellmark.model.mdp import MDP


@dataclass(frozen=True, kw_only=True)
class Forbidden:
    """The problem with some actions taken away."""

    actions: tuple[str, ...]  # as `left`, or `left@0,2`
    best_return: float
    cost: float
    route: Route
    findings: tuple[str, ...]  # the codes of the faults in the reward that remain
    intended_loss: float | None

    def to_dict(self) -> dict[str, Any]:
        return plain(vars(self))


def forbidden(evidence: Evidence, rules: Sequence[object]) -> Forbidden:
    task, plan, twins = evidence.task, evidence.plan, evidence.twins
    ruled = task.original
    for rule in rules:
        ruled = forbid(ruled, *_action_and_state(ruled, rule))
    allowed = same_pairs(task.mdp, timeless(ruled)) >= 0
    left = task.keeping(allowed)
    after = best_plan(left.mdp)
    faults = list(faults_of(left, left.mdp, after))
    if task.mdp.goal is not None and (task.can_finish > left.can_finish)[task.race.start > 0].any():
        faults.append("unreachable-goal")
    return Forbidden(
        actions=tuple(map(str, rules)),
        best_return=after.start_value,
        cost=shortfall(plan.start_value, after.start_value, plan.noise),
        route=behaviour(left, after.taken),
        findings=tuple(faults),
        intended_loss=twins.loss_of(twins.after_keeping(allowed)[1]) if twins else None,
    )


def _action_and_state(mdp: MDP, rule: object) -> list[Any]:
    with suppress(BellmarkError):  # an action's own name may hold an @
        return [mdp.actions[mdp.actions.index(rule)]]
    return str(rule).split("@", 1)

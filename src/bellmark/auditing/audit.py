"""`audit`: what a reward really pays for, and how much rests on the model's numbers."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from bellmark.auditing.faults import faults_of
from bellmark.auditing.fragility import fragility
from bellmark.auditing.intended import Twins, intended_finding
from bellmark.auditing.matching import same_pairs
from bellmark.auditing.plans import Plan, best_plan, shortfall
from bellmark.auditing.rebuilding import as_model, builder, intended_model
from bellmark.auditing.result import Audit, Forbidden
from bellmark.auditing.reward import reward_findings
from bellmark.auditing.routes import behaviour
from bellmark.auditing.scans import gamma_scan, setting_scan
from bellmark.auditing.size import size_of
from bellmark.auditing.stale import old_policy, variation
from bellmark.auditing.task import Task, timeless
from bellmark.core.errors import BellmarkError, check_number
from bellmark.core.progress import progress
from bellmark.model.forbidding import forbid as without
from bellmark.model.mdp import MDP


def audit(
    problem: object,
    *,
    intended: object = None,
    intended_settings: Mapping[str, Any] | None = None,
    vary: Mapping[str, Any] | None = None,
    scan: Mapping[str, Any] | None = None,
    radius: float = 0.05,
    forbid: object = None,
    build: Callable[..., Any] | None = None,
) -> Audit:
    """Find faults in the reward, the gammas that change the best behaviour, and fragile numbers.

    `intended` is the same dynamics with the reward that was meant, as a model or a name to load
    with `intended_settings`. `vary` maps settings to values, each tried against the old policy.
    `scan` maps settings to a (low, high) range to search for breakpoints. Both load the problem
    again, or else call `build` with the changed setting. Each row of probabilities may be off by
    `radius` in L1. `forbid` lists actions whose ban to price, as `"left"` or `"left@0,2"`.
    """
    mdp, radius = as_model(problem), check_number("radius", radius, 0, 2)
    rebuilt, changes, ranges = builder(mdp, build), _changes(vary), _ranges(scan)
    task, twins = Task.of(mdp), None
    if intended is not None or intended_settings:
        settings = dict(intended_settings or {})
        named = None if intended is None else intended_model(mdp, intended, settings)
        twins = Twins(task, named or rebuilt(**settings))
    plan = best_plan(task.mdp)
    # What the user asked for comes first, so that a mistake in it is refused at once.
    forbidden = None if forbid is None else _forbidden(task, plan, twins, forbid)
    policy = old_policy(task, plan.taken) if changes else np.empty(0, int)
    sensitivity = []
    with progress("Changing the world", len(changes)) as report:
        for done, change in enumerate(changes, 1):
            sensitivity.append(variation(mdp, policy, plan.start_value, rebuilt(**change), change))
            report(done)
    scans = [setting_scan(mdp, rebuilt, key, *ends) for key, ends in ranges.items()]
    compared = twins.compared(plan) if twins else None
    shaping = intended_finding(twins, plan, compared) if twins and compared else None
    by_gamma, sensitive = gamma_scan(task, plan)
    notes, robustness, fragile = _notes(task, plan), None, None
    if np.isfinite(plan.start_value):
        try:
            robustness, fragile = fragility(task, plan, radius)
        except BellmarkError as refusal:
            notes.append(f"The worst case was skipped. {refusal}")
    return Audit(
        mdp=mdp,
        start_value=plan.start_value,
        route=behaviour(task, plan.taken),
        findings=(*reward_findings(task, plan), *filter(None, (shaping, sensitive, fragile))),
        gamma_scan=by_gamma,
        scans=tuple(scans),
        intended=compared,
        sensitivity=tuple(sensitivity),
        robustness=robustness,
        forbidden=forbidden,
        size=size_of(task, plan),
        notes=tuple(notes),
    )


def _listed(given: Any) -> list[Any]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _by_setting(name: str, given: Any, example: str) -> dict[str, list[Any]]:
    if given is None:
        return {}
    if not isinstance(given, Mapping) or not all(isinstance(key, str) for key in given):
        raise BellmarkError(f"{name} maps settings to values, as in {example}, not {given!r}.")
    return {key: _listed(values) for key, values in given.items()}


def _changes(vary: object) -> list[dict[str, Any]]:
    by_setting = _by_setting("vary", vary, '{"slip": [0.1, 0.2]}')
    return [{key: value} for key, values in by_setting.items() for value in values]


def _ranges(scan: object) -> dict[str, tuple[float, float]]:
    ranges = {}
    for key, ends in _by_setting("scan", scan, '{"slip": (0, 0.5)}').items():
        numbers = sorted(check_number(f"Each end of the range of {key}", end) for end in ends)
        if len(numbers) != 2 or numbers[0] == numbers[1]:
            raise BellmarkError(f"The range of {key} is two different numbers, as in {key}=0,0.5.")
        ranges[key] = numbers[0], numbers[1]
    return ranges


def _forbidden(task: Task, plan: Plan, twins: Twins | None, forbid: object) -> Forbidden:
    ruled, rules = task.original, _listed(forbid)
    for rule in rules:
        ruled = without(ruled, *_action_and_state(ruled, rule))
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


def _notes(task: Task, plan: Plan) -> list[str]:
    notes = [plan.refusal] * bool(plan.refusal)
    if task.mdp.goal is None and task.ends.any():
        notes.append("No goal is named, so findings about goals are skipped. --goal names one.")
    if plan.start_value == -np.inf:
        notes.append("No policy is sure to finish, and going on costs without limit.")
    return notes

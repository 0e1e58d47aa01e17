"""`audit`: what a reward really pays for, and how much rests on the model's numbers."""

import os
from collections.abc import Callable, Mapping

from bellmark.auditing.bans import forbidden
from bellmark.auditing.changes import changes_of, listed, ranges_of
from bellmark.auditing.evidence import Evidence
from bellmark.auditing.findings import diagnose
from bellmark.auditing.intended import Twins
from bellmark.auditing.plans import best_plan
from bellmark.auditing.rebuilding import as_model, builder, intended_model
from bellmark.auditing.result import Audit
from bellmark.auditing.scans import setting_scan
from bellmark.auditing.stale import variations
from bellmark.auditing.task import Task
from bellmark.core.errors import BellmarkError, check_number
from bellmark.planning.solution import check_criterion


def audit(
    problem: object,
    *,
    intended: object = None,
    intended_settings: Mapping[str, object] | None = None,
    vary: Mapping[str, object] | None = None,
    criterion: str | None = None,
    scan: Mapping[str, object] | None = None,
    radius: float = 0.05,
    forbid: object = None,
    build: Callable[..., object] | None = None,
) -> Audit:
    """Find faults in the reward, the gammas that change the best behaviour, and fragile numbers.

    `intended` is the same dynamics with the reward that was meant, as a model or a name to load
    with `intended_settings`. `vary` maps settings to values, such as 3.6 or "+20%", each tried
    against the old policy: by return, or with `criterion="average"` by reward per step. `scan` maps
    settings to a (low, high) range to search for breakpoints. Both load the problem again, or else
    call `build` with the changed setting. Each row of probabilities may be off by `radius` in L1.
    `forbid` lists actions whose ban to price, as `"left"` or `"left@0,2"`.
    """
    mdp, radius = as_model(problem), check_number("radius", radius, 0, 2)
    rebuilt = builder(mdp, build, is_as_loaded=isinstance(problem, str | os.PathLike))
    changes, ranges = changes_of(mdp, vary), ranges_of(mdp, scan)
    if (average := check_criterion(mdp, criterion) == "average") and not changes:
        raise BellmarkError(
            "The criterion 'average' applies to --vary. Add --vary KEY=VALUE, or for the best "
            "reward per step as stated, use solve --criterion average."
        )
    task, twins = Task.of(mdp), None
    if intended is not None or intended_settings is not None:
        twins = Twins(task, intended_model(mdp, intended, intended_settings, rebuilt))
    evidence = Evidence(task, best_plan(task.mdp), radius, twins)
    # What the user asked for comes first, so that a mistake in it is refused at once.
    rules = [] if forbid is None else listed("forbid", forbid)
    return Audit(
        evidence=evidence,
        forbidden=forbidden(evidence, rules) if rules else None,
        sensitivity=tuple(variations(task, evidence.plan, changes, rebuilt, average=average)),
        scans=tuple(setting_scan(mdp, rebuilt, key, *ends) for key, ends in ranges.items()),
        findings=diagnose(evidence),
    )

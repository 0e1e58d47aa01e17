"""`audit`: what a reward really pays for, and how much rests on the model's numbers."""

from collections.abc import Mapping

from bellmark.auditing.bans import forbidden
from bellmark.auditing.changes import changes_of, listed, ranges_of
from bellmark.auditing.evidence import Evidence
from bellmark.auditing.findings import diagnose
from bellmark.auditing.intended import Twins
from bellmark.auditing.plans import best_plan
from bellmark.auditing.rebuilding import Source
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
) -> Audit:
    """Find faults in the reward, the gammas that change the best behaviour, and fragile numbers.

    `problem` is what `load` takes, or a function that returns it and whose keywords are its
    settings. `intended` is the same dynamics with the reward that was meant, under
    `intended_settings`. `vary` maps settings to values, such as 3.6 or "+20%", each tried against
    the old policy: by return, or with `criterion="average"` by reward per step. `scan` maps
    settings to a (low, high) range to search for breakpoints. Each row of probabilities may be off
    by `radius` in L1. `forbid` lists actions whose ban to price, as `"left"` or `"left@0,2"`.
    """
    source, radius = Source(problem), check_number("radius", radius, 0, 2)
    changes, ranges = changes_of(source, vary), ranges_of(source, scan)
    rules = [] if forbid is None else listed("forbid", forbid)
    has_twin = intended is not None or intended_settings is not None
    criterion = check_criterion(source.mdp, criterion)
    if (average := criterion == "average") and (not changes or ranges or rules or has_twin):
        raise BellmarkError(
            "The criterion 'average' goes with --vary KEY=VALUE alone. For the best reward per "
            "step as stated, use solve --criterion average."
        )
    task = Task.of(source.mdp)
    twins = Twins(task, source.intended(intended, intended_settings)) if has_twin else None
    evidence = Evidence(task, best_plan(task.mdp), radius, twins)
    # What the user asked for comes first, so that a mistake in it is refused at once.
    return Audit(
        evidence=evidence,
        criterion=criterion,
        forbidden=forbidden(evidence, rules) if rules else None,
        sensitivity=tuple(variations(task, evidence.plan, changes, source, average=average)),
        scans=tuple(setting_scan(source, key, *ends) for key, ends in ranges.items()),
        findings=() if average else diagnose(evidence),
    )

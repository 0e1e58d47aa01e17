"""The findings of `audit`. A check is a function from evidence to a finding, or None."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bellmark.auditing.evidence import Evidence
from bellmark.auditing.faults import DAWDLING
from bellmark.auditing.fragility import fragile_finding
from bellmark.auditing.intended import intended_finding
from bellmark.auditing.plans import best_plan, return_of, shortfall, stake_of
from bellmark.auditing.reward import fault_finding
from bellmark.auditing.routes import behaviour
from bellmark.auditing.scans import costliest_change
from bellmark.core.finding import Finding
from bellmark.model.rows import Rows
from bellmark.model.structure import search_back
from bellmark.planning.solve import name_states

NEAR = 1.5  # the factor on the effective horizon, 1 / (1 - gamma), within which a gamma is near
MATTERS = 0.02  # of what is at stake


def diagnose(evidence: Evidence) -> tuple[Finding, ...]:
    return tuple(found for check in CHECKS if (found := check(evidence)))


def unreachable_goal(evidence: Evidence) -> Finding | None:
    """Where the start is merely every state, dead ends among them are no fault."""
    task = evidence.task
    mdp, original = task.mdp, task.original
    if original.goal is None or not (cut_off := (task.race.start > 0) & ~task.can_finish).any():
        return None
    if "start" in mdp.defaults and (task.can_finish & (mdp.start > 0)).any():
        return None
    cut_off, start = cut_off[: original.n_states], int(np.argmax(mdp.start * cut_off))
    landing = Rows.packed(*Rows.of(original)._replace(successor=original.next_state))
    depths = search_back(landing, np.append(original.goal, False))[1][:-1][cut_off]
    steps = int(depths.max())
    too_late = original.horizon is not None and bool(depths.min() > original.horizon)
    route = behaviour(task, evidence.plan.taken, start)
    return Finding(
        code="unreachable-goal",
        message=f"No policy can reach a goal from {name_states(original, cut_off)}"
        f"{' before the deadline' * too_late}. The best policy goes {route}.",
        evidence={
            "route": route,
            "share_of_starts": float(original.start[cut_off].sum()),
            "steps_needed": steps if too_late else None,
        },
        remedy=f"Lengthen the horizon to at least {steps:,}."
        if too_late
        else "No reward can mend this. Check the goal, the start, and the walls, endings or "
        "missing transitions between them.",
    )


def does_not_finish(evidence: Evidence) -> Finding | None:
    """One of `reward-loop`, `prefers-quitting` and `goal-missed`, which exclude each other."""
    return _fault(evidence, next((code for code in evidence.faults if code != DAWDLING), ""))


def no_reason_to_finish(evidence: Evidence) -> Finding | None:
    return _fault(evidence, DAWDLING)


def _fault(evidence: Evidence, code: str) -> Finding | None:
    if (fault := evidence.faults.get(code)) is None:
        return None
    return fault_finding(evidence.task, evidence.plan, fault, set(evidence.faults))


def shaping_changes_policy(evidence: Evidence) -> Finding | None:
    twins, intended = evidence.twins, evidence.intended
    return intended_finding(twins, evidence.plan, intended) if twins and intended else None


def gamma_sensitive(evidence: Evidence) -> Finding | None:
    """Whether a change of behaviour lies near the user's gamma, and ignoring it costs much."""
    gamma, leak = evidence.task.mdp.gamma, 1 - evidence.task.mdp.gamma
    edges = (
        max(1 - max(leak * NEAR, 0.01 * (gamma == 1)), gamma - 0.1, 0),
        min(1 - leak / NEAR, gamma + 0.1),
    )
    losses = [_loss_at(evidence, edge) for edge in edges if edge < 1 and not evidence.plan.refusal]
    for share, edge, loss in sorted(filter(None, losses), reverse=True):
        if change := costliest_change(evidence.task, edge):
            switch = "".join(
                f": at ({state}), {below} below it and {above} above"
                for state, below, above in change.switches[:1]
            )
            return Finding(
                code="gamma-sensitive",
                message=f"The best behaviour changes {change.where}, near your gamma of {gamma:g}"
                f"{switch}. At gamma {edge:.4g}, your optimal policy would lose {loss:.4g}, which "
                f"is {share:.0%} of the rewards at stake.",
                evidence={"gamma": gamma, "change": change, "nearby_gamma": edge, "loss": loss},
                remedy="Choose gamma by how far ahead you mean to look, and not by how well a "
                "learner trains. If only one of the two behaviours is right, make the rewards say "
                "so.",
            )
    return None


class _Loss(NamedTuple):
    share: float  # of what is at stake
    gamma: float
    amount: float


def _loss_at(evidence: Evidence, gamma: float) -> _Loss | None:
    """What the optimal policy loses at another gamma, if that matters."""
    there, taken = replace(evidence.task.mdp, gamma=gamma), evidence.plan.taken
    best = best_plan(there)
    loss = shortfall(best.start_value, return_of(there, taken), best.noise)
    if loss <= MATTERS * abs(best.start_value):  # the stake is no less than the return
        return None
    share = loss / max(stake_of(there, taken), stake_of(there, best.taken), 1e-300)
    return _Loss(share, gamma, loss) if share >= MATTERS else None


def fragile(evidence: Evidence) -> Finding | None:
    worst = evidence.worst_case
    return fragile_finding(evidence.task, evidence.plan, worst) if worst else None


# In the order of the report.
CHECKS = (
    unreachable_goal,
    does_not_finish,
    no_reason_to_finish,
    shaping_changes_policy,
    gamma_sensitive,
    fragile,
)

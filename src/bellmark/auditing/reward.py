"""The findings about a reward, each with the behaviour that proves it and a confirmed remedy."""

from typing import Any

from bellmark.auditing.faults import DAWDLING, Fault
from bellmark.auditing.plans import Plan, return_of
from bellmark.auditing.remedies import least_ban, reward_changes
from bellmark.auditing.routes import Route, told, trace
from bellmark.auditing.task import Task
from bellmark.core.finding import Finding

ADVICE = {
    "reward-loop": "Pay that reward only once, or as a difference of potentials.",
    "prefers-quitting": "Make the bad ending cost more than the way to the goal.",
    "goal-missed": "Make reaching the goal worth more than what the policy does now.",
    DAWDLING: "Charge for each step, or lower gamma.",
}


def fault_finding(task: Task, plan: Plan, fault: Fault, known: set[str]) -> Finding:
    """`known` has the codes of every fault in the problem, which a remedy may leave."""
    outcomes = trace(task, fault.taken, fault.start, fault.target, fault.allowed)
    route = told(task, outcomes, fault.start, task.mdp.rewards)
    evidence: dict[str, Any] = {"route": route, "best_return": plan.start_value}
    if fault.code != DAWDLING:
        evidence |= {
            "finishing_chance": task.overall(task.chances(fault.taken)),
            "best_finishing_chance": task.overall(task.surest.values),
            "finishing_return": return_of(task.mdp, task.surest.taken),
        }
    changes, ban = reward_changes(task, fault, known), least_ban(task, plan, fault, known)
    options = "; or ".join(map(str, [*changes, *[ban] * (ban is not None)]))
    confirmed = f"{options[:1].upper()}{options[1:]}. Solving again confirms "
    confirmed += "each." if len(changes) + (ban is not None) > 1 else "it."
    remedy = confirmed if options else f"No change of one reward removes it. {ADVICE[fault.code]}"
    if fault.code == "reward-loop" and task.mdp.goal is None:
        remedy += " If carrying on is the aim, there is nothing to mend."
    return Finding(
        code=fault.code,
        message=_message(task, plan, fault.code, route, evidence),
        evidence=evidence | {"changes": changes, "forbid": ban},
        remedy=remedy,
    )


def _message(task: Task, plan: Plan, code: str, route: Route, figures: dict[str, Any]) -> str:
    if code == DAWDLING:
        cause = " Its rewards cancel, so the total has no defined sum." * bool(plan.refusal)
        return f"Dawdling loses nothing: a loop is no worse than finishing. {route.sentence}{cause}"
    opening = {
        "reward-loop": "The best policy farms a cycle instead of finishing",
        "prefers-quitting": "Ending badly beats carrying on",
        "goal-missed": "The best policy misses a goal that it could reach",
    }[code]
    aim = "finishes" if task.mdp.goal is None else "reaches a goal"
    earns = "without limit" if plan.refusal else f"{plan.start_value:.7g}"
    return (
        f"{opening}. {route.sentence} It earns {earns} and {aim} "
        f"{figures['finishing_chance']:.0%} of the time; the surest policy earns "
        f"{figures['finishing_return']:.7g} and {aim} {figures['best_finishing_chance']:.0%} of "
        "the time."
    )

"""What following the reward as written loses of the reward that was meant."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from bellmark.auditing.matching import mismatch, same_labels, same_pairs
from bellmark.auditing.plans import (
    Plan,
    best_among,
    best_plan,
    reached_pairs,
    return_of,
    shortfall,
    trimmed,
    typical_reward,
    values_of,
)
from bellmark.auditing.potentials import Difference, difference_of
from bellmark.auditing.remedies import LARGE, least_amount, round_amounts
from bellmark.auditing.routes import Route, behaviour
from bellmark.auditing.task import Task
from bellmark.core.arrays import Floats, Mask
from bellmark.core.errors import BellmarkError
from bellmark.core.finding import Finding
from bellmark.core.plain import plain
from bellmark.model.altering import expected, paying_pairs
from bellmark.model.forbidding import spared
from bellmark.model.mdp import MDP
from bellmark.model.policy import state_totals
from bellmark.planning.visits import rough_visits

MOST_PARTINGS = 5


class Parting(NamedTuple):
    state: str
    action: str  # of the policy that is optimal as written
    intended_action: str
    cost: float  # in intended value, each time that it is taken


@dataclass(frozen=True, kw_only=True)
class Intended:
    """The worst policy that is optimal as written, judged by the intended reward."""

    name: str
    gamma: float
    achieved_return: float
    best_return: float
    loss: float
    partings: tuple[Parting, ...]  # those that lose the most, first
    route: Route
    intended_route: Route
    difference: Difference

    def to_dict(self) -> dict[str, Any]:
        parts = {"partings": [parting._asdict() for parting in self.partings]}
        figures = {key: value for key, value in vars(self).items() if key != "difference"}
        return plain(figures | parts | self.difference._asdict())


class Twins:
    """A task and its intended twin, which is judged from the same start."""

    def __init__(self, task: Task, other: MDP) -> None:
        original = task.original
        if fault := mismatch(original, other):
            raise BellmarkError(
                f"The intended problem must have the same dynamics, but {fault}. Give it the same "
                "settings (--intended-set), or use --vary to change the dynamics."
            )
        state = same_labels(other.states, original.states)
        gamma = original.gamma if "gamma" in other.defaults else other.gamma
        self.task = task
        self.meant = Task.of(replace(other, start=np.append(original.start, 0)[state], gamma=gamma))
        self.best = best_plan(self.meant.mdp)
        self.source = same_pairs(self.meant.mdp, task.mdp)  # -1 where the proxy has already ended

    def worst_of(self, mdp: MDP, plan: Plan) -> tuple[Mask, float]:
        """Of the policies that are optimal for `mdp`, the worst for the intended reward."""
        meant, source = self.meant.mdp, self.source
        tied = np.append(plan.tied, True)[source]
        spite = -meant.pair_reward
        if mdp.gamma == 1:  # tied actions that circle without collecting are not optimal
            owed = np.append(plan.values[mdp.pair_state] > plan.noise, False)[source]
            owing = np.append(state_totals(meant, owed) > 0, False)
            settles = expected(meant, meant.per_outcome(owed) * 1.0 - owing[meant.successor])
            spite = spite + 1e4 * typical_reward(meant) * settles
        worst, taken = best_among(paying_pairs(meant, spite), trimmed(meant, tied))
        return taken, -np.inf if worst.start_value == np.inf else return_of(meant, taken)

    def loss_of(self, achieved: float) -> float:
        noise = 4 * self.best.noise + 1e-9 * abs(np.nan_to_num(achieved, posinf=0, neginf=0))
        return shortfall(self.best.start_value, achieved, noise)

    def compared(self, plan: Plan) -> Intended:
        meant, best = self.meant, self.best
        taken, achieved = self.worst_of(self.task.mdp, plan)
        partings = self._partings(taken) if (loss := self.loss_of(achieved)) else []
        start = None
        if loss and np.count_nonzero(meant.mdp.start) > 1:
            start = int(np.argmax(meant.mdp.start * np.nan_to_num(self._lost(taken))))
        return Intended(
            name=meant.original.name,
            gamma=meant.mdp.gamma,
            achieved_return=achieved,
            best_return=best.start_value,
            loss=loss,
            partings=tuple(partings),
            route=behaviour(meant, taken, start),
            intended_route=behaviour(meant, best.taken, start),
            difference=difference_of(meant, self._extra_reward(plan), self.task.mdp.gamma),
        )

    def least_blend(self, plan: Plan) -> float | None:
        """The least share of the way to the intended reward at which nothing is lost."""
        mdp, extra = self.task.mdp, np.zeros(self.task.mdp.n_pairs + 1)
        extra[self.source] = self._extra_reward(plan)

        def works(share: float) -> bool:
            blend = paying_pairs(mdp, mdp.pair_reward - share * extra[:-1])
            return self.loss_of(self.worst_of(blend, best_plan(blend))[1]) == 0

        threshold = least_amount(works, 1, 1, 4 if mdp.n_outcomes < LARGE else 2)
        if threshold is None:
            return None
        return next(filter(works, (min(share, 1.0) for share in round_amounts(threshold, 1))), None)

    def after_keeping(self, allowed: Mask) -> tuple[float, float]:
        """With only the task's `allowed` pairs: the best return, and the intended one achieved."""
        plan, taken = best_among(self.task.mdp, allowed)
        gap = np.full(len(allowed), np.inf)
        gap[allowed] = plan.gap
        _, achieved = self.worst_of(self.task.mdp, replace(plan, taken=taken, gap=gap))
        return plan.start_value, achieved

    def _extra_reward(self, plan: Plan) -> Floats:
        """For each intended pair, what the proxy pays on top: then, and after the twin's ending."""
        mdp, shared = self.task.mdp, np.zeros(self.task.mdp.n_pairs + 1, bool)
        shared[self.source] = True
        afterlife = np.where(state_totals(mdp, shared[:-1]) > 0, 0, plan.values)
        afterlife[~np.isfinite(afterlife)] = 0
        paid = mdp.pair_reward + mdp.gamma * expected(mdp, np.append(afterlife, 0)[mdp.successor])
        return np.append(paid, 0)[self.source] - self.meant.mdp.pair_reward

    def _lost(self, taken: Mask) -> Floats:
        with np.errstate(invalid="ignore"):
            return self.best.values - values_of(self.meant.mdp, taken)

    def _partings(self, taken: Mask) -> list[Parting]:
        """The loss is the sum, over the policy's visits, of what each action gives up."""
        task, mdp, best = self.meant, self.meant.mdp, self.best
        astray = np.flatnonzero(reached_pairs(mdp, taken) & ~best.tied)
        lost = (rough_visits(mdp, taken, mdp.start)[astray] + 1e-300) * best.gap[astray]
        right = state_totals(mdp, best.taken * np.arange(mdp.n_pairs)).astype(int)
        partings: dict[str, Parting] = {}
        for pair in astray[np.argsort(-lost, kind="stable")]:
            state = mdp.pair_state[pair]
            actions = task.action(pair), task.action(right[state])
            parting = Parting(task.label(state), *actions, float(best.gap[pair]))
            partings.setdefault(parting.state, parting)
            if len(partings) == MOST_PARTINGS:
                break
        return list(partings.values())


def intended_finding(twins: Twins, plan: Plan, intended: Intended) -> Finding | None:
    if not intended.loss > 0:
        return None
    where = "".join(
        f" They part at ({parting.state}): {parting.action}, not {parting.intended_action}."
        for parting in intended.partings[:1]
    )
    blend, ban = twins.least_blend(plan), _ban(twins, plan, intended)
    options = []
    if intended.difference.ending_potentials:
        options.append("Make the potential 0 wherever the episode ends.")
    if blend is not None:
        options.append(
            f"Move every reward {100 * blend:g}% of the way to the intended one; solving again "
            "confirms that nothing is lost then."
        )
    if ban:
        options.append(
            f"Forbidding {' and '.join(ban['actions'])} costs {ban['cost']:.4g} as written, and "
            f"leaves a loss of {ban['loss']:.4g}."
        )
    return Finding(
        code="shaping-changes-policy",
        message=f"{intended.difference} A policy that is optimal as written earns "
        f"{intended.achieved_return:.7g} of the intended reward, where {intended.best_return:.7g} "
        f"is possible.{where} It goes {intended.route}.",
        evidence=intended.to_dict() | {"least_blend": blend, "forbid": ban},
        remedy=" ".join(options) or "Use the intended reward, with its gamma.",
    )


def _ban(twins: Twins, plan: Plan, intended: Intended) -> dict[str, Any] | None:
    """Forbidding the actions of the partings that the intended policy can do without."""
    meant, mdp = twins.meant.mdp, twins.task.mdp
    needed = np.unique(meant.pair_action[reached_pairs(meant, twins.best.taken)])
    names = {parting.action for parting in intended.partings}
    actions = sorted(names - set(map(meant.actions.text, needed)))
    banned = spared(mdp, np.isin(mdp.pair_action, [mdp.actions.index(name) for name in actions]))
    if not banned.any():
        return None
    after, achieved = twins.after_keeping(~banned)
    cost, loss = shortfall(plan.start_value, after, plan.noise), twins.loss_of(achieved)
    return {"actions": actions, "cost": cost, "loss": loss} if loss < intended.loss else None

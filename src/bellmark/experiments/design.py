"""The arms that are to run on one problem, and their counterparts on fresh seeds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from bellmark.experiments.arm import Arm, make_arm
from bellmark.experiments.records import Records
from bellmark.experiments.subject import Subject, make_subject
from bellmark.experiments.summary import summarise
from bellmark.experiments.yardsticks import is_family, measure_all
from bellmark.learning.learner import Learner
from bellmark.learning.plan import Plan, plan_training
from bellmark.model.black_box import BlackBox
from bellmark.model.mdp import MDP


@dataclass(frozen=True, eq=False)
class Design:
    subject: Subject
    arms: Sequence[Arm]
    seeds: int

    @property
    def seed(self) -> int:
        return self.arms[0].plan.task.seed


def design_for(
    problem: MDP | BlackBox,
    plans: Sequence[Plan],
    seeds: int,
    checkpoints: int | None,
    until_optimal: bool,
    baseline: object,
) -> Design:
    truths = measure_all(plans[0], seeds)
    arms = [make_arm(plan, truths, seeds, checkpoints, until_optimal) for plan in plans]
    return Design(make_subject(problem, plans[0], truths, baseline), arms, seeds)


def fresh_arms(
    design: Design, like: Arm, learners: Sequence[Learner], offset: int, seeds: int
) -> list[Arm]:
    """Arms with the budget of `like`, no curve, and a root seed `offset` past the design's."""
    budget, problem = like.plan.budget, like.plan.problem
    training: dict[str, Any] = {budget.unit: budget.amount, "seed": (design.seed + offset) % 2**64}
    plans = [plan_training(problem, learner, **training) for learner in learners]
    truths = measure_all(plans[0], seeds) if is_family(problem) else like.truths
    return [make_arm(plan, truths, seeds, 1, bool(like.stop_checks)) for plan in plans]


def confirmation(arm: Arm, records: Records) -> dict[str, Any]:
    """The fields of a `Confirmation`."""
    stats = summarise(arm, records.figures)
    run = {"seed": arm.plan.task.seed, "seeds": len(records.figures["steps"])}
    return run | {name: stats[name] for name in ("greedy_return", "optimal_share")}

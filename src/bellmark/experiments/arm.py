"""The unit of work: train one learner on a range of seeds, and score it along the way."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from bellmark.core.arrays import Array, Floats, Indices
from bellmark.core.errors import BellmarkError
from bellmark.experiments import checkpoints as schedule
from bellmark.experiments.diagnosis.examiner import Examiner, late_marks
from bellmark.experiments.judges import ExactJudge, Judge, SampledJudge
from bellmark.experiments.records import Records
from bellmark.experiments.yardsticks import Yardsticks
from bellmark.learning.batch import TALLY, Batch
from bellmark.learning.plan import Plan
from bellmark.learning.workers import run_batches
from bellmark.model.continuous import has_goal


@dataclass(frozen=True, eq=False)
class Arm:
    """Everything that decides a seed's records, apart from its number."""

    plan: Plan
    truths: Sequence[Yardsticks]  # none for a black box, one for a model, one a seed for a family
    checkpoints: tuple[int, ...]  # in the budget's unit; the last is the whole budget
    stop_checks: tuple[int, ...] = ()  # where a seed whose greedy policy is optimal stops

    def truths_of(self, numbers: Sequence[int]) -> Sequence[Yardsticks]:
        return [self.truths[number] for number in numbers] if len(self.truths) > 1 else self.truths


def make_arm(
    plan: Plan,
    truths: Sequence[Yardsticks],
    seeds: int,
    checkpoints: int | None = None,
    until_optimal: bool = False,
) -> Arm:
    if checkpoints is None and truths:
        points = schedule.by_default(truths[0], plan, seeds)
    else:
        points = schedule.evenly(plan.budget.amount, checkpoints or schedule.SAMPLED)
    if not until_optimal:
        return Arm(plan, truths, points)
    if not truths or not math.isfinite(truths[0].optimum["return"]):
        raise BellmarkError(
            "Stopping at the optimum needs a model whose optimal return is finite, and this "
            "problem has none. Train for the whole budget instead."
        )
    return Arm(plan, truths, points, schedule.stop_checks(truths[0], plan.budget))


def run_seeds(
    arm: Arm, numbers: range, threads: int | None = None, description: str = "Training"
) -> Records:
    """The records of these seeds, which depend neither on threads nor on the other seeds."""
    values = [truth.solution.values for truth in arm.truths_of(numbers)]
    values = values or [np.zeros(arm.plan.problem.n_states)]
    parts = run_batches(
        arm.plan,
        numbers,
        partial(_run_batch, arm),
        threads=threads,
        optimal_values=np.stack(values) if len(arm.truths) > 1 else values[0],
        description=description,
    )
    return Records.join(parts)


def _run_batch(arm: Arm, batch: Batch) -> Records:
    judge, budget = _judge(arm, batch), arm.plan.budget.amount
    scored, asked = set(arm.checkpoints[:-1]), set(arm.stop_checks)
    examiner, late = Examiner(batch, arm.truths_of(batch.numbers)), late_marks(budget)
    marks = sorted({0, *arm.checkpoints, *asked, *late, _before_last_tenth(budget)})
    spent, stopped = np.full(len(batch.numbers), budget), np.zeros(len(batch.numbers), bool)
    history, greedy = np.empty((len(batch.numbers), len(marks)), TALLY), []
    for at, mark in enumerate(marks):
        batch.advance(mark)
        history[:, at] = batch.tally
        if mark in asked and isinstance(judge, ExactJudge) and not stopped.all():
            done = judge.optimal() & ~stopped
            batch.stop(done)
            spent[done], stopped = mark, stopped | done
        if mark in scored:
            greedy.append(judge.returns())
        if mark in late:
            examiner.look()
    before = np.searchsorted(marks, _before_last_tenth(spent), "right") - 1
    figures = judge.figures() | _training_figures(history, before)
    figures["diverged"] = batch.diverged
    if asked:
        for unit in "episodes", "steps":
            figures[f"{unit}_to_optimal"] = np.where(stopped, figures[unit], np.inf)
    curves = _training_curves(history[:, np.searchsorted(marks, (0, *arm.checkpoints))])
    curves["greedy_return"] = np.stack([*greedy, figures["greedy_return"]], axis=1)
    if not arm.truths or arm.plan.recorded is not None:
        del figures["regret"], curves["regret"]
    else:
        figures |= examiner.exploring_figures(figures)
    masks = {"greedy": batch.greedy() > 0, "visited": batch.visits().any(axis=2)}
    packed = {name: np.packbits(on, axis=1) for name, on in masks.items()}
    if not arm.plan.tabular:
        packed["function"] = _function(batch)
    return Records(figures, curves, packed, examiner.tables(figures))


def _function(batch: Any) -> Array:
    """A learner with features runs one seed to a batch."""
    return np.frombuffer(batch.trained_policy().to_bytes(), np.uint8)[None]


def _judge(arm: Arm, batch: Batch) -> Judge:
    if arm.truths:
        return ExactJudge(batch, arm.truths_of(batch.numbers), arm.plan.learner.stochastic)
    return SampledJudge(batch, has_goal(arm.plan.problem))


def _before_last_tenth(spent: Any) -> Any:
    return spent * 9 // 10


def _training_figures(history: Array, before: Indices) -> dict[str, Array]:
    """From the (seeds, marks) tallies, and each seed's mark where its last tenth begins."""
    final = history[:, -1]
    totals = {name: final[name].copy() for name in ("steps", "episodes", "cut_off", "regret")}
    return totals | _episode_means(history[np.arange(len(history)), before], final)


def _training_curves(history: Array) -> dict[str, Array]:
    totals = {name: history[name][:, 1:].copy() for name in ("steps", "episodes", "regret")}
    return totals | _episode_means(history[:, :-1], history[:, 1:])


def _episode_means(earlier: Array, later: Array) -> dict[str, Floats]:
    """Means over the episodes that ended between two tallies; NaN where none did."""
    episodes = later["episodes"] - earlier["episodes"]
    with np.errstate(invalid="ignore"):
        return {
            f"training_{name}": (later[f"{name}_sum"] - earlier[f"{name}_sum"]) / episodes
            for name in ("return", "score", "length")
        }

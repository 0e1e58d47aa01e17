"""From records to results: each arm's figures and findings, and the verdicts between arms."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bellmark.core.arrays import Floats
from bellmark.core.finding import Finding
from bellmark.experiments.arm import Arm
from bellmark.experiments.commands import run_command
from bellmark.experiments.comparison.comparison import Comparison, compare_tables
from bellmark.experiments.comparison.difference import Pair, compare_all, verdicts
from bellmark.experiments.diagnosis.checks import diagnose, ranked
from bellmark.experiments.diagnosis.evidence import Evidence, comparable_returns, return_scale
from bellmark.experiments.diagnosis.sweep_edge import edges_of_sweep
from bellmark.experiments.records import Records
from bellmark.experiments.results import ArmResult, Gap
from bellmark.experiments.setup import Setup, arm_names
from bellmark.experiments.subject import Subject
from bellmark.experiments.summary import summarise
from bellmark.learning.learner import Learner


def arm_result(arm: Arm, subject: Subject, records: Records, seconds: float) -> ArmResult:
    """The examined seeds' tables are read here, and only their means are kept."""
    tables, typical = records.tables, _typical_seed(records)
    truths = arm.truths_of([typical])
    return ArmResult(
        subject=subject,
        setup=Setup.of(arm.plan),
        checkpoints=arm.checkpoints,
        records=replace(records, tables={}),
        **summarise(arm, records.figures),
        gap=_gap(records),
        findings=diagnose(Evidence(arm, records, subject)),
        typical_seed=typical,
        q=tables["q"][typical].copy(),
        optimal_actions=truths[0].solution.optimal_actions if truths else None,
        visits=tables["visits"].mean(axis=0),
        loss=tables["loss"].mean(axis=0) if truths else None,
        seconds=seconds,
        command=run_command(subject, arm.plan.learner, arm, len(records.figures["steps"])),
        arm=arm,
    )


def _typical_seed(records: Records) -> int:
    order = np.argsort(records.figures["greedy_return"], kind="stable")
    ranks = np.flatnonzero(order < len(records.tables["q"]))
    return int(order[ranks[abs(ranks - (len(order) - 1) // 2).argmin()]])


def _gap(records: Records) -> Gap | None:
    premium = records.figures.get("exploration_premium", np.full(1, np.nan))
    if not (known := ~np.isnan(premium)).any():
        return None
    exploring, greedy = premium[known].mean(), records.figures["shortfall"][known].mean()
    return Gap(float(exploring + greedy), float(exploring), float(greedy), int(known.sum()))


def merits(arms: Sequence[Records]) -> list[Floats]:
    """What arms on one problem, with the same seeds, are compared by: their greedy returns.

    In a family, each seed's own optimum is taken off, which leaves the differences as they are.
    """
    returns = comparable_returns(list(arms))
    if "shortfall" not in arms[0].figures or returns[0] is not arms[0].figures["greedy_return"]:
        return returns
    return [-records.figures["shortfall"] for records in arms]


def best_of(arms: Sequence[Records]) -> int:
    """The position of the best mean greedy return; among equals, of the least regret."""
    means = np.array([each.mean() for each in merits(arms)])
    regrets = np.array([np.mean(each.figures.get("regret", 0)) for each in arms])
    tied = np.flatnonzero(means >= means.max() - 1e-9 * abs(means).max())
    return int(tied[np.nan_to_num(regrets[tied]).argmin()])


def between_arms(arms: Sequence[ArmResult], first: int, best: int) -> list[Pair]:
    """The arms are numbered from `first`."""
    returns = merits([arm.records for arm in arms])
    return compare_all({first + at: each[:, None] for at, each in enumerate(returns)}, first + best)


def against_baseline(arms: Sequence[ArmResult], first: int) -> list[Pair]:
    if (baseline := arms[0].subject.baseline) is None:
        return []
    samples = {}
    for at, arm in enumerate(arms):
        returns, level = arm.records.figures["greedy_return"], baseline["return"]
        if not np.isfinite(np.append(returns, level)).all():
            returns = arm.records.figures["return_within_max_steps"]
            level = baseline["training_return"]
        close = np.isclose(returns, level, rtol=1e-8, atol=1e-9)  # both have error bounds
        samples[first + at,] = (
            np.where(close, level, returns)[:, None],
            np.full((arm.seeds, 1), level),
        )
    return verdicts(samples, len(samples))


def with_sweep_findings(
    arms: Sequence[ArmResult], learners: Sequence[Learner], best: int
) -> ArmResult:
    """The best arm, with what is found about the sweep around it."""
    winner, records = arms[best], [arm.records for arm in arms]
    scale = return_scale(winner.subject, comparable_returns(records)[best])
    left = float(np.mean(winner.records.figures.get("shortfall", np.inf)))
    edges: list[Finding] = [*edges_of_sweep(learners, merits(records), best, scale, left)]
    return replace(winner, findings=ranked([*winner.findings, *edges]))


def across_problems(by_problem: Sequence[Sequence[ArmResult]]) -> Comparison | None:
    """Each learner's scores, from 0 for the random policy to 1 for the optimum of each problem."""
    scores = [_normalised(arms) for arms in by_problem]
    usable = [each for each in scores if each is not None]
    if len(usable) < 2:
        return None
    left_out = [
        arms[0].subject.name for arms, each in zip(by_problem, scores, strict=True) if each is None
    ]
    notes = [f"Left out, with no optimum above the random policy: {', '.join(left_out)}."]
    names = arm_names([arm.setup for arm in by_problem[0]])
    return compare_tables(names, list(np.stack(usable, axis=2)), notes * bool(left_out))


def _normalised(arms: Sequence[ArmResult]) -> Floats | None:
    """(learners, seeds)"""
    subject = arms[0].subject
    if subject.optimum is None:
        return None
    for figure, key in ("greedy_return", "return"), ("return_within_max_steps", "training_return"):
        returns = np.stack([arm.records.figures[figure] for arm in arms])
        low, high = subject.random[key], subject.optimum[key]
        if np.isfinite(np.append(returns, [low, high])).all():
            break
    return (returns - low) / (high - low) if high - low > 1e-9 * abs(high) else None

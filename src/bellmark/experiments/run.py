"""`run`: train learners over many seeds, score them against the optimum, and give verdicts."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, TypeAlias, cast

from bellmark.core.errors import BellmarkError, check_count, check_flag
from bellmark.experiments import verdicts
from bellmark.experiments.advice import MOST_CONFIRMING, with_advice
from bellmark.experiments.checkpoints import MOST, check_asked
from bellmark.experiments.design import Design, confirmation, design_for, fresh_arms
from bellmark.experiments.fingerprints import versions
from bellmark.experiments.limits import check_arm_count, check_run
from bellmark.experiments.notes import comparison_notes, problem_notes
from bellmark.experiments.remote import workers_of
from bellmark.experiments.results import ArmResult, RunResult, Winner
from bellmark.experiments.sweep import Learners, listed
from bellmark.experiments.trainer import Trainer
from bellmark.learning.learner import Learner
from bellmark.learning.plan import Plan, plan_training
from bellmark.learning.train import MOST_SEEDS
from bellmark.model.black_box import BlackBox
from bellmark.model.mdp import MDP
from bellmark.sources.files import FilePath

if TYPE_CHECKING:
    from bellmark.experiments.storage.directory import Directory

MOST_THREADS = 4096

Problems: TypeAlias = MDP | BlackBox | Sequence[MDP | BlackBox]


def run(
    problem: Problems,
    learners: Learners = "q-learning",
    *,
    episodes: int | None = None,
    steps: int | None = None,
    seeds: int = 30,
    seed: int = 0,
    threads: int | None = None,
    until_optimal: bool = False,
    checkpoints: int | None = None,
    baseline: object = None,
    advise: bool = False,
    out: FilePath | None = None,
    executor: Executor | None = None,
    cluster: str | None = None,
) -> RunResult:
    """Train each learner on each problem, for `seeds` seeds of `episodes` or `steps` each.

    A seed's figures depend on the root `seed` and on its own number alone. `until_optimal` stops
    each seed once its greedy policy is optimal. `checkpoints` is the number of points on the
    learning curve; by default, as many as cost little beside the training. `baseline` is a policy
    to compare with, in any form that `evaluate` takes. `advise` searches for a better setting.

    `out` is a directory to store the run in; the same call again resumes it. `executor`, or the
    address of a Dask `cluster`, does the training in place of this process's threads.
    """
    began, seeds = time.perf_counter(), check_count("seeds", seeds, 1, MOST_SEEDS)
    until_optimal, advise = check_flag("until_optimal", until_optimal), check_flag("advise", advise)
    threads = None if threads is None else check_count("threads", threads, 1, MOST_THREADS)
    problems, points = _listed_problems(problem, advise), check_asked(checkpoints)
    planned = partial(plan_training, episodes=episodes, steps=steps, seed=seed)
    plans = _plans(problems, listed(learners), planned, seeds, points)
    if advise and not all(plan.tabular for plan in plans[0]):
        raise BellmarkError(
            "Advice searches the settings of tabular learners only. With features, sweep the "
            "settings yourself, as in --alpha 0.0003,0.001,0.003."
        )
    designs = [
        design_for(each, own, seeds, points, until_optimal, baseline)
        for each, own in zip(problems, plans, strict=True)
    ]
    used = versions([plan for own in plans for plan in own])
    with workers_of(executor, cluster) as workers, _directory(out, designs, used) as directory:
        result = directory.finished_run(designs) if directory else None
        if result is None:
            trainer = Trainer(threads, workers, directory)
            result = _judged(designs, trainer, used)
            result = replace(result, seconds=time.perf_counter() - began + trainer.resumed_seconds)
            if directory:
                result = replace(result, stored_replays=result.replays())
                directory.finish(result)
        if not advise:
            return replace(result, advice=None, no_advice=None)
        if not (result.advice or result.no_advice):
            result = with_advice(result, designs[0], Trainer(threads, workers))
            if directory:
                directory.add_advice(result)
    return result


def _listed_problems(problem: Problems, advise: bool) -> list[MDP | BlackBox]:
    problems = [*problem] if isinstance(problem, list | tuple) else [cast(MDP, problem)]
    if not problems:
        raise BellmarkError("The list of problems is empty. Give at least one.")
    if advise and len(problems) > 1:
        raise BellmarkError("Advice is for one problem at a time. Ask for it on each in turn.")
    return problems


def _plans(
    problems: Sequence[MDP | BlackBox],
    learners: Sequence[Learner],
    planned: Callable[[MDP | BlackBox, Learner], Plan],
    seeds: int,
    checkpoints: int | None,
) -> list[list[Plan]]:
    """Those of each problem, unless the run is too large."""
    check_arm_count(len(problems) * len(learners))
    firsts = [planned(problem, learners[0]) for problem in problems]
    check_run(firsts, len(learners), seeds, checkpoints or MOST)
    # The first plan has unrolled any horizon, and the others share its copy.
    return [[first, *(planned(first.problem, each) for each in learners[1:])] for first in firsts]


def _directory(
    out: FilePath | None, designs: Sequence[Design], used: dict[str, str]
) -> AbstractContextManager["Directory | None"]:
    if out is None:
        return nullcontext()
    from bellmark.experiments.storage.directory import claimed

    return claimed(out, designs, used)


def _judged(designs: Sequence[Design], trainer: Trainer, used: dict[str, str]) -> RunResult:
    groups, each = _trained(designs, trainer), len(designs[0].arms)
    bests = [verdicts.best_of([arm.records for arm in arms]) for arms in groups]
    comparisons, against_baseline, notes = [], [], []
    for at, (design, arms, best) in enumerate(zip(designs, groups, bests, strict=True)):
        learners = [arm.plan.learner for arm in design.arms]
        arms[best] = verdicts.with_sweep_findings(arms, learners, best)
        comparisons += verdicts.between_arms(arms, at * each, best)
        against_baseline += verdicts.against_baseline(arms, at * each)
        own = [*problem_notes(arms), *comparison_notes(arms)]
        notes += [f"Problem {at}: " * (len(designs) > 1) + note for note in own]
    return RunResult(
        subjects=tuple(design.subject for design in designs),
        seed=designs[0].seed,
        arms=tuple(arm for arms in groups for arm in arms),
        versions=used,
        seconds=0.0,
        notes=tuple(notes),
        comparisons=tuple(comparisons),
        baseline_comparisons=tuple(against_baseline),
        winners=_winners(designs, bests, trainer) if each > 1 else (),
        across_problems=verdicts.across_problems(groups) if len(groups) > 1 else None,
    )


def _trained(designs: Sequence[Design], trainer: Trainer) -> list[list[ArmResult]]:
    """The arms of each problem."""
    planned = [(arm, design.subject) for design in designs for arm in design.arms]
    jobs = {f"arm-{number}": pair for number, pair in enumerate(planned)}
    trained = trainer.train({job: arm for job, (arm, _) in jobs.items()}, designs[0].seeds)
    done = {
        job: verdicts.arm_result(*jobs[job], records, seconds) for job, records, seconds in trained
    }
    results = iter(done[job] for job in jobs)
    return [[next(results) for _ in design.arms] for design in designs]


def _winners(
    designs: Sequence[Design], bests: Sequence[int], trainer: Trainer
) -> tuple[Winner, ...]:
    """The best of several means is flattered by luck, so each is measured again."""
    seeds, each = min(designs[0].seeds, MOST_CONFIRMING), len(designs[0].arms)
    again = {
        at * each + best: fresh_arms(
            design, design.arms[best], [design.arms[best].plan.learner], 1, seeds
        )[0]
        for at, (design, best) in enumerate(zip(designs, bests, strict=True))
    }
    records = trainer.records({f"winner-{number}": arm for number, arm in again.items()}, seeds)
    return tuple(
        Winner(arm=number, **confirmation(arm, own))
        for (number, arm), own in zip(again.items(), records, strict=True)
    )

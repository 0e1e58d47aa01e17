"""`offline`: from a log to a policy, an interval and a verdict."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bellmark.core.errors import BellmarkError, check_choice, check_count, check_number
from bellmark.core.progress import progress
from bellmark.hindsight.departures import changed_states, departures
from bellmark.hindsight.evidence import Evidence
from bellmark.hindsight.findings import diagnose
from bellmark.hindsight.improve import METHODS
from bellmark.hindsight.judge import Judgement, Split, disagreeing, estimators, judge, logged_return
from bellmark.hindsight.markov import markov_test
from bellmark.hindsight.notes import notes
from bellmark.hindsight.result import OfflineResult
from bellmark.hindsight.trials import given_trial, learned_trial
from bellmark.model.build import DEFAULT_GAMMA
from bellmark.sources.log import Log
from bellmark.sources.log_policy import lay_policy
from bellmark.sources.log_reader import read_log

STAGES = 4


def offline(
    log: Any,
    *,
    gamma: float | None = None,
    policy: object = None,
    method: str | None = None,
    min_count: int = 10,
    seed: int = 0,
    history: int = 0,
    fold: str | Sequence[str] = (),
    ignore: str | Sequence[str] = (),
    last_row: str | None = None,
    one_step: bool = False,
    columns: Mapping[str, Any] | None = None,
    match_case: bool | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
) -> OfflineResult:
    """Learn a policy on half of the episodes and judge it on the rest, or judge `policy` on all.

    `log` is a frame or a file with a row for each step. `method` is "safe" (the default), which
    keeps the logged behaviour on pairs seen under `min_count` times, "pessimistic" or "plug-in".
    `seed` deals the halves. The state takes in the last `history` steps and the `fold` columns; the
    Markov test skips the `ignore` ones. `last_row` is "terminated" or "truncated", for a log with
    no such flags, and with `one_step` each row is an episode.
    """
    if policy is not None and method is not None:
        raise BellmarkError("A method learns a policy, and a policy is given. Leave one out.")
    method = check_choice("method", "safe" if method is None else method, METHODS)
    min_count, seed = check_count("min_count", min_count), check_count("seed", seed, 0, 2**64)
    gamma = None if gamma is None else check_number("gamma", gamma, 0, 1)
    with progress("Studying the log", STAGES) as report:
        steps = read_log(
            log,
            columns=columns,
            last_row=last_row,
            one_step=one_step,
            history=history,
            fold=fold,
            ignore=ignore,
            match_case=match_case,
            sheet=sheet,
            decimal=decimal,
        )
        report(1)
        given = None if policy is None else lay_policy(steps, policy)
        discount, markov = _discount(steps, gamma), markov_test(steps, seed)
        report(2)
        split = Split(steps := replace(steps, spare={}), discount, seed)  # frees the table's text
        if given is None:
            trial = learned_trial(split, method, min_count)
        else:
            trial = given_trial(split, given, min_count)
        evidence = Evidence(trial, given, markov, min_count)
        report(3)
        judgement = judge(trial, logged_return(split), evidence.objection)
        defaults = frozenset(["gamma"] * (gamma is None and steps.gamma is None))
        return _result(evidence, judgement, None if given else method, defaults)


def _result(
    evidence: Evidence, judgement: Judgement, method: str | None, defaults: frozenset[str]
) -> OfflineResult:
    trial, is_estimated = evidence.trial, not np.isnan(judgement.policy_return.mean)
    figures = estimators(trial) if is_estimated else {}
    return OfflineResult(
        **vars(judgement),
        fit=trial.split.whole,
        method=method,
        seed=trial.split.seed,
        defaults=defaults,
        weights=trial.policy,
        unlogged=evidence.given.unlogged if evidence.given else None,
        occupancy=trial.assessment.visits[evidence.log.pair_state] * trial.policy,
        changed_states=changed_states(trial),
        departures=departures(trial),
        judging_episodes=trial.fit.log.n_episodes,
        plug_in_return=evidence.plug_in_return,
        estimators=figures,
        disagreeing=disagreeing(trial, figures) if is_estimated else (),
        importance_sampling=trial.sampling.ordinary if is_estimated else np.nan,
        effective_sample_size=trial.sampling.effective_size,
        coverage=evidence.coverage,
        markov=evidence.markov,
        findings=diagnose(evidence),
        notes=tuple(notes(evidence)),
    )


def _discount(log: Log, given: float | None) -> float:
    gamma = next(each for each in (given, log.gamma, DEFAULT_GAMMA) if each is not None)
    if gamma == 1 and not log.terminated.any():
        raise BellmarkError(
            "No episode in the log ends, so at gamma 1 it says nothing of the return. Give a gamma "
            "below 1, or if episodes are over at their last rows, mark those terminated."
        )
    return gamma

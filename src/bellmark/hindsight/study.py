"""`offline`: from a log to a policy, an interval and a verdict."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from bellmark.core.arrays import Floats
from bellmark.core.errors import BellmarkError, check_choice, check_count, check_number
from bellmark.core.progress import progress
from bellmark.core.statistics import Stat
from bellmark.hindsight.coverage import coverage
from bellmark.hindsight.estimate import FEWEST_EPISODES, stat
from bellmark.hindsight.findings import low_coverage, not_markov, over_optimistic
from bellmark.hindsight.flattery import flattery, plug_in_return
from bellmark.hindsight.improve import METHODS, improve
from bellmark.hindsight.judge import Split, Trial, judge, logged_return
from bellmark.hindsight.markov import markov_test
from bellmark.hindsight.result import OfflineResult
from bellmark.model.build import DEFAULT_GAMMA
from bellmark.sources.log import Log
from bellmark.sources.log_policy import LaidPolicy, lay_policy
from bellmark.sources.log_reader import read_log

STAGES = 5
SAME = 1e-6  # probabilities that differ by less are the same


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
    method = None if policy is not None else check_choice("method", method or "safe", METHODS)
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
        split = Split(steps, _discount(steps, gamma), seed)
        result = _study(split, given, method, min_count, history, report)
    is_default = gamma is None and steps.gamma is None
    return replace(result, defaults=frozenset(["gamma"] * is_default))


def _study(
    split: Split,
    given: LaidPolicy | None,
    method: str | None,
    min_count: int,
    history: int,
    report: Callable[[float], None],
) -> OfflineResult:
    steps = split.log
    markov = markov_test(steps, split.seed)
    report(2)
    claim, flattered = plug_in_return(split), flattery(split)
    report(3)
    trial, notes = _trial(split, given, method, min_count)
    report(4)
    objection = "not-markov" if markov.is_decisive else None
    if flattered and not trial.held_out and _is_best_in_fit(trial, claim):
        objection = "chosen-on-log"
    judgement, covered = judge(trial, logged_return(split), objection), coverage(trial, min_count)
    findings = (
        low_coverage(covered, given.example if given else None),
        not_markov(markov, history),
        over_optimistic(claim, flattered) if not given or objection == "chosen-on-log" else None,
    )
    estimators = {} if np.isnan(judgement.policy_return.mean) else _estimators(trial)
    return OfflineResult(
        **vars(judgement),
        fit=split.whole,
        method=method,
        seed=split.seed,
        weights=trial.policy,
        unlogged=given.unlogged if given else None,
        occupancy=trial.assessment.visits[steps.pair_state] * trial.policy,
        changed_states=int(
            np.count_nonzero(steps.per_state(abs(trial.policy - split.logged) > SAME))
        ),
        judging_episodes=trial.fit.log.n_episodes,
        plug_in_return=claim,
        estimators=estimators,
        disagreeing=_disagreeing(estimators, 100 * split.whole.tolerance),
        importance_sampling=trial.sampling.ordinary if estimators else np.nan,
        effective_sample_size=trial.sampling.effective_size,
        coverage=covered,
        markov=markov,
        findings=tuple(filter(None, findings)),
        notes=(*steps.notes, *_log_notes(split), *notes),
    )


def _discount(log: Log, given: float | None) -> float:
    gamma = next(each for each in (given, log.gamma, DEFAULT_GAMMA) if each is not None)
    if gamma == 1 and not log.terminated.any():
        raise BellmarkError(
            "No episode in the log ends, so at gamma 1 it says nothing of the return. Give a gamma "
            "below 1, or if episodes are over at their last rows, mark those terminated."
        )
    return gamma


def _trial(
    split: Split, given: LaidPolicy | None, method: str | None, min_count: int
) -> tuple[Trial, list[str]]:
    """The policy, with the episodes that did not choose it."""
    if given is None:
        assert method is not None
        if not split.held.any():  # a single episode, which gives no interval either way
            return Trial(split, improve(split.whole, split.logged, method, min_count), False), []
        return Trial(split, improve(split.training, split.logged, method, min_count), True), []
    log, notes = split.log, []
    weights = np.where(given.silent[log.pair_state], split.logged, given.weights)
    if silent := np.count_nonzero(given.silent & (log.per_state(split.logged) > 0)):
        notes.append(f"Logged states that the policy leaves out keep their behaviour: {silent:,}.")
    if is_learned := _was_learned_here(split, weights, min_count):
        notes.append("Half of this log gives this very policy, so only the other half judges it.")
    else:
        notes.append("If these episodes had a part in choosing the policy, they flatter it.")
    return Trial(split, weights, held_out=is_learned), notes


def _was_learned_here(split: Split, weights: Floats, min_count: int) -> bool:
    if split.log.n_episodes < FEWEST_EPISODES or np.allclose(weights, split.logged, atol=SAME):
        return False
    for method in METHODS:
        with suppress(BellmarkError):
            if np.allclose(
                weights, improve(split.training, split.logged, method, min_count), atol=SAME
            ):
                return True
    return False


def _is_best_in_fit(trial: Trial, claim: float) -> bool:
    fit = trial.split.whole
    return fit.evaluate(fit.supported(trial.policy, 0)).start_value >= claim - 100 * fit.tolerance


def _estimators(trial: Trial) -> dict[str, Stat]:
    estimates = {
        "doubly_robust": trial.assessment.doubly_robust,
        "model": trial.assessment.model,
        "weighted_importance_sampling": trial.sampling.weighted,
    }
    stats = {name: stat(x.mean, x.interval) if x else stat() for name, x in estimates.items()}
    if not trial.sampling.is_credible:
        name = "weighted_importance_sampling"
        stats[name] = replace(stats[name], low=None, high=None)
    return stats


def _disagreeing(estimators: Mapping[str, Stat], rounding: float) -> tuple[str, ...]:
    main = estimators.get("doubly_robust")
    if main is None or main.low is None or main.high is None:
        return ()
    low, high = main.low - rounding, main.high + rounding
    return tuple(name for name, each in estimators.items() if each.mean < low or each.mean > high)


def _log_notes(split: Split) -> list[str]:
    log, notes = split.log, []
    if log.probability is None:
        notes.append("The log has no probabilities, so they are estimated from its frequencies.")
    if cut_off := int(log.cut_off.sum()):
        notes.append(
            f"Episodes cut off: {cut_off:,}. Both returns go on past a cut-off, by what other "
            "episodes show of the state reached."
        )
    entered = np.bincount(split.whole.successor, minlength=len(log.states) + 1)[:-1] > 0
    if unknown := np.count_nonzero(entered & ~split.whole.known):
        notes.append(
            f"States that the log enters but shows no way on from: {unknown:,}. The fitted model "
            f"ends there, and pays the value of an average step, {split.whole.typical_value:.4g}."
        )
    return notes

"""From the estimators to one interval and a verdict, or to a reason for giving neither."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bellmark.core.arrays import Floats, Mask
from bellmark.core.statistics import Stat
from bellmark.hindsight.estimate import FEWEST_EPISODES, Estimate, stat
from bellmark.hindsight.estimators import (
    Assessment,
    Guide,
    Sampling,
    assess,
    importance_sampling,
    mean_return,
)
from bellmark.hindsight.fit import Fit, Values, typical_value
from bellmark.hindsight.improve import logged_policy
from bellmark.sources.log import Log

MOST_UNKNOWN = 0.2  # steps an episode may take on pairs that the whole log never shows
MOST_OUTSIDE = 0.5  # share of steps on pairs that the judging episodes never show
MOST_CUT = 0.01  # discounted share of cut-off episodes, whose returns do rest on the state


class Split:
    """A log dealt at random into two halves, episode by episode, with a fit of each."""

    def __init__(self, log: Log, gamma: float, seed: int) -> None:
        self.log, self.gamma, self.seed = log, gamma, seed
        self.held = np.random.default_rng([seed, 0]).permutation(log.n_episodes) % 2 == 1
        self.logged = logged_policy(log)
        self.whole = Fit(log, gamma, typical_value(log, gamma))

    @cached_property
    def training(self) -> Fit:
        return self._fit(~self.held)

    @cached_property
    def testing(self) -> Fit:
        return self._fit(self.held)

    def _fit(self, episodes: Mask) -> Fit:
        return Fit(self.log.episodes(episodes), self.gamma, self.whole.typical_value)


@dataclass(frozen=True, eq=False)
class Trial:
    """One policy before the episodes that may judge it: the held-out half, or else all."""

    split: Split
    policy: Floats
    held_out: bool

    @property
    def fit(self) -> Fit:
        return self.split.testing if self.held_out else self.split.whole

    @property
    def used(self) -> Mask:
        return self.split.held | (not self.held_out)

    @cached_property
    def values(self) -> Values:
        return (self.split.training if self.held_out else self.split.whole).values(self.policy)

    @cached_property
    def assessment(self) -> Assessment:
        split = self.split
        guides: Sequence[Guide] = [Guide(np.ones(self.fit.log.n_episodes, bool), self.values)]
        if not self.held_out and split.held.any():
            guides = [
                Guide(split.held, split.training.values(self.policy)),
                Guide(~split.held, split.testing.values(self.policy)),
            ]
        return assess(self.policy, self.fit, self.used, self.values, guides)

    @cached_property
    def sampling(self) -> Sampling:
        logged = self.split.logged
        return importance_sampling(self.policy, logged, self.fit, self.used, self.values.v)

    @cached_property
    def unknown_steps(self) -> float:
        """Discounted steps an episode takes on never-logged pairs, or from unknown states."""
        logged = self.split.log.per_state(self.policy) * self.fit.known
        return self._steps_beyond(logged)

    @cached_property
    def outside(self) -> float:
        """The share of the policy's occupancy on pairs that the judging episodes never show."""
        return self.share_beyond(self.fit.count > 0)

    def share_beyond(self, pairs: Mask) -> float:
        steps = self._steps_beyond(self.split.log.per_state(self.policy * pairs))
        return steps / float(self.assessment.visits.sum() or 1)

    def _steps_beyond(self, inside: Floats) -> float:
        return float(self.assessment.visits @ np.where(inside < 1 - 1e-9, 1 - inside, 0))

    def bounded(self, estimate: Estimate) -> Estimate:
        """Widened for the unknown steps, as if each led to the worst or the best that was seen."""
        worst, best = self.assessment.value_range
        return estimate.widened(*[self.unknown_steps * (best - worst)] * 2)


@dataclass(frozen=True, eq=False)
class Judgement:
    """The two returns, their difference, and what that proves."""

    logged_return: Stat
    policy_return: Stat
    gain: Stat
    verdict: str = "inconclusive"
    withheld: str | None = None  # why there is no interval
    episodes_needed: float | None = None  # in all, to settle a gain of the estimated size


def logged_return(split: Split) -> Estimate | None:
    """The mean return; or with cut-off episodes, the doubly robust estimate, which runs past them.

    None if they too often stop in a state from which the log shows no step.
    """
    if not split.log.cut_off.any():
        return mean_return(split.log, split.gamma)
    process = Split(split.log.without_actions(), split.gamma, split.seed)
    trial = Trial(process, np.ones(process.log.n_pairs), held_out=False)
    if trial.unknown_steps > MOST_UNKNOWN:
        return None
    return trial.bounded(trial.assessment.doubly_robust)


def judge(trial: Trial, logged: Estimate | None, objection: str | None = None) -> Judgement:
    """The interval spans those of the doubly robust and the model-based estimates.

    An `objection` withholds it, but importance sampling can answer "not-markov", since it needs no
    state. The interval then spans that one too.
    """
    declined = Judgement(stat(logged.mean, logged.interval) if logged else stat(), stat(), stat())
    if (reason := _reason_to_decline(trial, objection)) or logged is None:
        return replace(declined, withheld=reason or "no-support")
    estimates = [trial.assessment.doubly_robust, trial.assessment.model]
    if objection and trial.sampling.weighted is not None:
        estimates.append(trial.sampling.weighted)
    estimates = [trial.bounded(each) for each in estimates]
    value, gain = _spanning(estimates), _spanning([each - logged for each in estimates])
    judgement = replace(declined, policy_return=value, gain=gain)
    if gain.low is None or gain.high is None:
        return replace(judgement, withheld="too-few-episodes")
    rounding = 100 * trial.fit.tolerance
    if gain.low > rounding or gain.high < -rounding:
        return replace(judgement, verdict="better" if gain.low > 0 else "worse")
    return replace(judgement, episodes_needed=_episodes_needed(trial, gain, rounding))


def estimators(trial: Trial) -> dict[str, Stat]:
    """Each one's own figure for the policy's return."""
    sampled, assessment = trial.sampling.weighted, trial.assessment
    interval = sampled.interval if sampled and trial.sampling.is_credible else None
    return {
        "doubly_robust": stat(assessment.doubly_robust.mean, assessment.doubly_robust.interval),
        "model": stat(assessment.model.mean, assessment.model.interval),
        "weighted_importance_sampling": stat(sampled.mean, interval) if sampled else stat(),
    }


def disagreeing(trial: Trial, figures: dict[str, Stat]) -> tuple[str, ...]:
    """The estimators that earn an interval, and lie outside the doubly robust one."""
    low, high = trial.assessment.doubly_robust.interval or (-math.inf, math.inf)
    rounding = 100 * trial.fit.tolerance
    return tuple(
        name
        for name, each in figures.items()
        if each.low is not None and not low - rounding <= each.mean <= high + rounding
    )


def _reason_to_decline(trial: Trial, objection: str | None) -> str | None:
    if trial.unknown_steps > MOST_UNKNOWN:
        return "no-support"
    if trial.outside > MOST_OUTSIDE:
        return "thin-support"
    if trial.split.gamma == 1 and trial.split.whole.never_ends(trial.policy):
        return "never-finishes"
    log = trial.fit.log
    cut = (trial.split.gamma ** np.diff(log.first) * log.cut_off).mean()
    can_reweight = log.probability is not None and cut < MOST_CUT and trial.sampling.is_credible
    return None if objection == "not-markov" and can_reweight else objection


def _spanning(estimates: Sequence[Estimate]) -> Stat:
    if estimates[0].episodes < FEWEST_EPISODES:
        return stat(estimates[0].mean)
    lows, highs = zip(*filter(None, (each.interval for each in estimates)), strict=True)
    return stat(estimates[0].mean, (min(lows), max(highs)))


def _episodes_needed(trial: Trial, gain: Stat, rounding: float) -> float:
    """For four chances in five of a verdict, if the interval narrows as the root of the size."""
    assert gain.low is not None and gain.high is not None
    if abs(gain.mean) <= rounding:
        return math.inf
    margin = gain.mean - gain.low if gain.mean > 0 else gain.high - gain.mean
    needed = trial.split.log.n_episodes * ((1.96 + 0.84) / 1.96 * margin / gain.mean) ** 2
    return float(f"{needed:.2g}")

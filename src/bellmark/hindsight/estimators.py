"""Estimating a policy's return from episodes that did not choose it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bellmark.core.arrays import Floats, Mask
from bellmark.core.statistics import Range
from bellmark.hindsight.estimate import Estimate
from bellmark.hindsight.fit import Fit, Values
from bellmark.sources.log import Log

FEWEST_EFFECTIVE = 30  # episodes' worth of weight, for importance sampling to have an interval


class Guide(NamedTuple):
    """Values for some of the judging episodes, fitted on other episodes than those."""

    episodes: Mask  # among the judging ones
    values: Values


@dataclass(frozen=True, eq=False)
class Assessment:
    doubly_robust: Estimate
    model: Estimate
    visits: Floats  # (S,) discounted, in the judging episodes' model
    value_range: Range  # of anything that the fits show


def assess(
    policy: Floats, fit: Fit, used: Mask, values: Values, guides: Sequence[Guide]
) -> Assessment:
    """Marginalised doubly robust: V(s0) + Σ w (r + gamma V(s') - Q(s, a)), for each episode.

    The weight w is the policy's discounted occupancy of the pair in `fit`, over its visits there.
    `values` gives the mean. The `guides` give the spread, which values that have seen an episode
    would understate.
    """
    log, followed = fit.log, fit.supported(policy)
    evaluation = fit.evaluate(followed)
    visits = evaluation.occupancy[:-1]
    weight = (visits[log.pair_state] * followed)[log.pair] * fit.share
    starts = log.state[log.first[:-1]]

    opening, surprise = np.zeros(log.n_episodes), np.zeros(log.n_rows)
    for episodes, guide in guides:
        np.copyto(opening, guide.v[starts], where=episodes)
        np.copyto(surprise, fit.surprises(guide), where=log.per_row(episodes))
    opening /= log.n_episodes
    own = fit.surprises(values)
    mean = float(values.v[starts].mean() + weight @ own)
    jump = np.maximum(_jump(surprise, _typical(weight)), _jump(opening - opening.mean(), 1))
    terms = opening + log.per_episode(weight * surprise)
    estimate = Estimate.of(mean, terms, used, (float(jump[0]), float(jump[1])))
    targets = np.append(own + values.q[log.pair], evaluation.values[:-1])
    extremes = float(targets.min()), float(targets.max())
    return Assessment(estimate, replace(estimate, mean=evaluation.start_value), visits, extremes)


def discounted_returns(log: Log, gamma: float) -> Floats:
    """(episodes,) as far as each was logged."""
    return log.per_episode((gamma ** np.arange(log.step.max() + 1.0))[log.step] * log.reward)


def mean_return(log: Log, gamma: float) -> Estimate:
    """The logged return where no episode is cut off. It assumes nothing about the state."""
    returns = discounted_returns(log, gamma)
    mean, count = float(returns.mean()), len(returns)
    return Estimate.of(
        mean, returns / count, np.ones(count, bool), _jump(returns - mean, 1 / count)
    )


@dataclass(frozen=True, eq=False)
class Sampling:
    weighted: Estimate | None  # None if the policy could have made none of the episodes
    ordinary: float
    effective_size: float

    @property
    def is_credible(self) -> bool:
        return self.effective_size >= FEWEST_EFFECTIVE


def importance_sampling(
    policy: Floats, logged: Floats, fit: Fit, used: Mask, ahead: Floats
) -> Sampling:
    """Whole episodes, reweighted. One that is cut off goes on with its state's value `ahead`."""
    log = fit.log
    chance = logged[log.pair] if log.probability is None else log.probability
    with np.errstate(divide="ignore"):
        logarithm = log.per_episode(np.log(policy[log.pair] / chance))
    if (largest := logarithm.max()) == -np.inf:
        return Sampling(None, np.nan, 0.0)
    rest = fit.gamma ** np.diff(log.first) * np.append(ahead, 0)[fit.successor[log.last]]
    returns = discounted_returns(log, fit.gamma) + rest
    weight = np.exp(logarithm - largest)
    with np.errstate(over="ignore", invalid="ignore"):
        ordinary = float(np.exp(largest) * (weight * returns).mean())
    weight /= weight.sum()
    mean, typical = float(weight @ returns), _typical(weight)
    terms = weight * (returns - mean)
    return Sampling(
        Estimate.of(mean, terms, used, _jump(returns - mean, typical)), ordinary, 1 / typical
    )


def _typical(weight: Floats) -> float:
    """The weight of a row that is drawn in proportion to its weight."""
    return float(weight @ weight / weight.sum()) if weight.any() else 0.0


def _jump(deviations: Floats, weight: float) -> Range:
    return weight * -float(deviations.min(initial=0)), weight * float(deviations.max(initial=0))

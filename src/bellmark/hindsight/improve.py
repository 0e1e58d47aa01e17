"""Three ways to choose a policy from a fitted model. Each is one call to the planner."""

from typing import Any

import numpy as np
from scipy import sparse

from bellmark.core.arrays import Floats, Indices, Mask
from bellmark.core.errors import BellmarkError
from bellmark.hindsight.fit import Fit, Values
from bellmark.planning.solve import solve
from bellmark.sources.log import Log

METHODS = ("safe", "pessimistic", "plug-in")
PENALTY = 2.0  # standard errors that the two cautious methods take off a pair's reward
POOLED_ROWS = 10  # how much the spread of all pairs counts for in each one's own
SAME_CHANCE = 1e-3  # logged probabilities that differ by less are one, rounded


def logged_policy(log: Log) -> Floats:
    """(pairs,) the logged probabilities, or where a state has none or they vary, the frequencies.

    The chance of the actions that the log never shows in a state is shared among those it does.
    """
    chance = np.bincount(log.pair, minlength=log.n_pairs).astype(float)
    if log.probability is not None:
        stated = np.bincount(log.pair, log.probability) / chance
        varies = abs(log.probability - stated[log.pair]) > SAME_CHANCE * stated[log.pair]
        steady = np.bincount(log.state, varies, len(log.states)) == 0
        chance = np.where(steady[log.pair_state], stated, chance)
    return chance / log.per_state(chance).clip(1e-300)[log.pair_state]


def improve(fit: Fit, logged: Floats, method: str, min_count: int) -> Floats:
    """(pairs,) a policy that follows `logged` in the states that `fit` does not know."""
    try:
        if method == "safe":
            return _safe(fit, logged, fit.count >= min_count)
        return plug_in(fit, logged)[0] if method == "plug-in" else _pessimistic(fit, logged)
    except BellmarkError as error:
        raise BellmarkError(
            "At gamma 1 the fitted model has a loop that pays for ever, so no policy is best in "
            "it. Give a gamma below 1."
        ) from error


def plug_in(fit: Fit, logged: Floats) -> tuple[Floats, float]:
    """The policy that is best if the fitted model is true, and the return that the model claims."""
    return _greedy(fit, logged, fit.reward, fit.typical_value)


def _pessimistic(fit: Fit, logged: Floats) -> Floats:
    """The best policy when each pair and unknown state is as bad as it plausibly could be."""
    values = fit.values(fit.frequency)
    cautious = fit.reward - PENALTY * _standard_errors(fit, values)
    return _greedy(fit, logged, cautious, float(values.v.min()))[0]


def _greedy(fit: Fit, logged: Floats, reward: Floats, beyond: float) -> tuple[Floats, float]:
    pairs = np.flatnonzero(fit.count)
    owner = fit.log.pair_state[pairs]
    chosen, claim = _best(fit, _only(fit, pairs, 1.0), owner, reward[pairs], beyond)
    policy = logged * ~fit.known[fit.log.pair_state]
    policy[pairs[chosen]] = 1
    return policy, claim


def _safe(fit: Fit, logged: Floats, trusted: Mask) -> Floats:
    """The best policy that keeps the logged chance of every pair that is not `trusted`.

    That is SPIBB (Laroche and others, 2019), with a toll on each departure so that noise alone
    seldom causes one. A state's options are to behave as logged, or to give one trusted pair the
    chance of them all.
    """
    log, followed = fit.log, fit.supported(logged, 0)
    known, pairs = np.flatnonzero(fit.known), np.flatnonzero(trusted)
    state = log.pair_state[pairs]
    free = log.per_state(logged * trusted)[state]
    staying = fit.by_state((followed - logged * trusted).clip(0))
    options = sparse.vstack(
        [fit.by_state(followed)[known], staying[state] + _only(fit, pairs, free)], "csr"
    )
    errors = _standard_errors(fit, fit.values(logged))
    toll = PENALTY * (free - logged[pairs]) * errors[pairs] + 2 * fit.tolerance
    reward = options @ fit.reward - np.append(np.zeros(len(known)), toll)
    chosen = _best(fit, options, np.append(known, state), reward, fit.typical_value)[0]
    switches = chosen[chosen >= len(known)] - len(known)
    policy = logged * ~(trusted & np.isin(log.pair_state, state[switches]))
    policy[pairs[switches]] = free[switches]
    return policy


def _standard_errors(fit: Fit, values: Values) -> Floats:
    """(pairs,) of each one's value, from the spread of its backups and that of all pairs'."""
    log = fit.log
    squares = np.bincount(log.pair, fit.surprises(values) ** 2, log.n_pairs) * (fit.count > 0)
    freedom = (fit.count - 1).clip(0)
    pooled = squares.sum() / max(freedom.sum(), 1)
    variance = (squares + POOLED_ROWS * pooled) / (freedom + POOLED_ROWS)
    return np.sqrt(variance * np.bincount(log.pair, fit.share**2, log.n_pairs))


def _best(
    fit: Fit, options: Any, owner: Indices, reward: Floats, beyond: float
) -> tuple[Indices, float]:
    """The number of the best option of each known state, and what those earn from the start."""
    solution = solve(fit.mdp(options, owner, reward, beyond), tolerance=fit.tolerance)
    order, known = np.argsort(owner, kind="stable"), np.flatnonzero(fit.known)
    places = np.searchsorted(owner[order], known) + solution.policy[known]
    return order[places], solution.start_value


def _only(fit: Fit, pairs: Indices, chance: Floats | float) -> Any:
    """(len(pairs), pairs) sparse options, each of which takes just one pair."""
    entries = np.full(len(pairs), chance), (np.arange(len(pairs)), pairs)
    return sparse.csr_array(entries, (len(pairs), fit.log.n_pairs))

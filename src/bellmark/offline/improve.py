"""Three ways to choose a policy from a fitted model. Each is one call to the planner."""

import numpy as np
from scipy import sparse

from bellmark.core.arrays import Floats, Mask
from bellmark.core.errors import BellmarkError
from bellmark.offline.fit import Fit
from bellmark.planning.solution import Solution
from bellmark.planning.solve import solve
from bellmark.sources.log import Log

METHODS = ("safe", "pessimistic", "plug-in")
PENALTY = 2.0  # standard errors that the pessimistic method takes off each pair's reward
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
            return _best(fit, logged, fit.count >= min_count, fit.reward)[0]
        if method == "plug-in":
            return plug_in(fit, logged)[0]
        return _pessimistic(fit, logged)
    except BellmarkError as error:
        raise BellmarkError(
            "At gamma 1 the fitted model has a loop that pays for ever, so no policy is best in "
            "it. Give a gamma below 1."
        ) from error


def plug_in(fit: Fit, logged: Floats) -> tuple[Floats, float]:
    """The policy that is best if the fitted model is true, and the return that the model claims."""
    policy, solution = _best(
        fit, logged * ~fit.known[fit.log.pair_state], fit.count > 0, fit.reward
    )
    return policy, solution.start_value


def _pessimistic(fit: Fit, logged: Floats) -> Floats:
    """The best policy under lower confidence bounds (as in Rashidinejad and others, 2021)."""
    log, (q, v) = fit.log, fit.values(fit.frequency)
    surprise = log.reward + fit.gamma * np.append(v, 0)[fit.successor] - q[log.pair]
    deviation = np.sqrt(surprise @ surprise / max(log.n_rows - np.count_nonzero(fit.count), 1))
    cautious = fit.reward - PENALTY * deviation / np.sqrt(np.maximum(fit.count, 1))
    elsewhere = logged * ~fit.known[log.pair_state]
    return _best(fit, elsewhere, fit.count > 0, cautious, float(v.min()))[0]


def _best(
    fit: Fit, logged: Floats, trusted: Mask, reward: Floats, beyond: float | None = None
) -> tuple[Floats, Solution]:
    """The best policy that keeps the `logged` chance of every pair that is not `trusted`.

    That is SPIBB (Laroche and others, 2019). It is the optimum of the model whose actions are
    "keep those chances, and give all the rest to this trusted pair".
    """
    log = fit.log
    policy = logged * ~trusted
    free = (1 - log.per_state(policy)).clip(0)
    has_choice = log.per_state(trusted) > 0
    unseen = log.per_state(policy * (fit.count == 0))
    kept = policy * (fit.count > 0) + unseen[log.pair_state] * fit.frequency
    # A state with nothing trusted has one option, which adds no chance to its first pair.
    listed = trusted | ((np.diff(log.pair_state, prepend=-1) > 0) & ~has_choice[log.pair_state])
    pairs = np.flatnonzero(listed & fit.known[log.pair_state])
    owner = log.pair_state[pairs]
    choices = (free * has_choice)[owner], (np.arange(len(pairs)), pairs)
    options = fit.by_state(kept)[owner] + sparse.csr_array(choices, (len(pairs), log.n_pairs))
    solution = solve(fit.mdp(options, owner, reward, beyond), tolerance=fit.tolerance)
    choosing = np.flatnonzero(has_choice)
    policy[pairs[np.searchsorted(owner, choosing) + solution.policy[choosing]]] += free[choosing]
    return policy, solution

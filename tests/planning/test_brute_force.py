"""No wrong value, no broken bound and no policy that fails to earn its value."""

import math
import os

import numpy as np
import pytest
from exact_planning import (
    assert_within,
    gains,
    pure_policies,
    random_model,
    returns,
    timed_returns,
    weights_of,
)

import bellmark as bm
from bellmark.planning.methods import METHODS
from bellmark.planning.scoring import start_returns

SEEDS = range(int(os.environ.get("BELLMARK_TEST_MODELS", "60")))
EXACT_METHODS = ("auto", "policy-iteration")


def check(mdp, value_of, methods, promised=1e-6, **options):
    best = np.max([value_of(mdp, weights) for weights in pure_policies(mdp)], 0)
    for method in methods:
        solution = bm.solve(mdp, method=method, **options)
        assert_within(solution.values, best, solution.error_bound)
        earned = value_of(mdp, weights_of(mdp, solution.policy))
        assert_within(solution.values, earned, solution.error_bound)
        size = max([abs(value) for value in best if math.isfinite(value)], default=0)
        assert solution.error_bound <= max(1e-6, promised * size)
        assert (solution.error_bound > 1e-6) == any("float64" in note for note in solution.notes)


@pytest.mark.parametrize("ending", [0, 0.2])
@pytest.mark.parametrize("gamma", [0, 0.5, 0.95])
def test_discounted(gamma, ending):
    for seed in SEEDS[::2]:
        check(random_model(seed, gamma=gamma, ending=ending), returns, METHODS, 0)


@pytest.mark.parametrize("ending", [0, 0.2])
@pytest.mark.parametrize(("gamma", "scale"), [(0.999999, 1), (0.9, 1e12), (1 - 1e-10, 1e-3)])
def test_discounted_at_the_edge_of_float64(gamma, scale, ending):
    for seed in SEEDS:
        mdp = random_model(seed, gamma=gamma, scale=scale, ending=ending)
        check(mdp, returns, EXACT_METHODS, 1e-14 / (1 - gamma))


@pytest.mark.parametrize("rewards", [(-2, -1), (-1, 0, 0), (0, 0, 0, 1), (-3, -1, -1, 0, 0, 1)])
def test_total_reward(rewards):
    solved = refused = 0
    for seed in SEEDS:
        mdp = random_model(seed, rewards, gamma=1)
        values = np.array([returns(mdp, weights) for weights in pure_policies(mdp)], float)
        if (values < np.inf).all():
            check(mdp, returns, (*EXACT_METHODS, "linear-programming"), 1e-12)
            solved += 1
        else:
            fault = "unbounded" if (values == np.inf).any() else "no defined sum"
            with pytest.raises(bm.BellmarkError, match=fault):
                bm.solve(mdp)
            refused += 1
    assert solved
    assert bool(refused) == (max(rewards) > 0)


@pytest.mark.parametrize("ending", [0, 0.1])
def test_average_reward(ending):
    for seed in SEEDS:
        check(random_model(seed, ending=ending), gains, EXACT_METHODS, 0, criterion="average")


@pytest.mark.parametrize("gamma", [0.9, 1])
def test_horizon(gamma):
    for seed in SEEDS[::3]:
        mdp = random_model(seed, gamma=gamma, horizon=1 + seed % 7)
        solution = bm.solve(mdp)
        assert solution.error_bound < 1e-10
        assert_within(solution.values, timed_returns(mdp), solution.error_bound)
        earned = timed_returns(mdp, weights_of(mdp, solution.policy))
        assert_within(solution.values, earned, solution.error_bound)
        evaluation = bm.evaluate(mdp, solution.policy)
        assert_within(evaluation.values, earned, evaluation.error_bound)


def coin_policy(mdp, seed):
    """Half the time one pure policy's action, and half the time another's."""
    options = np.array(list(pure_policies(mdp)))
    return options[np.random.default_rng(seed).integers(len(options), size=2)].mean(0)


@pytest.mark.parametrize("ending", [0, 0.15])
@pytest.mark.parametrize("gamma", [0.9, 0.999999, 1])
def test_policy_values(gamma, ending):
    for seed in SEEDS:
        mdp = random_model(seed, (-1, -1, 0, 0, 1), gamma=gamma, ending=ending)
        weights = coin_policy(mdp, seed)
        policy, truth = mdp.per_state_action(weights, 0.0), returns(mdp, weights)
        evaluation = bm.evaluate(mdp, policy)
        assert_within(evaluation.values, truth, evaluation.error_bound)
        assert evaluation.error_bound < 1e-3
        (value,), (bound,) = start_returns(mdp, weights[None])
        assert_within([value], truth[:1], bound)
        average = bm.evaluate(mdp, policy, criterion="average")
        assert_within(average.values, gains(mdp, weights), average.error_bound)
        assert average.error_bound <= 1e-6
        shares = average.occupancy[mdp.pair_state] * weights
        assert shares @ mdp.pair_reward == pytest.approx(average.gain, abs=1e-6)

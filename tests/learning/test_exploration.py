"""Each rule chooses with the frequencies that it states."""

import numba
import numpy as np
import pytest
from batches import agrees, finished_batch
from small_models import model

import bellmark as bm
from bellmark.learning.rows import softmax

weigh = numba.njit(lambda row, temperature, weights: softmax(row, temperature, weights))


def arms(rewards):
    return model("\n".join(f"s {arm} END 1 {reward}" for arm, reward in enumerate(rewards)))


def check_frequencies(rewards, expected, **settings):
    """Once every arm is known, both the pulls and the stated policy must match `expected`."""
    learner = bm.QLearning(alpha=1, initial_q=100, **settings)
    early, late = (finished_batch(arms(rewards), learner, steps=n, seeds=40) for n in (500, 2500))
    shares = (late.visits() - early.visits())[:, 0] / 2000
    assert all(agrees(share, chance) for share, chance in zip(shares.T, expected, strict=True))
    assert late.behaviour()[0] == pytest.approx(expected)


@pytest.mark.parametrize("count", [2, 3, 4, 5, 6, 7, 8, 9, 20, 70])
def test_epsilon_greedy_splits_ties_evenly_for_any_number_of_actions(count):
    rewards = np.isin(np.arange(count), [0, count - 1]) * 1
    check_frequencies(rewards, 0.2 / count + 0.4 * rewards, epsilon=0.2)


@pytest.mark.parametrize(
    ("ties", "expected"), [("first", [0.85, 0.05, 0.05, 0.05]), ("last", [0.05, 0.85, 0.05, 0.05])]
)
def test_a_tie_rule_does_not_bias_the_exploring_moves(ties, expected):
    check_frequencies([1, 1, 0, 0], expected, epsilon=0.2, ties=ties)


def test_softmax_follows_the_exponential_of_the_values():
    weights = np.exp(np.array([1, 0, 2, -1]) / 2)
    check_frequencies([1, 0, 2, -1], weights / weights.sum(), exploration="softmax:2")


@pytest.mark.parametrize("count", [1, 2, 3, 6, 8, 13, 70])
def test_softmax_weights_are_exponentials_to_twelve_digits(count):
    random, weights = np.random.default_rng(count), np.empty(count)
    for spread in 1e-9, 1, 600:
        row = random.uniform(-spread, spread, count)
        row[1::5] = -np.inf
        total = weigh(row, 2.0, weights)
        assert weights == pytest.approx(np.exp((row - row.max()) / 2), rel=1e-12, abs=0)
        assert total == pytest.approx(weights.sum())


def test_the_first_pull_is_even():
    batches = bm.train(arms([1, 1]), bm.QLearning(epsilon=0), steps=1, seeds=4000)
    assert agrees(batches.q[:, 0, 0], 0.5)


def test_ucb_pulls_as_its_formula_says():
    rewards, pulls = np.array([1, 0.5, 0, 0.9]), np.ones(4)
    for time in range(5, 301):
        pulls[np.argmax(rewards + 2 * np.sqrt(np.log(time) / pulls))] += 1
    batch = finished_batch(arms(rewards), bm.QLearning(exploration=bm.UCB(c=2)), steps=300)
    assert (batch.visits()[:, 0] == pulls).all()


def test_epsilon_by_visits_explores_a_harmonic_number_of_times():
    learner = bm.QLearning(epsilon="visits", ties="first")
    batch = finished_batch(arms([1, 0]), learner, steps=1000, seeds=250)
    assert agrees(batch.visits()[:, 0, 1], (1 / np.arange(1, 1001)).sum() / 2)


def test_thompson_sampling_pulls_an_arm_as_often_as_it_may_be_the_best():
    # After one pull, the paying arm has Beta(2, 1) against Beta(1, 1), or the other has Beta(1, 2).
    batch = finished_batch(arms([1, 0]), "thompson", steps=2, seeds=250)
    assert batch.plan.learner.settings()["exploration"] == "beta-posterior"
    assert agrees(batch.visits()[:, 0, 0], 1 / 2 + 2 / 3)


def test_the_optimistic_value_is_at_least_every_optimal_value():
    for name in "jackpot", "cliff", "river-swim", "grid-5x5":
        mdp = bm.load(name)
        learner = bm.train(mdp, bm.QLearning(initial_q="optimistic"), steps=1, seeds=1).learner
        assert learner.initial_q >= bm.solve(mdp).values.max() - 1e-6
        assert name != "jackpot" or learner.initial_q == 10


def test_optimism_is_the_default_only_where_it_has_time_to_wear_off():
    def initial_q(name, learner="q-learning", **budget):
        return bm.train(bm.load(name), learner, seeds=1, **budget).learner.initial_q

    assert initial_q("jackpot") == 10
    assert initial_q("jackpot", steps=1000) == 0
    assert initial_q("jackpot", bm.QLearning(epsilon=0.1)) == 0
    assert initial_q("classic") == pytest.approx(0.96)
    assert initial_q("classic", steps=10_000) == 0
    assert initial_q("gambler") == 0  # undiscounted, a step that costs nothing wears nothing off

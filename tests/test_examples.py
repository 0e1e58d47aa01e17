"""Each example runs, and shows what its first line says."""

import runpy
from pathlib import Path

import numpy as np
import pytest

import bellmark as bm


def example(name):
    return runpy.run_path(str(Path(__file__).parents[1] / "examples" / f"{name}.py"))


def test_cliff():
    q_learning, sarsa = example("cliff")["result"].arms
    assert (q_learning.greedy_score.median, sarsa.greedy_score.median) == (-13, -15)
    assert sarsa.training_score.low > q_learning.training_score.high + 15


def test_random_walk():
    errors = example("random_walk")["errors"]
    assert min(errors, key=errors.get) == 4


def test_maximization_bias():
    gambles = example("maximization_bias")["gambles"]
    assert gambles["q-learning"].max() > 0.75 > 0.5 > gambles["double-q"].max()
    assert gambles["q-learning"][-1] > gambles["double-q"][-1] + 0.03


def test_dyna_maze():
    lengths = example("dyna_maze")["lengths"]
    assert lengths[0][9] > 100 > 25 > lengths[5][9]
    assert lengths[5][2] > lengths[50][2]


def test_testbed():
    rewards = example("testbed")["rewards"]
    assert rewards["greedy"] < rewards["epsilon 0.01"] < rewards["epsilon 0.1"] < rewards["UCB"]
    assert rewards["Thompson"] == pytest.approx(1.538753, abs=0.06)


def test_baseline_variance():
    variances = example("baseline_variance")["variances"]
    assert list(variances.values()) == pytest.approx([27.5625, 0, 95.0625], abs=0.02)


def plain_numpy_run(mdp, epsilon):
    rng, q = np.random.RandomState(0), np.zeros((16, 4))
    for _ in range(3000):
        state = 0
        while not mdp.terminal[state]:
            action = rng.randint(4) if rng.rand() < epsilon else q[state].argmax()
            pair = mdp.first_pair[state] + action
            landing = mdp.next_state[pair]
            target = mdp.pair_reward[pair] + 0.95 * q[landing].max()
            q[state, action] += 0.1 * (target - q[state, action])
            state = landing
    return q


def test_own_exploration_repeats_a_numpy_program_bit_for_bit():
    found, mdp = example("own_exploration"), bm.load("jackpot")
    assert np.array_equal(found["training"].q[0], plain_numpy_run(mdp, 0.5))
    assert found["training"].q[0, 0].round(6).tolist() == [2.052756, 3.213428, 2.052754, 0.9]
    steps = {0: 6029, 0.05: 6301, 0.1: 6626, 0.2: 7313, 0.3: 8264, 0.5: 13345, 1: 22526}
    for epsilon, count in steps.items():
        assert bm.train(mdp, found["learner"](epsilon), episodes=3000, seeds=1).steps[0] == count
    many = bm.train(mdp, found["learner"](0.5), episodes=3000, seeds=1000)
    assert (many.policy[:, 0] == 1).sum() == 846

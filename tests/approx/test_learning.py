"""Quick versions of what benchmarks/approx.py checks over ten seeds."""

import math

import gymnasium
import numpy as np
import pytest

import bellmark as bm


def score_in(name, policy, episodes=5):
    env, total = gymnasium.make(name), 0.0
    for episode in range(episodes):
        seen, ended = env.reset(seed=episode)[0], False
        while not ended:
            seen, reward, terminated, truncated, _ = env.step(policy.act(seen))
            total, ended = total + reward, terminated or truncated
    return total / episodes


def codes(result):
    return [finding.code for finding in result.findings]


@pytest.mark.parametrize(
    ("world", "name", "learner", "steps", "level"),
    [
        ("cart-pole", "CartPole-v1", "ppo", 40_000, 475),
        ("cart-pole", "CartPole-v1", "dqn", 40_000, 150),
        ("cart-pole", "CartPole-v1", "reinforce", 80_000, 200),
        ("mountain-car", "MountainCar-v0", bm.SemiGradientSarsa(features="tiles"), 200_000, -130),
        ("pendulum", "Pendulum-v1", "ppo", 120_000, -400),
    ],
)
def test_policies_do_well_in_gymnasiums_own_environment(world, name, learner, steps, level):
    policies = bm.train(bm.load(world), learner, steps=steps, seeds=3).policies
    assert np.median([score_in(name, policy) for policy in policies]) >= level


def test_the_arm_learns_to_reach():
    result = bm.run(bm.load("arm", joints=3), "ppo", steps=100_000, seeds=2, checkpoints=1)
    assert result.arms[0].success_rate.mean > 0.7 > 0.4 > result.random["success_rate"]


def test_reinforce_finds_the_best_coin_in_the_short_corridor():
    result = bm.run(bm.load("short-corridor"), "reinforce", seeds=8)
    [arm] = result.arms
    right = np.array([arm.trained_policy(seed).probabilities(0)[1] for seed in range(8)])
    assert abs(right.mean() - (2 - math.sqrt(2))) < 4 * right.std(ddof=1) / math.sqrt(8) < 0.03
    exact = -2 * (2 - right) / (right * (1 - right))
    assert arm.records.figures["stochastic_return"] == pytest.approx(exact, rel=1e-5)
    assert codes(result) == ["needs-chance", "too-few-seeds"]
    assert result.findings[0].evidence["probabilities"]["right"] == pytest.approx(right.mean())


def test_with_the_states_told_apart_the_corridor_needs_no_chance():
    result = bm.run(bm.load("short-corridor"), bm.PPO(features="one-hot"), steps=20_000, seeds=4)
    assert result.arms[0].optimal_share.mean == 1
    assert "needs-chance" not in codes(result)


def test_off_policy_learning_diverges_on_bairds_example_and_on_policy_does_not():
    result = bm.run(bm.load("baird"), ["q-learning", "sarsa"], steps=100_000, seeds=4)
    off, on = result.arms
    assert off.findings[0].code == "diverged" and off.findings[0].evidence["seeds"] == 4
    assert off.steps < 400_000 and np.isfinite(off.q).all() and off.q_error.mean > 1000
    assert "diverged" not in codes(on) and on.q_error.mean < 12
    assert "nan" not in repr(result).lower()


def test_weights_that_overflow_are_a_finding_too():
    result = bm.run(bm.load("cart-pole"), bm.SemiGradientQ(features="linear", alpha=1e6), seeds=2)
    assert result.findings[0].code == "diverged"
    assert np.isfinite(result.arms[0].records.curves["greedy_return"]).all()
    assert "2 of 2 seeds diverged" in repr(result)


def test_dqn_on_a_slippery_grid_is_scored_exactly():
    mdp = bm.from_grid("S....\n.##..\n.....\n..#..\n....G", slip=0.2, gamma=0.95)
    result = bm.run(mdp, bm.DQN(double=True), steps=20_000, seeds=3)
    [arm], best = result.arms, bm.solve(mdp)
    assert result.exact and arm.near_optimal_share.mean == 1
    figures = arm.records.figures
    assert figures["greedy_return"][1] == pytest.approx(bm.evaluate(mdp, arm.policy(1)).start_value)
    policy = arm.trained_policy()
    assert policy.outputs((0, 0)) == pytest.approx(arm.q[mdp.states.index((0, 0))], rel=1e-4)
    excess = (arm.q.max(axis=1) - best.values)[~mdp.terminal]
    assert excess.min() <= figures["q_overestimate"][arm.typical_seed] <= excess.max()
    assert "the best Q is on average" in repr(result)


def test_one_hot_q_learning_finds_the_true_values():
    mdp = bm.load("corridor")
    q = bm.train(mdp, bm.SemiGradientQ(features="one-hot"), steps=20_000, seeds=2).q
    assert np.allclose(q[:, :3], bm.solve(mdp).q[:3], atol=1e-3)


@pytest.mark.parametrize("learner", [bm.DQN(features="tiles"), bm.PPO(features="aggregation")])
def test_forbidden_actions_are_never_taken(learner):
    mdp = bm.load("gambler", target=10)
    [arm] = bm.run(mdp, learner, steps=4000, seeds=2).arms
    assert not arm.visits[~mdp.allowed].any() and arm.visits.sum() == 4000
    policy = arm.trained_policy()
    for state in np.flatnonzero(~mdp.terminal):
        assert not policy.probabilities(state)[~mdp.allowed[state]].any()


def test_training_figures_are_those_of_the_policy_followed():
    """With epsilon 1 that is the random policy, whose figures are known exactly."""
    learner = bm.SemiGradientQ(features="aggregation", epsilon=1)
    result = bm.run(bm.load("classic", max_steps=20), learner, episodes=3000, seeds=10)
    figures, random = result.arms[0].records.figures, result.random
    assert (figures["episodes"] == 3000).all()
    for ours, truth in (
        (figures["training_return"], random["training_return"]),
        (figures["regret"] / 3000, random["regret_per_episode"]),
        (figures["steps"] / 3000, random["length"]),
    ):
        assert abs(ours.mean() - truth) < 4 * ours.std(ddof=1) / math.sqrt(10)

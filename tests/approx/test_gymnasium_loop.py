import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import bellmark as bm


class Relay(gymnasium.Env):
    """Goes from 0 to 1 for nothing, and then stays at 1, which pays 1 a step."""

    observation_space = spaces.Box(0, 1, (1, 1))
    action_space = spaces.Discrete(1, start=5)

    def __init__(self, pay=1.0):
        self.pay = pay

    def reset(self, *, seed=None, options=None):
        self.place = 0
        return np.zeros((1, 1), np.float32), {}

    def step(self, action):
        assert action == 5
        reward, self.place = self.pay * self.place, 1
        return np.ones((1, 1), np.float32), reward, False, False, {}


class Masked(gymnasium.Env):
    """Action 2 would pay best, and is forbidden."""

    observation_space, action_space = spaces.Discrete(2), spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        return 0, {"action_mask": np.array([1, 1, 0])}

    def step(self, action):
        assert action != 2
        return 1, action - 2.0, True, False, {}


LEARNER = bm.SemiGradientQ(features="aggregation", bins=2, alpha=0.5)


def test_a_time_limit_bootstraps_from_the_final_observation():
    """From the next episode's first observation the value would be 4/3, and from nothing, 1."""
    problem = bm.from_gymnasium(gymnasium.wrappers.TimeLimit(Relay(), 2), gamma=0.5)
    [policy] = bm.train(problem, LEARNER, steps=300, seeds=1).policies
    assert [policy.outputs([place])[0] for place in (0, 1)] == pytest.approx([1, 2], abs=1e-4)
    assert policy.act([0]) == 5


def test_a_reward_that_is_no_number_is_refused():
    with pytest.raises(bm.BellmarkError, match="not finite"):
        bm.train(bm.from_gymnasium(Relay(np.nan)), LEARNER, steps=10, seeds=1)


def test_a_black_boxs_masks_hold_in_training_and_in_its_greedy_table():
    training = bm.train(
        bm.from_gymnasium(Masked()), bm.SemiGradientQ(features="one-hot"), steps=300, seeds=1
    )
    assert training.q[0, 0] == pytest.approx([-2, -1, -np.inf], abs=0.01)
    assert training.policies[0].act(0) == 1


def test_ppo_learns_on_gymnasiums_own_cart_pole():
    result = bm.run(bm.load("gym:CartPole-v1"), "ppo", steps=15_000, seeds=1, checkpoints=1)
    assert result.arms[0].greedy_score.mean > 150 and 20 < result.random["score"] < 25
    assert not result.exact and "gymnasium" in result.versions


def test_real_actions_reach_the_environment_in_its_own_space():
    problem = bm.load("gym:Pendulum-v1")
    [policy] = bm.train(problem, bm.PPO(features="linear"), steps=1000, seeds=1).policies
    env, random = gymnasium.make("Pendulum-v1"), np.random.default_rng(0)
    actions = [policy.act(env.reset(seed=0)[0], random=random) for _ in range(50)]
    assert all(map(env.action_space.contains, actions)) and np.std(actions) > 0.5


@pytest.mark.parametrize("mask", [[0, 0, 0], [1, 1]], ids=str)
def test_a_mask_that_cannot_be_right_is_refused_as_it_is_for_a_table(mask):
    class Wrong(Masked):
        def reset(self, *, seed=None, options=None):
            return 0, {"action_mask": mask}

    with pytest.raises(bm.BellmarkError, match="a flag for each of the 3 actions"):
        bm.train(bm.from_gymnasium(Wrong()), bm.SemiGradientQ(features="one-hot"), steps=9)


def test_rewards_too_large_for_single_precision_are_refused():
    with pytest.raises(bm.BellmarkError, match="larger unit"):
        bm.train(bm.from_grid("S.G", step_reward=-1e60), "dqn")

import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces, wrappers
from gymnasium.envs.toy_text import FrozenLakeEnv
from gymnasium.utils.env_checker import check_env

import bellmark as bm


@pytest.mark.parametrize(
    ("name", "settings", "value"),
    [
        ("Taxi-v4", {}, 6.32746431),
        ("Taxi-v4", {"gamma": 1}, 7.93),
        ("CliffWalking-v1", {}, -12.24789770),
        ("FrozenLake-v1", {}, 0.54202593),
        ("FrozenLake-v1", {"gamma": 1, "horizon": 100}, 0.74419029),
        ("FrozenLake-v1", {"is_slippery": False}, 0.99**5),
        ("FrozenLake8x8-v1", {}, 0.41464036),
    ],
)
def test_published_optima(name, settings, value):
    assert bm.solve(bm.load(f"gym:{name}", **settings)).start_value == pytest.approx(
        value, abs=2e-6
    )


def test_limits_goals_names_and_maps():
    taxi, lake = bm.load("gym:Taxi-v4"), bm.load("gym:FrozenLake-v1", max_episode_steps=7)
    assert (taxi.max_steps, lake.max_steps, "max_steps" in taxi.defaults) == (200, 7, False)
    assert set(taxi.next_state[taxi.terminated]) == set(np.flatnonzero(taxi.goal))
    assert (np.flatnonzero(lake.goal).tolist(), lake.actions[0], lake.grid.rows[1]) == (
        [15],
        "left",
        ".H.H",
    )


class Coin(gym.Env):
    """Says that it moves on with the chance 0.5, among states numbered from 3."""

    observation_space, action_space = spaces.Discrete(40, start=3), spaces.Discrete(2, start=-1)

    def __init__(self, chance=0.5, bonus_at=None):
        self.chance, self.bonus_at = chance, bonus_at
        self.P = {
            s: {a: [(0.5, min(s + 1, 42), 1.0, False), (0.5, 3, 0.0, True)] for a in (-1, 0)}
            for s in range(3, 43)
        }

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.s = 3
        return self.s, {}

    def step(self, action):
        assert self.action_space.contains(action)
        bonus, onward = self.s == self.bonus_at, self.np_random.random() < self.chance
        self.s = min(self.s + 1, 42) if onward else 3
        return self.s, float(onward + bonus), not onward, False, {}


class Jackpot(gym.Wrapper):
    def step(self, action):
        state, reward, *rest = self.env.step(action)
        return state, reward + 1e9 * (self.np_random.random() < 1e-7), *rest


class Windy(FrozenLakeEnv):
    def step(self, action):
        return super().step(3 if self.np_random.random() < 0.05 else action)


def lake():
    return gym.make("FrozenLake-v1")


@pytest.mark.parametrize(
    "make",
    [
        lambda: gym.make("Taxi-v4", fickle_passenger=True),
        lambda: gym.make("Blackjack-v1"),
        lambda: wrappers.TransformReward(lake(), lambda reward: 2 * reward),
        lambda: wrappers.TransformAction(lake(), lambda action: 3 - action, None),
        lambda: wrappers.TransformObservation(lake(), lambda state: 15 - state, None),
        lambda: Jackpot(lake()),
        lambda: Windy(is_slippery=False),
        lambda: Coin(chance=0.55),
        lambda: Coin(bonus_at=40),
    ],
)
def test_a_table_that_may_be_untrue_gives_a_black_box(make):
    box = bm.from_gymnasium(make())
    assert isinstance(box, bm.BlackBox)
    assert box.why_no_model.endswith(".")
    with pytest.raises(bm.BellmarkError):
        bm.solve(box)


def test_a_true_table_gives_a_model():
    assert bm.solve(bm.from_gymnasium(Coin(), gamma=1)).start_value == pytest.approx(1, abs=1e-6)
    for env in (
        wrappers.RecordEpisodeStatistics(lake()),
        gym.make("Taxi-v4", is_rainy=True),
        gym.make("CliffWalkingSlippery-v1"),
    ):
        assert isinstance(bm.from_gymnasium(env), bm.MDP)


@pytest.mark.parametrize("make", [lake, Coin, lambda: Jackpot(lake())])
def test_the_users_environment_is_not_disturbed(make):
    env, twin = make(), make()
    env.reset(seed=1), twin.reset(seed=1)
    problem = bm.from_gymnasium(env)
    if isinstance(problem, bm.BlackBox):
        problem.make().step(0)
    assert [env.step(0) for _ in range(20)] == [twin.step(0) for _ in range(20)]


def test_a_change_after_construction_reaches_an_environment_that_is_copied_by_remaking():
    class Remade(Coin, gym.utils.EzPickle):
        def __init__(self):
            Coin.__init__(self)
            gym.utils.EzPickle.__init__(self)

    env = Remade()
    env.chance = 1.0
    twin = bm.from_gymnasium(env).make()
    twin.reset(seed=0)
    assert sum(twin.step(0)[1] for _ in range(30)) == 30


def test_a_black_box_numbers_its_observations():
    box = pickle.loads(pickle.dumps(bm.load("gym:Blackjack-v1")))
    first, second = box.make(), box.make()
    observation, _ = first.reset(seed=0)
    assert first.unwrapped is not second.unwrapped
    assert box.states[box.state_number(observation)] == observation
    with pytest.raises(bm.BellmarkError, match="outside"):
        box.state_number((99, 1, 0))


def test_nested_and_multi_discrete_observations():
    env = Coin()
    del env.P
    env.observation_space = spaces.Tuple(
        [spaces.Discrete(2), spaces.MultiDiscrete([3, 4], start=[1, -2])]
    )
    box = bm.from_gymnasium(env)
    assert (box.n_states, box.first_action) == (24, -1)
    assert box.states[box.state_number((1, np.array([3, -1])))] == (1, 3, -1)


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("Nowhere-v0", {}, "Unknown environment"),
        ("Taxi-v1", {}, "Taxi-v4"),
        ("Taxi-v4", {"rainy": True}, "rainy"),
    ],
)
def test_bad_environments(name, settings, message):
    with pytest.raises(bm.BellmarkError, match=message):
        bm.load(f"gym:{name}", **settings)


@pytest.mark.parametrize("name", ["classic", "inventory", "bandit", "blackjack"])
def test_a_model_passes_gymnasiums_checker(name):
    check_env(bm.load(name).to_gymnasium(), skip_render_check=True)


def test_episodes_of_the_environment_earn_the_models_value():
    mdp = bm.load("inventory", horizon=4, gamma=1)
    env, solution = mdp.to_gymnasium(), bm.solve(mdp)
    scores = np.zeros(2000)
    for episode in range(len(scores)):
        state, info = env.reset(seed=episode)
        for step in range(4):
            assert np.array_equal(info["action_mask"], mdp.allowed[state])
            state, reward, terminated, truncated, info = env.step(solution.policy[step, state])
            assert (terminated, truncated, info["forbidden"]) == (step == 3, False, False)
            scores[episode] += reward
    assert scores.mean() == pytest.approx(solution.start_value, abs=4 * scores.std() / 2000**0.5)


def test_the_step_limit_truncates_and_a_forbidden_action_gains_nothing():
    env = bm.load("gambler", max_steps=1, target=6).to_gymnasium()
    env.reset(seed=0)
    assert env.step(0)[2:4] == (False, True)
    state, _, _, _, info = env.step(2)
    assert info["forbidden"]
    assert state in (1, 3, 5)
    assert bm.from_gymnasium(env) is env.mdp

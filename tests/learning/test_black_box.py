"""The loop on real Gymnasium environments."""

import gymnasium
import numpy as np
import pytest
from batches import agrees

import bellmark as bm

CLOSED = []


class Hall(gymnasium.Env):
    """Action 6 moves on and action 5 back, which the first room forbids. The third room ends it."""

    observation_space = gymnasium.spaces.Discrete(3, start=10)
    action_space = gymnasium.spaces.Discrete(2, start=5)

    def __init__(self, fault=None):
        self.fault, self.room, self.moves = fault, 0, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        np.random.RandomState(seed)  # takes no seed of over 32 bits
        self.room = 0
        return self.seen()

    def close(self):
        CLOSED.append(self.moves)
        if self.fault == "close" and self.moves > 20:
            raise OSError("the door sticks")

    def seen(self):
        back = self.moves > 20 if self.fault == "mask" else self.room > 0
        room = 99 if self.fault == "outside" and self.moves > 20 else self.room
        return 10 + room, {"action_mask": np.array([back, 1], np.int8)}

    def step(self, action):
        assert self.fault or action == 6 or self.room > 0, "a masked action was taken"
        self.moves += 1
        if isinstance(self.fault, BaseException) and self.moves > 20:
            raise self.fault
        self.room = max(self.room + (1 if action == 6 else -1), 0)
        observation, info = self.seen()
        reward = np.nan if self.fault == "nan" and self.moves > 20 else -1
        return observation, reward, self.room == 2, False, info


@pytest.mark.parametrize("learner", ["q-learning", "double-q", "sarsa-lambda", "psrl", "reinforce"])
def test_masks_are_honoured(learner):
    q = bm.train(bm.from_gymnasium(Hall(), gamma=1), learner, steps=2000, seeds=2).q
    assert (q[:, 0, 0] == -np.inf).all()
    assert (q[:, :2].argmax(axis=2) == 1).all()


def test_the_environments_own_time_limit_is_a_cut_off():
    box = bm.from_gymnasium(gymnasium.wrappers.TimeLimit(Hall(), 1), gamma=0.5, max_steps=50)
    training = bm.train(box, bm.QLearning(alpha=1, initial_q=8), steps=10, seeds=1)
    assert training.episodes[0] == 10
    assert training.q[0, 0, 1] == -1 + 0.5 * 8


def test_a_deadline_terminates():
    box = bm.from_gymnasium(Hall(), gamma=1, horizon=1)
    q = bm.train(box, bm.QLearning(alpha=1, initial_q=8), steps=10, seeds=1).q
    assert q[0, 0, 0, 1] == -1


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (ZeroDivisionError("the pump broke"), "the pump broke"),
        (SystemExit(3), "SystemExit"),
        ("nan", "not a finite"),
        ("outside", "109"),
        ("mask", "differs"),
    ],
)
def test_a_faulty_environment_is_named(fault, words):
    with pytest.raises(bm.BellmarkError, match=words):
        bm.train(bm.from_gymnasium(Hall(fault)), steps=200, seeds=2)


def test_ctrl_c_within_a_step_stays_ctrl_c():
    with pytest.raises(KeyboardInterrupt):
        bm.train(bm.from_gymnasium(Hall(KeyboardInterrupt())), steps=200, seeds=1)


def test_each_environment_is_closed_and_a_failure_to_close_loses_nothing(caplog):
    box = bm.from_gymnasium(Hall("close"))
    CLOSED.clear()
    assert bm.train(box, steps=200, seeds=3).q.any()
    assert CLOSED == [200] * 3 and "the door sticks" in caplog.text


def test_a_cut_off_may_come_with_a_mask_that_allows_nothing():
    class Blanking(gymnasium.wrappers.TimeLimit):
        def step(self, action):
            *outcome, truncated, info = super().step(action)
            return *outcome, truncated, {"action_mask": info["action_mask"] * (not truncated)}

    box = bm.from_gymnasium(Blanking(Hall(), 3), gamma=1)
    assert bm.train(box, bm.QLearning(alpha=1), steps=300, seeds=1).q[0, 0, 1] == -2


def test_blackjack_is_reproducible_and_learns_to_stick_on_21():
    box = bm.load("gym:Blackjack-v1", gamma=1)
    three, two = (bm.train(box, steps=4000, seeds=seeds).q for seeds in (3, 2))
    assert np.array_equal(three[:2], two)
    assert not np.array_equal(three[0], three[1])
    hard_21 = [box.states.index((21, card, 0)) for card in range(1, 11)]
    assert three[:, hard_21, 0].mean() > three[:, hard_21, 1].mean()


def test_a_wrapped_environment_is_learned_as_wrapped():
    lake = gymnasium.make("FrozenLake-v1", desc=["SG"], is_slippery=False)
    box = bm.from_gymnasium(gymnasium.wrappers.TransformReward(lake, lambda reward: 7 * reward))
    assert bm.train(box, bm.QLearning(alpha=1), steps=200, seeds=1).q[0, 0].max() == 7


def test_the_fickle_taxi_never_drives_into_a_wall():
    box = bm.load("gym:Taxi-v4", fickle_passenger=True)
    q = bm.train(box, steps=3000, seeds=1).q[0]
    taxi = gymnasium.make("Taxi-v4").unwrapped
    visited = np.flatnonzero((q != 0).any(axis=1))
    assert len(visited) > 100
    assert all(np.array_equal(q[state] > -np.inf, taxi.action_mask(state)) for state in visited)


def test_greedy_episodes_estimate_the_greedy_policy():
    result = bm.run(bm.from_gymnasium(Hall(), gamma=1), steps=500, seeds=5)
    assert not result.exact
    assert agrees(result.per_seed()["greedy_return"].to_numpy(), -2)

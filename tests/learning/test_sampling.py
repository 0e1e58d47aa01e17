"""The loop's samples have the model's distribution, and its books add up."""

import numpy as np
import pytest
from batches import agrees, finished_batch
from fuzzing import trying
from hypothesis import given
from hypothesis import strategies as st
from small_models import model

import bellmark as bm
from bellmark.learning.engine.part import bytes_per_seed
from bellmark.learning.environments.alias import alias_tables
from bellmark.learning.plan import plan_training
from bellmark.learning.recorders import Ledger
from bellmark.learning.registry import LEARNERS
from bellmark.learning.task import OUTCOME

WEIGHTS = st.lists(st.sampled_from([1e-9, 0.1, 1.0, 1.0, 3.0, 50.0]), min_size=1, max_size=12)


@trying(150)
@given(st.lists(WEIGHTS, min_size=1, max_size=8))
def test_alias_tables_hold_exactly_the_given_chances(rows):
    rows = [np.array(row) / sum(row) for row in rows * 2]
    outcomes = np.zeros(sum(map(len, rows)), OUTCOME)
    outcomes["next_state"] = np.concatenate([np.arange(len(row)) for row in rows])
    first = np.cumsum([0, *map(len, rows)], dtype=np.int32)
    spans, slots = alias_tables(first, np.concatenate(rows), outcomes)
    for row, (start, count) in zip(rows, spans.tolist(), strict=True):
        own = slots[start : start + count]
        stay = own["threshold"] / 2.0**64
        chances = np.stack([stay, 1 - stay], axis=1) / count
        held = np.bincount(own["sides"]["next_state"].ravel(), chances.ravel())
        assert held == pytest.approx(row, abs=1e-14)


def test_outcomes_that_share_a_next_state_keep_their_own_rewards():
    coin = model("s a END 0.5 0; s a END 0.5 10")
    first = bm.train(coin, bm.QLearning(alpha=1), steps=1, seeds=1000).q[:, 0, 0]
    assert set(first) == {0, 10}
    assert agrees(first, 5)


@pytest.mark.parametrize("settings", [{"states": 30}, {"states": 3000, "actions": 3}])
def test_the_random_policy_earns_its_exact_return(settings):
    mdp = bm.load("garnet", gamma=0.9, max_steps=150, **settings)
    tally = finished_batch(mdp, bm.QLearning(epsilon=1), episodes=100, seeds=32).tally
    assert agrees(tally["return_sum"] / 100, bm.evaluate(mdp, "random").start_value)


def test_noise_has_its_deviation_and_a_family_its_spread():
    def first_rewards(**settings):
        learner = bm.QLearning(epsilon=0, ties="first")
        return bm.train(bm.load("bandit", **settings), learner, steps=1, seeds=3000).q[:, 0, 0]

    noisy = first_rewards(gaussian="3,0", noise=2)
    assert agrees(noisy, 3)
    assert agrees((noisy - 3) ** 2, 4)
    assert agrees(first_rewards() ** 2, 2)


def test_each_member_of_a_family_is_the_problem_that_its_seed_saw():
    batch = finished_batch(bm.load("bandit", arms=2), bm.QLearning(epsilon=1), steps=20_000)
    truth = [batch.plan.member(number).pair_reward for number in batch.numbers]
    assert batch.q()[:, 0] == pytest.approx(np.array(truth), abs=0.05)


def test_an_optimal_policy_has_no_regret_even_when_cut_off():
    mdp = model("s a s 1 1", gamma=0.9, max_steps=3)
    assert bm.run(mdp, episodes=50, seeds=2).arms[0].regret.mean == pytest.approx(0, abs=1e-4)


def test_a_learner_sees_the_steps_left_before_a_deadline():
    mdp = model("s wait s 1 1; s leave END 1 1.5", gamma=1, horizon=3)
    q = bm.train(mdp, bm.QLearning(alpha=1, epsilon=1), episodes=300, seeds=2).q
    assert q[0] == pytest.approx(bm.solve(mdp).q)


@pytest.mark.parametrize("name", LEARNERS)
def test_memory_does_not_grow_with_the_budget(name):
    def size(steps):
        plan = plan_training(bm.load("jackpot"), name, steps=steps)
        return bytes_per_seed(plan.seed(Ledger(plan.task, np.zeros(16))))

    assert size(10**6) == size(10**11)

"""Work and memory that must not outgrow the job. Counts are checked, never times."""

import threading

import numpy as np
import pytest
from limits import assert_refused_under_a_memory_cap
from scipy import sparse
from small_models import model

import bellmark as bm
from bellmark.planning import linear, policy_iteration


@pytest.fixture
def systems(monkeypatch):
    """A list that gains an entry for each policy that policy iteration evaluates."""
    made = []

    def counted(*given):
        made.append(None)
        return linear.LinearSystem(*given)

    monkeypatch.setattr(policy_iteration, "LinearSystem", counted)
    return made


def from_moves(target, chance, reward, **settings):
    """From (S, A, outcomes) next states and chances."""
    row = np.arange(reward.size).repeat(target.shape[-1])
    chance = np.broadcast_to(chance, target.shape).ravel()
    P = sparse.csr_array((chance, (row, target.ravel())), (reward.size, len(reward)))
    return bm.from_arrays(P, reward, **settings)


def test_the_threshold_of_a_long_fair_walk_is_found_by_bisection(systems):
    """Walking costs 1 a step and ends at 0, and quitting costs edge**2, so it pays from `edge`."""
    count, edge = 20_000, 7_000
    state = np.arange(count)[:, None]
    target = np.stack([(state + np.array([-1, 1])).clip(0, count - 1), 0 * state + [0, 0]], 1)
    reward = np.tile([-1.0, -(edge**2)], (count, 1))
    solution = bm.solve(from_moves(target, 0.5, reward, terminal=[0], gamma=1))
    truth = (edge - np.arange(count)).clip(0) ** 2 - edge**2
    assert abs(solution.values - truth).max() <= solution.error_bound < 1e-3
    assert len(systems) < 100


def test_news_of_a_far_prize_crosses_a_long_river_in_few_rounds(systems):
    count = 20_000
    target = (np.indices((count, 2))[0][..., None] + [-1, 0, 1]).clip(0, count - 1)
    reward = np.zeros((count, 2))
    reward[0, 0], reward[-1, 1] = 0.005, 1
    mdp = from_moves(target, [[1, 0, 0], [0.05, 0.6, 0.35]], reward)
    assert bm.solve(mdp, criterion="average").gain == pytest.approx(6 / 7, abs=1e-6)
    assert len(systems) < 40


def test_sparse_factors_are_freed_by_the_thread_that_made_them():
    from bellmark.planning.superlu import SuperLU

    before = set(threading.enumerate())
    factors = SuperLU(sparse.csr_array([[2.0, -1], [0, 4]]))
    assert factors.solve(np.array([1.0, 4])) == pytest.approx([1, 1])
    (holder,), held = set(threading.enumerate()) - before, factors._held
    del factors
    holder.join(60)
    assert held == []


def test_oversized_horizons_are_refused_before_they_take_memory():
    setup = (
        "def wide(horizon, states=50, actions=400):\n"
        "    P = np.full((states, actions, states), 1 / states)\n"
        "    return bm.from_arrays(P, np.zeros((states, actions)), horizon=horizon)\n"
        "long = wide(10**9)"
    )
    assert_refused_under_a_memory_cap(
        {
            "bm.solve(long)": "past the limit",
            "bm.solve(wide(5_000_000), robust=0.1)": "past the limit",
            "bm.evaluate(long, np.eye(50, 400) * (np.arange(400) > 0))": "past the limit",
            "bm.iterates(long)": "past the limit",
            "bm.solve(bm.load('jackpot', horizon=10**8))": "past the limit",
        },
        setup,
    )


def test_a_model_whose_states_name_their_own_actions_needs_no_dense_table(monkeypatch):
    monkeypatch.setattr("bellmark.model.mdp.MOST_DENSE_BYTES", 100)
    lines = (f"s{at} to{at + 1} s{at + 1} 1 -1; s{at} quit END 1 -9.5" for at in range(60))
    solution = bm.solve(model("; ".join(lines).replace("s60", "END"), gamma=1))
    assert solution.table()["optimal_actions"][0] == "quit"
    assert "to60" in str(solution)
    with pytest.raises(bm.BellmarkError, match="limit"):
        _ = solution.q

"""Work and memory that must not outgrow the job. Counts are checked, never times."""

import threading

import numpy as np
import pytest
from scipy import sparse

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

"""Every fast method, on models large enough to call for it, against a linear program."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import linprog
from scipy.sparse.linalg import spsolve

import bellmark as bm
from bellmark.core import threads
from bellmark.planning import linear
from bellmark.planning.methods import METHODS
from bellmark.planning.scoring import start_returns

TIGHT = {"primal_feasibility_tolerance": 1e-10, "dual_feasibility_tolerance": 1e-10}


def scattered(seed, count=240, period=1, ending=0.0, reach=None, blocks=1, **settings):
    """Four actions with five successors each, in shuffled order. A last state is the end."""
    rng = np.random.default_rng(seed)
    state, size = np.arange(count)[:, None, None], count // blocks
    if reach is None:
        target = rng.integers(size // period, size=(count, 4, 5)) * period + (state + 1) % period
        target += state // size * size
    else:
        target = np.clip(state + rng.integers(-reach, reach + 1, (count, 4, 5)), 0, count - 1)
    chance = rng.dirichlet(np.ones(5), (count, 4))
    target = np.where(rng.random(target.shape) < ending, count, target)
    label = np.append(rng.permutation(count), count)
    row = np.broadcast_to(label[state] * 4 + np.arange(4)[:, None], target.shape)
    P = sparse.lil_array((4 * count + 4, count + 1))
    P[4 * count :, count] = 1
    P += sparse.coo_array((chance.ravel(), (row.ravel(), label[target].ravel())), P.shape)
    R = np.vstack([-rng.random((count, 4)), np.zeros(4)])
    return bm.from_arrays(P.tocsr(), R, **settings)


def maze(seed, slip=0.2, step_reward=-1, prizes=(0,), pits=0, side=26, **settings):
    rng = np.random.default_rng(seed)
    cells = np.full((side, side), ".")
    cells[1::2, 1::2] = rng.choice(list(".#"), cells[1::2, 1::2].shape)
    marks = ["S", *"abc"[: len(prizes)], *"X" * pits]
    cells.flat[rng.choice(cells.size, len(marks), replace=False)] = marks
    legend = {"abc"[at]: {"reward": prize, "ends": True} for at, prize in enumerate(prizes)}
    legend |= {"X": {"reward": 0, "ends": True}} if pits else {}
    rows = ["".join(row) for row in cells]
    return bm.from_grid(rows, legend, slip=slip, step_reward=step_reward, **settings)


def dense(seed, **settings):
    rng = np.random.default_rng(seed)
    return bm.from_arrays(rng.dirichlet(np.full(60, 0.7), (60, 6)), rng.random((60, 6)), **settings)


def layered(seed, count=300, **settings):
    """Every step leads to a later state, and rewards have both signs."""
    rng = np.random.default_rng(seed)
    P = np.triu(rng.random((3, count, count)) * (rng.random((3, count, count)) < 0.05), 1)
    P[:, :, -1] += 0.01
    R = rng.normal(size=(count, 3))
    return bm.from_arrays(P / P.sum(2, keepdims=True), R, terminal=[count - 1], **settings)


def matrices(mdp):
    """(pairs, S) chances, and the same shape marking each pair's own state."""
    shape = mdp.n_pairs, mdp.n_states + 1
    P = sparse.csr_array((mdp.probability, mdp.successor, mdp.first_outcome), shape, copy=True)
    own = sparse.csr_array((np.ones(mdp.n_pairs), (np.arange(mdp.n_pairs), mdp.pair_state)), shape)
    return P[:, :-1], own[:, :-1]


def program_values(mdp):
    P, own = matrices(mdp)
    least = 0 if mdp.pair_reward.min() >= 0 else None
    bounds = [(0, 0) if terminal else (least, None) for terminal in mdp.terminal]
    costs = np.ones(mdp.n_states)
    return linprog(costs, mdp.gamma * P - own, -mdp.pair_reward, bounds=bounds, options=TIGHT).x


def program_gains(mdp):
    """The multichain program: the least g with g >= P g and g + h >= r + P h."""
    P, own = matrices(mdp)
    system = sparse.block_array([[P - own, None], [-own, P - own]])
    limits = np.append(np.zeros(P.shape[0]), -mdp.pair_reward)
    bounds = [(0, 0) if terminal else (None, None) for terminal in mdp.terminal] * 2
    costs = np.repeat([1, 0], mdp.n_states)
    return linprog(costs, system, limits, bounds=bounds, options=TIGHT).x[: mdp.n_states]


def policy_gains(mdp, policy):
    """From a very high power of the chain, made lazy so that no period matters."""
    P, own = matrices(mdp)
    taking = own.T @ sparse.diags_array(1.0 * (policy[mdp.pair_state] == mdp.pair_action))
    limit = (taking @ P).toarray() + np.eye(mdp.n_states)
    for _ in range(100):
        limit = limit @ limit
        limit /= limit.sum(1, keepdims=True)
    return limit @ taking @ mdp.pair_reward


def policy_values(mdp, weights):
    P, own = matrices(mdp)
    mixing = own.T @ sparse.diags_array(weights)
    system = sparse.eye_array(mdp.n_states) - mdp.gamma * mixing @ P
    return spsolve(system.tocsc(), mixing @ mdp.pair_reward)


CASES = {
    "mixing": ("modified-policy-iteration", lambda seed: scattered(seed, gamma=0.99)),
    "often-ending": ("modified-policy-iteration", lambda s: scattered(s, ending=0.1, gamma=1)),
    "rarely-ending": (None, lambda seed: scattered(seed, ending=0.01, gamma=1)),
    "dense": ("modified-policy-iteration", lambda seed: dense(seed, gamma=0.99)),
    "acyclic": ("backward-induction", lambda seed: layered(seed, gamma=1)),
    "periodic": ("periodic-sweeps", lambda seed: scattered(seed, period=12, gamma=0.999)),
    "slowly-mixing": ("policy-iteration", lambda seed: scattered(seed, reach=3, gamma=0.999)),
    "separate-parts": (None, lambda seed: scattered(seed, blocks=3, gamma=0.999)),
    "periodic-parts": (None, lambda seed: scattered(seed, period=4, blocks=2, gamma=0.999)),
    "one-goal": ("gauss-seidel-wave", lambda seed: maze(seed, gamma=1)),
    "icy": (None, lambda seed: maze(seed, slip=2 / 3, gamma=0.999)),
    "no-slip": ("gauss-seidel", lambda seed: maze(seed, slip=0, gamma=1)),
    "three-prizes": (None, lambda seed: maze(seed, prizes=(30, 5, -20), gamma=1)),
    "three-sure-prizes": (None, lambda s: maze(s, slip=0, prizes=(9, 5, -20), side=40, gamma=0.95)),
    "reach-the-goal": (None, lambda s: maze(s, step_reward=0, prizes=(1,), pits=40, gamma=1)),
    "paid-to-wander": (None, lambda seed: maze(seed, step_reward=0.1, prizes=(9,), gamma=0.99)),
}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("case", CASES)
def test_auto_agrees_with_a_linear_program(case, seed):
    method, build = CASES[case]
    mdp = build(seed)
    solution = bm.solve(mdp)
    assert solution.method == (method or solution.method)
    assert solution.error_bound <= 1e-6
    near = pytest.approx(solution.values, abs=solution.error_bound + 2e-8)
    assert program_values(mdp) == near
    assert policy_values(mdp, 1.0 * (solution.policy[mdp.pair_state] == mdp.pair_action)) == near


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "case", ["mixing", "dense", "acyclic", "rarely-ending", "one-goal", "three-prizes"]
)
def test_loose_bounds_are_still_true(case, method):
    mdp = CASES[case][1](2)
    rough, fine = bm.solve(mdp, method=method, tolerance=0.5), bm.solve(mdp, tolerance=1e-10)
    assert abs(rough.values - fine.values).max() <= rough.error_bound + fine.error_bound <= 0.5
    earned = bm.evaluate(mdp, rough.policy, tolerance=1e-10).values
    assert abs(rough.values - earned).max() <= rough.error_bound + 1e-10


@pytest.mark.parametrize(
    "shape", [{}, {"period": 12}, {"reach": 3}, {"blocks": 3}, {"period": 4, "blocks": 2}]
)
def test_average_reward_agrees_with_a_linear_program(shape):
    mdp = scattered(3, **shape)
    solution = bm.solve(mdp, criterion="average")
    assert solution.error_bound <= 1e-6
    near = pytest.approx(solution.values, abs=solution.error_bound + 1e-8)
    assert program_gains(mdp) == near
    assert policy_gains(mdp, solution.policy) == near
    assert solution.q.max(1) == pytest.approx(solution.bias, abs=1e-5)


def test_horizon_agrees_with_plain_backward_induction():
    mdp = scattered(4, ending=0.01, gamma=1, horizon=60)
    values, P = np.zeros(mdp.n_states), matrices(mdp)[0]
    for _ in range(60):
        values = np.append((mdp.pair_reward + P @ values).reshape(-1, 4).max(1), 0)
    assert bm.solve(mdp).values[0] == pytest.approx(values, abs=1e-11)


@pytest.mark.parametrize(
    "build",
    [lambda: scattered(5, 1500, ending=0.002, gamma=1), lambda: maze(5, side=140, gamma=1)],
    ids=["mixes fast", "mixes slowly"],
)
def test_chains_too_wide_to_eliminate(build, monkeypatch):
    monkeypatch.setattr(linear, "CHEAP_WORK", 0)
    mdp = build()
    evaluation = bm.evaluate(mdp, "random")
    truth = policy_values(mdp, evaluation.weights)
    assert evaluation.error_bound <= 1e-6
    assert evaluation.values == pytest.approx(truth, rel=1e-9, abs=1e-6)
    rewards = evaluation.occupancy[mdp.pair_state] * evaluation.weights @ mdp.pair_reward
    assert rewards == pytest.approx(mdp.start @ truth, rel=1e-8)
    returns, _ = start_returns(mdp, evaluation.weights[None])
    assert returns[0] == pytest.approx(mdp.start @ truth, rel=1e-9)


@pytest.mark.parametrize("start", [0, None], ids=["one start", "a uniform start"])
def test_a_chain_that_mixes_fast_is_never_factored(start, monkeypatch):
    monkeypatch.delattr(linear.LinearSystem, "_superlu")
    mdp = scattered(7, 1500, gamma=0.9999, start=start)
    result = bm.evaluate(mdp, "random")
    rewards = result.occupancy[mdp.pair_state] * result.weights @ mdp.pair_reward
    assert rewards == pytest.approx(result.start_value, rel=1e-8)


def test_answers_depend_on_neither_cores_nor_concurrent_callers(monkeypatch):
    models = [scattered(6, 12_000, gamma=0.99), maze(6, side=160, gamma=1)] * 3
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(bm.solve, models))
    monkeypatch.setattr(threads, "cores", lambda: 1)
    for mdp, solution in zip(models, together, strict=True):
        assert np.array_equal(bm.solve(mdp).values, solution.values)

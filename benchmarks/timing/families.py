"""Generated problems, of other families than those of planning_workloads.py.

Each takes a number of states and a seed. Arrays are (P, R): P is CSR with row s*A + a.
"""

from typing import NamedTuple

import numpy as np
from scipy import ndimage, sparse, spatial, stats
from scipy.sparse import csgraph

import bellmark as bm

CAVE_CELLS = {"L": {"reward": -30, "ends": True}, "m": {"reward": -4}, "G": {"reward": 100}}


def _arrays(targets, chances, rewards):
    """From (S, A, outcomes) next states."""
    pairs = np.arange(rewards.size).repeat(targets.shape[-1])
    chances = np.broadcast_to(chances, targets.shape).ravel()
    shape = rewards.size, len(rewards)
    return sparse.csr_matrix((chances, (pairs, targets.ravel())), shape=shape), rewards


def roads(states, seed):
    """Drive to town 0 over a planar map of scattered towns. One road in five is a diversion."""
    rng = np.random.default_rng(seed)
    towns = rng.random((states, 2)) * states**0.5
    first, near = spatial.Delaunay(towns).vertex_neighbor_vertices
    picks = rng.integers(np.diff(first)[:, None, None], size=(states, 4, 3))
    targets = near[first[:-1, None, None] + picks]
    graph = sparse.csr_matrix((np.ones(len(near)), near, first))
    homeward = csgraph.breadth_first_order(graph, 0)[1]
    targets[np.arange(states), rng.integers(4, size=states), 0] = homeward  # so none is cut off
    targets[0] = 0
    lengths = np.linalg.norm(towns[targets[..., 0]] - towns[:, None], axis=-1)
    return _arrays(targets, [0.8, 0.15, 0.05], -lengths)


def fishery(states, seed):
    """Catch a share of a stock that grows back by Ricker's law, in good years and bad."""
    growth = np.random.default_rng(seed).uniform(0.4, 0.8)
    stock = np.linspace(0.01, 2, states)[:, None]
    caught = stock * [0, 0.1, 0.25, 0.5]
    left = stock - caught
    after = (left * np.exp(growth * (1 - left)))[..., None] * np.exp(np.linspace(-0.3, 0.3, 7))
    targets = np.minimum(np.searchsorted(stock[:, 0], after), states - 1)
    return _arrays(targets, stats.binom.pmf(range(7), 6, 0.5), np.sqrt(caught) - 0.3 * left**2)


def forums(states, seed):
    """Links that favour popular pages and seldom leave their forum of 100, so mixing is slow."""
    rng = np.random.default_rng(seed)
    forum = np.arange(states) // 100
    targets = forum[:, None, None] * 100 + (100 * rng.random((states, 4, 5)) ** 3).astype(int)
    targets[..., -1] = rng.integers(states, size=(states, 4))
    rewards = rng.normal(size=forum[-1] + 1)[forum, None] + rng.normal(size=(states, 4))
    return _arrays(targets % states, [0.4, 0.3, 0.2, 0.098, 0.002], rewards)


def caves(states, seed):
    """A map of winding rock, mud and lava, with the start and the goal at its two ends."""
    rng, side = np.random.default_rng(seed), max(round(states**0.5), 5)
    rock = ndimage.gaussian_filter(rng.normal(size=(side, side)), 1.5)
    parts = ndimage.label(rock < np.quantile(rock, 0.75))[0]
    is_open = parts == np.bincount(parts[parts > 0]).argmax()
    cells = np.where(is_open, rng.choice([*".mL"], rock.shape, p=[0.9, 0.095, 0.005]), "#")
    cells.flat[np.flatnonzero(is_open)[[0, -1]]] = "S", "G"
    return ["".join(row) for row in cells]


class Wear(NamedTuple):
    pump: int
    valve: int


def plant_step(states, seed, price=5.0):
    """Two parts wear, and earn less as they do. Either may be replaced, or both at a discount."""
    worst = max(round(states**0.5), 3) - 1
    fast, slow = np.random.default_rng(seed).uniform(0.15, 0.35, 2).tolist()
    costs = {"run": 0, "pump": price, "valve": price, "both": 1.5 * price}

    def step(wear, action):
        pump = 0 if action in ("pump", "both") else wear.pump
        valve = 0 if action in ("valve", "both") else wear.valve
        reward = 2 - (pump + valve) / worst - costs[action]
        yield fast, Wear(min(pump + 1, worst), valve), reward
        yield slow, Wear(pump, min(valve + 1, worst)), reward
        yield 0.02, Wear((pump + worst + 1) // 2, (valve + worst + 1) // 2), reward  # a shock
        yield 0.98 - fast - slow, Wear(pump, valve), reward

    return step, list(costs)


def plant(states, seed, price=5.0):
    step, actions = plant_step(states, seed, price)
    return bm.from_function(step, start=Wear(0, 0), actions=actions, gamma=0.98)

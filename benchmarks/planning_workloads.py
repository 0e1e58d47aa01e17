"""Seeded planning workloads, as plain arrays that any planner can load.

A workload is (P, R): P is CSR of shape (S*A, S) with row s*A + a, and R is (S, A), maximised.
A goal is a state that every action keeps in place for no reward.
"""

import numpy as np
from scipy import ndimage, sparse, stats


def _csr(columns, chances, n_states):
    """From equally shaped (..., successors) arrays."""
    width = columns.shape[-1]
    first = np.arange(0, columns.size + 1, width, dtype=np.int32)
    chances = np.broadcast_to(chances, columns.shape).astype(float).ravel()
    shape = (columns.size // width, n_states)
    P = sparse.csr_matrix((chances, columns.astype(np.int32).ravel(), first), shape=shape)
    P.sum_duplicates()
    P.eliminate_zeros()
    return P


def garnet(states=100_000, actions=8, successors=10, seed=0):
    """Uniformly random successors, Dirichlet(1) probabilities and U(0, 1) rewards."""
    rng = np.random.default_rng(seed)
    columns = rng.integers(states, size=(states * actions, successors))
    chances = rng.dirichlet(np.ones(successors), states * actions)
    return _csr(columns, chances, states), rng.random((states, actions))


def grid(side, slip=0.2, walls=0.1, goals=1, step=-1.0, prize=0.0, seed=0):
    """Four moves with sideways slips. One goal is central, so no index order favours a sweep."""
    rng, middle = np.random.default_rng(seed), side // 2
    free = rng.random((side, side)) >= walls
    free[middle - 1 : middle + 2, middle - 1 : middle + 2] = True
    regions, _ = ndimage.label(free)
    y, x = np.nonzero(regions == regions[middle, middle])
    here = np.arange(len(y))
    index = np.full((side + 2, side + 2), -1)
    index[y + 1, x + 1] = here
    moves = [(-1, 0), (0, 1), (1, 0), (0, -1)]
    lands = np.stack([index[y + 1 + dy, x + 1 + dx] for dy, dx in moves], axis=1)
    lands = np.where(lands < 0, here[:, None], lands)
    goal = np.append(index[middle + 1, middle + 1], rng.choice(here, goals - 1, replace=False))
    lands[goal] = goal[:, None]
    columns = lands[:, [[a, (a + 1) % 4, (a - 1) % 4] for a in range(4)]]
    chances = np.array([1 - slip, slip / 2, slip / 2])
    prizes = np.zeros(len(here))
    prizes[goal] = prize * np.linspace(1, 0.2, goals)
    R = step + prizes[columns] @ chances
    R[goal] = 0.0
    return _csr(columns, chances, len(here)), R


def hospital(beds=30, queue=10, actions=4, seed=0):
    """The state is (hour of week, occupied beds, waiting list); the action admits from the list."""
    shape = (168, beds + 1, queue + 1)
    time, full, waiting, action = np.indices((*shape, actions)).reshape(4, -1)
    hour, weekday = time % 24, time // 24 < 5
    noise = np.random.default_rng(seed).uniform(0.9, 1.1, 168)[time]
    emergency = beds * 0.012 * (1 + 0.6 * np.sin(2 * np.pi * (hour - 9) / 24)) * noise
    discharge = np.where((hour >= 9) & (hour < 19), 0.04, 0.005) * np.where(weekday, 1, 0.6)
    request = np.where(weekday & (hour >= 8) & (hour < 18), 0.45, 0.03)
    admitted = np.minimum(np.minimum(action, waiting), beds - full)
    full, waiting = full + admitted, waiting - admitted

    bed_change = np.zeros((len(time), 6))  # -3 to +2
    for left in range(4):
        leaving = stats.binom.pmf(left, full, discharge)
        for came in range(3):
            bed_change[:, 3 + came - left] += leaving * emergency**came / max(came, 1)
    bed_change /= bed_change.sum(1, keepdims=True)
    joining = np.stack([np.ones(len(time)), request, request**2 / 2], axis=1)
    joining /= joining.sum(1, keepdims=True)
    next_full, next_waiting = full[:, None] + np.arange(-3, 3), waiting[:, None] + np.arange(3)

    cost = 0.02 * waiting + 0.1 * action + admitted * np.where((hour < 7) | (hour > 19), 0.5, 0.0)
    cost += 10 * (bed_change * np.maximum(next_full - beds, 0)).sum(1)
    cost += 3 * (joining * np.maximum(next_waiting - queue, 0)).sum(1)
    fields = ((time + 1) % 168)[:, None, None], next_full[:, :, None], next_waiting[:, None, :]
    columns = np.ravel_multi_index(fields, shape, mode="clip").reshape(-1, 18)
    chances = (bed_change[:, :, None] * joining[:, None, :]).reshape(-1, 18)
    return _csr(columns, chances, np.prod(shape)), -cost.reshape(-1, actions)


def taxi():
    """Gymnasium's Taxi, with terminating transitions sent to one added goal."""
    from gymnasium.envs.toy_text.taxi import TaxiEnv

    table = TaxiEnv().P
    goal = len(table)
    columns, R = np.full((goal + 1, 6, 1), goal), np.zeros((goal + 1, 6))
    for state, actions in table.items():
        for action, [(_, next_state, reward, done)] in actions.items():
            columns[state, action], R[state, action] = goal if done else next_state, reward
    return _csr(columns, 1.0, goal + 1), R


def queue(room=20_000, arrival=0.35):
    """One queue, and a choice of four service rates that cost more as they rise."""
    length, speed = np.indices((room + 1, 4))
    service = 0.2 + 0.12 * speed
    columns = np.clip(length[..., None] + [1, -1, 0], 0, room)
    chances = np.stack([np.full(service.shape, arrival), service, 1 - arrival - service], -1)
    return _csr(columns, chances, room + 1), -0.01 * length - 0.5 * speed**2


def tandem(room=150):
    """Two queues in a row. The action admits or refuses, and picks the station to serve."""
    first, second, action = np.indices((room + 1, room + 1, 4))
    admit, upstream = action // 2, action % 2
    moved, done = upstream * (first > 0) * (second < room), (1 - upstream) * (second > 0)
    fields = (
        np.stack([first + admit, first - moved, first], -1),
        np.stack([second, second + moved - done, second], -1),
    )
    columns = np.ravel_multi_index(fields, (room + 1, room + 1), mode="clip")
    R = 2.0 * admit * (first < room) - 0.02 * first - 0.03 * second
    return _csr(columns, [0.27, 0.6, 0.13], (room + 1) ** 2), R.reshape(-1, 4)


def inventory(room=1_000, orders=40, mean_demand=12):
    """Order in packs of five at a fixed cost; demand is Poisson, and unmet demand is lost."""
    stock, packs = np.indices((room + 1, orders))
    demand = np.arange(3 * mean_demand)
    chances = stats.poisson.pmf(demand, mean_demand)
    chances /= chances.sum()
    held = np.minimum(stock + 5 * packs, room)
    left = np.maximum(held[..., None] - demand, 0)
    R = 3 * (held - left @ chances) - 5 * packs - 20 * (packs > 0) - 0.05 * held
    return _csr(left, chances, room + 1), R


def dense(states=1_000, actions=5, seed=0):
    """Every state can follow every other."""
    rng = np.random.default_rng(seed)
    P = sparse.csr_matrix(rng.dirichlet(np.full(states, 0.5), states * actions))
    return P, rng.random((states, actions))


def leaky(states=30_000, actions=4, seed=0):
    """Random costs and successors, and a small chance of finishing that depends on the pair."""
    P, R = garnet(states, actions, 5, seed)
    finish = np.random.default_rng(seed + 1).uniform(0, 0.02, (P.shape[0], 1))
    blocks = [[sparse.diags(1 - finish[:, 0]) @ P, finish], [None, np.ones((actions, 1))]]
    return sparse.bmat(blocks, format="csr"), np.vstack([-0.1 - R, np.zeros(actions)])


def seats(capacity=300, days=400):
    """Price each day's seats until a sale closes; the cost is the fare forgone. No state recurs."""
    left, sold, price = np.indices((days + 1, capacity + 1, 5))
    buying = 0.9 - 0.17 * price
    fields = left[..., None] - 1, sold[..., None] + np.arange(3)
    columns = np.ravel_multi_index(fields, (days + 1, capacity + 1), mode="clip")
    columns[0] = sold[0, :, :, None]
    chances = stats.binom.pmf(np.arange(3), 2, buying[..., None])
    income = (1 + price) * (chances * np.minimum(np.arange(3), capacity - sold[..., None])).sum(-1)
    return _csr(columns, chances, sold[..., 0].size), ((income - 4) * (left > 0)).reshape(-1, 5)


def shuffled(P, R, seed=1):
    """The same problem, with its states renumbered at random."""
    states, actions = R.shape
    order = np.random.default_rng(seed).permutation(states)
    P = P[(order[:, None] * actions + np.arange(actions)).ravel()][:, order]
    P.sort_indices()
    return P, R[order]


WORKLOADS = {
    "garnet": garnet,
    "garnet2k": lambda: garnet(2_000),
    "grid50": lambda: grid(50),
    "grid300": lambda: grid(300),
    "grid300-shuffled": lambda: shuffled(*grid(300)),
    "grid300-icy": lambda: grid(300, slip=2 / 3),
    "grid1000": lambda: grid(1000),
    "hospital": hospital,
    "hospital-shuffled": lambda: shuffled(*hospital()),
    "hospital176k": lambda: hospital(49, 20),
    "taxi": taxi,
    "queue": queue,
    "tandem": tandem,
    "inventory": inventory,
    "dense": dense,
    "leaky": leaky,
    "seats": seats,
    "several-goals": lambda: grid(300, goals=12, prize=150, seed=3),
    "prize-only": lambda: grid(200, step=0.0, prize=1, seed=4),
    "maze": lambda: shuffled(*grid(300, slip=0.1, walls=0.35, seed=5)),
}

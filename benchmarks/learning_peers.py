"""Baselines for tabular Q-learning: a straightforward Numba loop and a JAX scan+vmap.

Model: P, scipy CSR (S*A, S) with row s*A+a; R (S, A); terminal (S,) bool; start, one state or
an array of equally likely states. Both learners are epsilon-greedy with random tie-breaking and
a constant step size, restart on a terminal state or after `horizon` steps, and return
Q (seeds, S, A) and the total reward collected by each seed.
"""

# ruff: noqa: NPY002  (inside Numba, these calls are its own fast generator)

import numba
import numpy as np
import scipy.sparse as sp


def gymnasium_model(name, **settings):
    """(P, R, terminal, starts) of a toy-text environment."""
    import gymnasium

    env = gymnasium.make(name, **settings).unwrapped
    S, A = env.observation_space.n, env.action_space.n
    P, R, terminal = sp.lil_array((S * A, S)), np.zeros((S, A)), np.zeros(S, bool)
    for s in range(S):
        for a in range(A):
            for probability, t, reward, terminated in env.P[s][a]:
                P[s * A + a, t] += probability
                R[s, a] += probability * reward
                terminal[t] |= terminated
    return P.tocsr(), R, terminal, np.flatnonzero(env.initial_state_distrib)


def open_grid(n=300):
    """(P, R, terminal, starts): slip 0.2, -1 a step, the goal in a corner, starts anywhere."""
    S, moves = n * n, [(0, -1), (1, 0), (0, 1), (-1, 0)]
    y, x = np.divmod(np.arange(S), n)
    lands = [np.clip(y + dy, 0, n - 1) * n + np.clip(x + dx, 0, n - 1) for dy, dx in moves]
    columns = np.stack([lands[(a + turn) % 4] for a in range(4) for turn in (-1, 0, 1)], axis=1)
    rows = np.repeat(np.arange(S * 4), 3)
    P = sp.csr_array((np.tile([0.1, 0.8, 0.1], S * 4), (rows, columns.ravel())), shape=(S * 4, S))
    return P, -np.ones((S, 4)), np.arange(S) == S - 1, np.arange(S - 1)


@numba.njit(nogil=True)
def _one_seed(
    indptr, indices, probs, R, terminal, starts, Q, steps, seed, alpha, gamma, eps, horizon
):
    np.random.seed(seed)
    A = R.shape[1]
    s, age, total = starts[np.random.randint(len(starts))], 0, 0.0
    for _ in range(steps):
        if np.random.random() < eps:
            a = np.random.randint(A)
        else:
            a, ties = 0, 1
            for b in range(1, A):
                if Q[s, b] > Q[s, a]:
                    a, ties = b, 1
                elif Q[s, b] == Q[s, a]:
                    ties += 1
                    if np.random.random() * ties < 1.0:
                        a = b
        k, last = indptr[s * A + a], indptr[s * A + a + 1] - 1
        u = np.random.random() - probs[k]
        while u >= 0.0 and k < last:
            k += 1
            u -= probs[k]
        t = indices[k]
        target = R[s, a]
        total += target
        if not terminal[t]:
            best = Q[t, 0]
            for b in range(1, A):
                best = max(best, Q[t, b])
            target += gamma * best
        Q[s, a] += alpha * (target - Q[s, a])
        s, age = t, age + 1
        if terminal[t] or age == horizon:
            s, age = starts[np.random.randint(len(starts))], 0
    return total


@numba.njit(parallel=True)
def _all_seeds(indptr, indices, probs, R, terminal, starts, Q, steps, alpha, gamma, eps, horizon):
    total = np.zeros(len(Q))
    for i in numba.prange(len(Q)):
        total[i] = _one_seed(
            indptr, indices, probs, R, terminal, starts, Q[i], steps, i, alpha, gamma, eps, horizon
        )
    return total


def numba_q(P, R, terminal, start, *, steps, seeds=64, alpha=0.1, gamma=0.99, eps=0.1, horizon=200):
    """What a competent Numba user writes first: np.random, a CSR scan, prange over seeds."""
    Q = np.zeros((seeds, *R.shape))
    starts = np.atleast_1d(start).astype(np.int64)
    return Q, _all_seeds(
        P.indptr, P.indices, P.data, R, terminal, starts, Q, steps, alpha, gamma, eps, horizon
    )


def padded(P):
    """Rows of P as fixed-width (next state, cumulative probability) tables."""
    count = np.diff(P.indptr)
    column = np.arange(count.max())
    at = P.indptr[:-1, None] + np.minimum(column, count[:, None] - 1)
    cumulative = np.where(column < count[:, None], P.data[at], 0.0).cumsum(1)
    cumulative[column >= count[:, None] - 1] = 2.0
    return P.indices[at].astype(np.int32), cumulative.astype(np.float32)


def make_jax_q(
    P,
    R,
    terminal,
    start,
    *,
    steps,
    seeds=64,
    alpha=0.1,
    gamma=0.99,
    eps=0.1,
    horizon=200,
    block=1000,
    devices=1,
    unroll=1,
):
    """Compile a float32 JAX learner and return a function that runs it.

    Random numbers are drawn `block` steps at a time, outside the inner scan, and Q is updated in
    place. `devices` > 1 needs XLA_FLAGS=--xla_force_host_platform_device_count=<devices>.
    """
    import jax
    import jax.numpy as jnp

    if steps % block or seeds % devices:
        raise ValueError("block must divide steps, and devices must divide seeds")
    S, A = R.shape
    nxt, cumulative = map(jnp.asarray, padded(P))
    reward, ends = jnp.asarray(R, jnp.float32), jnp.asarray(terminal)
    starts = jnp.asarray(np.atleast_1d(start), jnp.int32)

    def pick(u, n):
        return jnp.minimum((u * n).astype(jnp.int32), n - 1)

    def step(carry, u):
        Q, row, s, age, total = carry  # carrying Q[s] lets XLA update Q without a copy
        allowed = jnp.cumsum((row == row.max()) | (u[0] < eps))
        a = jnp.sum(allowed <= pick(u[1], allowed[-1]))
        t = nxt[s * A + a, jnp.sum(cumulative[s * A + a] <= u[2])]
        r = reward[s, a]
        target = r + jnp.where(ends[t], 0.0, gamma * Q[t].max())
        Q = Q.at[s, a].add(alpha * (target - row[a]), mode="promise_in_bounds")
        over = ends[t] | (age + 1 == horizon)
        s = jnp.where(over, starts[pick(u[3], len(starts))], t)
        return (Q, Q[s], s, jnp.where(over, 0, age + 1), total + r), None

    def run_block(carry, key):
        return jax.lax.scan(step, carry, jax.random.uniform(key, (block, 4)), unroll=unroll)

    def one_seed(key):
        keys = jax.random.split(key, steps // block + 1)
        s = jax.random.choice(keys[0], starts)
        carry = jnp.zeros((S, A)), jnp.zeros(A), s, jnp.int32(0), jnp.float32(0)
        carry, _ = jax.lax.scan(run_block, carry, keys[1:])
        return carry[0], carry[-1]

    keys = jax.random.split(jax.random.key(0), seeds)
    if devices > 1:
        keys = keys.reshape(devices, -1)
        compiled = jax.pmap(jax.vmap(one_seed)).lower(keys).compile()
    else:
        compiled = jax.jit(jax.vmap(one_seed)).lower(keys).compile()

    def run():
        Q, total = compiled(keys)
        return np.asarray(Q).reshape(seeds, S, A), np.asarray(total).ravel()

    return run

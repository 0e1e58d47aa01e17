"""Random small models, and their true values in exact fractions, by brute force."""

import itertools
import math
from fractions import Fraction

import numpy as np
from small_models import model

VANISHING = Fraction(1, 10**40)  # a leak so small that it gives the undiscounted limits


def random_model(seed, rewards=(-3, -1, -1, 0, 0, 2), ending=0.2, scale=1, **settings):
    """Up to five states, with forbidden actions, ties and loops. Chances are exact in binary."""
    rng = np.random.default_rng(seed)
    count, lines = rng.integers(1, 6), []
    for state in range(count):
        for action in rng.permutation(3)[: rng.integers(1, 3 + (count < 4))]:
            reward = rng.choice(rewards) * scale
            for chance in [[1], [1], [0.5, 0.5], [0.125, 0.25, 0.625], [2**-12, 1 - 2**-12]][
                rng.integers(5)
            ]:
                target = "END" if rng.random() < ending else f"s{rng.integers(count)}"
                lines.append(f"s{state} a{action} {target} {chance} {reward}")
    return model("\n".join(lines), **settings)


def pure_policies(mdp):
    """The (pairs,) weights of every deterministic policy."""
    options = [range(*mdp.first_pair[s : s + 2]) for s in np.flatnonzero(~mdp.terminal)]
    for pairs in itertools.product(*options):
        yield np.isin(np.arange(mdp.n_pairs), pairs).astype(float)


def weights_of(mdp, policy):
    return (policy[..., mdp.pair_state] == mdp.pair_action).astype(float)


def chain(mdp, weights):
    """Exact (S, S) chances and (S,) rewards."""
    P = np.full((mdp.n_states, mdp.n_states + 1), Fraction(0))
    reward = np.full(mdp.n_states, Fraction(0))
    for pair in np.flatnonzero(weights):
        state, weight = mdp.pair_state[pair], Fraction(weights[pair])
        reward[state] += weight * Fraction(mdp.pair_reward[pair])
        for outcome in range(*mdp.first_outcome[pair : pair + 2]):
            chance = weight * Fraction(mdp.probability[outcome])
            P[state, mdp.successor[outcome]] += chance
            P[state, state] -= chance
        P[state, state] += weight  # what rounding left over stays put
    return P[:, :-1], reward


def discounted(P, reward, gamma):
    system = np.column_stack([np.eye(len(P), dtype=int) - gamma * P, reward])
    for row in range(len(P)):
        system[row] /= system[row, row]
        for other in set(range(len(P))) - {row}:
            system[other] -= system[other, row] * system[row]
    return system[:, -1]


def gains(mdp, weights):
    return VANISHING * discounted(*chain(mdp, weights), 1 - VANISHING)


def totals(mdp, weights):
    """Undiscounted values: infinite, or NaN, where the policy may loop among rewards for ever."""
    P, reward = chain(mdp, weights)
    values = discounted(P, reward, 1 - VANISHING)
    reach = np.linalg.matrix_power((P > 0) + np.eye(len(P)), len(P)) > 0
    full = P.sum(1) == 1
    paid = np.isin(np.arange(len(P)), mdp.pair_state[weights * mdp.pair_reward != 0])
    loops = np.zeros(len(P))
    for state in range(len(P)):
        around = reach[state]
        if (reach[around, state] & full[around]).all() and paid[around].any():
            gain = VANISHING * values[state]
            loops[state] = (
                math.nan if gain**8 < VANISHING**5 else math.inf * (1 if gain > 0 else -1)
            )
    return np.array([sum(loops[reach[s]].tolist()) or values[s] for s in range(len(P))], object)


def returns(mdp, weights):
    if mdp.gamma == 1:
        return totals(mdp, weights)
    return discounted(*chain(mdp, weights), Fraction(mdp.gamma))


def timed_returns(mdp, weights_by_step=None):
    """(horizon, S) values of a policy, or with none, the best values."""
    values = [np.full(mdp.n_states, Fraction(0))]
    for step in reversed(range(mdp.horizon)):
        options = pure_policies(mdp) if weights_by_step is None else [weights_by_step[step]]
        chains = (chain(mdp, weights) for weights in options)
        values.append(np.max([r + Fraction(mdp.gamma) * P @ values[-1] for P, r in chains], 0))
    return np.array(values[:0:-1])


def assert_within(values, truth, bound):
    if bound == math.inf:  # it claims nothing
        return
    for value, true in zip(np.ravel(values), np.ravel(truth), strict=True):
        if isinstance(true, Fraction):
            excess = abs(Fraction(value) - true) - Fraction(bound + 1e-300)  # less what underflows
            assert excess <= 0 or excess**2 < VANISHING, (values, float(true), bound)
        else:
            assert value == true or (math.isnan(value) and math.isnan(true)), (values, truth)

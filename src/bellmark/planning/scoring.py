"""Exact figures for many policies at once, as scoring learners needs. Safe from several threads.

A policy is a row of probabilities, one for each pair. Only the states that it reaches are touched.
"""

import math
from typing import NamedTuple

import numpy as np

from bellmark.core.arrays import Array, Floats, Indices
from bellmark.core.compiled import kernel
from bellmark.core.errors import BellmarkError, check_count
from bellmark.core.threads import interruptibly
from bellmark.model.mdp import MDP
from bellmark.model.policy import chain_space, reached_chain, state_totals
from bellmark.model.rows import Rows, span
from bellmark.model.structure import reachable
from bellmark.planning.backup import ROUNDOFF, gamma_doubt, leak_of
from bellmark.planning.elimination import (
    backward,
    elimination_order,
    factor,
    forward,
    relative_error,
)
from bellmark.planning.krylov import bicgstab
from bellmark.planning.policy_values import policy_values
from bellmark.planning.stepping import LONG_RUN, PRECISION, Chain, take_steps
from bellmark.planning.undiscounted import settled_rewards

WORK_PER_CALL = 3e7  # compiled code returns about this often, so that Ctrl-C is heard
LARGE = 500_000  # transitions of a chain that repay the general solver's setting up
MOST_ITERATIONS, LEAST_LEAK = 300, 1e-4  # of BiCGSTAB; with less leak, rounding swamps its bound
TO_ITERATE, TO_SOLVE = -2.0, -1.0  # in place of a bound: what is left to do for a policy


class Episodes(NamedTuple):
    """Expectations over episodes that are cut off after a number of steps."""

    discounted_return: Floats
    score: Floats
    length: Floats
    success: Floats  # the chance of ever standing on a goal; NaN if the problem names none


def start_returns(mdp: MDP, weights: Floats) -> tuple[Floats, Floats]:
    """For (N, pairs) policies: each one's return from the start, and a bound on its error.

    At gamma 1 a return may be infinite, or NaN where the sum has no limit.
    """
    weights, rows = _checked(mdp, weights), Rows.of(mdp)
    if mdp.gamma == 1:
        rows = rows.paying(settled_rewards(mdp))
    returns, bounds = np.empty((2, len(weights)))
    start, space, leak = _start(mdp), chain_space(rows), leak_of(mdp.gamma)
    batch = max(1, int(WORK_PER_CALL / (100 * mdp.n_outcomes + 1)))
    for begin in range(0, len(weights), batch):
        part = slice(begin, begin + batch)
        _start_returns(rows, leak, weights[part], *start, space, returns[part], bounds[part])
    for policy in np.flatnonzero(bounds == TO_ITERATE):
        returns[policy], bounds[policy] = _iterated_return(mdp, rows, weights[policy], start, space)
    for policy in np.flatnonzero(bounds == TO_SOLVE):
        returns[policy], bounds[policy] = _wide_return(mdp, weights[policy])
    return returns, bounds


def within_steps(mdp: MDP, weights: Floats, max_steps: int) -> Episodes:
    """For (N, pairs) policies: (N,) expectations within `max_steps` steps of the start."""
    weights, rows = _checked(mdp, weights), Rows.of(mdp)
    max_steps = check_count("max_steps", max_steps, 0)
    entering, success = goal_chances(mdp), np.full(len(weights), np.nan)
    totals = _episode_totals(mdp, rows, weights, entering, max_steps, _start(mdp))
    if mdp.goal is not None:
        success = totals[3]
        if (mdp.goal & ~mdp.terminal).any():  # only the first visit counts, so end it there
            rows, start = ending_at_goals(mdp), _start(mdp, mdp.start * ~mdp.goal)
            success = _episode_totals(mdp, rows, weights, entering, max_steps, start)[3]
        success = np.clip(success + mdp.start[mdp.goal].sum(), 0, 1)
    return Episodes(totals[0], totals[1], totals[2], success)


def scoring_tolerance(gamma: float, reward: float) -> float:
    """A billionth of the largest reward, or more where rounding would stop sweeps short of it."""
    rounding = 1e-14 / (1 - gamma) ** 2 if gamma < 1 else 0.0
    return reward * min(max(10 * PRECISION, rounding), 1e-6)


def goal_chances(mdp: MDP) -> Floats:
    """(pairs,) the chance that each pair lands on a goal."""
    if mdp.goal is None:
        return np.zeros(mdp.n_pairs)
    return Rows.of(mdp).over_outcomes(np.add, mdp.probability * mdp.goal[mdp.next_state])


def ending_at_goals(mdp: MDP) -> Rows:
    rows = Rows.of(mdp)
    successor = np.where(np.asarray(mdp.goal)[mdp.next_state], mdp.n_states, rows.successor)
    return Rows.packed(*rows._replace(successor=successor))


def _checked(mdp: MDP, weights: Floats) -> Floats:
    weights = np.require(weights, float, ["C", "W"])
    if weights.ndim != 2 or weights.shape[1] != mdp.n_pairs:
        raise BellmarkError(f"Policies must have shape (N, {mdp.n_pairs}), not {weights.shape}.")
    return weights


def _start(mdp: MDP, start: Floats | None = None) -> tuple[Indices, Floats]:
    start = mdp.start if start is None else start
    roots = np.flatnonzero(start).astype(np.uint32)
    return roots, start[roots]


def _iterated_return(
    mdp: MDP, rows: Rows, weights: Floats, start: tuple[Indices, Floats], space: tuple[Array, ...]
) -> tuple[float, float]:
    """No value is further off than the residual over the leak."""
    (roots, shares), leak = start, leak_of(mdp.gamma)
    states, first, successor, chance = reached_chain(rows, weights, roots, space)
    reward, size = _mixed(rows, weights, states, rows.reward)
    if not (scale := size.max()):
        return 0.0, 0.0
    moves, values = (first, np.minimum(successor, len(states)), chance), np.zeros(len(states) + 1)
    wanted = leak * scoring_tolerance(mdp.gamma, 1.0)
    _, residual = bicgstab(
        moves, leak, 0.0, False, reward / scale, values, wanted / 2, MOST_ITERATIONS
    )
    if not residual <= wanted:
        return math.nan, TO_SOLVE
    terms = 8 + 2 * np.diff(mdp.first_outcome[mdp.first_pair]).max()  # in mixing and in summing
    spread = np.ptp(values if mdp.has_ending else values[:-1])
    slack = terms * ROUNDOFF * (2 + spread) + gamma_doubt(leak) * abs(values).max()
    return scale * (shares * values[: len(roots)]).sum(), scale * (residual + slack) / leak


def _wide_return(mdp: MDP, weights: Floats) -> tuple[float, float]:
    """The return of a policy whose chain is too wide to eliminate cheaply."""
    if mdp.has_ending or mdp.gamma == 1:  # else dropped states would pass for endings, and slow it
        reached = reachable(Rows.of(mdp).keeping(weights > 0), mdp.start > 0)
        weights = weights * reached[mdp.pair_state]
    scale = state_totals(mdp, weights * abs(mdp.pair_reward)).max()
    try:
        values, _, bound = policy_values(mdp, weights, scoring_tolerance(mdp.gamma, scale))
    except BellmarkError:  # episodes so long that their totals overflow
        return math.nan, math.inf
    roots, shares = _start(mdp)
    with np.errstate(invalid="ignore"):
        return (shares * values[roots]).sum(), bound


def _episode_totals(
    mdp: MDP, rows: Rows, weights: Floats, entering: Floats, steps: int, start: tuple[Array, Array]
) -> Floats:
    """(4, N) the figures of `Episodes`, where success is the total of `entering`."""
    entering, space, stop = rows.paying(entering).reward, chain_space(rows), np.zeros(1, bool)
    totals, patience = np.zeros((len(weights), 4)), 5e6 + 300.0 * mdp.n_outcomes  # a leap's cost
    quick, done = len(weights) * steps * mdp.n_outcomes < WORK_PER_CALL, 0
    try:
        while done < len(weights):
            policies = weights[done:], *start, space, totals[done:], stop
            arguments = rows, entering, mdp.gamma, steps, patience, *policies
            begun, shares, left = (
                _follow_policies(*arguments)
                if quick
                else interruptibly(_follow_policies, *arguments)
            )
            done += begun
            if left:
                chain = _chain(rows, entering, weights[done - 1], start[0], space)
                totals[done - 1] += _long_run(chain, shares, mdp.gamma, steps - left, steps, stop)
    finally:
        stop[0] = True  # after Ctrl-C, this ends the call that was left running
    return totals.T.copy()


def _long_run(
    chain: Chain, shares: Floats, gamma: float, time: int, steps: int, stop: Array
) -> Floats:
    """From `time` on. Leaps carry the distribution, and steps between them smooth it."""
    from bellmark.planning.leaping import leap

    totals, burst = np.zeros(4), LONG_RUN // 4
    while time < steps and shares.any():
        taken, part, shares = leap(chain, shares, gamma, time, steps - time)
        totals += part * [gamma**time, 1, 1, 1]
        time += taken
        burst = LONG_RUN // 4 if taken > max(LONG_RUN, time / 16) else 8 * burst
        if time < steps and shares.any():
            taken, part = burst if steps - time > burst + LONG_RUN else steps - time, np.zeros(4)
            shares, _ = interruptibly(take_steps, chain, shares, gamma, taken, math.inf, part, stop)
            totals += part * [gamma**time, 1, 1, 1]
            time += taken
    return totals


@kernel
def _mixed(rows: Rows, weights: Floats, states: Indices, figure: Floats) -> tuple[Floats, Floats]:
    """In each listed state, the policy's mean of a figure of pairs, and of that figure's size."""
    mean, size = np.zeros(len(states)), np.zeros(len(states))
    for at in range(len(states)):
        for pair in span(rows.first_pair, states[at]):
            mean[at] += weights[pair] * figure[pair]
            size[at] += weights[pair] * abs(figure[pair])
    return mean, size


@kernel
def _start_returns(
    rows: Rows,
    leak: float,
    weights: Floats,
    roots: Indices,
    shares: Floats,
    space: tuple[Array, ...],
    returns: Floats,
    bounds: Floats,
) -> None:
    """By elimination, where the chain is narrow enough for that to be quickest."""
    for policy in range(len(weights)):
        states, first, successor, chance = reached_chain(rows, weights[policy], roots, space)
        bounds[policy] = TO_SOLVE
        if len(chance) > LARGE:
            continue
        order, work = elimination_order(first, successor)
        if leak >= LEAST_LEAK and work > 1e5 + MOST_ITERATIONS * len(chance):
            bounds[policy] = TO_ITERATE
            continue
        sweeping_is_quicker = work > max(1e6, len(states) ** 2.5)  # as in any random graph
        if sweeping_is_quicker or work > WORK_PER_CALL + 300 * len(chance):
            continue
        room = len(chance) + 2 * len(states) + int(8 * math.sqrt(len(states) * work))
        factors, roundings = factor(first, successor, chance, leak, order, room)
        if roundings < 0:
            continue
        error = relative_error(roundings + len(rows.reward))
        error += gamma_doubt(leak) / leak if leak else 0.0
        reward, size = _mixed(rows, weights[policy], states, rows.reward)
        reward, size, pivot = forward(factors, reward), forward(factors, size), factors[4]
        for turn in range(len(states)):
            if pivot[turn] == 0 and size[turn] > 0:  # a loop for ever; this is one lap's reward
                cancels = abs(reward[turn]) <= error * size[turn]
                reward[turn], size[turn] = np.nan if cancels else reward[turn] * np.inf, 0.0
        values, sizes = backward(factors, reward), backward(factors, size)
        returns[policy] = bounds[policy] = 0.0
        for at in range(len(roots)):
            returns[policy] += shares[at] * values[at]
            bounds[policy] += shares[at] * sizes[at] * error


@kernel
def _follow_policies(
    rows: Rows,
    entering: Floats,
    gamma: float,
    steps: int,
    patience: float,
    weights: Floats,
    roots: Indices,
    shares: Floats,
    space: tuple[Array, ...],
    totals: Floats,
    stop: Array,
) -> tuple[int, Floats, int]:
    """Until one has steps left. Returns how many were begun, and the last one's `take_steps`."""
    for policy in range(len(weights)):
        chain = _chain(rows, entering, weights[policy], roots, space)
        after, left = take_steps(chain, shares, gamma, steps, patience, totals[policy], stop)
        if left:
            return policy + 1, after, left
    return len(weights), shares, 0


@kernel
def _chain(
    rows: Rows, entering: Floats, weights: Floats, roots: Indices, space: tuple[Array, ...]
) -> Chain:
    states, first, successor, chance = reached_chain(rows, weights, roots, space)
    reward = _mixed(rows, weights, states, rows.reward)[0]
    return Chain(first, successor, chance, reward, _mixed(rows, weights, states, entering)[0])

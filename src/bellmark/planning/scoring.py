"""Exact figures for many policies at once, as scoring learners needs. Safe from several threads.

A policy is a row of probabilities, one for each pair. Only the states that it reaches are touched.
"""

import math
from typing import NamedTuple

import numpy as np

from bellmark.core.arrays import Array, Floats, Indices
from bellmark.core.compiled import kernel
from bellmark.core.errors import BellmarkError
from bellmark.core.threads import interruptibly
from bellmark.model.mdp import MDP
from bellmark.model.policy import chain_space, reached_chain, state_totals
from bellmark.model.rows import Rows, span
from bellmark.model.structure import reachable
from bellmark.planning.backup import ROUNDOFF, leak_of
from bellmark.planning.elimination import backward, elimination_order, factor, forward
from bellmark.planning.policy_values import policy_values
from bellmark.planning.undiscounted import settled_rewards

PRECISION = 1e-10  # relative
WORK_PER_CALL = 3e7  # compiled code returns about this often, so that Ctrl-C is heard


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
    for policy in np.flatnonzero(bounds < 0):
        returns[policy], bounds[policy] = _wide_return(mdp, weights[policy])
    return returns, bounds


def within_steps(mdp: MDP, weights: Floats, max_steps: int) -> Episodes:
    """For (N, pairs) policies: (N,) expectations within `max_steps` steps of the start."""
    weights, rows = _checked(mdp, weights), Rows.of(mdp)
    entering, success = goal_chances(mdp), np.full(len(weights), np.nan)
    totals = _episode_totals(mdp, rows, weights, entering, max_steps, _start(mdp))
    if mdp.goal is not None:
        success = totals[3]
        if (mdp.goal & ~mdp.terminal).any():  # only the first visit counts, so end it there
            rows, start = ending_at_goals(mdp), _start(mdp, mdp.start * ~mdp.goal)
            success = _episode_totals(mdp, rows, weights, entering, max_steps, start)[3]
        success = np.clip(success + mdp.start[mdp.goal].sum(), 0, 1)
    return Episodes(*totals[:3], success)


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
    weights = np.require(weights, float, "CW")
    if weights.ndim != 2 or weights.shape[1] != mdp.n_pairs:
        raise BellmarkError(f"Policies must have shape (N, {mdp.n_pairs}), not {weights.shape}.")
    return weights


def _start(mdp: MDP, start: Floats | None = None) -> tuple[Indices, Floats]:
    start = mdp.start if start is None else start
    roots = np.flatnonzero(start).astype(np.uint32)
    return roots, start[roots]


def _wide_return(mdp: MDP, weights: Floats) -> tuple[float, float]:
    """The return of a policy whose chain is too wide to eliminate cheaply."""
    reached = reachable(Rows.of(mdp).keeping(weights > 0), mdp.start > 0)
    weights = weights * reached[mdp.pair_state]
    scale = state_totals(mdp, weights * abs(mdp.pair_reward)).max()
    values, _, bound = policy_values(mdp, weights, 10 * PRECISION * scale)
    roots, shares = _start(mdp)
    with np.errstate(invalid="ignore"):
        return (shares * values[roots]).sum(), bound


def _episode_totals(
    mdp: MDP, rows: Rows, weights: Floats, entering: Floats, steps: int, start: tuple[Array, Array]
) -> Floats:
    totals, stop = np.zeros((len(weights), 4)), np.zeros(1, bool)
    entering = rows.paying(entering).reward
    arguments = rows, entering, mdp.gamma, int(steps), weights, *start, chain_space(rows)
    try:
        if len(weights) * steps * mdp.n_outcomes < WORK_PER_CALL:
            _follow_policies(*arguments, totals, stop)
        else:
            interruptibly(_follow_policies, *arguments, totals, stop)
    finally:
        stop[0] = True
    return totals.T.copy()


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
    """A bound of -1 marks a policy that is left for another method."""
    for policy in range(len(weights)):
        states, first, successor, chance = reached_chain(rows, weights[policy], roots, space)
        order, work = elimination_order(first, successor)
        bounds[policy] = -1.0
        if work > 5e6 + 300 * len(chance):
            continue
        room = len(chance) + 2 * len(states) + int(8 * math.sqrt(len(states) * work))
        factors, roundings = factor(first, successor, chance, leak, order, room)
        if roundings < 0:
            continue
        # Rounding one row's numbers moves the result by at most twice as much, relatively.
        error = 4 * ROUNDOFF * (roundings + 4 * len(chance) + len(rows.reward))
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
    weights: Floats,
    roots: Indices,
    shares: Floats,
    space: tuple[Array, ...],
    totals: Floats,
    stop: Array,
) -> None:
    for policy in range(len(weights)):
        states, first, successor, chance = reached_chain(rows, weights[policy], roots, space)
        reward = _mixed(rows, weights[policy], states, rows.reward)[0]
        success = _mixed(rows, weights[policy], states, entering)[0]
        _follow(
            first, successor, chance, reward, success, shares, gamma, steps, totals[policy], stop
        )


@kernel
def _follow(
    first: Indices,
    successor: Indices,
    chance: Floats,
    reward: Floats,
    success: Floats,
    shares: Floats,
    gamma: float,
    steps: int,
    totals: Floats,
    stop: Array,
) -> None:
    """Push the start's distribution through the chain, adding up the figures of `Episodes`.

    Once the distribution is a multiple of an earlier one (Brent's search for cycles), every later
    lap is a multiple of that lap, and they are summed at once.
    """
    count = len(reward)
    now, after, saved, lap = np.zeros(count + 1), np.zeros(count + 1), np.zeros(count), np.zeros(4)
    for at in range(len(shares)):
        now[at] = shares[at]
    low, high, time, saved_time, saved_mass, discount = 0, len(shares), 0, 0, 0.0, 1.0
    while time < steps and low < high and not stop[0]:
        mass = paid = won = 0.0
        next_low, next_high = count, 0
        for state in range(np.uint64(low), np.uint64(high)):
            here, now[state] = now[state], 0.0
            if here > 1e-200 and first[state] < first[state + np.uint64(1)]:
                mass += here
                paid += here * reward[state]
                won += here * success[state]
                for edge in span(first, state):
                    other = min(np.int64(successor[edge]), count)
                    after[np.uint64(other)] += here * chance[edge]
                    next_low = min(next_low, other)
                    next_high = max(next_high, other + 1 if other < count else 0)
        for figure, amount in enumerate((discount * paid, paid, mass, won)):
            totals[figure] += amount
            lap[figure] += amount
        now, after, low, high = after, now, next_low, next_high
        time, discount = time + 1, discount * gamma
        mass = 0.0
        for state in range(low, high):
            mass += now[state]
        if mass * (steps - time) < 1e-3 * PRECISION:
            break
        laps = (steps - time) // (time - saved_time)
        if saved_mass and laps and _is_multiple(now, saved, low, high, mass / saved_mass, laps):
            kept, faded = min(mass / saved_mass, 1.0), gamma ** float(time - saved_time)
            for figure in range(4):
                totals[figure] += lap[figure] * _powers(kept if figure else kept * faded, laps)
            for state in range(low, high):
                now[state] *= kept ** float(laps)
            time, discount = time + laps * (time - saved_time), discount * faded ** float(laps)
            saved_mass = 0.0  # less than a lap is left
        elif time == 1 or (saved_mass and time == 2 * saved_time):
            saved_time, saved_mass = time, mass
            for state in range(count):
                saved[state] = now[state]
            lap[0] = lap[1] = lap[2] = lap[3] = 0.0


@kernel
def _is_multiple(now: Floats, saved: Floats, low: int, high: int, ratio: float, laps: int) -> bool:
    gap, allowed = 0.0, max(PRECISION / laps, 1e-15)
    for state in range(low, high):
        gap += abs(now[state] - ratio * saved[state])
        if gap > allowed:
            return False
    return True


@kernel
def _powers(ratio: float, count: int) -> float:
    """ratio + ratio**2 + ... + ratio**count."""
    if ratio == 1:
        return float(count)
    return ratio * -math.expm1(count * math.log(ratio)) / (1 - ratio)

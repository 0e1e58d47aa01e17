"""Totals over a given number of steps of a Markov chain, without taking more steps than it must."""

import math
from typing import NamedTuple

import numpy as np

from bellmark.core.arrays import Array, Floats, Indices
from bellmark.core.compiled import inline, kernel
from bellmark.model.rows import LEAN, ONE, signed, span

PRECISION = 1e-10  # the probability that one shortcut may misplace
LONG_RUN = 2_000  # steps; more than this may be quicker to leap over than to take


class Chain(NamedTuple):
    """A policy's chain, listed by state. Any successor past the last state is the end."""

    first: Indices
    successor: Indices
    chance: Floats
    reward: Floats
    success: Floats


@kernel
def take_steps(
    chain: Chain,
    shares: Floats,
    gamma: float,
    steps: int,
    patience: float,
    totals: Floats,
    stop: Array,
) -> tuple[Floats, int]:
    """Add up discounted reward, reward, length and success, from `shares` of the first states.

    Returns the distribution afterwards, and the steps left: none, unless a long run remains after
    `patience` multiplications. Once the distribution is within d of a multiple of an earlier one
    (Brent's search for cycles), n more laps are summed at once, which misplaces at most 2 n d.
    """
    count, edges = len(chain.reward), _edges(chain)
    now, after, saved, lap = np.zeros(count + 1), np.zeros(count + 1), np.zeros(count), np.zeros(4)
    for at in range(len(shares)):
        now[at] = shares[at]
    low, high, time, saved_time, saved_mass, discount = 0, len(shares), 0, 0, 0.0, 1.0
    while time < steps and not stop[0]:
        if patience < 0 and time > LONG_RUN // 4 and steps - time > LONG_RUN:
            return now[:count], steps - time
        paid, moved, won, mass, low, high, work = _step(chain, edges, now, after, low, high)
        patience -= work
        for figure, amount in enumerate((discount * paid, paid, moved, won)):
            totals[figure] += amount
            lap[figure] += amount
        now, after, time, discount = after, now, time + 1, discount * gamma
        if mass * (steps - time) < 1e-5 * PRECISION:
            break
        period, kept = time - saved_time, min(mass / saved_mass, 1.0)
        laps = (steps - time) // period
        if saved_mass and laps and _is_multiple(now, saved, low, high, kept, laps):
            faded = gamma ** float(period)
            for figure in range(4):
                totals[figure] += lap[figure] * _powers(kept if figure else kept * faded, laps)
            for state in range(low, high):
                now[state] *= kept ** float(laps)
            time, discount = time + laps * period, discount * faded ** float(laps)
            saved_mass = 0.0  # less than a lap is left
        elif time == 1 or (saved_mass and time == 2 * saved_time):
            saved_time, saved_mass = time, mass
            for state in range(count):
                saved[state] = now[state]
            lap[0] = lap[1] = lap[2] = lap[3] = 0.0
    return now[:count], 0


@inline
def _edges(chain: Chain) -> tuple[Array, ...]:
    """Each edge's state and target, with the end last; each state's least and greatest target."""
    first, successor, count = chain.first, chain.successor, len(chain.reward)
    source, target = np.empty(len(successor), np.uint32), np.empty(len(successor), np.uint32)
    least, most = np.empty(count, np.int32), np.zeros(count, np.int32)
    for state in range(count):
        least[state] = count
        for edge in span(first, state):
            other = min(signed(successor[edge]), count)
            source[edge], target[edge] = state, other
            if other < count:
                least[state], most[state] = min(least[state], other), max(most[state], other + 1)
    return source, target, least, most


@inline(_nrt=False, fastmath={"contract", "reassoc"})
def _step(
    chain: Chain,
    edges: tuple[Array, ...],
    now: Floats,
    after: Floats,
    low: int,
    high: int,
) -> tuple[float, float, float, float, int, int, int]:
    """Move the mass on states `low:high` into `after`. Returns sums, its range and the work.

    The loops over states have no branches, so that they become vector code.
    """
    (first, _, chance, reward, success), (source, target, least, most) = chain, edges
    paid = moved = won = mass = 0.0
    begin, end, work = np.int32(len(reward)), np.int32(0), 0
    for state in range(np.uint64(low), np.uint64(high)):
        here, ways = now[state], signed(first[state + ONE]) - signed(first[state])
        paid, won = paid + here * reward[state], won + here * success[state]
        moved, work = moved + (here if ways else 0.0), work + (ways if here else 0)
    if 3 * work > first[high] - first[low]:
        for edge in range(np.uint64(first[low]), np.uint64(first[high])):
            after[target[edge]] += now[source[edge]] * chance[edge]
    else:  # few of the states hold any mass, as in a chain with a period
        for state in range(np.uint64(low), np.uint64(high)):
            if now[state]:
                for edge in span(first, state):
                    after[target[edge]] += now[state] * chance[edge]
    for state in range(np.uint64(low), np.uint64(high)):
        begin, end, now[state] = min(begin, least[state]), max(end, most[state]), 0.0
    work += high - low
    low, high = signed(min(begin, end)), signed(end)
    for state in range(np.uint64(low), np.uint64(high)):
        after[state] = after[state] if after[state] > 1e-200 else 0.0  # denormals are slow
        mass += after[state]
    while low < high and after[low] == 0:
        low += 1
    while low < high and after[high - 1] == 0:
        high -= 1
    return paid, moved, won, mass, low, high, work


@inline(**LEAN)
def _is_multiple(now: Floats, saved: Floats, low: int, high: int, ratio: float, laps: int) -> bool:
    gap, allowed = 0.0, max(PRECISION / laps, 1e-15)
    for state in range(low, high):
        gap += abs(now[state] - ratio * saved[state])
        if gap > allowed:
            return False
    return True


@inline(**LEAN)
def _powers(ratio: float, count: int) -> float:
    """ratio + ratio**2 + ... + ratio**count."""
    if ratio == 1:
        return float(count)
    return ratio * -math.expm1(count * math.log(ratio)) / (1 - ratio)

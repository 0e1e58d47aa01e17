"""Solving a Markov chain's equations by eliminating its states one by one.

This is sparse LU without subtraction (Grassmann, Taksar and Heyman, 1985): a pivot is the sum of
the ways out of a state. So it stays accurate however long episodes last, and a pivot is exactly 0
only at the last state of a class that the chain never leaves.
"""

from typing import TypeAlias

import numpy as np
from numba.extending import register_jitable

from bellmark.core.arrays import Floats, Indices
from bellmark.core.compiled import kernel
from bellmark.model.graph import strong_components
from bellmark.model.rows import signed, span
from bellmark.planning.backup import ROUNDOFF

# (order, cuts, column, weight, pivot). Turn k eliminates state order[k]; its multipliers are
# part 2k of `column` and `weight`, and its ways on are part 2k + 1. Columns are turns.
Factors: TypeAlias = tuple[Indices, Indices, Indices, Floats, Floats]

TINY = 1e-300  # stands in for a chance that underflows, which must not vanish from the graph


@register_jitable
def relative_error(roundings: float) -> float:
    """A bound on the error of a value, as a share of the value with every reward made positive.

    Values are ratios of sums of products with one factor from each row (the matrix-tree theorem),
    so a rounding in one row moves them by at most twice as much, relatively.
    """
    return 4 * ROUNDOFF * roundings


@kernel
def elimination_order(first: Indices, successor: Indices) -> tuple[Indices, float]:
    """An order that makes little fill, and an estimate of the multiplications that it needs.

    Strong components come upstream first, each in reverse breadth-first order.
    """
    count = len(first) - 1
    component = strong_components(first, successor)
    start, seen = np.zeros(count + 1, np.uint32), np.zeros(count, np.uint32)
    for state in range(count):
        start[component[state] + 1] += 1
    for part in range(count):
        start[part + 1] += start[part]
    order, work = np.empty(count, np.uint32), 0.0
    for root in range(count):
        if seen[root]:
            continue
        head = count - 1 - np.int64(start[component[root]])
        order[head], seen[root], free = root, 1, head - 1
        while head > free:
            work += (head - free) * (head - free)
            for edge in span(first, order[head]):
                other = successor[edge]
                if other < count and component[other] == component[root] and not seen[other]:
                    order[free], seen[other] = other, 1
                    free -= 1
            head -= 1
    return order, work


@kernel
def factor(
    first: Indices, successor: Indices, probability: Floats, leak: float, order: Indices, room: int
) -> tuple[Factors, float]:
    """Factors of I - (1 - leak) P, and a count of roundings: -1 if `room` entries are too few."""
    count = len(order)
    turn_of, marked = np.empty(count, np.uint32), np.zeros(count, np.uint32)
    for turn in range(count):
        turn_of[order[turn]] = turn
    cuts, later = np.zeros(2 * count + 1, np.uint32), np.empty(count + 1, np.uint32)
    column, weight = np.empty(room, np.uint32), np.empty(room)
    pivot, ending, row = np.empty(count), np.empty(count), np.zeros(count)
    factors = order, cuts, column, weight, pivot
    size, roundings = 0, 4.0 * len(successor)
    for turn in range(count):
        if size + count > room:
            return factors, -1.0
        earliest, n_later, mark = turn, 0, turn + 1
        out = leak if first[order[turn]] < first[order[turn] + 1] else 0.0
        for edge in span(first, order[turn]):
            chance = (1 - leak) * probability[edge]
            if successor[edge] >= count:
                out += chance
                continue
            other = turn_of[successor[edge]]
            later[n_later] = other
            n_later += (other > turn) & (marked[other] != mark)
            marked[other], earliest = mark, min(earliest, signed(other))
            row[other] += chance
        for done in range(earliest, turn):
            if marked[done] == mark:
                share = max(row[done] / pivot[done], TINY)
                column[size], weight[size], row[done] = done, share, 0.0
                size += 1
                out += max(share * ending[done], TINY) if ending[done] else 0.0
                roundings += cuts[2 * done + 2] - cuts[2 * done + 1] + 4
                for entry in span(cuts, 2 * done + 1):
                    other = column[entry]
                    row[other] += share * weight[entry]
                    if marked[other] != mark:
                        marked[other], later[n_later] = mark, other
                        n_later += other > turn
        cuts[2 * turn + 1], ending[turn], row[turn] = size, out, 0.0
        for other in later[:n_later]:
            column[size], weight[size], row[other] = other, max(row[other], TINY), 0.0
            out += weight[size]
            size += 1
        cuts[2 * turn + 2], pivot[turn] = size, out
        roundings += np.inf if 0 < out < 1e20 * TINY else n_later + 4
    return factors, roundings


@kernel
def forward(factors: Factors, reward: Floats) -> Floats:
    """By turn: the reward gathered before the chain stands on that state or a later one again."""
    order, cuts, column, weight, _ = factors
    gathered = np.empty(len(order))
    for turn in range(len(order)):
        total = reward[order[turn]]
        for entry in span(cuts, 2 * turn):
            total += weight[entry] * gathered[column[entry]]
        gathered[turn] = total
    return gathered


@kernel
def backward(factors: Factors, gathered: Floats) -> Floats:
    """By state: values, from `forward`'s result. A state with pivot 0 keeps what it gathered."""
    order, cuts, column, weight, pivot = factors
    values = np.empty(len(order))
    for turn in range(len(order) - 1, -1, -1):
        total = gathered[turn]
        for entry in span(cuts, 2 * turn + 1):
            total += weight[entry] * gathered[column[entry]]
        values[order[turn]] = gathered[turn] = total / pivot[turn] if pivot[turn] else total
    return values


@kernel
def visits(factors: Factors, start: Floats) -> Floats:
    """The transposed solve: expected visits to each state. Pivot 0 counts arrivals only."""
    order, cuts, column, weight, pivot = factors
    flow, total = np.zeros(len(order)), np.empty(len(order))
    for turn in range(len(order)):
        flow[turn] = (flow[turn] + start[order[turn]]) / (pivot[turn] if pivot[turn] else 1.0)
        for entry in span(cuts, 2 * turn + 1):
            flow[column[entry]] += weight[entry] * flow[turn]
    for turn in range(len(order) - 1, -1, -1):
        total[order[turn]] = flow[turn]
        for entry in span(cuts, 2 * turn):
            flow[column[entry]] += weight[entry] * flow[turn]
    return total

"""The one Bellman backup.

It works on differences of values: r + (1 - leak) * sum(p * (v[next] - v[s])) - leak * v[s], where
leak is 1 - gamma. So every row counts as summing to exactly 1 (what rounding left over stays put),
and a large common level in the values costs no precision. Value vectors have S + 1 entries, and
the last, for the end, is 0.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numba.extending import register_jitable

from bellmark.core.arrays import Floats, Indices
from bellmark.core.compiled import inline, kernel
from bellmark.core.prefetch import prefetch
from bellmark.core.threads import in_parts
from bellmark.model.graph import Graph, topological
from bellmark.model.mdp import MDP
from bellmark.model.rows import AHEAD, LEAN, ONE, Rows, fetch, row_length, signed, span
from bellmark.model.structure import predecessors

SMALL = 4_000  # outcomes; below this, exact policy iteration takes about a millisecond
LONG_ROW = 32  # outcomes; a shorter row is quicker to read than to skip
TWO = ONE + ONE
ROUNDOFF = 2.0**-53
SAFETY = 1 + 1e-6  # covers the rounding in working out a bound


@dataclass(frozen=True)
class Problem:
    """Maximise the total reward, when each step also ends the episode with the chance `leak`."""

    rows: Rows
    leak: float
    ends: bool  # whether any outcome leads to the end, or to a state with no pairs
    mixed: int = 0  # roundings already in each number, where a policy has mixed several pairs
    reward_error: float = 0.0  # what that mixing may have cost rewards that cancel

    @classmethod
    def of(cls, mdp: MDP) -> "Problem":
        return cls(Rows.of(mdp), leak_of(mdp.gamma), mdp.has_ending)

    def paying(self, reward: Floats) -> "Problem":
        return Problem(self.rows.paying(reward), self.leak, self.ends)

    @cached_property
    def predecessors(self) -> Graph:
        return predecessors(self.rows)

    @cached_property
    def acyclic(self) -> tuple[Indices, int] | None:
        """If no state can recur: the states that have pairs, latest first, and the most steps."""
        if len(self.rows.successor) < SMALL:  # not worth a kernel's compiling
            return None
        order, n_layers = topological(*self.predecessors)
        if len(order) <= self.rows.n_states:
            return None
        return order[len(order) - np.count_nonzero(self.rows.live) :], n_layers

    @cached_property
    def step_cost(self) -> tuple[float, float]:
        """A cost c and a prize C with reward <= C * (chance of ending) - c for every pair.

        Where c is positive, values bound the length of episodes, and no loop pays.
        """
        highest = self.rows.reward.max(initial=-1e300)
        return (-highest, 0.0) if highest < 0 else _step_cost(self.rows)


def leak_of(gamma: float) -> float:
    """1 - gamma, for gamma as it was typed: the float 0.999999 is not quite a millionth below 1."""
    typed = round(1 - gamma, 15)
    return typed if 1 - typed == gamma else 1 - gamma


@register_jitable
def gamma_doubt(leak: float) -> float:
    """How far gamma as typed lies from gamma as a float. Every bound holds for both.

    It is raised by a share that covers the same doubt about the 1 / leak that it is multiplied by.
    """
    doubt = abs(1 - (1 - leak) - leak)
    return doubt + 4 * doubt * doubt / leak if doubt else 0.0


class Backup(NamedTuple):
    """What one backup of every state would change."""

    values: Floats  # (S + 1,) what was backed up; never to be changed afterwards
    residual: Floats  # (S + 1,) the best pair's advantage
    choice: Indices  # (S,) that pair
    lead: Floats  # (S,) by at least how much it beats the others
    low: float  # the least and greatest residual of a state that has pairs
    high: float
    rounding: float  # the most by which a residual may differ from the exact one
    least_value: float
    most_value: float
    longest_row: int

    @property
    def change(self) -> float:
        return max(-self.low, self.high)


def backup(
    problem: Problem,
    values: Floats,
    since: Backup | None = None,
    packed: tuple[Rows, Indices] | None = None,
) -> Backup:
    """Back up every state.

    Given an earlier backup of the same problem, a state whose best pair led by more than the values
    have since moved reads that pair alone. `packed` is a copy of those pairs that is quicker to
    read, with each state's place in it. It also serves to rule out long rows by their reward.
    """
    rows, count = problem.rows, len(values) - 1
    choice: Indices
    if since is None:
        choice, lead, known = np.zeros(count, np.uint32), np.zeros(count), 0
    else:
        change = (values - since.values)[: count + problem.ends]
        moved = np.ptp(change) + 4 * ROUNDOFF * abs(change).max() + 2 * since.rounding
        choice, lead, known = since.choice.copy(), since.lead / SAFETY - moved, since.longest_row
    residual = np.zeros(count + 1)
    screening = packed and len(rows.successor) >= LONG_ROW * len(rows.reward)
    top = values[: count + problem.ends].max() if screening else np.inf
    arguments = rows, *(packed or (rows, choice)), top, problem.leak, values, residual, choice, lead
    parts = in_parts(_backup_states, count, len(rows.successor), *arguments)
    fall, high, depth, most, longest = map(max, zip(*parts, strict=True)) if parts[1:] else parts[0]
    if not longest:
        return Backup(values, residual, choice, lead, 0.0, 0.0, 0.0, 0.0, 0.0, 0)
    size, longest = max(depth, most), max(longest, known)
    spread = max(most, 0) + max(depth, 0) if problem.ends else most + depth
    # No reward appears: one that matters is no larger than its residual and the other terms.
    terms = 2 * (spread + problem.leak * size) + max(fall, high)
    rounding = ROUNDOFF * (longest + problem.mixed + 6) * terms
    rounding += gamma_doubt(problem.leak) * size + problem.reward_error
    return Backup(values, residual, choice, lead, -fall, high, rounding, -depth, most, longest)


@inline(**LEAN)
def drift(rows: Rows, pair: Any, values: Floats, own: float) -> float:
    """The mean of `values - own` after a pair. Four terms at a time hide the adder's latency."""
    at, end = np.uint64(rows.first_outcome[pair]), np.uint64(rows.first_outcome[pair + ONE])
    total = 0.0
    while at + TWO + ONE < end:
        total += _two_terms(rows, at, values, own) + _two_terms(rows, at + TWO, values, own)
        at += TWO + TWO
    if at + ONE < end:
        total += _two_terms(rows, at, values, own)
        at += TWO
    if at < end:
        total += rows.probability[at] * (values[rows.successor[at]] - own)
    return total


@inline(**LEAN)
def _two_terms(rows: Rows, at: Any, values: Floats, own: float) -> float:
    first, second = values[rows.successor[at]] - own, values[rows.successor[at + ONE]] - own
    return rows.probability[at] * first + rows.probability[at + ONE] * second


@inline(**LEAN)
def best_pair(
    rows: Rows,
    gamma: float,
    values: Floats,
    own: float,
    begin: Any,
    end: Any,
    bar: float = -np.inf,
    hope: float = np.inf,
) -> tuple[float, Any, float, int]:
    """Of the pairs `begin:end`: the greatest reward + gamma * drift, the first pair that has it,
    the next greatest or more, and the longest row read. `hope` is the most that any drift can be,
    and a pair is not read if that cannot lift it to `bar`."""
    choice: Any = np.uint64(begin)
    best, second, longest = -np.inf, -np.inf, 0
    for pair in range(np.uint64(begin), np.uint64(end)):
        if rows.reward[pair] + hope < bar:
            second = max(second, rows.reward[pair] + hope)
            continue
        worth = rows.reward[pair] + gamma * drift(rows, pair, values, own)
        choice = pair if worth > best else choice
        second = max(second, min(best, worth))
        best = worth if worth > best else best
        longest = max(longest, row_length(rows, pair))
    return best, choice, second, longest


@kernel(**LEAN)
def _backup_states(
    rows: Rows,
    leaders: Rows,
    place: Indices,
    top: float,
    leak: float,
    values: Floats,
    residual: Floats,
    choice: Indices,
    lead: Floats,
    begin: int,
    end: int,
) -> tuple[float, float, float, float, int]:
    """Returns maxima: of minus the residual, the residual, minus the value, the value, row size."""
    fall = rise = depth = most = -np.inf
    longest = 0
    for state in range(np.uint64(begin), np.uint64(end)):
        own, first, last = values[state], rows.first_pair[state], rows.first_pair[state + ONE]
        best, size = -np.inf, 1
        if lead[state] > 0 or (top < np.inf and first < last):
            pair = np.uint64(place[state])
            best = leaders.reward[pair] + (1 - leak) * drift(leaders, pair, values, own)
        if lead[state] > 0:
            coming = np.uint64(min(signed(state) + AHEAD, end - 1))
            if lead[coming] <= 0:
                fetch(rows, rows.first_pair[coming], rows.first_pair[coming + ONE])
        else:
            hope = SAFETY * (top - own)
            best, choice[state], second, size = best_pair(
                rows, 1 - leak, values, own, first, last, best, hope
            )
            lead[state] = best - second if size else 0.0
        if size:
            change = residual[state] = best - leak * own
            longest = max(longest, size)
            fall, rise = max(fall, -change), max(rise, change if change == change else np.inf)
            depth, most = max(depth, -own), max(most, own)
    return fall, rise, depth, most, longest


@kernel(**LEAN)
def sweep_in_place(
    rows: Rows, gamma: float, values: Floats, choice: Indices, order: Indices
) -> None:
    """Gauss-Seidel over states that have pairs. For estimates only: it tracks no rounding."""
    for turn, state in enumerate(order):
        if turn + 3 * AHEAD < len(order) and order[turn + AHEAD] != state + AHEAD:
            prefetch(rows.first_pair, order[turn + 3 * AHEAD])
            prefetch(rows.first_outcome, rows.first_pair[order[turn + 2 * AHEAD]])
            coming = order[turn + AHEAD // 2]
            fetch(rows, rows.first_pair[coming], rows.first_pair[coming + ONE])
        first, last = rows.first_pair[state], rows.first_pair[state + ONE]
        values[state], choice[state], _, _ = best_pair(rows, gamma, values, 0.0, first, last)


@kernel
def advantages(rows: Rows, leak: float, values: Floats, mixed: int) -> tuple[Floats, Floats]:
    """(pairs,) each pair's advantage, and the most that rounding may have moved it."""
    advantage, error = np.empty(len(rows.reward)), np.empty(len(rows.reward))
    for state in range(len(values) - 1):
        own = values[state]
        for pair in span(rows.first_pair, state):
            reward = rows.reward[pair]
            advantage[pair] = reward + (1 - leak) * drift(rows, pair, values, own) - leak * own
            moved, roundings = 0.0, mixed + 6
            for outcome in span(rows.first_outcome, pair):
                moved += rows.probability[outcome] * abs(values[rows.successor[outcome]] - own)
                roundings += 1
            error[pair] = ROUNDOFF * roundings * (abs(reward) + moved + leak * abs(own))
            error[pair] += gamma_doubt(leak) * abs(own)
    return advantage, error


@kernel
def _step_cost(rows: Rows) -> tuple[float, float]:
    end = len(rows.first_pair) - 1
    ending = np.zeros(len(rows.reward))
    cost, prize = np.inf, 0.0
    for pair in range(len(ending)):
        for outcome in span(rows.first_outcome, pair):
            ending[pair] += rows.probability[outcome] if rows.successor[outcome] == end else 0.0
        if ending[pair] == 0:
            cost = min(cost, -rows.reward[pair])
    cost = 1.0 if cost == np.inf else cost
    for pair in range(len(ending)):
        if ending[pair] > 0:
            prize = max(prize, (rows.reward[pair] + cost) / ending[pair])
    return cost, prize * (1 + 1e-9)

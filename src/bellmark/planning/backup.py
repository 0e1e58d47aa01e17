"""The one Bellman backup.

It works on differences of values: r + (1 - leak) * sum(p * (v[next] - v[s])) - leak * v[s], where
leak is 1 - gamma. So every row counts as summing to exactly 1 (what rounding left over stays put),
and a large common level in the values costs no precision. Value vectors have S + 1 entries, and
the last, for the end, is 0.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bellmark.core.arrays import Floats, Indices
from bellmark.core.compiled import inline, kernel
from bellmark.core.threads import in_parts
from bellmark.model.mdp import MDP
from bellmark.model.rows import Rows, span

ROUNDOFF = 2.0**-53
FUSED = {"contract"}  # fused multiply-adds only lessen rounding; reordering is never allowed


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

    def following(self, choice: Indices) -> "Problem":
        return replace(self, rows=self.rows.following(choice))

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


class Backup(NamedTuple):
    """What one backup of every state would change."""

    residual: Floats  # (S + 1,) the best pair's advantage
    choice: Indices  # (S,) that pair
    low: float  # the least and greatest residual of a state that has pairs
    high: float
    rounding: float  # the most by which a residual may differ from the exact one
    least_value: float
    most_value: float

    @property
    def change(self) -> float:
        return max(-self.low, self.high)


def backup(problem: Problem, values: Floats) -> Backup:
    rows, count = problem.rows, len(values) - 1
    residual, choice = np.zeros(count + 1), np.zeros(count, np.uint32)
    arguments = rows, problem.leak, values, residual, choice
    parts = in_parts(_backup_states, count, len(rows.successor), *arguments)
    fall, high, depth, most, longest = map(max, zip(*parts, strict=True)) if parts[1:] else parts[0]
    if not longest:
        return Backup(residual, choice, 0.0, 0.0, 0.0, 0.0, 0.0)
    size = max(depth, most)
    spread = max(most, 0) + max(depth, 0) if problem.ends else most + depth
    # No reward appears: one that matters is no larger than its residual and the other terms.
    terms = 2 * (spread + problem.leak * size) + max(fall, high)
    rounding = ROUNDOFF * ((longest + problem.mixed + 6) * terms + (size if problem.leak else 0))
    return Backup(residual, choice, -fall, high, rounding + problem.reward_error, -depth, most)


@inline(fastmath=FUSED)
def drift(rows: Rows, pair: Any, values: Floats, own: float) -> float:
    """The expected change in value when a pair is taken from a state worth `own`."""
    total = 0.0
    for outcome in span(rows.first_outcome, pair):
        total += rows.probability[outcome] * (values[rows.successor[outcome]] - own)
    return total


@inline(fastmath=FUSED)
def best_pair(rows: Rows, leak: float, values: Floats, state: Any) -> tuple[float, Any]:
    """The greatest advantage in a state that has pairs, and the first pair that has it."""
    own, best, choice = values[state], -np.inf, np.uint64(rows.first_pair[state])
    for pair in span(rows.first_pair, state):
        worth = rows.reward[pair] + (1 - leak) * drift(rows, pair, values, own)
        choice = pair if worth > best else choice
        best = worth if worth > best else best
    return best - leak * own, choice


@kernel(fastmath=FUSED)
def _backup_states(
    rows: Rows, leak: float, values: Floats, residual: Floats, choice: Indices, begin: int, end: int
) -> tuple[float, float, float, float, int]:
    """Returns maxima: of minus the residual, the residual, minus the value, the value, row size."""
    fall = rise = depth = most = -np.inf
    longest = 0
    for state in range(np.uint64(begin), np.uint64(end)):
        for pair in span(rows.first_pair, state):
            size = np.int64(rows.first_outcome[pair + np.uint64(1)] - rows.first_outcome[pair])
            longest = max(longest, size)
        if rows.first_pair[state] < rows.first_pair[state + np.uint64(1)]:
            change, choice[state] = best_pair(rows, leak, values, state)
            residual[state] = change
            fall, rise = max(fall, -change), max(rise, change if change == change else np.inf)
            depth, most = max(depth, -values[state]), max(most, values[state])
    return fall, rise, depth, most, longest


@kernel(fastmath=FUSED)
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
            if leak:  # gamma itself is known only to within its rounding
                error[pair] += ROUNDOFF / 2 * (abs(own) + moved)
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

"""Modified policy iteration for models that soon forget where they began.

Only the spread of the residual has to shrink, since its level is corrected in one stroke. So the
sweeps needed depend on how fast the model mixes, and not on gamma.
"""

import math
from collections.abc import Callable

import numpy as np

from bellmark.core.arrays import Floats, Indices
from bellmark.core.compiled import kernel
from bellmark.core.threads import in_parts
from bellmark.model.rows import AHEAD, LEAN, ONE, Rows, fetch, row_length, signed, span
from bellmark.planning.backup import Backup, Problem, backup, drift
from bellmark.planning.certificate import most_steps, settled
from bellmark.planning.linear import LinearSystem

MOST_ROUNDS = 60
POLICY_ROUNDS = 4  # what policy iteration would likely need from here


def mix(problem: Problem, tolerance: float, report: Callable[[float], None]) -> Backup:
    """A backup of values that have settled, unless exact evaluation has come to look quicker."""
    sweeps, step = _PolicySweeps(problem, report), None
    values, choice = _myopic(problem.rows)
    spread = scale = float(np.ptp(values)) or 1.0
    goal = 1.8 * tolerance * problem.leak  # the bound is half the spread, over the leak
    chooses = len(problem.rows.reward) > len(sweeps.order)
    for count in range(MOST_ROUNDS):
        # Precision is wasted on a policy that is about to change.
        target = max(goal, spread * min(0.1, 10 * spread / scale))
        values, quick = sweeps.evaluate(choice, values, target, goal or target)
        step = backup(problem, values, step, (sweeps.slots, sweeps.slot_of))
        quick |= chooses and count == 0  # the myopic policy says little of how better ones mix
        if not quick or settled(problem, step, tolerance):
            break
        values, choice, spread = step.values + step.residual, step.choice, step.high - step.low
        if problem.ends:
            goal = tolerance / min(most_steps(problem, step.least_value, 0), 1e6) / 2
        goal = max(goal, step.rounding / 2)
    assert step is not None
    return step


class _PolicySweeps:
    """Synchronous sweeps of one policy's rows, which are packed in a slot for each state."""

    def __init__(self, problem: Problem, report: Callable[[float], None]) -> None:
        self.report, self.count = report, 0
        self.problem, rows = problem, problem.rows
        self.live = rows.live
        self.order = np.flatnonzero(self.live).astype(np.uint32)
        first, count = _slot_starts(rows, self.order), len(self.order)
        self.slot_of = np.cumsum(self.live, dtype=np.uint32) - self.live
        self.size = int(first[-1])
        outcomes = np.empty(self.size, np.uint32), np.empty(self.size), np.empty(count)
        self.writable, self.ending = Rows(first, first, *outcomes), np.empty(count)
        self.slots = Rows.packed(*self.writable)
        self.held = np.full(rows.n_states, len(rows.reward), np.uint32)
        self.spare = np.zeros(rows.n_states + 1)
        self.patience = 0.0  # the sweeps that exact evaluation is worth, once that is known

    def evaluate(
        self, choice: Indices, values: Floats, target: float, goal: float
    ) -> tuple[Floats, bool]:
        """Sweep until the residual's spread is within `target`, or `goal` looks too far off."""
        arguments = self.problem.rows, self.order, choice, self.held, self.writable, self.ending
        in_parts(_fill, len(self.order), self.size, *arguments)
        spreads: list[float] = []
        while True:
            values, spread = self._sweep(values)
            spreads.append(spread)
            self.count += 1
            self.report(self.count)
            if spread <= target:
                return values, True
            if len(spreads) % 8 == 0 and not self._worth_going_on(spreads, goal):
                return values, spread < 1e-14 * abs(values).max()

    def _sweep(self, values: Floats) -> tuple[Floats, float]:
        leak, after, self.spare = self.problem.leak, self.spare, values
        arguments = self.slots, self.order, leak, values, after
        parts = in_parts(sweep_slots, len(self.order), self.size, *arguments)
        falls, rises, totals = zip(*parts, strict=True)
        if not self.problem.ends:
            return after, max(rises) + max(falls)
        if leaking := leak * len(self.order) + (1 - leak) * self.ending.sum():
            after[:-1] += sum(totals) / leaking * self.live  # the level where residuals sum to 0
        return after, max(*rises, *falls)

    def _worth_going_on(self, spreads: list[float], goal: float) -> bool:
        rate = (spreads[-1] / spreads[-7]) ** (1 / 6)
        if not 0 < rate < 1:
            return False
        needed = math.log(max(goal / spreads[-1], 1e-16)) / math.log(rate)
        if len(spreads) + needed > 100 and not self.patience:
            cost = LinearSystem(self.problem.rows.following(self.held), self.problem.leak).cost
            self.patience = POLICY_ROUNDS * cost / (self.size + 5e3)
        return len(spreads) + needed < max(self.patience, 100)


@kernel
def _slot_starts(rows: Rows, order: Indices) -> Indices:
    """Each state's slot fits the longest of its pairs."""
    first = np.zeros(len(order) + 1, np.uint32)
    for slot, state in enumerate(order):
        longest = 0
        for pair in span(rows.first_pair, state):
            longest = max(longest, row_length(rows, pair))
        first[slot + 1] = first[slot] + longest
    return first


@kernel
def _myopic(rows: Rows) -> tuple[Floats, Indices]:
    values, choice = np.zeros(len(rows.first_pair)), np.zeros(len(rows.first_pair) - 1, np.uint32)
    for state in range(len(choice)):
        best, chosen = -np.inf, np.uint64(0)
        for pair in span(rows.first_pair, state):
            chosen = pair if rows.reward[pair] > best else chosen
            best = max(best, rows.reward[pair])
        values[state], choice[state] = best if best > -np.inf else 0.0, chosen
    return values, choice


@kernel(**LEAN)
def _fill(
    rows: Rows,
    order: Indices,
    wanted: Indices,
    held: Indices,
    slots: Rows,
    ending: Floats,
    begin: int,
    end: int,
) -> None:
    """Rewrite the slots of the states whose pair has changed."""
    for slot in range(np.uint64(begin), np.uint64(end)):
        state, coming = order[slot], order[min(signed(slot) + AHEAD, end - 1)]
        if wanted[coming] != held[coming]:
            fetch(rows, wanted[coming], wanted[coming] + ONE)
        if wanted[state] != held[state]:
            pair = held[state] = wanted[state]
            at, ends = np.uint64(slots.first_outcome[slot]), 0.0
            for outcome in span(rows.first_outcome, pair):
                other, chance = rows.successor[outcome], rows.probability[outcome]
                slots.successor[at], slots.probability[at] = other, chance
                ends += chance if other == len(held) else 0.0
                at += ONE
            for spare in range(at, np.uint64(slots.first_outcome[slot + ONE])):
                slots.successor[spare], slots.probability[spare] = state, 0.0
            slots.reward[slot], ending[slot] = rows.reward[pair], ends


@kernel(**LEAN)
def sweep_slots(
    slots: Rows,
    order: Indices,
    leak: float,
    values: Floats,
    after: Floats,
    begin: int,
    end: int,
) -> tuple[float, float, float]:
    """State `order[k]` takes pair k. Returns the greatest fall and rise, and the changes' sum."""
    fall, rise, total = -np.inf, -np.inf, 0.0
    for slot in range(np.uint64(begin), np.uint64(end)):
        own = values[order[slot]]
        change = slots.reward[slot] + (1 - leak) * drift(slots, slot, values, own) - leak * own
        after[order[slot]] = own + change
        fall, rise, total = max(fall, -change), max(rise, change), total + change
    return fall, rise, total

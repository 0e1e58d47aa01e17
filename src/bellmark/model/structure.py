"""What a model's graph says, whatever its numbers: what can be reached, and where it can loop."""

import math
from typing import Any

import numpy as np

from bellmark.core.arrays import Indices, Mask
from bellmark.core.compiled import inline, kernel
from bellmark.model.graph import Graph, breadth_first, reverse, strong_components
from bellmark.model.rows import LEAN, Rows, span


def reachable(rows: Rows, sources: Mask) -> Mask:
    """(S,) the states that some policy may reach from the sources."""
    roots = np.flatnonzero(sources).astype(np.uint32)
    return breadth_first(rows.first_edge, rows.successor.copy(), roots)[1] >= 0


def predecessors(rows: Rows) -> Graph:
    """For each state, and last for the end, the states that may lead to it."""
    return reverse(rows.first_edge, rows.successor, len(rows.first_pair))


def search_back(
    rows: Rows, targets: Mask | None = None, graph: Graph | None = None
) -> tuple[Indices, Indices]:
    """States in order of their fewest steps to a target, and (S + 1,) those steps, or -1.

    By default the targets are the end, which is state S, and the states with no pairs. `graph` is
    `predecessors(rows)`, if that is at hand.
    """
    roots = resting_states(rows) if targets is None else targets.nonzero()[0].astype(np.uint32)
    return breadth_first(*(graph or predecessors(rows)), roots)


@kernel
def resting_states(rows: Rows) -> Indices:
    """The states with no pairs, and then the end."""
    end = len(rows.first_pair) - 1
    found, count = np.empty(end + 1, np.uint32), 0
    for state in range(end + 1):
        found[count] = state
        count += state == end or rows.first_pair[state] == rows.first_pair[state + 1]
    return found[:count]


def reaching(rows: Rows, targets: Mask) -> Mask:
    """(S,) the states from which some policy may reach a target."""
    if not targets.any():
        return targets
    return search_back(rows, targets)[1][:-1] >= 0


@kernel
def toward(rows: Rows, depth: Indices) -> Indices:
    """For each state, the pair most likely to lessen its depth."""
    choice = np.zeros(len(depth) - 1, np.uint32)
    for state in range(len(choice)):
        best = -1.0
        for pair in span(rows.first_pair, state):
            chance = 0.0
            for outcome in span(rows.first_outcome, pair):
                if 0 <= depth[rows.successor[outcome]] < depth[state]:
                    chance += rows.probability[outcome]
            if chance > best:
                best, choice[state] = chance, pair
    return choice


def phases(rows: Rows) -> tuple[int, Indices]:
    """A period p, and a phase for each state such that every step adds 1 to it, modulo p.

    Where a few outcomes of each state already join all states, only those are read, so a period
    above 1 is a guide for choosing a method and no proof.
    """
    period, phase, joined = _phases(rows, 3)
    if period > 1 and not joined:
        period, phase, _ = _phases(rows, len(rows.successor))
    return period, phase


@kernel
def _phases(rows: Rows, samples: int) -> tuple[int, Indices, bool]:
    """Union-find, where each state knows how many steps it lies after its parent."""
    count = len(rows.first_pair) - 1
    parent, lead = np.empty(count, np.uint32), np.zeros(count, np.int32)
    for state in range(count):
        parent[state] = state
    period, n_groups = 0, count
    for state in range(count):
        begin = np.int64(rows.first_outcome[rows.first_pair[state]])
        size = rows.first_outcome[rows.first_pair[state + 1]] - begin
        n_groups -= size == 0
        taken = min(samples, size)
        for sample in range(taken):
            other = rows.successor[begin + sample * (size - 1) // max(taken - 1, 1)]
            if other == count:
                continue
            here, here_lead = _root(parent, lead, state)
            there, there_lead = _root(parent, lead, other)
            slip = here_lead + 1 - there_lead
            if here != there:
                parent[max(here, there)] = min(here, there)
                lead[max(here, there)] = slip if there > here else -slip
                n_groups -= 1
            elif slip:
                period = math.gcd(period, slip)
                if period == 1:
                    return 1, lead, True
    for state in range(count):  # a parent comes before its children
        lead[state] = (lead[state] + lead[parent[state]] * (parent[state] != state)) % max(
            period, 1
        )
    return max(period, 1), lead, n_groups <= 1


@inline(**LEAN)
def _root(parent: Indices, lead: Indices, state: int) -> tuple[Any, int]:
    at, total = np.uint32(state), 0
    while parent[at] != at:
        above = parent[at]
        lead[at] += lead[above]
        parent[at] = parent[above]
        total += lead[at]
        at = parent[at]
    return np.int64(at), total


def end_components(rows: Rows, allowed: Mask | None = None) -> tuple[Indices, Mask]:
    """The largest sets of states among which a policy of `allowed` pairs can circle for ever.

    Returns each state's set, numbered from 0 (-1 for none), and the pairs that stay in their set.
    """
    inside = ~rows.over_outcomes(np.logical_or, rows.successor == rows.n_states)
    if allowed is not None:
        inside &= allowed
    entering = reverse(rows.first_outcome.copy(), rows.successor, rows.n_states + 1)
    while True:
        _drop_dead_ends(rows, *entering, inside)
        loops = rows.keeping(inside)
        component = strong_components(loops.first_edge, loops.successor.copy())
        crossing = component[loops.successor] != loops.per_outcome(loops.per_pair(component))
        if not crossing.any():
            break
        inside[inside] = ~loops.over_outcomes(np.logical_or, crossing)
    numbers = np.full(rows.n_states, -1)
    numbers[loops.live] = np.unique(component[loops.live], return_inverse=True)[1]
    return numbers, inside


def sure_to_end(rows: Rows) -> Mask:
    """(pairs,) those after which some policy still ends with probability 1."""
    safe = np.ones(len(rows.reward), bool)
    targets = np.append(~rows.live, True)
    entering = reverse(rows.first_outcome.copy(), rows.successor, rows.n_states + 1)
    while (lost := safe & rows.per_pair(search_back(rows.keeping(safe), targets)[1] < 0)).any():
        safe &= ~lost
        _drop_dead_ends(rows, *entering, safe)
    return safe


@kernel
def _drop_dead_ends(rows: Rows, first_entering: Indices, entering: Indices, kept: Mask) -> None:
    """Drop, in turn, the pairs that may enter a state whose kept pairs can never leave it."""
    n_states = len(rows.first_pair) - 1
    owner, ways_out = np.empty(len(kept), np.uint32), np.zeros(n_states, np.uint32)
    dead, n_dead = np.empty(n_states, np.uint32), 0
    for state in range(n_states):
        for pair in span(rows.first_pair, state):
            leaves = False
            for outcome in span(rows.first_outcome, pair):
                leaves |= rows.successor[outcome] != state
            owner[pair] = state
            ways_out[state] += leaves and kept[pair]
        if ways_out[state] == 0:
            dead[n_dead] = state
            n_dead += 1
    while n_dead:
        n_dead -= 1
        stuck = dead[n_dead]
        for edge in span(first_entering, stuck):
            pair = entering[edge]
            if kept[pair] and owner[pair] != stuck:
                kept[pair] = False
                ways_out[owner[pair]] -= 1
                if ways_out[owner[pair]] == 0:
                    dead[n_dead] = owner[pair]
                    n_dead += 1

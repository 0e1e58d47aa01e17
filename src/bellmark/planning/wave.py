"""Gauss-Seidel for models that head for an ending, in a wave that spreads out from it.

States are renumbered by their distance from the end, and only a window of layers is swept: a new
layer joins at each pass, and the oldest leaves once it has settled. So the updates that a state
needs do not grow with the size of the model.
"""

import numpy as np

from bellmark.core.arrays import Array, Floats, Indices
from bellmark.core.compiled import inline, kernel
from bellmark.core.progress import progress
from bellmark.core.threads import in_parts
from bellmark.model.rows import LEAN, ONE, Rows, span
from bellmark.planning.backup import ROUNDOFF, Problem, best_pair, drift, sweep_in_place

STRIDE = 8  # layers that join at each pass
POLICY_PASSES = 3  # cheap passes in which states keep their actions, after each that chooses
WORK_PER_CALL = 1e8


class Wave:
    """A model renumbered in layers, with values that are swept in that order.

    `order` lists all S + 1 states, and a layer is a run of equal `depth`. The first layer holds the
    end and the states with no pairs. With no `values`, it guesses them as it goes.
    """

    def __init__(
        self, problem: Problem, order: Indices, depth: Indices, values: Floats | None
    ) -> None:
        rows = problem.rows
        self._place, self._layers, first_pair, first_edge = _arrange(rows, order, depth)
        blanks: list[Array] = [np.empty_like(array) for array in rows[1:]]
        arguments = rows, problem.leak, self._place, first_edge, Rows(first_pair, *blanks)
        in_parts(_renumber, rows.n_states, len(rows.successor), *arguments)
        self._rows, self._choice = Rows.packed(first_pair, *blanks), first_pair[:-1].copy()
        self._guessing = values is None
        self._values = np.zeros(len(order)) if values is None else values.take(order)

    @property
    def values(self) -> Floats:
        return self._values.take(self._place)

    def spread(self, threshold: float, budget: float) -> float:
        """Pass over all layers, until each moves by no more than `threshold`.

        Returns the outcomes read. Past `budget` of those it stops, once every state has a value.
        """
        state = self._rows, self._layers, self._values, self._choice, self._guessing, threshold
        low, high, work, n_layers = 1, 1, 0.0, len(self._layers) - 1
        with progress("Sweeping outward from the end", n_layers) as report:
            while low < n_layers and (work < budget or high < n_layers):
                low = low if work < budget else max(low, high - STRIDE)
                allowed = min(max(budget - work, 1.0), WORK_PER_CALL)
                low, high, done = _move_window(*state, low, high, allowed)
                work += done
                report(low)
        return work

    def slosh(self) -> None:
        """Sweep inward and outward a few times, for news that has to travel against the wave."""
        outward = np.arange(self._layers[1], self._layers[-1], dtype=np.uint32)
        for order in (outward[::-1].copy(), outward) * 4:
            sweep_in_place(self._rows, 1.0, self._values, self._choice, order)


@kernel
def _arrange(rows: Rows, order: Indices, depth: Indices) -> tuple[Indices, ...]:
    """Each state's new number, and where the layers, and each state's pairs and outcomes, begin."""
    count = len(order)
    place, layers = np.empty(count, np.uint32), np.zeros(count + 1, np.uint32)
    first_pair, first_edge = np.zeros(count + 1, np.uint32), np.zeros(count + 1, np.uint32)
    n_layers = 1
    for at in range(count):
        state = order[at]
        place[state] = at
        n_layers += depth[state] != depth[order[max(at - 1, 0)]]
        layers[n_layers] = at + 1
    for state in range(count - 1):
        begin, end = rows.first_pair[state], rows.first_pair[state + 1]
        first_pair[place[state] + 1] = end - begin
        first_edge[place[state] + 1] = rows.first_outcome[end] - rows.first_outcome[begin]
    for at in range(count):
        first_pair[at + 1] += first_pair[at]
        first_edge[at + 1] += first_edge[at]
    return place, layers[: n_layers + 1], first_pair, first_edge


@kernel(**LEAN)
def _renumber(
    rows: Rows,
    leak: float,
    place: Indices,
    first_edge: Indices,
    new: Rows,
    begin: int,
    end: int,
) -> None:
    """Also folds in the discount, and solves each pair for its chance of staying put."""
    new.first_outcome[0] = 0
    for state in range(np.uint64(begin), np.uint64(end)):
        new_pair, at = np.uint64(new.first_pair[place[state]]), np.uint64(first_edge[place[state]])
        for pair in span(rows.first_pair, state):
            moving = 0.0
            for outcome in span(rows.first_outcome, pair):
                moving += rows.probability[outcome] * (rows.successor[outcome] != state)
            repeats = 1 / max(leak + (1 - leak) * moving, 1e-200)
            for outcome in span(rows.first_outcome, pair):
                other = rows.successor[outcome]
                # An emptied outcome keeps its place, as rows of one length are quicker to read.
                weight = (1 - leak) * repeats * rows.probability[outcome] * (other != state)
                new.successor[at], new.probability[at] = place[other], weight
                at += ONE
            new.reward[new_pair] = repeats * rows.reward[pair]
            new_pair += ONE
            new.first_outcome[new_pair] = at


@kernel(**LEAN)
def _move_window(
    rows: Rows,
    layers: Indices,
    values: Floats,
    choice: Indices,
    guessing: bool,
    threshold: float,
    low: int,
    high: int,
    allowed: float,
) -> tuple[int, int, float]:
    """Move the window of layers `low:high` on, until it has passed them all or its work is done."""
    n_layers, work = len(layers) - 1, 0.0
    cost = len(rows.successor) * (1 / len(values) + POLICY_PASSES / len(rows.reward))
    while low < n_layers and work < allowed:
        joined, high = high, min(high + STRIDE, n_layers)
        if guessing:
            for state in range(layers[joined], layers[min(high + 1, n_layers)]):
                _guess(rows, values, choice, np.uint64(state))
        begin, end = np.uint64(layers[low]), np.uint64(layers[high])
        leaving = True
        for layer in range(low, high):
            change = 0.0
            for state in span(layers, layer):
                first, last = rows.first_pair[state], rows.first_pair[state + ONE]
                best, choice[state], _, _ = best_pair(rows, 1.0, values, 0.0, first, last)
                change = max(change, abs(best - values[state]) - 4 * ROUNDOFF * abs(best))
                values[state] = best
            leaving &= change <= threshold and (layer < joined or high == n_layers)
            low += leaving
        for _ in range(POLICY_PASSES):
            for state in range(np.uint64(layers[low]), end):
                pair = np.uint64(choice[state])
                values[state] = rows.reward[pair] + drift(rows, pair, values, 0.0)
        work += (end - begin) * cost
    return low, high, work


@inline(**LEAN)
def _guess(rows: Rows, values: Floats, choice: Indices, state: int) -> None:
    """A first value, from the states before this one, as if the others were worth the same."""
    best = -np.inf
    for pair in span(rows.first_pair, state):
        known, unknown = rows.reward[pair], 0.0
        for outcome in span(rows.first_outcome, pair):
            other, chance = rows.successor[outcome], rows.probability[outcome]
            known += chance * values[other] * (other < state)
            unknown += chance * (other >= state)
        worth = known / max(1 - unknown, 1e-12)
        choice[state] = pair if worth > best else choice[state]
        best = max(best, worth)
    values[state] = best

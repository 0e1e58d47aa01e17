"""Alias tables, from which an outcome is drawn in constant time however many there are.

An outcome is stored as a move relative to its state. Pairs that behave alike, as most do in a grid
or a queue, then share their slots, and the tables of a large model stay in the processor's cache.
"""

from typing import Any

import numpy as np

from bellmark.core.arrays import Array, Floats, Indices
from bellmark.core.compiled import inline, kernel
from bellmark.learning.engine.intrinsics import wide_product
from bellmark.learning.randomness import ALL_BITS
from bellmark.learning.task import OUTCOME

# A draw below `threshold` takes the first side, and any other the second.
SLOT = np.dtype([("threshold", "u8"), ("sides", OUTCOME, (2,))], align=True)
SPAN = np.dtype([("first", "u4"), ("slots", "u4")])

_MIX = np.uint64(0x9E3779B97F4A7C15)
_REMEMBERED = 2**14  # rows kept in mind while looking for equal ones


@inline
def draw(slots: Array, span: Any, bits: Any) -> Any:
    chosen, within = wide_product(bits, span.slots)
    slot = slots[span.first + chosen]
    return slot.sides[np.uint64(within >= slot.threshold)]


def alias_tables(first: Indices, probability: Floats, outcomes: Array) -> tuple[Array, Array]:
    """The span of slots for each row of outcomes, and the slots. An empty span ends the episode."""
    spans = np.empty(len(first) - 1, SPAN)
    slots = np.zeros(len(outcomes) + 1, SLOT)  # only the pages in use take memory
    slots["sides"]["terminated"][0] = True
    first, probability = first.view(), probability.view()
    first.flags.writeable = probability.flags.writeable = False  # one signature, so one compile
    widest = int(np.diff(first).max())
    scratch = np.empty(widest), np.empty(widest, np.int64), np.full(_REMEMBERED, -1)
    return spans, slots[: _fill(spans, slots, first, probability, outcomes, *scratch)]


@kernel
def _fill(
    spans: Array,
    slots: Array,
    first: Indices,
    probability: Floats,
    outcomes: Array,
    mass: Floats,
    order: Indices,
    remembered: Indices,
) -> int:
    used = 1
    for row in range(len(spans)):
        begin, end = first[row], first[row + 1]
        digest = 0.0
        for own in range(begin, end):
            outcome = outcomes[own]
            digest = 1.618 * digest + probability[own] + outcome.next_state + outcome.reward
        key = wide_product(np.float64(digest).view(np.uint64) * _MIX, _REMEMBERED)[0]
        twin = remembered[key]
        alike = twin >= 0 and spans[twin].slots == end - begin
        for own in range(begin, end):
            other = own - begin + first[twin]
            alike = alike and probability[own] == probability[other]
            alike = alike and _same(outcomes[own], outcomes[other])
        if alike:
            spans[row] = spans[twin]
            continue
        remembered[key], spans[row].first, spans[row].slots = row, used, end - begin
        _pair_up(slots[used:], probability[begin:end], outcomes[begin:], mass, order)
        used += end - begin
    return used


@inline
def _same(left: Any, right: Any) -> bool:
    same_move = left.next_state == right.next_state and left.terminated == right.terminated
    return same_move and left.reward == right.reward


@inline
def _pair_up(
    slots: Array, probability: Floats, outcomes: Array, mass: Floats, order: Indices
) -> None:
    """Vose's method: each slot takes what is left of a light outcome, and a heavy one fills it."""
    count = len(probability)
    light, heavy = 0, count  # `order` holds the light ones at its front, the heavy at its back
    for own in range(count):
        mass[own] = probability[own] * count
        if mass[own] < 1.0:
            order[light], light = own, light + 1
        else:
            order[heavy - 1], heavy = own, heavy - 1
    for position in range(count):
        own = filler = order[position]
        heavy = max(heavy, position + 1)
        if mass[own] < 1.0 and heavy < count:
            filler = order[heavy]
            mass[filler] -= 1.0 - mass[own]
            heavy += mass[filler] < 1.0
        slot = slots[own]
        slot.sides[0], slot.sides[1] = outcomes[own], outcomes[filler]
        slot.threshold = min(max(mass[own], 0.0), 1.0) * ALL_BITS

"""The values of a number at which optimal behaviour from the start must change.

The model is solved on a grid. One policy is held, from the top down, for as long as it stays
optimal in the states that it reaches, so a tie is no change. Between two values where it does not,
the next solve is where the two policies are worth the same, until both are optimal at one value.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bellmark.auditing.plans import (
    Plan,
    advantages_under,
    best_plan,
    mended,
    reached_pairs,
    return_of,
    values_of,
)
from bellmark.core.arrays import Array, Mask
from bellmark.model.mdp import MDP
from bellmark.model.policy import state_totals

MOST_LOCATED = 1_000
FEW_LOCATED = 3  # the costliest, where the effort cannot list them all
NOTABLE = 0.1  # share of the cost of all changes; in a large model, less is not followed up
LEAST_EFFORT = 6  # that it takes to locate a change
FEW_STATES = 3  # that differ; with more, halving a span is cheaper than finding where they cross
RESOLUTION = 1e-10


@dataclass(frozen=True, eq=False)
class Sample:
    at: float
    plan: Plan
    undiscounted: bool


@dataclass(frozen=True, eq=False)
class Span:
    """Two samples with a policy for each, of which the upper is not optimal at the lower."""

    low: Sample
    high: Sample
    below: Mask
    above: Mask
    cost: float  # the difference between the policies' returns, in the problem as stated
    states: int  # where they part

    @property
    def located(self) -> bool:
        return self.low is self.high


class Search:
    """`model_at` gives models with the same pairs. `effort` limits the solves and evaluations."""

    def __init__(self, model_at: Callable[[float], MDP], stated: MDP, effort: int) -> None:
        self.model_at, self._stated, self._effort, self._spent = model_at, stated, effort, 0
        self.grid: list[Sample] = []
        self.spans: list[Span] = []  # ascending; one that is not located holds many changes
        self.unbounded: list[float] = []  # values tried at which there is no best return
        self._returns: dict[bytes, float] = {}
        self._reaches: dict[bytes, Array] = {}

    def run(
        self, grid: Sequence[float], report: Callable[[float], None], *, thorough: bool
    ) -> None:
        for at in sorted(grid):
            if not (sample := self._sample(at)).plan.refusal:
                self.grid.append(sample)
            report(self._spent / self._effort)
        for _ in range(5 * thorough):
            self.grid += map(self._sample, sorted(set(self._near_misses())))
            self.grid.sort(key=lambda sample: sample.at)
        waiting, found, parts = list(self._coarse()), list[Span](), list[Span]()
        notable = 0 if thorough else NOTABLE * sum(span.cost for span in waiting)
        while self._spent < self._effort and len(found) < MOST_LOCATED:
            least = 0.0
            if not self._can_list_all(found, parts + waiting):
                least = notable if len(found) < FEW_LOCATED else np.inf
            # The costliest span is followed down to one change before the next is begun.
            worthy = [[span for span in spans if span.cost >= least] for spans in (parts, waiting)]
            if not any(worthy):
                break
            span = max(worthy[0] or worthy[1], key=lambda span: span.cost)
            waiting = [other for other in waiting + parts if other is not span]
            if (parts := list(self._split(span))) and parts[0].located:
                found.append(parts.pop())
            report(min(self._spent / self._effort, 1))
        self.spans = sorted(found + waiting + parts, key=lambda span: span.low.at)

    def differing(self, below: Mask, above: Mask) -> Mask:
        """(S,) the states that both policies reach, and where they act differently."""
        mdp, reached = self.shape, np.zeros((2, self.shape.n_states), bool)
        for row, own, other in zip(reached, (below, above), (above, below), strict=True):
            row[mdp.pair_state[self._reached(own) & ~other]] = True
        return reached[0] & reached[1]

    @cached_property
    def shape(self) -> MDP:
        """A model from inside the range, where no probability happens to be 0."""
        return self.model_at(self.grid[len(self.grid) // 2].at)

    def _can_list_all(self, found: list[Span], left: list[Span]) -> bool:
        """If each change that is left concerns as many states as the widest that was found."""
        each = max([1, *(span.states for span in found)])
        needed = LEAST_EFFORT * sum(max(span.states // each, 1) for span in left)
        return self._spent + needed < self._effort

    def _sample(self, at: float) -> Sample:
        model = self._model(at)
        if (plan := best_plan(model)).refusal:
            self.unbounded.append(at)
        return Sample(at, plan, model.gamma == 1)

    def _model(self, at: float) -> MDP:
        """For one more solve or evaluation."""
        self._spent += 1
        return self.model_at(at)

    def _stated_return(self, taken: Mask) -> float:
        if (key := np.packbits(taken).tobytes()) not in self._returns:
            self._spent += 1
            self._returns[key] = return_of(self._stated, taken)
        return self._returns[key]

    def _reached(self, taken: Mask) -> Mask:
        if (key := np.packbits(taken).tobytes()) not in self._reaches:
            self._reaches[key] = np.packbits(reached_pairs(self.shape, taken))
        return np.unpackbits(self._reaches[key], count=len(taken)).view(bool)

    def _near_misses(self) -> Iterator[float]:
        """Where an action that is worse at three samples may be better in between."""
        for trio in zip(self.grid, self.grid[1:], self.grid[2:], strict=False):
            (x0, x1, x2), (g0, g1, g2) = zip(*((s.at, s.plan.gap) for s in trio), strict=True)
            dips = (g1 > trio[1].plan.noise) & (g1 < g0) & (g1 < g2) & np.isfinite(g0 + g2)
            slope, rise = (g1[dips] - g0[dips]) / (x1 - x0), (g2[dips] - g1[dips]) / (x2 - x1)
            bend = (rise - slope) / (x2 - x0)
            lowest = (x0 + x1 - slope / bend) / 2
            least = g1[dips] - bend * (lowest - x1) ** 2
            if (least < g1[dips] / 2).any():
                yield float(lowest[np.argmin(least / g1[dips])])

    def _coarse(self) -> Iterator[Span]:
        if not self.grid:
            return
        held, always = self.grid[-1].plan.taken, self.grid[-1].plan.tied
        for high, low in itertools.pairwise(reversed(self.grid)):
            below, always = self._mended(held, low), always & low.plan.tied
            # A policy that was optimal all along merely settles a tie that was too close to call.
            fresh = low.undiscounted or (self._reached(below) & ~always).any()
            if fresh and not self._optimal(held, low):
                yield self._span(low, high, below, held)
                always = low.plan.tied
            held = below

    def _split(self, span: Span) -> Iterator[Span]:
        low, high, below, above = span.low, span.high, span.below, span.above
        width = high.at - low.at
        narrow = width <= RESOLUTION * (self.grid[-1].at - self.grid[0].at)
        if narrow or span.states <= FEW_STATES or width < 1e-3 * self._first_width(span):
            middle = self._sample(self._crossing(span))
            if narrow or (self._optimal(below, middle) and self._optimal(above, middle)):
                yield replace(span, low=middle, high=middle)
                return
            if min(middle.at - low.at, high.at - middle.at) < width / 1000:
                middle = self._sample(low.at + width / np.e)
        else:
            middle = self._sample(low.at + width * np.log(1.6))
        between = self._mended(above, middle)
        if not self._optimal(above, middle):
            yield self._span(middle, high, between, above)
        if not self._optimal(between, low):
            yield self._span(low, middle, self._mended(between, low), between)

    def _first_width(self, span: Span) -> float:
        points = [sample.at for sample in self.grid]
        place = int(np.searchsorted(points, span.low.at, "right"))
        return points[place] - points[place - 1]

    def _crossing(self, span: Span) -> float:
        """Where the lower policy's actions gain nothing on the upper's, in the states where they
        part. Beyond the upper policy's reach, it is the lower one that goes on."""
        owner = self.shape.pair_state
        within = state_totals(self.shape, self._reached(span.above)) > 0
        held = np.where(within[owner], span.above, span.below)
        parting = span.below & self.differing(span.below, span.above)[owner]

        def lead(at: float) -> float:
            model = self._model(at)
            with np.errstate(invalid="ignore"):
                return float(advantages_under(model, values_of(model, held))[parting].sum())

        noise = min(span.low.plan.noise, span.high.plan.noise)
        return root(lead, span.low.at, span.high.at, noise)

    def _optimal(self, taken: Mask, sample: Sample) -> bool:
        plan = sample.plan
        if (taken & ~plan.tied).any() and (self._reached(taken) & ~plan.tied).any():
            return False
        if not sample.undiscounted:  # at gamma 1, tied actions may circle and never collect
            return True
        return not return_of(self._model(sample.at), taken) < plan.start_value - 100 * plan.noise

    def _mended(self, taken: Mask, sample: Sample) -> Mask:
        nearest = mended(self.shape, taken, sample.plan)
        return nearest if self._optimal(nearest, sample) else sample.plan.taken

    def _span(self, low: Sample, high: Sample, below: Mask, above: Mask) -> Span:
        cost = abs(self._stated_return(below) - self._stated_return(above))
        states = int(self.differing(below, above).sum())
        return Span(low, high, below, above, 0.0 if np.isnan(cost) else cost, states)


def root(function: Callable[[float], float], low: float, high: float, noise: float) -> float:
    """Of a function that falls through 0, by the Anderson-Björck method; else the nearer end."""
    old, new = (low, function(low)), (high, function(high))
    if not np.isfinite(old[1] - new[1]):
        return (low + high) / 2
    if old[1] <= 0 or new[1] >= 0:
        return low if old[1] <= 0 else high
    for _ in range(30):
        at = new[0] - new[1] * (new[0] - old[0]) / (new[1] - old[1])
        settled = abs(new[1]) <= noise or abs(at - new[0]) <= 1e-13 * max(abs(at), high - low)
        if settled or not np.isfinite(at):
            break
        value = function(at)
        shrink = 1 - value / new[1]
        old = new if shrink > 1 else (old[0], old[1] * (shrink if shrink > 0 else 0.5))
        new = at, value
    return at if low <= at <= high else (low + high) / 2

"""The values of a number at which optimal behaviour from the start must change.

The model is solved on a grid. One policy is held, from the top down, for as long as it stays
optimal in the states that it reaches, so a tie is no change. Between two values where it does not,
the next solve is where the two policies are worth the same, until both are optimal at one value.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bellmark.auditing.plans import (
    Plan,
    best_plan,
    mended,
    reached_pairs,
    return_of,
    values_of,
)
from bellmark.core.arrays import Mask
from bellmark.model.mdp import MDP

MOST_LOCATED = 300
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

    @property
    def located(self) -> bool:
        return self.low is self.high


class Search:
    """`model_at` gives models with the same pairs. `effort` limits the solves and evaluations."""

    def __init__(
        self,
        model_at: Callable[[float], MDP],
        stated: MDP,
        effort: int,
        report: Callable[[float], None],
    ) -> None:
        self._model_at, self.stated, self.effort, self._report = model_at, stated, effort, report
        self.samples: list[Sample] = []
        self.grid: list[Sample] = []
        self._spent = 0
        self._returns: dict[bytes, float] = {}

    def model_at(self, at: float) -> MDP:
        self._spent += 1
        self._report(min(self._spent / self.effort, 1))
        return self._model_at(at)

    def spans(self, grid: Sequence[float], *, thorough: bool) -> list[Span]:
        """In ascending order. Where the effort ran out, a span still holds many changes."""
        solved = (self._sample(at) for at in sorted(grid))
        self.grid = [sample for sample in solved if not sample.plan.refusal]
        for _ in range(5 * thorough):
            self.grid += map(self._sample, sorted(set(self._near_misses())))
            self.grid.sort(key=lambda sample: sample.at)
        waiting, found = list(self._coarse()), list[Span]()
        parts: list[Span] = []
        while (parts or waiting) and self._spent < self.effort and len(found) < MOST_LOCATED:
            # The costliest span is followed down to one change before the next is begun.
            span = max(parts or waiting, key=lambda span: span.cost)
            (parts or waiting).remove(span)
            waiting, parts = waiting + parts, list(self._split(span))
            if parts and parts[0].located:
                found.append(parts.pop())
        return sorted(found + waiting + parts, key=lambda span: span.low.at)

    def differing(self, below: Mask, above: Mask) -> Mask:
        """(S,) the states that both policies reach, and where they act differently."""
        mdp, reached = self.shape, np.zeros((2, self.shape.n_states), bool)
        for row, own, other in zip(reached, (below, above), (above, below), strict=True):
            row[mdp.pair_state[reached_pairs(mdp, own) & ~other]] = True
        return reached[0] & reached[1]

    def stated_return(self, taken: Mask) -> float:
        if (key := np.packbits(taken).tobytes()) not in self._returns:
            self._spent += 1
            self._returns[key] = return_of(self.stated, taken)
        return self._returns[key]

    @cached_property
    def shape(self) -> MDP:
        """A model from inside the range, where no probability happens to be 0."""
        return self._model_at(self.grid[len(self.grid) // 2].at)

    def _sample(self, at: float) -> Sample:
        model = self.model_at(at)
        self.samples.append(Sample(at, best_plan(model), model.gamma == 1))
        return self.samples[-1]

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
            fresh = low.undiscounted or (reached_pairs(self.shape, below) & ~always).any()
            if fresh and not self._optimal(held, low):
                yield self._span(low, high, below, held)
                always = low.plan.tied
            held = below

    def _split(self, span: Span) -> Iterator[Span]:
        low, high, below, above = span.low, span.high, span.below, span.above
        width, differing = high.at - low.at, self.differing(below, above)
        narrow = width <= RESOLUTION * (self.grid[-1].at - self.grid[0].at)
        if narrow or differing.sum() <= FEW_STATES or width < 1e-3 * self._first_width(span):
            middle = self._sample(self._crossing(span, differing))
            if narrow or (self._optimal(below, middle) and self._optimal(above, middle)):
                yield Span(middle, middle, below, above, span.cost)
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

    def _crossing(self, span: Span, differing: Mask) -> float:
        """Where the two policies are worth the same in the states at which they part."""

        def lead(at: float) -> float:
            model = self.model_at(at)
            self._spent += 1
            below, above = (
                values_of(model, taken)[differing] for taken in (span.below, span.above)
            )
            with np.errstate(invalid="ignore"):
                return float((below - above).sum())

        return root(lead, span.low.at, span.high.at)

    def _optimal(self, taken: Mask, sample: Sample) -> bool:
        plan = sample.plan
        if (taken & ~plan.tied).any() and (reached_pairs(self.shape, taken) & ~plan.tied).any():
            return False
        if not sample.undiscounted:  # at gamma 1, tied actions may circle and never collect
            return True
        return not return_of(self.model_at(sample.at), taken) < plan.start_value - 100 * plan.noise

    def _mended(self, taken: Mask, sample: Sample) -> Mask:
        nearest = mended(self.shape, taken, sample.plan)
        return nearest if self._optimal(nearest, sample) else sample.plan.taken

    def _span(self, low: Sample, high: Sample, below: Mask, above: Mask) -> Span:
        cost = abs(self.stated_return(below) - self.stated_return(above))
        return Span(low, high, below, above, 0.0 if np.isnan(cost) else cost)


def root(function: Callable[[float], float], low: float, high: float) -> float:
    """Of a function that falls through 0, by the Anderson-Björck method; else the nearer end."""
    old, new = (low, function(low)), (high, function(high))
    if not np.isfinite(old[1] - new[1]):
        return (low + high) / 2
    if old[1] <= 0 or new[1] >= 0:
        return low if old[1] <= 0 else high
    for _ in range(30):
        at = new[0] - new[1] * (new[0] - old[0]) / (new[1] - old[1])
        if abs(at - new[0]) <= 1e-13 * max(abs(at), high - low) or not np.isfinite(at):
            break
        value = function(at)
        shrink = 1 - value / new[1]
        old = new if shrink > 1 else (old[0], old[1] * (shrink if shrink > 0 else 0.5))
        new = at, value
        if value == 0:
            break
    return at if low <= at <= high else (low + high) / 2

"""The best reward per step, in the long run, for any model: periodic or multichain too.

For any relative values, the best gain in a closed set of states lies between their least and
greatest residual there, and the greedy policy earns at least the least (Odoni, 1969). A discount
near 1 serves only to find good relative values; the bound is for the undiscounted model.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bellmark.core.arrays import Floats, Indices, Mask
from bellmark.model.structure import end_components
from bellmark.planning.auto import estimate
from bellmark.planning.backup import SMALL, Problem, advantages, backup
from bellmark.planning.certificate import Answer, Estimate, certify, check_range
from bellmark.planning.linear import LinearSystem
from bellmark.planning.quotient import Quotient

Method = Callable[[Problem, float], Estimate]

GUIDING_LEAKS = (2.0**-30, 2.0**-34, 2.0**-40, 2.0**-46)
GENTLE_LEAKS = (2.0**-6,) * 4 + (2.0**-9,) * 4 + (2.0**-12,) * 4  # which plain sweeps can manage


class Gains(NamedTuple):
    """Bounds on the best gain of each closed set, with what proves them."""

    low: Floats
    high: Floats
    bias: Floats  # (S + 1,)
    choice: Indices
    method: str

    @property
    def middle(self) -> Floats:
        return (self.low + self.high) / 2

    @property
    def bound(self) -> float:
        return float((self.high - self.low).max(initial=0)) / 2


def best_gain(problem: Problem, method: Method, tolerance: float) -> tuple[Answer, Floats, str]:
    """Each state's best gain, then relative values and the method used. An ending has gain 0."""
    rows = problem.rows
    if not problem.ends:  # most such models have one gain, and need no decomposing
        whole = closed_gains(problem, rows.live - 1, method, tolerance, rounds=2)
        if whole.bound <= tolerance:
            gain = np.append(rows.live * whole.middle, 0)
            return Answer(gain, whole.choice, whole.bound), whole.bias, whole.method
    component, inside = end_components(rows)
    gains = component_gains(problem, component, inside, method, tolerance / 2)
    # What remains is where to settle: a total-reward problem that pays the gain on stopping.
    quotient = Quotient.of(rows.paying(0 * rows.reward), component, inside, gains.middle)
    settling = replace(problem, rows=quotient.rows, leak=0.0, ends=True, reward_error=0.0)
    best = certify(settling, estimate(settling, tolerance / 2), tolerance / 2)
    choice = quotient.lift(best.choice, gains.choice)
    answer = Answer(best.values[quotient.block], choice, best.bound + gains.bound)
    return answer, _relative_values(problem, answer), gains.method


def component_gains(
    problem: Problem, component: Indices, inside: Mask, method: Method, tolerance: float
) -> Gains:
    """The best gain of staying in each end component."""
    loops = replace(problem, rows=problem.rows.keeping(inside), ends=False)
    gains = closed_gains(loops, component, method, tolerance)
    return gains._replace(choice=np.append(np.flatnonzero(inside), 0)[gains.choice])


def closed_gains(
    problem: Problem,
    component: Indices,
    method: Method,
    tolerance: float,
    rounds: int | None = None,
) -> Gains:
    """Bounds for sets of states that no pair leaves. They meet where a set has a single gain."""
    rows, live = problem.rows, problem.rows.live
    member, count = component[live], component.max() + 1
    first_member = np.flatnonzero(live)[np.unique(member, return_index=True)[1]]
    bias, reward, best = np.zeros(rows.n_states + 1), rows.reward, None
    gain = np.zeros(count)
    if method is estimate and len(rows.successor) < SMALL:  # another round costs next to nothing
        tolerance *= 1e-6
    for leak in (GUIDING_LEAKS if method is estimate else GENTLE_LEAKS + GUIDING_LEAKS)[:rounds]:
        guide = method(Problem(rows.paying(reward), leak, False), tolerance / leak / 2)
        bias[:-1][live] += (
            guide.backup.values[:-1][live] - guide.backup.values[first_member][member]
        )
        step = backup(replace(problem, leak=0.0), bias)
        low, high = np.full(count, np.inf), np.full(count, -np.inf)
        np.minimum.at(low, member, step.residual[:-1][live] - step.rounding)
        np.maximum.at(high, member, step.residual[:-1][live] + step.rounding)
        gains = Gains(low, high, bias.copy(), step.choice, guide.method)
        best = gains if best is None or gains.bound < best.bound else best
        if best.bound <= max(tolerance, 2 * step.rounding):
            break
        # The next round solves for what is left, which is small enough to be held precisely.
        gain += leak * guide.backup.values[first_member] + guide.backup.residual[first_member]
        reward = advantages(rows, 0.0, bias, 0)[0] - rows.per_pair(gain[component])
    assert best is not None
    check_range(best.bound)
    return best


def _relative_values(problem: Problem, answer: Answer) -> Floats:
    """The policy's reward in excess of its gain, counted until it reaches one state of its loop."""
    chain = problem.rows.following(answer.choice)
    component, _ = end_components(chain)
    classes, first_member = np.unique(component, return_index=True)
    counted = np.ones(chain.n_states, bool)
    counted[first_member[classes >= 0]] = False
    excess = chain.paying(chain.reward - answer.values[:-1][chain.live])
    cut = excess.keeping(counted[chain.live])
    return LinearSystem(cut, 0.0).values(cut.reward)

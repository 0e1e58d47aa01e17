"""The worst that can happen when each row of probabilities may be off by an L1 radius.

An adversary moves up to half the radius from a row's best outcomes to its worst one. It cannot
invent outcomes. Against a fixed policy it faces an MDP of its own, solved by policy iteration.
"""

import math
from typing import NamedTuple

import numpy as np

from bellmark.core.arrays import Floats, Mask
from bellmark.core.compiled import inline, kernel
from bellmark.core.errors import BellmarkError
from bellmark.core.threads import in_parts
from bellmark.model.altering import expected, keeping, paying_pairs, with_chances
from bellmark.model.mdp import MDP
from bellmark.model.policy import state_totals
from bellmark.model.rows import Rows, signed, span
from bellmark.model.structure import reaching
from bellmark.planning.backup import ROUNDOFF, SAFETY, leak_of
from bellmark.planning.policy_values import policy_values

SCRAMBLE = 2_654_435_761  # 2**32 over the golden ratio


class Response(NamedTuple):
    """The adversary's best reply to some values."""

    chances: Floats  # (outcomes,)
    q: Floats  # (pairs,) under those chances
    rounding: float  # the most by which a q may be off


def respond(mdp: MDP, radius: float, values: Floats) -> Response:
    """The worst rows against (S + 1,) values."""
    worth = mdp.rewards + mdp.gamma * values[mdp.successor]
    chances, q = mdp.probability.copy(), np.empty(mdp.n_pairs)
    in_parts(_shift, mdp.n_pairs, 4 * mdp.n_outcomes, Rows.of(mdp), worth, radius / 2, chances, q)
    size = abs(worth).max(initial=0, where=np.isfinite(worth))
    longest = np.diff(mdp.first_outcome).max(initial=0)
    return Response(chances, q, float(2 * (longest + 4) * ROUNDOFF * size))


@kernel
def _shift(
    rows: Rows, worth: Floats, budget: float, chances: Floats, q: Floats, begin: int, end: int
) -> None:
    for pair in range(begin, end):
        worst = np.uint64(rows.first_outcome[pair])
        for outcome in span(rows.first_outcome, pair):
            worst = outcome if worth[outcome] < worth[worst] else worst
        level, moved = _level(rows, pair, worth, worth[worst], budget)
        q[pair] = 0.0
        for outcome in span(rows.first_outcome, pair):
            if worth[outcome] > level:
                chances[outcome] = 0.0
            elif worth[outcome] == level and level > worth[worst]:
                part = min(chances[outcome], max(budget - moved, 0.0))
                chances[outcome] -= part
                moved += part
        chances[worst] += moved
        for outcome in span(rows.first_outcome, pair):
            q[pair] += chances[outcome] * worth[outcome] if chances[outcome] > 0 else 0.0


@inline
def _level(
    rows: Rows, pair: int, worth: Floats, least: float, budget: float
) -> tuple[float, float]:
    """The least worth above which the outcomes' probability fits the budget, and that probability.

    It bisects at outcomes in a scrambled order, so a long row needs no sorting.
    """
    low, high, fitting, pivot = least, np.inf, 0.0, least
    while True:
        above = 0.0
        for outcome in span(rows.first_outcome, pair):
            above += rows.probability[outcome] if worth[outcome] > pivot else 0.0
        if above <= budget * (1 + 4 * ROUNDOFF):
            high, fitting = pivot, above
        else:
            low = pivot
        luckiest = -1
        for outcome in span(rows.first_outcome, pair):
            luck = (signed(outcome) * SCRAMBLE) & 0xFFFFFFFF
            if low < worth[outcome] < high and luck > luckiest:
                luckiest, pivot = luck, worth[outcome]
        if luckiest < 0:
            return high, fitting


def worst_values(
    mdp: MDP, weights: Floats, radius: float, tolerance: float, guess: Floats | None = None
) -> tuple[Floats, float]:
    """A policy's (S + 1,) least values, and a bound on their error. `guess` only saves work."""
    used = weights > 0
    if mdp.gamma == 1:  # where nothing more can be earned, it does not matter whether it ends
        pays = state_totals(mdp, weights * expected(mdp, mdp.rewards != 0)) > 0
        used &= reaching(Rows.of(mdp).keeping(used), pays)[mdp.pair_state]
    model, weights = keeping(mdp, used), weights[used]
    if mdp.gamma < 1:
        steps = 1 / leak_of(mdp.gamma)
        values, error, residual = _iterate(model, weights, radius, tolerance / 2, steps, guess)
    else:
        steps, endless = _most_steps(model, weights, radius)
        values, error, residual = _iterate(model, weights, radius, tolerance / 2, steps, None)
        values[endless] = -np.inf  # even where each step loses less than rounding could show
    return values, max(error, residual * steps) * SAFETY


def _iterate(
    mdp: MDP, weights: Floats, radius: float, tolerance: float, steps: float, guess: Floats | None
) -> tuple[Floats, float, float]:
    """Values under the last rows tried, their error, and how far a backup would lower them."""
    chances = mdp.probability if guess is None else respond(mdp, radius, guess).chances
    before = np.full(mdp.n_states + 1, np.inf)
    while True:
        model = with_chances(mdp, chances)
        values, _, error = policy_values(model, weights, tolerance / 4)
        reply, finite = respond(mdp, radius, values), np.isfinite(values)
        held = model.pair_reward + mdp.gamma * expected(model, values[model.successor])
        worse = reply.q < held - 2 * reply.rounding
        backed_up = np.append(state_totals(mdp, weights * reply.q), 0)
        residual = float((values[finite] - backed_up[finite]).max()) + reply.rounding
        stalled = not (values < before - 2 * error).any()  # only rounding is left to exploit
        if stalled or not worse.any() or residual * steps <= tolerance:
            return values, error, residual
        chances, before = np.where(mdp.per_outcome(worse), reply.chances, chances), values


def _most_steps(mdp: MDP, weights: Floats, radius: float) -> tuple[float, Mask]:
    """The longest that the adversary can drag out an episode that must end, and where none need."""
    clock = paying_pairs(mdp, np.full(mdp.n_pairs, -1.0))
    steps, _, residual = _iterate(clock, weights, radius, 0.01, 1.0, None)
    endless = np.isinf(steps[:-1])
    going_on = mdp.per_outcome(endless[mdp.pair_state]) & ~mdp.terminated
    if (mdp.rewards[going_on] >= 0).any():
        state = mdp.states.text(int(np.argmax(endless * (1 + mdp.start))))
        raise BellmarkError(
            f"At gamma 1, with rows that are off by {radius:g}, the policy may never finish from "
            f"state {state!r}, and its worst case has no proved bound. Set a gamma below 1, a "
            "horizon or a smaller radius."
        )
    longest = float(-steps[np.isfinite(steps)].min())
    return max(longest, 1) / (1 - residual) if residual < 1 else math.inf, np.isinf(steps)

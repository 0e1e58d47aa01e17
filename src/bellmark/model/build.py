"""From raw transitions to a validated model. Every source ends here."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bellmark.core.arrays import Array, Floats, Indices, Mask
from bellmark.core.errors import BellmarkError, check_count, check_number
from bellmark.core.progress import note
from bellmark.model.labels import Labels
from bellmark.model.mdp import MDP

DEFAULT_GAMMA = 0.99
MOST_STEPS = 10**9
ROW_SUM_TOLERANCE = 1e-5


@dataclass(frozen=True, kw_only=True)
class Transitions:
    """Unchecked outcomes, grouped by pair, with the pairs sorted by state and then by action."""

    pair_state: Indices
    pair_action: Indices
    first_outcome: Indices
    next_state: Indices
    probability: Floats
    pair_reward: Floats | None = None  # exactly one of the two kinds of reward is given
    outcome_reward: Floats | None = None
    terminated: Mask | None = None
    locate: Callable[[int], str] = lambda outcome: ""  # the start of an error: "row 12: "

    @classmethod
    def from_rows(
        cls,
        state: Indices,
        action: Indices,
        next_state: Indices,
        probability: Floats,
        reward: Floats,
        terminated: Mask | None = None,
        locate: Callable[[int], str] = lambda row: "",
    ) -> "Transitions":
        """Group one row for each outcome, given in any order."""
        order = np.lexsort((action, state))
        state, action = state[order], action[order]
        first = np.flatnonzero(np.diff(state, prepend=-1) | np.diff(action, prepend=-1))
        return cls(
            pair_state=state[first],
            pair_action=action[first],
            first_outcome=np.append(first, len(order)),
            next_state=next_state[order],
            probability=probability[order],
            outcome_reward=reward[order],
            terminated=None if terminated is None else terminated[order],
            locate=lambda outcome: locate(int(order[outcome])),
        )


def build_mdp(
    transitions: Transitions,
    states: Labels,
    actions: Labels,
    *,
    start: Floats | None = None,
    terminal: Mask | None = None,
    goal: Mask | None = None,
    gamma: object = None,
    max_steps: object = None,
    horizon: object = None,
    default_gamma: float = DEFAULT_GAMMA,
    **details: Any,
) -> MDP:
    """Validate the transitions, settle what is terminal, and fill in and mark the defaults.

    The model takes the arrays over, so pass none that the user still holds.
    """
    count = len(states)
    rows = _normalised(transitions, states, actions)
    ends = _idle_states(rows, count) if terminal is None else _idle_states(rows, count) | terminal
    rows = _without(rows, ends[rows.pair_state])
    ending = ends[rows.next_state]
    if rows.terminated is not None:
        ending |= rows.terminated
    first_pair = np.searchsorted(rows.pair_state, np.arange(count + 1))
    actionless = first_pair[1:] == first_pair[:-1]
    for outcome in np.flatnonzero(actionless[rows.next_state] & ~ending)[:1]:
        raise BellmarkError(
            f"{rows.locate(outcome)}state {states.text(rows.next_state[outcome])!r} is entered but "
            "has no actions. If it is mistyped, mend it; if it ends the episode, name it terminal."
        )
    stated = {"start": start, "gamma": gamma, "max_steps": max_steps}
    discount = default_gamma if gamma is None else check_number("gamma", gamma, 0, 1)
    if start is None:
        live = actionless if actionless.all() else ~actionless
        start = live / live.sum()
    if max_steps is None:
        max_steps = default_max_steps(count, discount)
    next_state = rows.next_state.astype(np.int32, copy=False)
    return MDP(
        states=states,
        actions=actions,
        first_pair=first_pair.astype(np.int32),
        pair_action=rows.pair_action.astype(np.int32, copy=False),
        pair_reward=_expected_rewards(rows),
        first_outcome=rows.first_outcome.astype(np.int32, copy=False),
        probability=rows.probability,
        next_state=next_state,
        successor=np.where(ending, np.int32(count), next_state) if ending.any() else next_state,
        outcome_reward=rows.outcome_reward,
        start=start,
        goal=goal,
        gamma=discount,
        max_steps=check_count("max_steps", max_steps, 1, MOST_STEPS),
        horizon=None if horizon is None else check_count("horizon", horizon, 1, MOST_STEPS),
        defaults=frozenset(name for name, value in stated.items() if value is None),
        **details,
    )


def default_max_steps(n_states: int, gamma: float) -> int:
    """Ten steps a state, but no longer than a reward keeps 1/10,000 of its weight; at least 100."""
    felt = math.log(1e-4) / math.log(gamma) if 0 < gamma < 1 else 10**6 * gamma
    return max(100, min(10 * n_states, math.ceil(felt)))


def _normalised(rows: Transitions, states: Labels, actions: Labels) -> Transitions:
    def refuse(outcome: int, fault: str) -> BellmarkError:
        pair = np.searchsorted(rows.first_outcome, outcome, "right") - 1
        state, action = states.text(rows.pair_state[pair]), actions.text(rows.pair_action[pair])
        return BellmarkError(f"{rows.locate(outcome)}state {state!r}, action {action!r}: {fault}")

    for outcome in np.flatnonzero(~(rows.probability >= 0))[:1]:
        raise refuse(outcome, f"probability {rows.probability[outcome]:g} must be from 0 to 1.")
    sums = _sum_by_pair(rows, rows.probability)
    for pair in np.flatnonzero(~(abs(sums - 1) <= ROW_SUM_TOLERANCE))[:1]:
        raise refuse(rows.first_outcome[pair], f"probabilities sum to {sums[pair]:g}, not 1.")
    for pair in np.flatnonzero(~np.isfinite(_expected_rewards(rows)))[:1]:
        raise refuse(rows.first_outcome[pair], "a reward is not a finite number.")
    if rounded := np.count_nonzero(abs(sums - 1) > 1e-12):
        note(f"Rescaled the rounded probabilities of {rounded:,} pairs to sum to 1.")
        rows = replace(
            rows, probability=rows.probability / np.repeat(sums, np.diff(rows.first_outcome))
        )
    return _without(rows, np.zeros(len(sums), bool))


def _sum_by_pair(rows: Transitions, of_outcomes: Array) -> Floats:
    return np.add.reduceat(of_outcomes, rows.first_outcome[:-1], dtype=float)


def _expected_rewards(rows: Transitions) -> Floats:
    if rows.outcome_reward is None:
        return np.asarray(rows.pair_reward, float)
    return _sum_by_pair(rows, rows.probability * rows.outcome_reward)


def _idle_states(rows: Transitions, count: int) -> Mask:
    """States that can only stay put for no reward."""
    acts = rows.next_state != np.repeat(rows.pair_state, np.diff(rows.first_outcome))
    if rows.outcome_reward is not None:
        acts |= rows.outcome_reward != 0
    idle = np.zeros(count, bool)
    idle[rows.pair_state] = True
    idle[rows.pair_state[(_sum_by_pair(rows, acts) > 0) | (_expected_rewards(rows) != 0)]] = False
    return idle


def _without(rows: Transitions, dropped: Mask) -> Transitions:
    """The same rows, less the `dropped` pairs and the outcomes of probability 0."""
    keep = (rows.probability > 0) & np.repeat(~dropped, np.diff(rows.first_outcome))
    if keep.all():
        return rows
    sizes = _sum_by_pair(rows, keep)[~dropped].astype(np.int64)
    return Transitions(
        pair_state=rows.pair_state[~dropped],
        pair_action=rows.pair_action[~dropped],
        first_outcome=np.append(0, np.cumsum(sizes)),
        next_state=rows.next_state[keep],
        probability=rows.probability[keep],
        pair_reward=None if rows.pair_reward is None else rows.pair_reward[~dropped],
        outcome_reward=None if rows.outcome_reward is None else rows.outcome_reward[keep],
        terminated=None if rows.terminated is None else rows.terminated[keep],
        locate=lambda outcome: rows.locate(int(np.flatnonzero(keep)[outcome])),
    )

"""From raw transitions to a validated model. Every source ends here."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bellmark.core.arrays import Array, Floats, Indices, Mask
from bellmark.core.errors import BellmarkError, check_count, check_number
from bellmark.core.progress import note
from bellmark.model.choose import ROW_SUM_TOLERANCE
from bellmark.model.labels import Labels
from bellmark.model.mdp import MDP, running_total

DEFAULT_GAMMA = 0.99
MOST_STEPS = 10**9
MOST_OUTCOMES = 2**31 - 2
LONG_RUN = 1_000  # items that repay a step of a Python loop
EXACT_SUM = 1e-14  # closer to 1 than this, a sum is off only by the rounding of floats
WORTH_A_NOTE = 1e-8  # a sum that is closer to 1, as where a tail was cut off, is rescaled silently


@dataclass(frozen=True, kw_only=True)
class Transitions:
    """Unchecked outcomes, grouped by pair, with the pairs sorted by state and then by action."""

    pair_state: Indices
    pair_action: Indices
    first_outcome: Indices
    next_state: Indices
    probability: Floats
    pair_reward: Floats | None = None  # one of the two kinds of reward is given
    outcome_reward: Floats | None = None
    terminated: Mask | None = None
    reward_noise: Floats | None = None  # for each pair
    locate: Callable[[int], str] = lambda outcome: ""  # the start of an error: "row 12: "
    explain_sum: Callable[[float], str] = lambda total: ""  # a likely cause of a wrong sum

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
        reward_noise: Floats | None = None,
    ) -> "Transitions":
        """Group one row for each outcome, given in any order."""
        key: Indices = state.astype(np.int64) * (int(action.max(initial=0)) + 1) + action
        order: Any = slice(None)
        if (key[1:] < key[:-1]).any():
            key, order = _sorted_stably(key)
        first = np.flatnonzero(np.append(len(key) > 0, key[1:] != key[:-1]))
        leader = first if isinstance(order, slice) else order[first]
        count = len(key)
        return cls(
            pair_state=state[leader],
            pair_action=action[leader],
            first_outcome=np.append(first, count),
            next_state=next_state[order],
            probability=probability[order],
            outcome_reward=reward[order],
            terminated=None if terminated is None else terminated[order],
            reward_noise=None if reward_noise is None else reward_noise[leader],
            locate=lambda outcome: locate(int(np.arange(count)[order][outcome])),
        )

    def without(self, dropped: Mask, *, impossible: bool = False) -> "Transitions":
        """The same rows less the `dropped` pairs, and if asked, the outcomes of probability 0.

        The arrays are reused, so these rows are spent.
        """
        if not impossible and not dropped.any():
            return self
        rows, kept = _typed(self), ~dropped
        sizes = np.diff(rows.first_outcome)
        keep = np.repeat(kept, sizes)
        if impossible:
            zeros = np.flatnonzero(rows.probability == 0)
            keep[zeros] = False
            np.subtract.at(sizes, np.searchsorted(rows.first_outcome, zeros, "right") - 1, 1)
        locate = self.locate
        return replace(
            rows,
            first_outcome=running_total(sizes[kept]),
            locate=lambda outcome: locate(int(np.flatnonzero(np.append(keep, True))[outcome])),
            **rows._select(kept, "pair_state", "pair_action", "pair_reward", "reward_noise"),
            **rows._select(keep, "next_state", "probability", "outcome_reward", "terminated"),
        )

    def _select(self, keep: Mask, *names: str) -> dict[str, Any]:
        arrays = {name: array for name in names if (array := getattr(self, name)) is not None}
        edges = np.flatnonzero(np.diff(keep, prepend=False, append=False))
        if len(edges) * LONG_RUN > len(keep):
            return {name: array[keep] for name, array in arrays.items()}
        size = 0
        for begin, end in edges.reshape(-1, 2).tolist():  # few gaps: close them in place
            for array in arrays.values():
                array[size : size + end - begin] = array[begin:end]
            size += end - begin
        return {name: array[:size] for name, array in arrays.items()}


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
    reward_spread: object = 0.0,
    **details: Any,
) -> MDP:
    """Validate the transitions, settle what is terminal, and fill in and mark the defaults.

    The model takes the arrays over, so pass none that the user still holds.
    """
    count = len(states)
    stated = {"start": start, "gamma": gamma, "max_steps": max_steps}
    discount = default_gamma if gamma is None else check_number("gamma", gamma, 0, 1)
    deadline = None if horizon is None else check_count("horizon", horizon, 1, MOST_STEPS)
    spread = check_number("reward_spread", reward_spread, 0)
    rows = _typed(transitions)
    if terminal is not None and terminal.any():
        rows = rows.without(terminal[rows.pair_state])
    rows, active, pairs = _validated(rows, states, actions)
    ends = np.zeros(count, bool) if terminal is None else terminal
    if not spread and (idle := (pairs > 0) & ~active).any():
        rows, ends = rows.without(np.repeat(idle, pairs)), ends | idle
        pairs[idle] = 0
    live = pairs > 0
    if start is None:
        start = live / live.sum() if live.any() else np.full(count, 1 / count)
    if max_steps is None:
        max_steps = default_max_steps(count, discount, deadline)
    return MDP(
        states=states,
        actions=actions,
        first_pair=running_total(pairs),
        pair_action=rows.pair_action,
        pair_reward=np.asarray(rows.pair_reward),
        first_outcome=rows.first_outcome,
        probability=rows.probability,
        next_state=rows.next_state,
        successor=_successors(rows, states, ends, live),
        outcome_reward=rows.outcome_reward,
        reward_noise=rows.reward_noise,
        reward_spread=spread,
        start=start,
        goal=goal,
        gamma=discount,
        max_steps=check_count("max_steps", max_steps, 1, MOST_STEPS),
        horizon=deadline,
        defaults=frozenset(name for name, value in stated.items() if value is None),
        **details,
    )


def default_max_steps(n_states: int, gamma: float, horizon: int | None = None) -> int:
    """Ten steps a state, but no longer than a reward keeps 1/10,000 of its weight; at least 100.

    An episode that has a deadline runs to it.
    """
    if horizon is not None:
        return horizon
    felt = math.log(1e-4) / math.log(gamma) if 0 < gamma < 1 else 10**6 * gamma
    return max(100, min(10 * n_states, math.ceil(felt), MOST_STEPS))


def _sorted_stably(key: Indices) -> tuple[Indices, Indices]:
    """The sorted keys and their order. Sorting keys packed with positions is 5 times quicker."""
    bits = len(key).bit_length()
    if int(key.max()).bit_length() + bits > 63:
        order = np.argsort(key, kind="stable")
        return key[order], order
    packed = key << bits | np.arange(len(key))
    packed.sort()
    return packed >> bits, packed & (2**bits - 1)


def _typed(rows: Transitions) -> Transitions:
    """Contiguous, writable arrays of the model's types, so that the survey compiles only once."""
    if len(rows.probability) > MOST_OUTCOMES:
        raise BellmarkError(f"A model can have at most {MOST_OUTCOMES:,} transitions.")
    types = dict.fromkeys(["pair_state", "pair_action", "first_outcome", "next_state"], "i4")
    types |= dict.fromkeys(["probability", "pair_reward", "outcome_reward", "reward_noise"], "f8")
    types["terminated"] = "?"
    arrays: dict[str, Any] = {
        name: np.require(getattr(rows, name), dtype, ["C", "W"])
        for name, dtype in types.items()
        if getattr(rows, name) is not None
    }
    return replace(rows, **arrays)


def _validated(
    rows: Transitions, states: Labels, actions: Labels
) -> tuple[Transitions, Mask, Indices]:
    """Rows that sum to 1, with expected rewards; the states that move or pay; their pair counts."""
    from bellmark.model.survey import survey  # late, as Numba is slow to import

    total, active = np.empty(len(rows.pair_state)), np.zeros(len(states), bool)
    reward = np.zeros(len(total)) if rows.pair_reward is None else rows.pair_reward
    least, varied = survey(
        *(rows.pair_state, rows.first_outcome, rows.next_state, rows.probability),
        np.empty(0) if rows.outcome_reward is None else rows.outcome_reward,
        *(reward, total, active, pairs := np.zeros(len(states), np.int32)),
    )
    rows = replace(rows, pair_reward=reward, outcome_reward=rows.outcome_reward if varied else None)
    excess = max(total.max(initial=1) - 1, 1 - total.min(initial=1))
    if not (least >= 0 and excess <= ROW_SUM_TOLERANCE and np.isfinite(reward).all()):
        raise _first_fault(rows, total, states, actions)
    if excess > EXACT_SUM:
        if rounded := np.count_nonzero(abs(total - 1) > WORTH_A_NOTE):
            note(
                f"Rescaled the probabilities of {rounded:,} pairs, which were rounded, to sum to 1."
            )
        np.divide(rows.probability, np.repeat(total, np.diff(rows.first_outcome)), rows.probability)
    if least == 0:
        rows = rows.without(np.zeros(len(total), bool), impossible=True)
    if rows.reward_noise is not None:
        if not (np.isfinite(rows.reward_noise) & (rows.reward_noise >= 0)).all():
            raise BellmarkError("reward_noise is a standard deviation: finite, and at least 0.")
        active[rows.pair_state[rows.reward_noise > 0]] = True
        rows = rows if rows.reward_noise.any() else replace(rows, reward_noise=None)
    return rows, active, pairs


def _first_fault(rows: Transitions, total: Floats, states: Labels, actions: Labels) -> Exception:
    def fault(pair: int, outcome: int, message: str) -> BellmarkError:
        state, action = states.text(rows.pair_state[pair]), actions.text(rows.pair_action[pair])
        return BellmarkError(f"{rows.locate(outcome)}state {state!r}, action {action!r}: {message}")

    def owner(outcome: int) -> int:
        return int(np.searchsorted(rows.first_outcome, outcome, "right")) - 1

    for outcome in np.flatnonzero(~(rows.probability >= 0))[:1]:
        message = f"the probability {rows.probability[outcome]:g} must be from 0 to 1."
        return fault(owner(outcome), outcome, message)
    for pair in np.flatnonzero(~(abs(total - 1) <= ROW_SUM_TOLERANCE))[:1]:
        cause = rows.explain_sum(total[pair])
        message = f"the probabilities sum to {total[pair]:.7g}, not 1. {cause}"
        return fault(pair, rows.first_outcome[pair], message.strip())
    by_outcome = rows.outcome_reward is not None
    rewards: Array = np.asarray(rows.outcome_reward if by_outcome else rows.pair_reward)
    bad = int(np.argmin(np.isfinite(rewards)))
    pair, outcome = (owner(bad), bad) if by_outcome else (bad, rows.first_outcome[bad])
    return fault(pair, outcome, f"the reward {rewards[bad]:g} must be a finite number.")


def _successors(rows: Transitions, states: Labels, ends: Mask, live: Mask) -> Indices:
    """Where each outcome leads, or S if it terminates. Only then may it land without actions."""
    from bellmark.model.survey import redirect

    count, successor = len(states), rows.next_state
    if ends.any():
        redirect(rows.next_state, ends.copy(), successor := np.empty_like(successor))
    if rows.terminated is not None and rows.terminated.any():
        successor = np.where(rows.terminated, np.int32(count), successor)
    if (stranded := ~live & ~ends).any():
        for outcome in np.flatnonzero(np.append(stranded, False)[successor])[:1]:
            raise BellmarkError(
                f"{rows.locate(outcome)}state {states.text(successor[outcome])!r} is entered but "
                "has no actions. If it is mistyped, mend it; if it ends the episode, name it "
                "terminal (--terminal STATE) or mark the transitions into it as terminated."
            )
    return successor

"""A policy as a weight on each pair, and the Markov chain that it makes of a model."""

from contextlib import suppress

import numpy as np

from bellmark.core.arrays import Array, Floats, Indices
from bellmark.core.compiled import kernel
from bellmark.core.errors import BellmarkError
from bellmark.model.choose import ROW_SUM_TOLERANCE
from bellmark.model.mdp import MDP, running_total
from bellmark.model.rows import Rows, span


def uniform_weights(mdp: MDP) -> Floats:
    """(pairs,) the policy that takes each allowed action equally often."""
    return 1 / np.diff(mdp.first_pair)[mdp.pair_state]


def pair_weights(mdp: MDP, policy: object) -> Floats:
    """(pairs,) or (horizon, pairs) probabilities, from action numbers or action probabilities.

    A state whose probabilities are all 0 keeps them: the policy says nothing there.
    """
    table = _numbers(policy)
    states, actions = mdp.n_states, mdp.n_actions
    timed = [] if mdp.horizon is None else [(mdp.horizon, states), (mdp.horizon, states, actions)]
    if table.shape not in [(states,), (states, actions), *timed]:
        stepwise = f", or either for each of {mdp.horizon:,} steps" if timed else ""
        raise BellmarkError(
            f"A policy for this problem is {states:,} action numbers, or probabilities of shape "
            f"{(states, actions)}{stepwise}. This one has shape {table.shape}."
        )
    if table.ndim == 1 or (table.shape in timed[:1] and _holds_actions(table, mdp)):
        return _from_actions(mdp, table)
    return _from_probabilities(mdp, table.astype(float))


def _numbers(policy: object) -> Array:
    with suppress(TypeError, ValueError, OverflowError):
        if (table := np.asarray(policy)).dtype.kind != "c":
            return table if table.dtype.kind in "iu" else table.astype(float)
    raise BellmarkError(
        "A policy is an array of action numbers or of probabilities, a table, a file or "
        '"random". To name actions, give a table with the columns state and action.'
    )


def _holds_actions(table: Array, mdp: MDP) -> bool:
    """Where (horizon, S) is also (S, A), integers are actions and floats are probabilities."""
    return table.shape != (mdp.n_states, mdp.n_actions) or table.dtype.kind in "iu"


def _from_actions(mdp: MDP, actions: Array) -> Floats:
    taken = actions[..., mdp.pair_state] == mdp.pair_action
    for where in np.argwhere((state_totals(mdp, taken) == 0) & ~mdp.terminal)[:1]:
        state = where[-1]
        allowed = mdp.pair_action[mdp.first_pair[state] : mdp.first_pair[state + 1]]
        raise BellmarkError(
            f"The policy takes action number {actions[tuple(where)]} in state "
            f"{mdp.states.text(state)!r}, which allows only "
            f"{np.array2string(allowed, separator=', ', threshold=20)}."
        )
    return taken.astype(float)


def _from_probabilities(mdp: MDP, table: Floats) -> Floats:
    def refuse(where: Indices, fault: str) -> BellmarkError:
        step = f"step {where[0]}, " if table.ndim == 3 else ""
        return BellmarkError(f"Policy, {step}state {mdp.states.text(where[-1])!r}: {fault}")

    table[..., mdp.terminal, :] = 0
    for *where, action in np.argwhere(~(table >= 0))[:1]:
        raise refuse(where, f"probability {table[*where, action]:g} must be from 0 to 1.")
    for *where, action in np.argwhere((table > 0) & ~mdp.allowed)[:1]:
        raise refuse(where, f"action {mdp.actions.text(action)!r} is not allowed there.")
    sums = table.sum(-1)
    for where in np.argwhere((sums > 0) & ~(abs(sums - 1) <= ROW_SUM_TOLERANCE))[:1]:
        raise refuse(where, f"probabilities sum to {sums[tuple(where)]:g}, not 1.")
    table /= np.where(sums > 0, sums, 1)[..., None]
    return np.ascontiguousarray(table[..., mdp.pair_state, mdp.pair_action])


def state_totals(mdp: MDP, of_pairs: Array) -> Floats:
    """A (..., pairs) array summed to (..., S)."""
    totals, live = np.zeros((*of_pairs.shape[:-1], mdp.n_states)), ~mdp.terminal
    totals[..., live] = np.add.reduceat(of_pairs, mdp.first_pair[:-1][live], axis=-1, dtype=float)
    return totals


def policy_chain(mdp: MDP, weights: Floats) -> Rows:
    """The model with one pair in each state where the policy acts. States keep their numbers."""
    rows = Rows.of(mdp)
    everywhere = np.arange(mdp.n_states, dtype=np.uint32)
    _, first, successor, probability = reached_chain(rows, weights, everywhere, chain_space(rows))
    return chain_rows(first, successor, probability, state_totals(mdp, weights * mdp.pair_reward))


def chain_rows(first: Indices, successor: Indices, probability: Floats, reward: Floats) -> Rows:
    """A chain that is listed by state, as a model. States with no outcomes get no pair."""
    live = first[1:] > first[:-1]
    first_pair, first_outcome = running_total(live), np.append(0, first[1:][live])
    return Rows.packed(first_pair, first_outcome, successor, probability, reward[live])


def chain_space(rows: Rows) -> tuple[Indices, Indices, Indices, Indices, Indices, Floats]:
    """Working arrays for `reached_chain`, which one thread may use for any number of policies."""
    number, slot, states, first = np.zeros((4, rows.n_states + 1), np.uint32)
    size = len(rows.successor)
    return number, slot, states, first, np.empty(size, np.uint32), np.empty(size)


@kernel
def reached_chain(
    rows: Rows, weights: Floats, roots: Indices, space: tuple[Array, ...]
) -> tuple[Indices, Indices, Indices, Floats]:
    """The states that a policy reaches from the roots, and its chain over those states alone.

    They are renumbered in the order found, roots first. The end keeps the number S.
    """
    number, slot, states, first, successor, probability = space
    end = len(number) - 1
    count = size = head = 0
    for root in roots:
        states[count], number[root] = root, count + 1  # 0 marks a state not yet found
        count += 1
    number[end] = end + 1
    while head < count:
        for pair in span(rows.first_pair, states[head]):
            if weights[pair] > 0:
                for outcome in span(rows.first_outcome, pair):
                    other = rows.successor[outcome]
                    if number[other] == 0:
                        states[count], number[other] = other, count + 1
                        count += 1
                    if slot[other] <= first[head]:  # not yet among this state's successors
                        successor[size], probability[size] = number[other] - 1, 0.0
                        size += 1
                        slot[other] = size
                    probability[slot[other] - 1] += weights[pair] * rows.probability[outcome]
        head += 1
        first[head] = size
    slot[end] = 0
    for state in states[:count]:
        number[state] = slot[state] = 0
    return states[:count], first[: count + 1], successor[:size], probability[:size]

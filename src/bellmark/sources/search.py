"""Finding the states of a step function, breadth first."""

import gc
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count, islice
from typing import Any

import numpy as np

from bellmark.core.arrays import Array, Floats, Indices, Mask
from bellmark.core.errors import BellmarkError
from bellmark.core.progress import progress
from bellmark.sources.runaway import Growth, Runaway, runaway, shown
from bellmark.sources.user_code import describe_failure

BATCH = 20_000  # outcomes held as Python objects before they are packed into arrays
MOST_OF_ONE = 1_000_000  # actions of a state, and outcomes of an action
SCOUT_AFTER, WORTH_SCOUTING = 200_000, 3  # transitions in all, and for each state
SCOUTED_MOVES, SCOUTED_STATES = 200, 20_000  # after which scouting tries no further move
FORM = "step must yield (probability, next_state, reward), or the same with terminated last"

Step = Callable[[Any, Any], Iterable[Any]]
ActionsOf = Callable[[Any], Iterable[Any]]


@dataclass(frozen=True)
class Found:
    states: list[Any]  # those that were searched from, then those only entered as episodes end
    actions: list[Any]
    pair_state: Indices
    pair_action: Indices
    pair_size: Indices
    next_state: Indices
    probability: Floats
    reward: Floats
    terminated: Mask


class _Numbers(dict[Hashable, int]):
    """Numbers things as they are first looked up, and lists them in that order."""

    def __init__(self, max_states: int) -> None:
        self.listed: list[Any] = []
        self.growth, self.next_check = Growth(max_states), 0

    def __missing__(self, item: Hashable) -> int:
        number = self[item] = len(self.listed)
        self.listed.append(item)
        if number == self.next_check:
            self.next_check = self.growth.check(self.listed)
        return number


def search(
    step: Step,
    actions_of: ActionsOf,
    roots: Iterable[Hashable],
    max_states: int,
    max_transitions: int,
) -> Found:
    live, ended = _Numbers(max_states), _Numbers(max_states)
    action_numbers: dict[Hashable, int] = defaultdict(count().__next__)
    for root in roots:
        live[root]
    batches: list[tuple[Array, ...]] = []
    transitions, scouted = 0, False
    with _without_collection(), progress("Finding states") as report:
        for batch in _batches(step, actions_of, live, ended, action_numbers):
            batches.append(batch)
            transitions += len(batch[-1])
            if len(live) + len(ended) > max_states:
                raise runaway(f"{max_states:,} states", "max_states", live.listed + ended.listed)
            if transitions > max_transitions:
                raise runaway(f"{max_transitions:,} transitions", "max_transitions", live.listed)
            if not scouted and transitions > max(SCOUT_AFTER, WORTH_SCOUTING * len(live)):
                scouted = True
                _scout(step, actions_of, live.listed, max_states)
            report(len(live))
            gc.collect(0)
    state, action, size, arrival, probability, reward = map(
        np.concatenate, zip(*batches, strict=True)
    )
    terminated = arrival < 0
    last = np.array([live[item] for item in ended.listed], np.int32)
    arrival[terminated] = last[~arrival[terminated]]
    return Found(
        live.listed,
        list(action_numbers),
        state,
        action,
        size,
        arrival,
        probability,
        reward,
        terminated,
    )


def _batches(
    step: Step,
    actions_of: ActionsOf,
    live: _Numbers,
    ended: _Numbers,
    action_numbers: dict[Hashable, int],
) -> Iterator[tuple[Array, ...]]:
    """Pairs and their outcomes. One that terminates has the complement of its `ended` number."""
    pairs: list[int] = []  # state, action and the end of its outcomes, for each pair in turn
    arrivals: list[int] = []
    chances: list[float] = []
    rewards: list[float] = []
    state = action = None
    try:
        for number, state in enumerate(live.listed):
            action = None
            for action in actions_of(state):
                outcomes = iter(step(state, action))
                for outcome in islice(outcomes, MOST_OF_ONE):
                    if len(outcome) == 3:
                        chance, arrival, reward = outcome
                        terminated = False
                    else:
                        chance, arrival, reward, terminated = outcome
                    if chance:  # an impossible outcome must not lead the search astray
                        arrivals.append(~ended[arrival] if terminated else live[arrival])
                        chances.append(chance * 1.0)
                        rewards.append(reward * 1.0)
                for _ in outcomes:
                    raise BellmarkError(
                        f"step gave more than {MOST_OF_ONE:,} outcomes. If they have no end, stop "
                        "where the chance that remains is tiny, and give it to the last one."
                    )
                pairs += number, action_numbers[action], len(arrivals)
                if len(arrivals) + len(pairs) > BATCH:
                    yield _packed(pairs, arrivals, chances, rewards)
                    pairs, arrivals, chances, rewards = [], [], [], []
        yield _packed(pairs, arrivals, chances, rewards)
    except Runaway:
        raise
    except Exception as error:
        where = f"state {shown(state)}" + ("" if action is None else f", action {shown(action)}")
        raise BellmarkError(f"{where}: {_explain(error)}") from error


def _packed(
    pairs: list[int], arrivals: list[int], chances: list[float], rewards: list[float]
) -> tuple[Array, ...]:
    pair_state, pair_action, end = np.array(pairs, np.int32).reshape(-1, 3).T
    try:
        numbers = [np.fromiter(column, float, len(column)) for column in (chances, rewards)]
    except (TypeError, ValueError) as error:
        raise BellmarkError(f"{FORM}, where probability and reward are numbers.") from error
    return pair_state, pair_action, np.diff(end, prepend=0), np.array(arrivals, np.int32), *numbers


def _scout(step: Step, actions_of: ActionsOf, found: list[Any], max_states: int) -> None:
    """Raise Runaway if one move, repeated from the last state found, alone finds too many states.

    That takes one outcome a state, where the search takes all of every action. In a finite
    problem, a repeated move soon meets a cap or comes round again.
    """
    root = found[-1]
    moves: list[tuple[Any, int]] = []
    with suppress(Exception):  # the search will meet any fault, and explain it
        every = (
            (action, at) for action in actions_of(root) for at, _ in enumerate(step(root, action))
        )
        moves = list(islice(every, SCOUTED_MOVES))
    spent = 0
    for action, at in moves:
        trail, state = _Numbers(max_states), root
        try:
            for number in range(max_states + 1):
                if trail[state] < number or action not in actions_of(state):
                    break
                outcome = next(islice(step(state, action), at, None))
                if not outcome[0] or (len(outcome) > 3 and outcome[3]):
                    break
                state = outcome[1]
        except Runaway:
            raise
        except Exception:
            pass
        if len(trail) > max_states:
            raise runaway(f"{max_states:,} states", "max_states", found[:1] + trail.listed)
        if (spent := spent + len(trail)) > SCOUTED_STATES:
            return


def _explain(error: Exception) -> str:
    """A failure in the user's own code is theirs to see; one here means a malformed outcome."""
    if isinstance(error, BellmarkError):
        return str(error)
    if "unhashable" in str(error):
        return f"{error}. Use tuples, named tuples or frozen dataclasses for states and actions."
    if error.__traceback__ is not None and error.__traceback__.tb_next is not None:
        return describe_failure(error)
    return f"{FORM}, where probability and reward are numbers ({error})."


@contextmanager
def _without_collection() -> Iterator[None]:
    """Python's collector would scan every state found so far, again and again."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()

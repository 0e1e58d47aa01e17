"""Finding the states of a step function, breadth first."""

import gc
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count, islice
from typing import Any

import numpy as np

from bellmark.core.arrays import Array, Floats, Indices, Mask
from bellmark.core.errors import BellmarkError
from bellmark.core.progress import progress
from bellmark.sources.object_labels import fields_of
from bellmark.sources.user_code import describe_failure

BATCH = 20_000  # outcomes held as Python objects before they are packed into arrays
MOST_OF_ONE = 1_000_000  # actions of a state, and outcomes of an action
FORM = "step must yield (probability, next_state, reward), or the same with terminated last"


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

    def __init__(self) -> None:
        self.listed: list[Any] = []

    def __missing__(self, item: Hashable) -> int:
        number = self[item] = len(self.listed)
        self.listed.append(item)
        return number


def search(
    step: Callable[[Any, Any], Iterable[Any]],
    actions_of: Callable[[Any], Iterable[Any]],
    roots: Iterable[Hashable],
    max_states: int,
    max_transitions: int,
) -> Found:
    live, ended = _Numbers(), _Numbers()
    action_numbers: dict[Hashable, int] = defaultdict(count().__next__)
    for root in roots:
        live[root]
    batches: list[tuple[Array, ...]] = []
    queue, searched, transitions = enumerate(live.listed), 0, 0
    with _without_collection(), progress("Finding states") as report:
        while searched < len(live):
            searched, batch = _expand(step, actions_of, queue, live, ended, action_numbers)
            batches.append(batch)
            transitions += len(batch[-1])
            if len(live) + len(ended) > max_states:
                raise _runaway(f"{max_states:,} states", "max_states", live.listed + ended.listed)
            if transitions > max_transitions:
                raise _runaway(f"{max_transitions:,} transitions", "max_transitions", live.listed)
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


def _expand(
    step: Callable[[Any, Any], Iterable[Any]],
    actions_of: Callable[[Any], Iterable[Any]],
    queue: Iterator[tuple[int, Any]],
    live: _Numbers,
    ended: _Numbers,
    action_numbers: dict[Hashable, int],
) -> tuple[int, tuple[Array, ...]]:
    """One batch of states. An outcome that terminates has the complement of its `ended` number."""
    pairs: list[int] = []  # state, action and the end of its outcomes, for each pair in turn
    arrivals: list[int] = []
    chances: list[float] = []
    rewards: list[float] = []
    number, state, action = 0, None, None
    try:
        for number, state in queue:
            action = None
            for action in actions_of(state):
                for outcome in islice(step(state, action), MOST_OF_ONE):
                    if len(outcome) == 3:
                        chance, arrival, reward = outcome
                        terminated = False
                    else:
                        chance, arrival, reward, terminated = outcome
                    if chance:  # an impossible outcome must not lead the search astray
                        arrivals.append(~ended[arrival] if terminated else live[arrival])
                        chances.append(chance * 1.0)
                        rewards.append(reward * 1.0)
                pairs += number, action_numbers[action], len(arrivals)
            if len(arrivals) + len(pairs) > BATCH:
                break
        pair_state, pair_action, end = np.array(pairs, np.int32).reshape(-1, 3).T
        packed = (
            np.array(arrivals, np.int32),
            *(np.fromiter(x, float, len(x)) for x in (chances, rewards)),
        )
    except Exception as error:
        where = f"state {state!r}" + ("" if action is None else f", action {action!r}")
        raise BellmarkError(f"{where}: {_explain(error)}") from error
    return number + 1, (pair_state, pair_action, np.diff(end, prepend=0), *packed)


def _explain(error: Exception) -> str:
    """A failure in the user's own code is theirs to see; one here means a malformed outcome."""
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


def _runaway(limit: str, setting: str, states: list[Any]) -> BellmarkError:
    """Name the field whose values in the later states are most often new."""
    sample = states[:: len(states) // 100_000 + 1]
    fields = {f"The field {name!r}": values for name, values in fields_of(sample).items()}
    if not fields and all(isinstance(state, tuple) for state in sample):
        fields = {
            f"Item {at} of the state": values
            for at, values in enumerate(zip(*sample, strict=False))
        }
    half = len(sample) // 2

    def novelty(values: Any) -> int:
        return len(set(map(repr, values[half:])) - set(map(repr, values[:half])))

    name, values = max(
        (fields or {"The state": sample}).items(), key=lambda field: novelty(field[1])
    )
    return BellmarkError(
        f"The search passed its limit of {limit}. {name} keeps growing: it began as "
        f"{values[0]!r:.80}, and has reached {values[-1]!r:.80}. Cap or round it; or, if the "
        f"problem really is this large, raise {setting} in from_function."
    )

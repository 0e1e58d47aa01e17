"""Stopping a search that outgrows its limits, and naming the part of the state that grows."""

import dataclasses
import sys
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from bellmark.core.errors import BellmarkError
from bellmark.sources.object_labels import fields_of

MOST_STATE_BYTES = 1_000_000
MOST_BYTES, BYTES_A_STATE = 10**9, 1_000  # for all states; more where `max_states` is raised
LONGEST_GAP = 256  # states from one that is weighed to the next
SMALL = 64  # bytes of a number or a word, which many states share
SAMPLE = 10_000  # states that show which field grows
SCOUTED_MOVES, SCOUTED_STATES = 200, 20_000  # after which scouting tries no further move

Step = Callable[[Any, Any], Iterable[Any]]
ActionsOf = Callable[[Any], Iterable[Any]]


class Runaway(BellmarkError):
    """A fault of the search as a whole, and not of the state where it happened to stop."""


def runaway(limit: str, setting: str | None, states: Sequence[Any]) -> Runaway:
    name, values = _fastest_growing(states)
    larger = f"; or, if the problem really is this large, raise {setting} in from_function"
    return Runaway(
        f"The search passed its limit of {limit}. {name} keeps growing: it began as "
        f"{shown(values[0])}, and has reached {shown(values[-1])}. Cap or round it"
        f"{larger if setting else ''}."
    )


def too_many_states(max_states: int, states: Sequence[Any]) -> Runaway:
    return runaway(f"{max_states:,} states", "max_states", states)


def shown(value: object) -> str:
    """Short, even for a state that is too deep or too long for Python to print."""
    try:
        return f"{value!r:.120}"
    except (RecursionError, ValueError):
        return f"a huge {type(value).__name__}"


class Numbers(dict[Hashable, int]):
    """Numbers states as they are first looked up, and estimates their memory from a few of them."""

    def __init__(self, max_states: int) -> None:
        self.listed: list[Any] = []
        self._most = max(MOST_BYTES, BYTES_A_STATE * max_states)
        self._total, self._size, self._gap, self._next = 0, 0, 1, 0
        self._parts: dict[int, int] = {}

    def __missing__(self, state: Hashable) -> int:
        number = self[state] = len(self.listed)
        self.listed.append(state)
        if number == self._next:
            self._weigh(state)
        return number

    def _weigh(self, state: Hashable) -> None:
        parts = _parts(state)
        size = sum(parts.values())
        self._total += self._gap * sum(parts[part] for part in parts.keys() - self._parts.keys())
        if size > MOST_STATE_BYTES:
            raise runaway(f"{MOST_STATE_BYTES / 1e6:g} MB for one state", None, self.listed)
        if self._total > self._most:
            raise runaway(f"{self._most / 1e9:g} GB of states", "max_states", self.listed)
        self._gap = 1 if size > 1.25 * self._size else min(2 * self._gap, LONGEST_GAP)
        self._parts, self._size = parts, max(size, self._size)
        self._next += self._gap


def scout(step: Step, actions_of: ActionsOf, found: list[Any], max_states: int) -> None:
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
        trail, state = Numbers(max_states), root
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
            raise too_many_states(max_states, found[:1] + trail.listed)
        if (spent := spent + len(trail)) > SCOUTED_STATES:
            return


def _parts(state: object) -> dict[int, int]:
    """The bytes of each object that makes up a state, by identity."""
    parts: dict[int, int] = {}
    waiting = [state]
    while waiting:
        if id(part := waiting.pop()) in parts:
            continue
        if isinstance(part, tuple | frozenset):
            parts[id(part)] = sys.getsizeof(part)
            if not set(map(type, part)) <= {bool, int, float} or len(part) < SMALL:
                waiting += part
        elif dataclasses.is_dataclass(part):
            parts[id(part)] = sys.getsizeof(part)
            waiting += (getattr(part, x.name) for x in dataclasses.fields(part) if x.compare)
        elif (size := sys.getsizeof(part)) > SMALL:
            parts[id(part)] = size
    return parts


def _fastest_growing(states: Sequence[Any]) -> tuple[str, Sequence[Any]]:
    """The field whose values in the later states are most often new, and a sample of them."""
    size = sum(_parts(states[-1]).values()) + SMALL
    count = max(min(SAMPLE, 10 * MOST_STATE_BYTES // size), 10)
    sample = [*states[: -1 : len(states) // count + 1], states[-1]]
    fields = {f"The field {name!r}": values for name, values in fields_of(sample).items()}
    if not fields and all(isinstance(state, tuple) for state in sample):
        lengths = set(map(len, sample))
        items = enumerate(zip(*sample, strict=True)) if len(lengths) == 1 else ()
        fields = {f"Item {at} of the state": values for at, values in items}
    half = len(sample) // 2

    def novelty(values: Sequence[Any]) -> int:
        return len(set(map(_key, values[half:])) - set(map(_key, values[:half])))

    return max((fields or {"The state": sample}).items(), key=lambda field: novelty(field[1]))


def _key(value: object) -> object:
    """A field that a dataclass leaves out of its comparisons need not be hashable."""
    return hash(value) if isinstance(value, Hashable) else None

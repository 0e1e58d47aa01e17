"""Finding the states of a step function, breadth first."""

import gc
from array import array
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count, islice
from typing import Any

import numpy as np

from bellmark.core.arrays import Floats, Indices, Mask
from bellmark.core.errors import BellmarkError
from bellmark.core.progress import progress
from bellmark.sources.runaway import (
    ActionsOf,
    Numbers,
    Runaway,
    Step,
    runaway,
    scout,
    shown,
    too_many_states,
)
from bellmark.sources.user_code import describe_failure

BETWEEN_CHECKS = 10_000  # outcomes
SCOUT_AFTER, WORTH_SCOUTING = 100_000, 3  # outcomes in all, and for each state
MOST_OF_ONE = 1_000_000  # actions of a state, and outcomes of an action
FORM = "step must yield (probability, next_state, reward), or the same with terminated last"
NO_OUTCOME = (
    "step gave no outcome. To forbid the action, make `actions` a function that leaves it out; to "
    "end the episode here, name it `terminal`."
)
ENDLESS = (
    f"step gave more than {MOST_OF_ONE:,} outcomes. If they have no end, stop where the chance "
    "that remains is tiny, and give it to the last one."
)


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


def search(
    step: Step,
    actions_of: ActionsOf,
    roots: Iterable[Hashable],
    max_states: int,
    max_transitions: int,
) -> Found:
    found, scouted = _Search(max_states), False
    live, ended = found.live, found.ended
    for root in roots:
        live[root]
    with _without_collection(), progress("Finding states") as report:
        for transitions in found.expand(step, actions_of):
            if len(live) + len(ended) > max_states:
                raise too_many_states(max_states, live.listed + ended.listed)
            if transitions > max_transitions:
                raise runaway(f"{max_transitions:,} transitions", "max_transitions", live.listed)
            if not scouted and transitions > max(SCOUT_AFTER, WORTH_SCOUTING * len(live)):
                scouted = True
                scout(step, actions_of, live.listed, max_states)
            report(len(live))
            gc.collect(0)
    return found.result()


class _Search:
    def __init__(self, max_states: int) -> None:
        self.live, self.ended = Numbers(max_states), Numbers(max_states)
        self.actions: dict[Hashable, int] = defaultdict(count().__next__)
        self.pairs = array("i")  # state, action and the end of its outcomes, for each in turn
        self.arrivals = array("i")  # one that terminates is the complement of its `ended` number
        self.chances, self.rewards = array("d"), array("d")

    def expand(self, step: Step, actions_of: ActionsOf) -> Iterator[int]:
        """Search on from every live state. It pauses now and then, with the outcomes so far."""
        live, ended, actions, pairs = self.live, self.ended, self.actions, self.pairs
        arrivals, chances, rewards = self.arrivals, self.chances, self.rewards
        state = action = None
        size = pause = 0
        try:
            for number, state in enumerate(live.listed):
                action = None
                for action in actions_of(state):
                    for outcome in islice(step(state, action), MOST_OF_ONE + 1):
                        if len(outcome) == 3:
                            chance, arrival, reward = outcome
                            terminated = False
                        else:
                            chance, arrival, reward, terminated = outcome
                        if chance:  # an impossible outcome must not lead the search astray
                            arrivals.append(~ended[arrival] if terminated else live[arrival])
                            chances.append(chance)
                            rewards.append(reward)
                    before, size = size, len(arrivals)
                    if not 0 < size - before <= MOST_OF_ONE:
                        raise BellmarkError(NO_OUTCOME if size == before else ENDLESS)
                    pairs.fromlist([number, actions[action], size])
                    if size > pause:
                        pause = size + BETWEEN_CHECKS
                        yield size
        except Runaway:
            raise
        except Exception as error:
            where = f"state {shown(state)}" + (action is not None) * f", action {shown(action)}"
            raise BellmarkError(f"{where}: {_explain(error)}") from error
        yield size

    def result(self) -> Found:
        state, action, end = np.asarray(self.pairs).reshape(-1, 3).T
        arrival = np.asarray(self.arrivals)
        terminated = arrival < 0
        last = np.array([self.live[item] for item in self.ended.listed], np.int32)
        arrival[terminated] = last[~arrival[terminated]]
        return Found(
            states=self.live.listed,
            actions=list(self.actions),
            pair_state=state,
            pair_action=action,
            pair_size=np.diff(end, prepend=0),
            next_state=arrival,
            probability=np.asarray(self.chances),
            reward=np.asarray(self.rewards),
            terminated=terminated,
        )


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

"""A policy's behaviour, told as one short route or loop in the user's labels."""

import heapq
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from bellmark.auditing.task import Task
from bellmark.core.arrays import Floats, Mask
from bellmark.core.plain import plain

LONGEST_WALK = 3_000
MOST_SEARCHED = 20_000
MOST_LISTED = 50
MOST_TOLD = 6


class Step(NamedTuple):
    state: str
    action: str
    reward: float
    next_state: str
    probability: float


@dataclass(frozen=True)
class Route:
    """Where there is chance, it is one likely way for the episode to go."""

    start: str
    steps: tuple[Step, ...]
    loop_from: int | None  # the steps from this one on repeat
    fate: str  # "loops", "ends", "meets the deadline" or "goes on"

    @property
    def loop(self) -> tuple[Step, ...]:
        return () if self.loop_from is None else self.steps[self.loop_from :]

    def __str__(self) -> str:
        lead = self.steps[: self.loop_from]
        parts = [_runs(lead)] if lead else []
        if self.loop:
            parts.append(f"{'then ' * bool(lead)}{_lap(self.loop)}, over and over")
        elif self.fate == "goes on":
            parts.append("and so on")
        elif self.steps:
            verb = "ending" if self.fate == "ends" else "meeting the deadline"
            parts.append(f"{verb} at ({self.steps[-1].next_state}) for {self.steps[-1].reward:+g}")
        likely = ", by likely steps" * any(step.probability < 1 for step in self.steps)
        return f"from ({self.start}){likely}: {', '.join(parts) or 'it is over at once'}"

    @property
    def sentence(self) -> str:
        return f"F{str(self)[1:]}."

    def to_dict(self) -> dict[str, Any]:
        listed = [step._asdict() for step in self.steps[:MOST_LISTED]]
        return plain(vars(self) | {"steps": listed, "length": len(self.steps), "text": str(self)})


def _runs(steps: Sequence[Step]) -> str:
    runs = [(action, len(list(run))) for action, run in groupby(step.action for step in steps)]
    told = [action + f" (x{count:,})" * (count > 1) for action, count in runs[:MOST_TOLD]]
    rest = sum(count for _, count in runs[MOST_TOLD:])
    return ", ".join(told + [f"{rest:,} more step{'s' * (rest > 1)}"] * bool(rest))


def _lap(steps: Sequence[Step]) -> str:
    if len(steps) > 4:
        total = sum(step.reward for step in steps)
        return f"a lap of {len(steps):,} steps from ({steps[0].state}) for {total:+g} in all"
    return " and ".join(f"{step.action} at ({step.state}) for {step.reward:+g}" for step in steps)


def behaviour(task: Task, taken: Mask, start: int | None = None) -> Route:
    """The route to the fate that the policy most often meets."""
    start = int(np.argmax(task.mdp.start)) if start is None else start
    target = None
    if task.ends.any():
        finishing = task.finishes.any() and task.chances(taken)[start] >= 0.5
        target = task.finishes if finishing else None
    return told(task, trace(task, taken, start, target), start, task.mdp.rewards)


def trace(
    task: Task, taken: Mask, start: int, target: Mask | None = None, allowed: Mask | None = None
) -> list[int]:
    """The outcomes of a route: each time the likeliest, until the end or a state recurs.

    If that misses the `target` outcomes, the likeliest way to one by `allowed` pairs comes first.
    """
    route = list(_walk(task, taken, start, set()))
    if target is None or target[route].any():
        return route
    lead = _search(task, taken if allowed is None else allowed, start, target)
    if not lead:
        return route
    seen = {state % task.original.n_states for state in _owners(task, lead)}
    return [*lead, *_walk(task, taken, int(task.mdp.successor[lead[-1]]), seen)]


def told(task: Task, outcomes: list[int], start: int, rewards: Floats) -> Route:
    mdp = task.mdp
    pairs = np.searchsorted(mdp.first_outcome, outcomes, "right") - 1
    steps = tuple(
        Step(
            task.label(mdp.pair_state[pair]),
            task.action(pair),
            float(rewards[outcome]) + 0,
            task.label(mdp.next_state[outcome]),
            float(mdp.probability[outcome]),
        )
        for pair, outcome in zip(pairs, outcomes, strict=True)
    )
    loop_from = loop_start(task, outcomes)
    if loop_from is not None:
        fate = "loops"
    elif not outcomes or task.ends[outcomes[-1]]:
        fate = "ends"
    else:
        fate = "meets the deadline" if mdp.successor[outcomes[-1]] == mdp.n_states else "goes on"
    return Route(task.label(start), steps, loop_from, fate)


def loop_start(task: Task, outcomes: list[int]) -> int | None:
    """The step that the route's last one comes back to."""
    count = task.original.n_states
    if not outcomes or task.mdp.successor[outcomes[-1]] == task.mdp.n_states:
        return None
    again = np.array(_owners(task, outcomes)) % count == task.mdp.successor[outcomes[-1]] % count
    return int(np.flatnonzero(again)[-1]) if again.any() else None


def _owners(task: Task, outcomes: list[int]) -> list[int]:
    pairs = np.searchsorted(task.mdp.first_outcome, np.array(outcomes, np.int32), "right") - 1
    return task.mdp.pair_state[pairs].tolist()


def _outcomes(task: Task, allowed: Mask, state: int) -> Iterator[range]:
    mdp = task.mdp
    for pair in range(*mdp.first_pair[state : state + 2].tolist()) if state < mdp.n_states else ():
        if allowed[pair]:
            yield range(*mdp.first_outcome[pair : pair + 2].tolist())


def _walk(task: Task, taken: Mask, state: int, seen: set[int]) -> Iterator[int]:
    mdp, count = task.mdp, task.original.n_states
    while state % count not in seen and len(seen) < LONGEST_WALK:
        if (row := next(_outcomes(task, taken, state), None)) is None:
            return
        seen.add(state % count)
        outcome = row.start + int(mdp.probability[row.start : row.stop].argmax())
        yield outcome
        state = int(mdp.successor[outcome])


def _search(task: Task, allowed: Mask, start: int, target: Mask) -> list[int]:
    """Dijkstra's method on -log(probability). Empty if no target is near enough to find."""
    mdp, done = task.mdp, set[int]()
    queue: list[tuple[float, int, int, Any]] = [(0.0, -1, start, None)]
    while queue and len(done) + len(queue) < MOST_SEARCHED:
        cost, last, state, path = heapq.heappop(queue)
        if last >= 0 and target[last]:
            outcomes = []
            while path:
                outcome, path = path
                outcomes.append(outcome)
            return outcomes[::-1]
        if state not in done:
            done.add(state)
            for outcome in (each for row in _outcomes(task, allowed, state) for each in row):
                further = cost + 1e-6 - math.log(mdp.probability[outcome])
                entry = further, outcome, int(mdp.successor[outcome]), (outcome, path)
                heapq.heappush(queue, entry)
    return []

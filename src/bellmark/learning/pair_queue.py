"""A priority queue of state-action pairs, each in it at most once."""

from typing import Any

import numpy as np

from bellmark.learning.engine.part import Part
from bellmark.learning.task import Task

ENTRY = np.dtype([("priority", "f8"), ("state", "u4"), ("action", "u4")], align=True)


class PairQueue(Part):
    """A binary heap in positions 1 to `size`. A pair that is not in it has position 0."""

    def __init__(self, task: Task) -> None:
        self.heap, self.size = task.table(task.n_states * task.n_actions + 1, dtype=ENTRY), 0
        self.position = task.pair_table(dtype=np.int32)

    def push(self, state: int, action: int, priority: float) -> None:
        """Add a pair, or raise its priority."""
        hole = np.int64(self.position[state, action])
        if not hole:
            self.size += 1
            hole = np.int64(self.size)
        elif priority <= self.heap[hole].priority:
            return
        while hole > 1 and self.heap[hole // 2].priority < priority:
            hole = self.fill(hole, hole // 2)
        entry = self.heap[hole]
        entry.priority, entry.state, entry.action = priority, state, action
        self.position[state, action] = hole

    def pop(self) -> tuple[int, int]:
        state, action = self.heap[1].state, self.heap[1].action
        last, hole = self.size, 1
        self.size -= 1
        while 2 * hole < last:
            child = 2 * hole
            child += child + 1 < last and self.heap[child + 1].priority > self.heap[child].priority
            if self.heap[child].priority <= self.heap[last].priority:
                break
            hole = self.fill(hole, child)
        self.fill(hole, last)
        self.position[state, action] = 0
        return state, action

    def fill(self, hole: Any, source: Any) -> Any:
        """Move an entry into the hole, and return the hole that this leaves."""
        entry = self.heap[source]
        self.heap[hole] = entry
        self.position[entry.state, entry.action] = hole
        return source

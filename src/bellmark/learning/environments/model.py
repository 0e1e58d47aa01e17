"""Samples an MDP, in constant time a step, from alias tables."""

from collections.abc import Callable
from typing import Any

import numpy as np

from bellmark.core.arrays import Array, Floats, Indices
from bellmark.core.compiled import inline, kernel
from bellmark.learning.engine.intrinsics import wide_product
from bellmark.learning.engine.part import Part, aligned_zeros
from bellmark.learning.randomness import Random, Stream
from bellmark.learning.rows import DRAW_BITS
from bellmark.learning.task import Step, Task
from bellmark.model.mdp import MDP

# A slot holds two sides, and a draw below the first side's `threshold` takes that one.
# `landing` is twice the next state, plus 1 unless the outcome terminates: zeros end the episode.
SIDE = np.dtype([("reward", "f8"), ("landing", "u4"), ("threshold", "u4")], align=True)
_ONE = np.uint32(1)


class ModelSampler(Part):
    def __init__(self, mdp: MDP, task: Task, start: Floats) -> None:
        self.rng = Random(task.seed, Stream.ENVIRONMENT)
        self.n_actions = np.uint64(mdp.n_actions)
        width, self.first_slot, self.sides = _outcome_slots(mdp)
        self.width = np.uint64(width)
        self.start_sides = _start_slots(start)

    def reset(self) -> int:
        slots = np.uint64(len(self.start_sides) // 2)
        return np.uint32(self.draw(self.start_sides, np.uint64(0), slots).landing >> _ONE)

    def step(self, step: Step) -> None:
        self.move(step)

    def truncated(self) -> bool:
        return False

    def move(self, step: Step) -> None:
        cell = step.state * self.n_actions + step.action
        width = self.width
        if width == 1:
            side = self.sides[cell + cell]
        elif width:
            side = self.draw(self.sides, cell * width, width)
        else:
            first = np.uint64(self.first_slot[cell])
            side = self.draw(self.sides, first, self.first_slot[cell + _ONE] - first)
        reward, landing = side.reward, side.landing
        step.reward, step.next_state, step.terminated = reward, landing >> _ONE, not landing & _ONE

    def draw(self, sides: Array, first: Any, slots: Any) -> Any:
        slot, within = wide_product(self.rng.bits(), slots)
        left = first + slot << _ONE
        return sides[left + np.uint64(within >> DRAW_BITS >= sides[left].threshold)]


class NoisySampler(ModelSampler):
    """Adds Gaussian noise to rewards, and for a family each seed's own shift of their means."""

    def __init__(
        self, mdp: MDP, task: Task, start: Floats, shifts: Callable[[int], Floats]
    ) -> None:
        super().__init__(mdp, task, start)
        noise = np.zeros(mdp.n_pairs) if mdp.reward_noise is None else mdp.reward_noise
        self.noise = mdp.per_state_action(noise, 0.0)
        self.shift = task.table(
            *self.noise.shape,
            fill=(lambda number: mdp.per_state_action(shifts(number), 0.0))
            if mdp.reward_spread
            else None,
        )

    def step(self, step: Step) -> None:
        self.move(step)
        step.reward += self.shift[step.state, step.action]
        if self.noise[step.state, step.action]:
            step.reward += self.noise[step.state, step.action] * self.rng.normal()


def _outcome_slots(mdp: MDP) -> tuple[int, Indices, Array]:
    """Slots for every state and action, all of one width unless that wastes memory (width 0)."""
    sizes = mdp.per_state_action(np.diff(mdp.first_outcome), 1).ravel()
    width = int(sizes.max())
    if width * len(sizes) <= 2 * int(sizes.sum()) + 4096:
        sizes[:] = width
    else:
        width = 0
    first_slot = np.append(0, np.cumsum(sizes)).astype(np.uint32)
    cells = mdp.pair_state.astype(np.int64) * mdp.n_actions + mdp.pair_action
    landing = 2 * mdp.next_state.astype(np.uint32) + ~mdp.terminated
    outcomes = mdp.first_outcome, mdp.probability, landing, mdp.rewards
    return width, first_slot, _slots(cells, first_slot, *outcomes)


def _start_slots(start: Floats) -> Array:
    states = np.flatnonzero(start)
    ends = np.array([0, len(states)])
    outcomes = ends.astype(np.int32), start[states], 2 * states.astype(np.uint32), 0.0 * states
    return _slots(np.zeros(1, np.int64), ends.astype(np.uint32), *outcomes)


def _slots(cells: Indices, first_slot: Indices, *outcomes: Array) -> Array:
    sides = aligned_zeros((2 * int(first_slot[-1]),), SIDE)
    widest = int(np.diff(first_slot).max())
    frozen = [array.view() for array in outcomes]
    for array in frozen:
        array.flags.writeable = False  # one signature, so one compile
    _fill_slots(sides, cells, first_slot, *frozen, np.empty(widest), np.empty(widest, np.int64))
    return sides


@kernel
def _fill_slots(
    sides: Array,
    cells: Indices,
    first_slot: Indices,
    first_outcome: Indices,
    probability: Floats,
    landing: Indices,
    reward: Floats,
    mass: Floats,
    order: Indices,
) -> None:
    """Vose's method: each slot takes what is left of a light outcome, and a heavy one fills it."""
    for pair in range(len(cells)):
        base, first = np.int64(first_slot[cells[pair]]), first_outcome[pair]
        slots, size = first_slot[cells[pair] + 1] - base, first_outcome[pair + 1] - first
        light, heavy = 0, slots  # `order` holds the light ones at its front, the heavy at its back
        for slot in range(slots):
            mass[slot] = probability[first + slot] * slots if slot < size else 0.0
            if mass[slot] < 1.0:
                order[light], light = slot, light + 1
            else:
                order[heavy - 1], heavy = slot, heavy - 1
        for position in range(slots):
            slot = filler = order[position]
            heavy = max(heavy, position + 1)
            if mass[slot] < 1.0 and heavy < slots:
                filler = order[heavy]
                mass[filler] -= 1.0 - mass[slot]
                heavy += mass[filler] < 1.0
            for side, outcome in ((0, slot), (1, filler)):
                _write(
                    sides[2 * (base + slot) + side], landing, reward, first + min(outcome, size - 1)
                )
            sides[2 * (base + slot)].threshold = min(max(mass[slot], 0.0) * 2.0**32, 2.0**32 - 1)


@inline
def _write(side: Any, landing: Indices, reward: Floats, outcome: int) -> None:
    side.landing, side.reward = landing[outcome], reward[outcome]

"""Small worlds whose states lie in a line, or descend level by level."""

from typing import NamedTuple

import numpy as np

from bellmark.core.errors import check_count, check_number
from bellmark.model.mdp import MDP
from bellmark.sources.drawing import with_map
from bellmark.sources.function import from_function
from bellmark.worlds.world import Outcomes, world

SIDES = {"left": -1, "right": 1}
LONGEST = 100_000


@world("Four states in a line, with the goal at the right")
def corridor(step_reward: float = -1.0, goal_reward: float = 10.0) -> MDP:
    rewards = check_number("step_reward", step_reward), check_number("goal_reward", goal_reward)

    def step(place: int, side: str) -> Outcomes:
        after = max(place + SIDES[side], 0)
        yield 1, after, rewards[after == 3]

    mdp = from_function(step, start=0, actions=[*SIDES], terminal=3, goal=3, gamma=0.9, max_steps=6)
    return with_map(mdp, "S..G", "←→")


@world("Nineteen states and no choice, for prediction")
def random_walk(states: int = 19) -> MDP:
    """Sutton and Barto's example 7.1. Its one action makes it a problem of prediction."""
    end = check_count("states", states, 1, LONGEST) + 1

    def step(place: int, action: str) -> Outcomes:
        for after in (place - 1, place + 1):
            yield 0.5, after, (after == end) - (after == 0)

    cap = min(100 * end**2, 10**9)  # far beyond any likely walk, which takes about end²/4 steps
    return from_function(
        step, start=end // 2, actions=["walk"], terminal=[0, end], gamma=1, max_steps=cap
    )


@world("A large prize upstream, against the current")
def river_swim(states: int = 6) -> MDP:
    """The numbers of Strehl and Littman (2008)."""
    last = check_count("states", states, 2, LONGEST) - 1

    def step(place: int, side: str) -> Outcomes:
        if side == "left":
            yield 1, max(place - 1, 0), 5 * (place == 0)
        elif place == 0:
            yield from [(0.7, 0, 0), (0.3, 1, 0)]
        elif place == last:
            yield from [(0.7, last - 1, 0), (0.3, last, 10_000)]
        else:
            yield from [(0.1, place - 1, 0), (0.6, place, 0), (0.3, place + 1, 0)]

    return from_function(step, start=0, actions=[*SIDES], gamma=0.99)


@world("Noisy bad gambles that Q-learning overrates")
def maximization_bias(arms: int = 10, mean: float = -0.1, noise: float = 1.0) -> MDP:
    """Sutton and Barto's example 6.7."""
    gambles = [f"gamble {arm}" for arm in range(check_count("arms", arms, 1, LONGEST))]
    mean, noise = check_number("mean", mean), check_number("noise", noise, 0)

    def step(place: str, action: str) -> Outcomes:
        yield (1, "B", 0) if action == "left" else (1, "end", mean if place == "B" else 0)

    return from_function(
        step,
        start="A",
        actions=lambda place: [*SIDES] if place == "A" else gambles,
        terminal="end",
        reward_noise=lambda place, action: noise if place == "B" else 0,
        gamma=1,
    )


class Dive(NamedTuple):
    depth: int
    offset: int


@world("One route in a thousand pays, so dithering fails")
def deep_sea(size: int = 10, seed: int = 0) -> MDP:
    """After Osband and others (2019). `seed` settles which action swims right in each cell."""
    size = check_count("size", size, 1, 1_000)
    right = np.random.default_rng(check_count("seed", seed, 0)).integers(2, size=(size, size))

    def step(dive: Dive, action: int) -> Outcomes:
        if action == right[dive]:
            yield 1, Dive(dive.depth + 1, dive.offset + 1), (dive.offset == size - 1) - 0.01 / size
        else:
            yield 1, Dive(dive.depth + 1, max(dive.offset - 1, 0)), 0

    return from_function(
        step,
        start=Dive(0, 0),
        actions=[0, 1],
        terminal=lambda dive: dive.depth == size,
        goal=Dive(size, size),
        gamma=1,
        max_steps=size,
    )

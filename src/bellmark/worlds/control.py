"""Worlds for learners with features. The continuous ones move by `approx/dynamics.py`."""

import math
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from bellmark.core.errors import check_choice, check_count
from bellmark.model.build import DEFAULT_GAMMA
from bellmark.model.continuous import Continuous, Featured, observation_fields
from bellmark.model.labels import Labels
from bellmark.model.mdp import MDP
from bellmark.sources.function import from_function
from bellmark.worlds.chains import SIDES
from bellmark.worlds.world import Outcomes, world

JOINT_LIMIT = math.pi / 2


@world("Continuous: balance a pole on a cart")
def cart_pole() -> Continuous:
    reach = {"position": 2.4, "velocity": 3.0, "angle": 0.21, "angular_velocity": 3.0}
    return _world("cart-pole", _either_way(reach), ["left", "right"], max_steps=500)


@world("Continuous: rock a weak car up a hill")
def mountain_car() -> Continuous:
    ranges = {"position": (-1.2, 0.6), "velocity": (-0.07, 0.07)}
    return _world("mountain-car", ranges, ["left", "coast", "right"], max_steps=200, has_goal=True)


@world("Continuous, with a real torque: swing up and stay")
def pendulum() -> Continuous:
    ranges = _either_way({"cos": 1.0, "sin": 1.0, "angular_velocity": 8.0})
    torque = np.array([[-2.0], [2.0]])
    return _world("pendulum", ranges, ["torque"], max_steps=200, action_bounds=torque)


@world("Continuous: six joints reach for a target")
def arm(actions: str = "continuous", joints: int = 6) -> Continuous:
    """A flat arm of length 1. A discrete action turns one joint, and a real one turns them all."""
    names = [f"joint_{number}" for number in range(check_count("joints", joints, 1, 32))]
    reach = dict.fromkeys(names, JOINT_LIMIT) | {"target_x": 1.0, "target_y": 1.0}
    ranges = _either_way(reach | {"offset_x": 0.25, "offset_y": 0.25})
    if check_choice("actions", actions, ("continuous", "discrete")) == "discrete":
        turns = [f"{name}_{side}" for side in SIDES for name in names]
        return _world("arm", ranges, turns, max_steps=100, has_goal=True)
    speeds = np.outer([-1.0, 1.0], np.ones(len(names)))
    return _world("arm", ranges, names, max_steps=100, has_goal=True, action_bounds=speeds)


@world("States that look alike need a stochastic policy")
def short_corridor() -> MDP:
    """Sutton and Barto's example 13.1. The middle cell swaps the actions, and all look alike."""

    def step(place: int, side: str) -> Outcomes:
        yield 1, max(place + SIDES[side] * (-1 if place == 1 else 1), 0), -1

    mdp = from_function(
        step, start=0, actions=[*SIDES], terminal=3, goal=3, gamma=1, max_steps=1000
    )
    return _seen_as(mdp, features=np.ones((mdp.n_states, 1)))


@world("Off-policy learning with features diverges")
def baird() -> MDP:
    """Sutton and Barto's figure 11.1. Nothing pays, so every true value is 0.

    Each dashed line is an action of its own, so random play takes the solid one with chance 1/7.
    """
    lines = {f"dashed_{upper}": upper for upper in range(1, 7)} | {"solid": 7}

    def step(state: int, line: str) -> Outcomes:
        yield 1, lines[line], 0

    mdp = from_function(step, start=[*range(1, 8)], actions=[*lines], gamma=0.99, max_steps=1000)
    features = np.c_[2 * np.eye(7), np.ones(7)]
    features[6, 6:] = 1, 2
    weights = np.array([1.0, 1, 1, 1, 1, 1, 10, 1])
    return _seen_as(mdp, features=features, first_weights=weights, epsilon=1.0)


def _seen_as(mdp: MDP, **seen: Any) -> Featured:
    return Featured(**{field.name: getattr(mdp, field.name) for field in fields(mdp)}, **seen)


def _either_way(reach: Mapping[str, float]) -> dict[str, tuple[float, float]]:
    return {name: (-far, far) for name, far in reach.items()}


def _world(
    name: str, ranges: Mapping[str, tuple[float, float]], actions: list[str], **rest: Any
) -> Continuous:
    return Continuous(
        name=name,
        dynamics=name,
        states=observation_fields(list(ranges)),
        actions=Labels.named("action", actions),
        bounds=np.array(list(ranges.values())).T,
        gamma=DEFAULT_GAMMA,
        **rest,
    )

"""Worlds whose states lie in a line."""

import numpy as np

from bellmark.model.mdp import MDP
from bellmark.sources.arrays import from_arrays


def corridor(step_reward: float = -1.0, goal_reward: float = 10.0) -> MDP:
    P = [np.eye(4)[[0, 0, 1, 3]], np.eye(4)[[1, 2, 3, 3]]]
    R = np.full((4, 2), float(step_reward))
    R[2, 1] = goal_reward
    return from_arrays(
        P, R, start=0, terminal=3, goal=3, gamma=0.9, max_steps=6, actions=["left", "right"]
    )

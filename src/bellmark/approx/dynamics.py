"""Worlds that compile with the training. Each method is for one environment.

Cart-pole, mountain car and pendulum follow the equations of Gymnasium's CartPole-v1,
MountainCar-v0 and Pendulum-v1.
"""

import math
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax.scipy.special import ndtri

from bellmark.model.continuous import Continuous
from bellmark.model.mdp import MDP
from bellmark.worlds.control import JOINT_LIMIT


class Outcome(NamedTuple):
    state: Any
    reward: Any
    terminated: Any
    success: Any = False


class Dynamics:
    start_draws: int  # the numbers from (0, 1) that `start` takes
    step_draws = 0

    def __init__(self, problem: Any) -> None:
        pass

    def start(self, draws: Any) -> Any:
        raise NotImplementedError

    def step(self, state: Any, action: Any, draws: Any) -> Outcome:
        raise NotImplementedError

    def observe(self, state: Any) -> Any:
        return state


class CartPole(Dynamics):
    start_draws = 4

    def start(self, draws: Any) -> Any:
        return 0.1 * draws - 0.05

    def step(self, state: Any, action: Any, draws: Any) -> Outcome:
        _, velocity, angle, spin = state
        pole, total, half_length, gravity, interval = 0.1, 1.1, 0.5, 9.8, 0.02
        sin, cos, force = jnp.sin(angle), jnp.cos(angle), 20.0 * action - 10.0
        push = (force + pole * half_length * spin**2 * sin) / total
        turning = (gravity * sin - cos * push) / (half_length * (4 / 3 - pole * cos**2 / total))
        speeding = push - pole * half_length * turning * cos / total
        after = state + interval * jnp.stack([velocity, speeding, spin, turning])
        return Outcome(after, 1.0, (abs(after[0]) > 2.4) | (abs(after[2]) > math.radians(12)))


class MountainCar(Dynamics):
    start_draws = 1

    def start(self, draws: Any) -> Any:
        return jnp.append(0.2 * draws - 0.6, 0.0)

    def step(self, state: Any, action: Any, draws: Any) -> Outcome:
        position, velocity = state
        velocity += 0.001 * (action - 1) - 0.0025 * jnp.cos(3 * position)
        velocity = jnp.clip(velocity, -0.07, 0.07)
        position = jnp.clip(position + velocity, -1.2, 0.6)
        velocity = jnp.where((position <= -1.2) & (velocity < 0), 0, velocity)
        arrived = (position >= 0.5) & (velocity >= 0)
        return Outcome(jnp.stack([position, velocity]), -1.0, arrived, arrived)


class Pendulum(Dynamics):
    start_draws = 2

    def start(self, draws: Any) -> Any:
        return (2 * draws - 1) * jnp.array([math.pi, 1.0])

    def step(self, state: Any, action: Any, draws: Any) -> Outcome:
        (angle, spin), torque, interval = state, action[0], 0.05
        from_top = (angle + math.pi) % (2 * math.pi) - math.pi
        cost = from_top**2 + 0.1 * spin**2 + 0.001 * torque**2
        spin = jnp.clip(spin + (15 * jnp.sin(angle) + 3 * torque) * interval, -8, 8)
        return Outcome(jnp.stack([angle + spin * interval, spin]), -cost, False)

    def observe(self, state: Any) -> Any:
        return jnp.stack([jnp.cos(state[0]), jnp.sin(state[0]), state[1]])


class Arm(Dynamics):
    """The state is the joints' angles, then the target, which is the tip of a random pose."""

    TURN, NEAR, START_BEND, TARGET_BEND = 0.1, 0.05, 0.5, 1.0

    def __init__(self, problem: Continuous) -> None:
        self._joints = len(problem.states.columns) - 4
        self._discrete, self.start_draws = problem.action_bounds is None, 2 * self._joints

    def start(self, draws: Any) -> Any:
        pose, other = (2 * draws - 1).reshape(2, -1)
        return jnp.append(self.START_BEND * pose, self._tip(self.TARGET_BEND * other))

    def step(self, state: Any, action: Any, draws: Any) -> Outcome:
        if self._discrete:
            side, joint = jnp.divmod(action, self._joints)
            action = (1 - 2 * side) * (jnp.arange(self._joints) == joint)
        angles = jnp.clip(state[:-2] + self.TURN * action, -JOINT_LIMIT, JOINT_LIMIT)
        distance = jnp.linalg.norm(state[-2:] - self._tip(angles))
        reached = distance < self.NEAR
        return Outcome(jnp.append(angles, state[-2:]), reached - distance, reached, reached)

    def observe(self, state: Any) -> Any:
        return jnp.append(state, state[-2:] - self._tip(state[:-2]))

    @staticmethod
    def _tip(angles: Any) -> Any:
        headings = jnp.cumsum(angles)
        return jnp.stack([jnp.cos(headings).mean(), jnp.sin(headings).mean()])


class Tables(NamedTuple):
    """A model's arrays. They are arguments of the compiled code, and not part of it."""

    start: Any  # (S,) cumulative
    pair: Any  # (S, A) -1 where forbidden
    first_outcome: Any
    chance: Any  # (outcomes,) cumulative within each pair
    next_state: Any
    terminated: Any
    reward: Any
    noise: Any  # (pairs,) or None

    @classmethod
    def of(cls, mdp: MDP) -> "Tables":
        total, start = np.cumsum(mdp.probability), np.cumsum(mdp.start)
        before = mdp.per_outcome(np.append(0, total)[mdp.first_outcome[:-1]])
        return cls(
            (start / start[-1]).astype(np.float32),
            mdp.per_state_action(np.arange(mdp.n_pairs, dtype=np.int32), -1),
            mdp.first_outcome,
            (total - before).astype(np.float32),
            mdp.next_state,
            mdp.terminated,
            mdp.rewards.astype(np.float32),
            None if mdp.reward_noise is None else mdp.reward_noise.astype(np.float32),
        )


class Model(Dynamics):
    """Samples a finite problem."""

    start_draws, step_draws = 1, 2

    def __init__(self, problem: MDP, tables: Any = None) -> None:
        self._tables = tables
        self._starts = np.flatnonzero(problem.start)
        self._halvings = int(np.diff(problem.first_outcome).max() - 1).bit_length()

    def start(self, draws: Any) -> Any:
        first, last = self._starts[[0, -1]].astype(np.int32)
        return _search(self._tables.start, draws[0], first, last, int(last - first).bit_length())

    def step(self, state: Any, action: Any, draws: Any) -> Outcome:
        tables = self._tables
        pair = tables.pair[state, action]
        first, last = tables.first_outcome[pair], tables.first_outcome[pair + 1] - 1
        outcome = _search(tables.chance, draws[0], first, last, self._halvings)
        reward, over = tables.reward[outcome], pair < 0  # an episode may begin at its end
        if tables.noise is not None:
            reward += tables.noise[pair] * ndtri(draws[1])
        after = jnp.where(over, state, tables.next_state[outcome])
        return Outcome(after, jnp.where(over, 0, reward), tables.terminated[outcome] | over)

    def observe(self, state: Any) -> Any:
        allowed = self._tables.pair[state] >= 0
        return jnp.append(state, allowed | ~allowed.any()).astype(jnp.float32)


def _search(cumulative: Any, draw: Any, first: Any, last: Any, halvings: int) -> Any:
    """The first place from `first` to `last` where the cumulative chance exceeds the draw."""
    for _ in range(halvings):
        middle = first + (last - first) // 2
        beyond = (cumulative[middle] <= draw) & (middle < last)
        first, last = jnp.where(beyond, middle + 1, first), jnp.where(beyond, last, middle)
    return jnp.asarray(first)


DYNAMICS: dict[str, type[Dynamics]] = {
    "cart-pole": CartPole,
    "mountain-car": MountainCar,
    "pendulum": Pendulum,
    "arm": Arm,
}


def dynamics_of(problem: Any, tables: Tables | None = None) -> Dynamics:
    return (
        Model(problem, tables) if isinstance(problem, MDP) else DYNAMICS[problem.dynamics](problem)
    )

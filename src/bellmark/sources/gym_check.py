"""Checking an environment's table against its real steps."""

import math
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from bellmark.core.arrays import Floats
from bellmark.core.progress import note
from bellmark.model.choose import normalised_start
from bellmark.model.mdp import MDP
from bellmark.sources.gym_spaces import Numbering

QUICK_STEPS, THOROUGH_STEPS = 300, 20_000
RESETS = 2_000
EPISODE_STEPS = 500
SLOW_SECONDS = 3.0  # a slow environment gets fewer steps
SURPRISE = 30.0  # a true table gives a count this unlikely with a chance under exp(-30)

Outcome = tuple[int, float, bool]  # next state, reward, terminated


class NoModel(Exception):
    """The environment has no table that can be trusted. The message says why."""


def start_of(env: Any, numbering: Numbering) -> Floats:
    """The start distribution that the environment states, or else the one that it shows."""
    count = len(numbering.labels)
    stated = getattr(env, "initial_state_distrib", getattr(env, "isd", None))
    if stated is not None and np.shape(stated) == (count,):
        return normalised_start(np.array(stated, float))
    env.reset(seed=0)
    seen = np.bincount([numbering.number(env.reset()[0]) for _ in range(RESETS)], minlength=count)
    if np.count_nonzero(seen) > 1:
        note(
            f"The start is estimated from {RESETS:,} resets, so the start value is approximate. "
            "To make it exact, give the environment an initial_state_distrib."
        )
    return seen / RESETS


def check_steps(env: Any, mdp: MDP, numbering: Numbering, *, thorough: bool) -> None:
    """Raise NoModel if `env` does what the table rules out, or too often what it makes rare."""
    seen: dict[tuple[int, int], Counter[Outcome]] = defaultdict(Counter)
    deadline = time.monotonic() + SLOW_SECONDS
    for state, action, outcome in _steps(env, mdp, numbering, thorough):
        seen[state, action][outcome] += 1
        if time.monotonic() > deadline:
            break
    pooled: dict[tuple[int, float], list[int]] = defaultdict(lambda: [0, 0])
    for (state, action), counts in seen.items():
        pair = mdp.first_pair[state] + action
        for rank, (chance, hits) in enumerate(_matched(mdp, pair, counts)):
            if _surprise(hits, counts.total(), chance) > SURPRISE:
                raise _contradiction(mdp, pair, "have other probabilities than")
            pooled[rank, chance][0] += hits
            pooled[rank, chance][1] += counts.total()
    if any(_surprise(hits, tries, key[1]) > SURPRISE for key, (hits, tries) in pooled.items()):
        raise NoModel("Real steps have other probabilities than the environment's table says.")


def _steps(
    env: Any, mdp: MDP, numbering: Numbering, thorough: bool
) -> Iterator[tuple[int, int, Outcome]]:
    """Random episodes. Then, where the state is the attribute `s`, a step from every pair."""
    first_action, terminal = int(env.action_space.start), mdp.terminal
    moves = np.random.default_rng(0).integers(mdp.n_actions, size=THOROUGH_STEPS)
    env.reset(seed=0)

    def step(action: int) -> tuple[Outcome, bool]:
        observation, reward, terminated, truncated, _ = env.step(first_action + action)
        arrival = numbering.number(observation)
        ends = bool(terminated or terminal[arrival])
        return (arrival, float(reward), ends), ends or bool(truncated)

    ended, starts, exposes_state = True, [], True
    for count, action in enumerate(moves[: None if thorough else QUICK_STEPS].tolist()):
        if ended or count % EPISODE_STEPS == 0:
            starts.append(state := numbering.number(env.reset()[0]))
        if not (ended := bool(terminal[state])):
            exposes_state &= np.array_equal(getattr(env, "s", ()), mdp.states[state])
            outcome, ended = step(action)
            yield state, action, outcome
            state = outcome[0]
    for state, hits in Counter(starts).items():
        if _surprise(hits, len(starts), mdp.start[state]) > SURPRISE:
            raise NoModel("Real episodes start otherwise than the environment says.")
    if thorough and exposes_state:
        for state, action in zip(mdp.pair_state.tolist(), mdp.pair_action.tolist(), strict=True):
            env.reset()
            env.s = mdp.states[state]
            yield state, action, step(action)[0]


def _matched(mdp: MDP, pair: int, counts: Counter[Outcome]) -> list[tuple[float, int]]:
    """The probability of each distinct outcome of a pair, and how often it was seen."""
    chances: dict[Outcome, float] = defaultdict(float)
    for at in range(mdp.first_outcome[pair], mdp.first_outcome[pair + 1]):
        reward = mdp.pair_reward[pair] if mdp.outcome_reward is None else mdp.outcome_reward[at]
        outcome = int(mdp.next_state[at]), float(reward), bool(mdp.successor[at] == mdp.n_states)
        chances[outcome] += mdp.probability[at]
    hits = dict.fromkeys(chances, 0)
    for (arrival, paid, ends), count in counts.items():
        same = [
            outcome
            for outcome in chances
            if outcome[::2] == (arrival, ends) and math.isclose(outcome[1], paid, rel_tol=1e-6)
        ]
        if not same:
            went = f"went to {mdp.states.text(arrival)!r} for {paid:g}{' and ended' * ends}, unlike"
            raise _contradiction(mdp, pair, went + " what")
        hits[min(same, key=lambda outcome: abs(outcome[1] - paid))] += count
    return [(chances[outcome], hits[outcome]) for outcome in chances]


def _contradiction(mdp: MDP, pair: int, how: str) -> NoModel:
    return NoModel(f"Real steps from {mdp.describe_pair(pair)} {how} the environment's table says.")


def _surprise(hits: int, tries: int, chance: float) -> float:
    """Chernoff's exponent: a count so far from its mean has a chance under exp(-surprise)."""
    sides = ((hits, chance), (tries - hits, 1 - chance))
    return sum(seen * math.log(seen / tries / max(odds, 1e-300)) for seen, odds in sides if seen)

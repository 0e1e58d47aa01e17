"""Models from a Python function that lists the outcomes of an action."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from itertools import islice
from typing import Any

import numpy as np

from bellmark.core.arrays import Floats
from bellmark.core.errors import BellmarkError, check_count, check_number
from bellmark.model.build import MOST_OUTCOMES, Transitions, build_mdp
from bellmark.model.choose import start_distribution, state_mask
from bellmark.model.mdp import MDP
from bellmark.sources.object_labels import object_labels
from bellmark.sources.search import MOST_OF_ONE, Found, search


def from_function(
    step: Callable[[Any, Any], Iterable[Any]],
    *,
    start: object,
    actions: Iterable[Hashable] | Callable[[Any], Iterable[Hashable]],
    terminal: object = None,
    goal: object = None,
    gamma: float | None = None,
    max_steps: int | None = None,
    horizon: int | None = None,
    states: Iterable[Hashable] = (),
    reward_noise: float | Callable[[Any, Any], float] | None = None,
    reward_spread: float = 0.0,
    max_states: int = 1_000_000,
    max_transitions: int = 50_000_000,
) -> MDP:
    """A model of every state that can be reached from `start`, or from the further `states`.

    `step(state, action)` yields `(probability, next_state, reward)`, or the same with `terminated`
    last. `actions` is a list or a function of the state; a state with none is terminal. `start` is
    a state, a list of states, or a mapping from states to probabilities. `terminal` and `goal` are
    a state, a list of states, or a test of the state. States that are made of numbers ascend.
    """
    if not callable(step):
        raise BellmarkError(f"step must be a function of a state and an action, not {step!r}.")
    limit = check_count("max_states", max_states, 1, MOST_OUTCOMES)
    if not np.iterable(states):
        raise BellmarkError(f"states must list further states to search from, not be {states!r}.")
    starts = _listed("start", start, limit)
    if not starts:
        raise BellmarkError("start must name at least one state.")
    ends = (
        terminal
        if callable(terminal) or terminal is None
        else set(_listed("terminal", terminal, limit)).__contains__
    )
    found = search(
        step,
        _actions_of(actions, ends),
        starts + _listed("states", list(islice(states, limit + 1)), limit),
        limit,
        check_count("max_transitions", max_transitions, 1, MOST_OUTCOMES),
    )
    if not found.actions:
        raise BellmarkError(f"The start, {starts[0]!r}, is terminal or has no actions.")
    state_labels, state_number = object_labels("state", found.states, sort=True)
    action_labels, action_number = object_labels("action", found.actions, sort=_varies(actions))
    noise = _noise(found, reward_noise)
    transitions = Transitions.from_rows(
        np.repeat(state_number[found.pair_state], found.pair_size),
        np.repeat(action_number[found.pair_action], found.pair_size),
        state_number[found.next_state],
        found.probability,
        found.reward,
        found.terminated,
        reward_noise=None if noise is None else np.repeat(noise, found.pair_size),
    )
    return build_mdp(
        transitions,
        state_labels,
        action_labels,
        start=start_distribution(
            state_labels,
            start if isinstance(start, Mapping) else dict.fromkeys(starts, 1 / len(set(starts))),
        ),
        terminal=np.bincount(transitions.pair_state, minlength=len(state_labels)) == 0,
        goal=state_mask(state_labels, "goal", goal),
        gamma=gamma,
        max_steps=max_steps,
        horizon=horizon,
        reward_spread=reward_spread,
        name=getattr(step, "__name__", "function").strip("<>"),
    )


def _listed(name: str, given: Any, limit: int) -> list[Any]:
    several = isinstance(given, list | set | range | Mapping)
    items = list(islice(given, limit + 1)) if several else [given]
    if len(items) > limit:
        raise BellmarkError(f"{name} lists more than the limit of {limit:,} states, max_states.")
    try:
        set(items)
    except TypeError as error:
        raise BellmarkError(
            f"{name}: {error}. Use tuples, named tuples or frozen dataclasses for states."
        ) from None
    return items


def _varies(actions: object) -> bool:
    return not np.iterable(actions)  # an Enum's class is callable, but also a list


def _actions_of(actions: Any, ends: Any) -> Callable[[Any], Iterable[Any]]:
    if isinstance(actions, str | Mapping) or (_varies(actions) and not callable(actions)):
        raise BellmarkError(f"actions must be a list or a function of the state, not {actions!r}.")
    fixed = None if _varies(actions) else list(islice(actions, MOST_OF_ONE + 1))

    def actions_of(state: Any) -> Iterable[Any]:
        if ends is not None and ends(state):
            return ()
        allowed = list(islice(actions(state), MOST_OF_ONE + 1)) if fixed is None else fixed
        if len(allowed) > MOST_OF_ONE:
            raise BellmarkError(f"A state can have at most {MOST_OF_ONE:,} actions.")
        return allowed

    return actions_of


def _noise(found: Found, noise: Any) -> Floats | None:
    if noise is None:
        return None
    if not callable(noise):
        return np.full(len(found.pair_state), check_number("reward_noise", noise, 0))
    pairs = zip(found.pair_state.tolist(), found.pair_action.tolist(), strict=True)
    sizes = (noise(found.states[state], found.actions[action]) for state, action in pairs)
    return np.array([check_number("reward_noise", size, 0) for size in sizes])

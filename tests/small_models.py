"""Tiny models for tests, written as lines of `state action next_state probability reward`."""

import numpy as np

from bellmark.model.build import Transitions, build_mdp
from bellmark.model.labels import Labels


def model(text, *, goal=None, **settings):
    """Lines are split by `;` or newlines. The first state is the start, and END is terminal."""
    rows = [line.split() for line in text.replace(";", "\n").strip().splitlines()]
    state, action, next_state, probability, reward = zip(*rows, strict=True)
    states, actions = list(dict.fromkeys(state + next_state)), list(dict.fromkeys(action))
    transitions = Transitions.from_rows(
        np.array([states.index(name) for name in state]),
        np.array([actions.index(name) for name in action]),
        np.array([states.index(name) for name in next_state]),
        np.array(probability, float),
        np.array(reward, float),
    )
    return build_mdp(
        transitions,
        Labels.named("state", states),
        Labels.named("action", actions),
        start=np.eye(len(states))[0],
        terminal=np.array([name.startswith("END") for name in states]),
        goal=None if goal is None else np.array(states) == goal,
        **settings,
    )

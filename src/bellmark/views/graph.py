"""Where the states and moves of a small model go in a drawing, for figures and for pages."""

from typing import NamedTuple

import numpy as np

from bellmark.core.arrays import Floats, Mask
from bellmark.model.mdp import MDP
from bellmark.views.characters import printable

MOST_STATES = 30
MOST_EDGES = 60
MOST_IN_LINE = 4


class Edge(NamedTuple):
    """The moves from one state to another."""

    source: int
    target: int
    text: str  # the actions, a line each, each with its chance unless that is 1
    chance: float  # the largest among them
    actions: list[int]
    chosen: bool  # the policy takes one of them


class Graph(NamedTuple):
    places: Floats  # (S, 2) from -1 to 1, with y downward
    edges: list[Edge]
    left_out: int  # edges that would crowd it: those off the policy, and then the least likely


def transition_graph(mdp: MDP, chosen: Mask) -> Graph:
    """The graph with the (S, A) `chosen` actions marked, for up to `MOST_STATES` states."""
    chances = np.zeros((mdp.n_states, mdp.n_states, mdp.n_actions))
    state, action = mdp.per_outcome(mdp.pair_state), mdp.per_outcome(mdp.pair_action)
    np.add.at(chances, (state, mdp.next_state, action), mdp.probability)
    edges = [
        _edge(mdp, source, target, chances[source, target], chosen[source])
        for source, target in np.argwhere(chances.any(axis=2)).tolist()
    ]
    kept = edges
    if len(edges) > MOST_EDGES:
        taken = (edge for edge in edges if edge.chosen)
        kept = sorted(taken, key=lambda edge: -edge.chance)[:MOST_EDGES]
    return Graph(_places(mdp.n_states, edges), kept, len(edges) - len(kept))


def _edge(mdp: MDP, source: int, target: int, chances: Floats, chosen: Mask) -> Edge:
    actions = np.flatnonzero(chances)
    names = [
        mdp.actions.text(action) + f" {chances[action]:.2g}" * bool(chances[action] < 1 - 1e-9)
        for action in actions[:2]
    ]
    is_chosen = bool(chosen[actions].any())
    chance = chances[chosen].max() if is_chosen else chances.max()
    text = "\n".join(map(printable, names)) + " …" * (len(actions) > 2)
    return Edge(source, target, text, float(chance), actions.tolist(), is_chosen)


def _places(count: int, edges: list[Edge]) -> Floats:
    """A short chain lies on a line, and anything else on a circle."""
    if count <= MOST_IN_LINE and all(abs(edge.source - edge.target) <= 1 for edge in edges):
        return np.column_stack([np.linspace(-1, 1, count) * (count > 1), np.zeros(count)])
    angles = 2 * np.pi * np.arange(count) / count
    return -np.column_stack([np.cos(angles), np.sin(angles)])

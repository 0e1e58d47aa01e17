"""The transition graph of a small model."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import FancyArrowPatch

from bellmark.core.arrays import Floats
from bellmark.model.mdp import MDP
from bellmark.views.figures.base import BLUE, INK, MUTED, PAPER, label, literal
from bellmark.views.graph import Edge, Graph

MOST_LABELLED = 16  # edges
BEND = -0.18


def draw_graph(ax: Axes, mdp: MDP, graph: Graph, title: str) -> None:
    """States, and arrows for the moves between them: the policy's in blue, wider when likelier."""
    count, places = mdp.n_states, graph.places * [1.5, -1]
    radius = min(13, 170 / count)  # points
    for edge in graph.edges:
        (x, y), outward = _arrow(ax, edge, places, radius)
        if len(graph.edges) <= MOST_LABELLED:
            across, up = np.digitize(outward, (-0.45, 0.45))
            text = "\n".join(literal(name, 16) for name in edge.text.split("\n"))
            ha, va = ("right", "center", "left")[across], ("top", "center", "bottom")[up]
            ax.text(x, y, text, size=7.5, ha=ha, va=va, color=INK if edge.chosen else MUTED)
    for marker, states in ("o", ~mdp.terminal), ("s", mdp.terminal):
        widths = np.where(mdp.start[states] > 0, 2.2, 0.8)
        x, y = places[states].T
        ax.scatter(x, y, s=(2 * radius) ** 2, c=PAPER, marker=marker, ec=INK, lw=widths)
    for state, (x, y) in enumerate(places):
        text = literal(mdp.states.text(state), 14)
        plate = {"fc": PAPER, "ec": "none", "pad": 0.3, "alpha": float(len(text) > 3)}
        ax.text(x, y, text, size=min(9, radius + 1), ha="center", va="center", bbox=plate)
    label(ax, title + f" ({graph.left_out:,} arrows left out)" * bool(graph.left_out))
    ax.set(xlim=(-2.05, 2.05), ylim=(-1.45, 1.45), aspect="equal")
    ax.set_axis_off()


def _arrow(ax: Axes, edge: Edge, places: Floats, radius: float) -> tuple[Floats, Floats]:
    """Draw an edge. Return the place for its label, and the direction away from it."""
    start, end = places[edge.source], places[edge.target]
    bend, shrink = BEND, radius + 1
    if edge.source == edge.target:
        outward = start / np.hypot(*start) if places[:, 1].any() else np.array([0.0, 1.0])
        size = radius / 80
        aside, foot = np.array([outward[1], -outward[0]]) * size / 2, start + outward * size
        start, end, bend, shrink = foot + aside, foot - aside, 2.2, 0
    arrow = FancyArrowPatch(
        tuple(start),
        tuple(end),
        connectionstyle=f"arc3,rad={bend}",
        arrowstyle="-|>",
        mutation_scale=9,
        shrinkA=shrink,
        shrinkB=shrink,
        color=BLUE if edge.chosen else MUTED,
        lw=0.4 + edge.chance * (1.5 if edge.chosen else 0.6),
    )
    ax.add_artist(arrow).set_in_layout(False)
    along = end - start
    bulge = bend / 2 * np.array([along[1], -along[0]])
    outward = bulge / np.hypot(*bulge)
    return (start + end) / 2 + bulge + 0.05 * outward, outward

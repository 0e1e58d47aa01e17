"""What the stepper in the browser is given: every number and every line of arithmetic."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bellmark.core.arrays import Floats
from bellmark.core.plain import plain
from bellmark.experiments.trace import Trace
from bellmark.experiments.yardsticks import precise_solution
from bellmark.learning.journal import CHANGES_Q
from bellmark.model.mdp import MDP
from bellmark.planning.solution import Solution
from bellmark.views.graph import MOST_STATES, transition_graph
from bellmark.views.grid import prizes
from bellmark.views.text import settings_text
from bellmark.views.trace import rule_text


def scene_data(solution: Solution) -> dict[str, Any]:
    """A problem with no horizon, and its optimum."""
    mdp, grid, best = solution.mdp, solution.mdp.grid, solution.optimal_actions
    graph = None if grid or mdp.n_states > MOST_STATES else transition_graph(mdp, best)
    return {
        "fields": ",".join(mdp.states.columns),
        "states": mdp.states.texts(),
        "actions": mdp.actions.texts(),
        "terminal": mdp.terminal.tolist(),
        "starts": np.flatnonzero(mdp.start).tolist(),
        "goals": [] if mdp.goal is None else np.flatnonzero(mdp.goal).tolist(),
        "prizes": numbers(prizes(mdp)),
        "grid": grid and plain(vars(grid)),
        "graph": graph and plain(graph._asdict()),
        "values": numbers(solution.values),
        "q": numbers(solution.q),
        "best": best.ravel().astype(int).tolist(),
    }


def trace_data(trace: Trace) -> dict[str, Any]:
    """Steps and updates as columns. An update's `place` is where it lands in Q, or -1."""
    moves, entries, setup = trace.moves, trace.entries, trace.setup
    updates, goal = list(trace.described()), trace.problem.goal
    rules = list(map(rule_text, updates))
    numbered = {rule: at for at, rule in enumerate(dict.fromkeys(rules))}
    places = entries["state"].astype(int) * trace.q.shape[1] + entries["action"]
    arrivals = np.flatnonzero([] if goal is None else goal[moves["next_state"]])
    counts = "state", "action", "next_state", "terminated", "entries", "explored", "ended"
    return {
        "name": setup.learner,
        "settings": settings_text(setup.settings),
        "table": "H" if trace.stochastic else "Q",
        "complete": trace.complete,
        "first_goal": int(arrivals[0]) + 1 if len(arrivals) else None,
        "first_q": numbers(trace.first_q),
        "steps": {name: moves[name].astype(int).tolist() for name in counts}
        | {"reward": numbers(moves["reward"]), "episode": trace.episodes.tolist()},
        "updates": {
            "place": np.where(CHANGES_Q[entries["form"]], places, -1).tolist(),
            "value": numbers(entries["new"]),
            "text": list(map(str, updates)),
            "rule": [numbered[rule] for rule in rules],
        },
        "rules": list(numbered),
    }


def replay_data(traces: Sequence[Trace]) -> dict[str, Any]:
    """Traces on one model, of which the first is shown."""
    mdp = traces[0].problem
    assert isinstance(mdp, MDP)
    scene = scene_data(precise_solution(mdp))
    return {"scene": scene, "traces": list(map(trace_data, traces)), "shown": [0]}


def numbers(values: Floats) -> list[Any]:
    """A flat list for JSON, which has no infinity."""
    flat = values.ravel().tolist()
    return flat if np.isfinite(values).all() else plain(flat)

"""The figures and the page of `solve` and of `evaluate`."""

import numpy as np
from matplotlib.axes import Axes

from bellmark.core.arrays import Indices, Mask
from bellmark.experiments.commands import command_line, typed_name
from bellmark.planning.evaluate import Evaluation
from bellmark.planning.robust import WorstCase
from bellmark.planning.solution import Solution, Valuation
from bellmark.views.figures.base import Chart
from bellmark.views.figures.fields import policy_over_fields
from bellmark.views.figures.graph import draw_graph
from bellmark.views.figures.maps import map_size
from bellmark.views.figures.names import of_a_valuation
from bellmark.views.figures.states import (
    MOST_BARS,
    action_values,
    actions_over_steps,
    state_actions,
    state_amounts,
    state_values,
)
from bellmark.views.graph import transition_graph
from bellmark.views.pages.page import Page
from bellmark.views.planning import (
    at_step,
    chosen_pairs,
    episodes_table,
    headline,
    problem_text,
    shown_values,
    values_table,
)
from bellmark.views.text import sections

MOST_ROWS, MOST_MOVES = 60, 150  # past these, Q and the graph are drawn only when asked for


def charts(result: Valuation, step: int = 0) -> dict[str, Chart]:
    mdp, chosen, size = result.mdp, _chosen(result, step), map_size(result.mdp)
    when = f" at step {step} of {mdp.horizon:,}" if mdp.horizon else ""
    values = shown_values(result, step) if result.bias is None else result.bias
    title = f"{_whose(result)} {'values' if result.bias is None else 'relative values'}{when}"
    arrows = " Arrows are its actions, and a dot marks the start." * (mdp.grid is not None)
    possible = {
        "values": Chart(
            lambda ax, /, *fields, **held: state_values(
                ax, mdp, values, chosen, title, *fields, **held
            ),
            f"What each state is worth under the policy.{arrows}",
            size,
        ),
        "policy": _policy(result, step, f"Policy{when}"),
        "q": Chart(
            lambda ax: action_values(
                ax,
                mdp,
                mdp.per_state_action(result.pair_values(step), -np.inf),
                f"Q for each action{when}",
            ),
            "What each action is worth, if the policy is followed afterward.",
            size,
            usual=mdp.n_actions > 1 and (mdp.grid is not None or mdp.n_states <= MOST_ROWS),
        ),
        "steps": Chart(
            lambda ax: actions_over_steps(ax, mdp, _likeliest(result)),
            "The action in each state as the deadline nears. Of tied actions, one is shown.",
            usual=not isinstance(result, Evaluation) or result.weights.ndim == 2,
        ),
        "graph": Chart(
            lambda ax: draw_graph(ax, mdp, transition_graph(mdp, chosen), f"Transitions{when}"),
            "The policy's moves are blue. A start has a heavy ring, and an ending is square.",
            usual=mdp.grid is None and mdp.n_outcomes <= MOST_MOVES,
        ),
    }
    if isinstance(result, Evaluation):
        possible["visits"] = Chart(
            lambda ax: state_amounts(ax, mdp, result.occupancy, "Visits", "expected visits"),
            "Where the policy spends its steps, each discounted as its reward is.",
            size,
        )
    return {name: possible[name] for name in of_a_valuation(mdp, evaluated="visits" in possible)}


def _policy(result: Valuation, step: int, title: str) -> Chart:
    mdp = result.mdp

    def draw(ax: Axes, /, *fields: str, **held: object) -> None:
        if fields or held or len(mdp.states.columns) > 1:
            actions = at_step(result, _likeliest(result), step)
            policy_over_fields(ax, mdp, actions, title, *fields, **held)
        else:
            state_actions(ax, mdp, _chosen(result, step), title)

    if len(mdp.states.columns) == 1:
        usual = mdp.grid is None and mdp.n_states > MOST_BARS
        return Chart(draw, "The actions in each state, with every tie.", usual=usual)
    others = " Others are held as at the start." * (len(mdp.states.columns) > 2)
    caption = f"The likeliest action over two fields of the state.{others}"
    return Chart(draw, caption, usual=mdp.grid is None)


def page(result: Valuation, step: int = 0) -> Page:
    if isinstance(result, Solution):
        title, relevant, episodes = "Solving", [], None
        verdict, bound = headline(result, _whose(result), f", by {result.method}").renderables
    else:
        assert isinstance(result, Evaluation)
        title, relevant, episodes = "A policy on", ["max_steps"], episodes_table(result)
        verdict, bound = headline(result, _whose(result), "").renderables
    states = values_table(result, chosen_pairs(result, step), step)
    return Page(
        title=f"{title} {result.mdp.name}",
        verdict=f"{verdict}",
        setup=sections(problem_text(result, *relevant), bound),
        sections={"Its episodes": episodes, "States": states},
        notes=result.notes,
        command=_command(result, step),
    )


def _whose(result: Valuation) -> str:
    whose = "Optimal" if isinstance(result, Solution) else "The policy's"
    return whose + " worst-case" * isinstance(result, WorstCase)


def _command(result: Valuation, step: int) -> str:
    """A policy that was given in memory has no name to type, and stands there as POLICY."""
    words = ["--criterion", "average"] * (result.criterion == "average")
    words += ["--step", str(step)] * bool(step)
    if isinstance(result, WorstCase):
        words += ["--robust", str(result.radius)]
    if isinstance(result, Solution):
        return command_line("solve", typed_name(result.mdp), result.mdp, *words)
    return command_line(
        "evaluate", typed_name(result.mdp), result.mdp, "--policy", "POLICY", *words
    )


def _chosen(result: Valuation, step: int) -> Mask:
    return result.mdp.per_state_action(chosen_pairs(result, step), False)


def _likeliest(result: Valuation) -> Indices:
    """(S,) actions, or under a horizon (steps, S)."""
    if isinstance(result, Solution):
        return result.policy
    assert isinstance(result, Evaluation)
    return np.broadcast_to(result.policy.argmax(axis=-1), result.values.shape)

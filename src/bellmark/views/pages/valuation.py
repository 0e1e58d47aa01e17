"""The figures and the page of `solve` and of `evaluate`."""

import numpy as np

from bellmark.core.arrays import Mask
from bellmark.experiments.commands import command_line, typed_name
from bellmark.planning.evaluate import Evaluation
from bellmark.planning.robust import WorstCase
from bellmark.planning.solution import Solution, Valuation
from bellmark.views.figures.base import Chart
from bellmark.views.figures.fields import policy_over_fields
from bellmark.views.figures.graph import draw_graph
from bellmark.views.figures.maps import map_size
from bellmark.views.figures.states import (
    MOST_BARS,
    action_values,
    state_actions,
    state_amounts,
    state_values,
)
from bellmark.views.graph import transition_graph
from bellmark.views.pages.page import Page
from bellmark.views.planning import (
    at_step,
    episodes_table,
    headline,
    problem_text,
    shown_values,
    states_table,
)
from bellmark.views.text import sections


def charts(result: Valuation) -> dict[str, Chart]:
    mdp, chosen, size = result.mdp, _chosen(result), map_size(result.mdp)
    when = " at step 0" if mdp.horizon else ""
    values = shown_values(result, 0) if result.bias is None else result.bias
    title = f"{_whose(result)} {'values' if result.bias is None else 'relative values'}{when}"
    arrows = " Arrows are its actions, and a dot marks the start." * (mdp.grid is not None)
    found = {
        "values": Chart(
            lambda ax, /, *fields, **held: state_values(
                ax, mdp, values, chosen, title, *fields, **held
            ),
            f"What each state is worth under the policy.{arrows}",
            size,
            takes_fields=True,
        )
    }
    if len(mdp.states.columns) > 1:
        policy = at_step(result, result.policy, 0) if isinstance(result, Solution) else None
        actions = _chances(result).argmax(axis=1) if policy is None else policy
        found["policy"] = Chart(
            lambda ax, /, *fields, **held: policy_over_fields(ax, mdp, actions, *fields, **held),
            "The likeliest action over two fields of the state. Others are held as at the start.",
            usual=mdp.grid is None,
            takes_fields=True,
        )
    elif mdp.grid is None and mdp.n_actions > 1:
        found["policy"] = Chart(
            lambda ax: state_actions(ax, mdp, chosen),
            "The actions in each state, with every tie.",
            usual=mdp.n_states > MOST_BARS,
        )
    found["q"] = Chart(
        lambda ax: action_values(ax, mdp, at_step(result, result.q, 0), f"Q for each action{when}"),
        "What each action is worth, if the policy is followed afterward.",
        size,
        usual=mdp.n_actions > 1 and (mdp.grid is not None or mdp.n_states <= 200),
    )
    if isinstance(result, Evaluation):
        found["visits"] = Chart(
            lambda ax: state_amounts(ax, mdp, result.occupancy, "Visits", "expected visits"),
            "Where the policy spends its steps, each discounted as its reward is.",
            size,
        )
    if graph := transition_graph(mdp, chosen):
        found["graph"] = Chart(
            lambda ax: draw_graph(ax, mdp, graph),
            "The policy's moves are blue. A start has a heavy ring, and an ending is square.",
            usual=mdp.grid is None,
        )
    return found


def page(result: Valuation) -> Page:
    if isinstance(result, Solution):
        title, relevant, episodes = "Solving", [], None
        verdict, bound = headline(result, _whose(result), f", by {result.method}").renderables
    else:
        assert isinstance(result, Evaluation)
        title, relevant, episodes = "A policy on", ["max_steps"], episodes_table(result)
        verdict, bound = headline(result, _whose(result), "").renderables
    states = states_table(result.mdp, _chosen(result), shown_values(result, 0), "actions", 0)
    return Page(
        title=f"{title} {result.mdp.name}",
        verdict=f"{verdict}",
        setup=sections(problem_text(result, *relevant), bound),
        sections={"Its episodes": episodes, "States": states},
        notes=result.notes,
        command=_command(result),
    )


def _whose(result: Valuation) -> str:
    whose = "Optimal" if isinstance(result, Solution) else "The policy's"
    return whose + " worst-case" * isinstance(result, WorstCase)


def _command(result: Valuation) -> str:
    """A policy that was given in memory has no name to type, and stands there as POLICY."""
    words = ["--criterion", "average"] * (result.criterion == "average")
    if isinstance(result, WorstCase):
        words += ["--robust", str(result.radius)]
    if isinstance(result, Solution):
        return command_line("solve", typed_name(result.mdp), result.mdp, *words)
    return command_line(
        "evaluate", typed_name(result.mdp), result.mdp, "--policy", "POLICY", *words
    )


def _chosen(result: Valuation) -> Mask:
    if isinstance(result, Solution):
        return at_step(result, result.optimal_actions, 0)
    return _chances(result) > 0


def _chances(result: Valuation) -> np.ndarray:
    assert isinstance(result, Evaluation)
    return result.policy[0] if result.policy.ndim == 3 else result.policy

"""The figures and the page of `trace`."""

from bellmark.experiments.replays import replay_of_trace
from bellmark.experiments.trace import Trace
from bellmark.model.mdp import MDP
from bellmark.views.figures.base import Chart
from bellmark.views.figures.maps import map_size
from bellmark.views.figures.states import action_values, state_amounts
from bellmark.views.pages.page import Page, Replay
from bellmark.views.pages.scene import replay_data
from bellmark.views.text import counted
from bellmark.views.trace import MOST_PRINTED, trace_table, trace_title


def charts(result: Trace) -> dict[str, Chart]:
    mdp, steps = result.problem, counted(len(result), "step")
    if not isinstance(mdp, MDP):
        return {}
    return {
        "q": Chart(
            lambda ax: action_values(ax, mdp, result.q, f"The table after {steps}"),
            "What the learner now holds for each action.",
            map_size(mdp),
        ),
        "visits": Chart(
            lambda ax: state_amounts(ax, mdp, result.visits.astype(float), "Visits", "steps"),
            "The steps taken from each state.",
            map_size(mdp),
        ),
    }


def page(result: Trace) -> Page:
    episodes = counted(int(result.episodes[-1]), "episode")
    return Page(
        title=f"A trace on {result.problem.name}",
        verdict=f"{counted(len(result), 'step')} in {episodes}.",
        setup=trace_title(result),
        sections={"Steps": trace_table(result, MOST_PRINTED)},
        replay=lambda: _replay(result),
    )


def _replay(whole: Trace) -> Replay | None:
    opening = replay_of_trace(whole)
    return None if opening is None else replay_data([opening])

"""The reports of `solve` and `evaluate`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from rich.console import Group, RenderableType
from rich.text import Text

from bellmark.core.arrays import Floats, Mask
from bellmark.model.mdp import MDP
from bellmark.planning.evaluate import Evaluation
from bellmark.planning.iterates import Iterate
from bellmark.planning.solution import Solution, Valuation
from bellmark.views.grid import policy_map, value_map
from bellmark.views.problem import action_names, problem_line, start_phrase, start_value_text
from bellmark.views.text import (
    beside,
    counted,
    faint,
    heading,
    line,
    number,
    percent,
    sections,
    table,
)

MOST_STATES = 20
MOST_ENDINGS = 5


def solution_report(solution: Solution, step: int = 0) -> Group:
    mdp, tied = solution.mdp, at_step(solution, solution.optimal_actions, step)
    notes = list(solution.notes)
    may_loop = solution.criterion == "total" and (mdp.rewards[~mdp.terminated] >= 0).any()
    if may_loop and (tied.sum(axis=1) > 1).any():
        notes.append(
            "At gamma 1, tied actions can together form a loop that never collects the value. "
            "The policy that --out writes does collect it."
        )
    return sections(
        Group(problem_text(solution), headline(solution, "Optimal", f", by {solution.method}")),
        _states(mdp, tied, shown_values(solution, step), "Optimal actions", step),
        Group(*map(line, notes)) if notes else None,
    )


def evaluation_report(evaluation: Evaluation, policy: str, step: int = 0) -> Group:
    mdp, chances = evaluation.mdp, evaluation.policy
    taken = (chances[step] if chances.ndim == 3 else chances) > 0
    return sections(
        Group(
            problem_text(evaluation, "max_steps"),
            line(f"Policy: {policy}"),
            headline(evaluation, "Its", ""),
        ),
        episodes_table(evaluation),
        _states(mdp, taken, shown_values(evaluation, step), "Actions", step),
        Group(*map(line, evaluation.notes)) if evaluation.notes else None,
    )


def sweeps_report(mdp: MDP, sweeps: Sequence[Iterate]) -> RenderableType:
    """Each sweep drawn on the map, or else a row for each."""
    pictures = []
    for count, sweep in enumerate(sweeps, 1):
        taken = np.eye(mdp.n_actions, dtype=bool)[sweep.policy]
        if arrows := policy_map(mdp, taken):
            title = heading(f"Sweep {count}") + faint(f"  residual {number(sweep.residual)}")
            pictures.append(Group(title, beside(arrows, value_map(mdp, sweep.values))))
    if pictures:
        return sections(*pictures)
    rows = [
        [f"{count:,}", number(float(mdp.start @ sweep.values), 7), number(sweep.residual), ""]
        for count, sweep in enumerate(sweeps, 1)
    ]
    for row, earlier, later in zip(rows[1:], sweeps, sweeps[1:], strict=False):
        row[-1] = f"{(earlier.policy != later.policy).sum():,}"
    return table(["sweep", "start value", "residual", "actions changed"], rows, ">>>>")


def at_step(valuation: Valuation, of_steps: Any, step: int) -> Any:
    return of_steps[step] if valuation.mdp.horizon else of_steps


def shown_values(valuation: Valuation, step: int) -> Floats:
    """With rounding noise around 0 cleared away."""
    values = at_step(valuation, valuation.values, step)
    return np.where(abs(values) <= min(valuation.error_bound, 1e-12), 0, values)


def problem_text(valuation: Valuation, *relevant: str) -> Text:
    discounted = ("gamma",) if valuation.gain is None else ()
    text = problem_line(valuation.mdp, *discounted, *relevant)
    starred = valuation.mdp.defaults & {*discounted, *relevant}
    return text + faint("  (* a default)" * bool(starred))


def headline(valuation: Valuation, whose: str, how: str) -> Group:
    value, bound = start_value_text(valuation), valuation.error_bound
    kind = "return" if valuation.gain is None else "reward per step"
    return Group(
        heading(f"{whose} {kind} {start_phrase(valuation.mdp)}: {value}"),
        faint(f"Every value is within {bound * 1.05:.2g} of the truth{how}."),  # never rounded down
    )


def _states(mdp: MDP, chosen: Mask, values: Floats, title: str, step: int) -> RenderableType:
    """The map where it fits, and otherwise the first states of a table."""
    if arrows := policy_map(mdp, chosen):
        numbers = value_map(mdp, values)
        shown = [heading("Values"), *numbers] if numbers else [faint("--out writes the values.")]
        return beside([heading(title + _when(mdp, step)), *arrows], shown)
    return states_table(mdp, chosen, values, title.lower(), step)


def _when(mdp: MDP, step: int) -> str:
    return f" at step {step}" if mdp.horizon else ""


def states_table(mdp: MDP, chosen: Mask, values: Floats, title: str, step: int) -> Group:
    live = np.flatnonzero(~mdp.terminal)
    listed = live if len(live) <= MOST_STATES else live[np.argsort(-mdp.start[live], kind="stable")]
    rows = [
        [mdp.states.text(state), number(values[state], 7), action_names(mdp, chosen[state])]
        for state in listed[:MOST_STATES]
    ]
    header = [",".join(mdp.states.columns), "value", title + _when(mdp, step)]
    rest = f"{counted(len(live) - MOST_STATES, 'more state')}; --out FILE.csv writes them all."
    return Group(table(header, rows, "<><"), *[faint(rest)] * (len(live) > MOST_STATES))


def episodes_table(evaluation: Evaluation) -> RenderableType:
    limit = "the horizon" if evaluation.mdp.horizon else "max_steps"
    rows = [
        [f"score within {limit}", number(evaluation.score, 6)],
        [f"length within {limit}", number(evaluation.length, 6)],
    ]
    if evaluation.success_rate is not None:
        rows.append([f"success rate within {limit}", percent(evaluation.success_rate)])
    if evaluation.mdp.has_ending:
        if not evaluation.mdp.horizon:
            rows.append(["length with no cut-off", number(evaluation.expected_length, 6)])
        endings = list(evaluation.endings.items())
        rows += [[f"ends at {state}", percent(chance)] for state, chance in endings[:MOST_ENDINGS]]
        if others := endings[MOST_ENDINGS:]:
            rows.append(["ends elsewhere", percent(sum(chance for _, chance in others))])
        if evaluation.never_ends > 1e-12:
            fate = "meets the deadline" if evaluation.mdp.horizon else "never ends"
            rows.append([fate, percent(evaluation.never_ends)])
    return table(["", ""], rows, "<>")

"""The reports of `solve` and `evaluate`."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from rich.console import Group, RenderableType
from rich.text import Text

from bellmark.core.arrays import Floats, Mask
from bellmark.model.labels import Labels
from bellmark.model.mdp import MDP
from bellmark.planning.evaluate import Evaluation
from bellmark.planning.iterates import Iterate
from bellmark.planning.solution import Solution, Valuation
from bellmark.views.grid import policy_map, value_map
from bellmark.views.problem import action_names, problem_line, start_phrase, start_value_text
from bellmark.views.text import (
    as_text,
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

ALL_STATES, SOME_STATES = 50, 15  # a table lists all of up to 50 states, or else 15 of them
MOST_ENDINGS = MOST_ACTIONS = 5


def valuation_text(valuation: Valuation) -> str:
    if isinstance(valuation, Solution):
        return as_text(solution_report(valuation))
    assert isinstance(valuation, Evaluation)
    return as_text(evaluation_report(valuation))


def solution_report(solution: Solution, step: int = 0) -> Group:
    mdp, tied, notes = solution.mdp, chosen_pairs(solution, step), list(solution.notes)
    whose = "Optimal" + " worst-case" * _is_worst(solution)
    may_loop = solution.criterion == "total" and (mdp.rewards[~mdp.terminated] >= 0).any()
    if may_loop and tied.sum() > (~mdp.terminal).sum():
        notes.append(
            "At gamma 1, tied actions can together form a loop that never collects the value. "
            "The solution's own policy, which --out writes, does collect it."
        )
    return sections(
        Group(problem_text(solution), headline(solution, whose, f", by {solution.method}")),
        _states(solution, tied, step),
        Group(*map(line, notes)) if notes else None,
    )


def evaluation_report(evaluation: Evaluation, policy: str = "", step: int = 0) -> Group:
    return sections(
        Group(
            problem_text(evaluation, "max_steps"),
            *[line(f"Policy: {policy}")] * bool(policy),
            headline(
                evaluation,
                ("Its" if policy else "The policy's") + " worst-case" * _is_worst(evaluation),
                "",
            ),
        ),
        episodes_table(evaluation),
        _states(evaluation, chosen_pairs(evaluation, step), step),
        Group(*map(line, evaluation.notes)) if evaluation.notes else None,
    )


def chosen_pairs(valuation: Valuation, step: int) -> Mask:
    """(pairs,) the optimal ones, or those that an evaluated policy may take."""
    if isinstance(valuation, Solution):
        return valuation.optimal_pairs(step)
    assert isinstance(valuation, Evaluation)
    weights = valuation.weights
    return (weights[step] if weights.ndim == 2 else weights) > 0


def sweeps_report(mdp: MDP, sweeps: Sequence[Iterate]) -> RenderableType:
    """Each sweep drawn on the map, or else a row for each."""
    pictures = []
    for count, sweep in enumerate(sweeps, 1):
        if arrows := _arrows(mdp, sweep.policy[mdp.pair_state] == mdp.pair_action):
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
    value, bound = start_value_text(valuation), 1.05 * valuation.error_bound  # never rounded down
    kind = "return" if valuation.gain is None else "reward per step"
    proof = f"Every value is within {bound:.2g} of the truth{how}."
    return Group(
        heading(f"{whose} {kind} {start_phrase(valuation.mdp)}: {value}"),
        faint(proof if bound < math.inf else f"The values are estimates{how}."),
    )


def _is_worst(valuation: Valuation) -> bool:
    return hasattr(valuation, "radius")


def _arrows(mdp: MDP, chosen: Mask) -> list[Text]:
    return policy_map(mdp, mdp.per_state_action(chosen, False)) if mdp.grid else []


def _states(valuation: Valuation, chosen: Mask, step: int) -> RenderableType:
    """The map where it fits, and otherwise a table."""
    if not (arrows := _arrows(valuation.mdp, chosen)):
        return values_table(valuation, chosen, step)
    title, values = [*_figures(valuation, step).items()][-1]
    numbers = value_map(valuation.mdp, values)
    shown = (
        [heading(f"{title}s".capitalize()), *numbers]
        if numbers
        else [faint("--out writes the values.")]
    )
    return beside([heading(_actions_title(valuation, step).capitalize()), *arrows], shown)


def _figures(valuation: Valuation, step: int) -> dict[str, Floats]:
    """What to show of each state, by title. A gain that all states share is in the headline."""
    values = shown_values(valuation, step)
    if valuation.bias is None:
        return {"value": values}
    shared = np.ptp(values) <= 2 * valuation.error_bound
    bias = np.where(
        abs(valuation.bias) < 1e-12 * np.fmax.reduce(abs(valuation.bias)), 0, valuation.bias
    )
    return ({} if shared else {"reward per step": values}) | {"relative value": bias}


def _actions_title(valuation: Valuation, step: int) -> str:
    when = f" at step {step}" if valuation.mdp.horizon else ""
    return f"{'optimal ' * isinstance(valuation, Solution)}actions{when}"


def values_table(valuation: Valuation, chosen: Mask, step: int) -> Group:
    """A row for each state, or for the likeliest start and an even spread of the other states."""
    mdp, figures = valuation.mdp, _figures(valuation, step)
    listed = live = np.flatnonzero(~mdp.terminal)
    if len(live) > ALL_STATES:
        likeliest = live[np.argmax(mdp.start[live])]
        spread = live[np.linspace(0, len(live) - 1, SOME_STATES - 1).astype(int)]
        listed = np.append(likeliest, spread[spread != likeliest])

    def actions(state: int) -> str:
        pairs = slice(*mdp.first_pair[state : state + 2])
        return action_names(mdp, np.bincount(mdp.pair_action[pairs], chosen[pairs]) > 0)

    fields = [
        Labels(name, {name: field[listed]}).texts() for name, field in mdp.states.columns.items()
    ]
    columns = [*fields, *(_aligned(figure[listed]) for figure in figures.values())]
    header = [*mdp.states.columns, *figures, _actions_title(valuation, step)]
    rows = zip(*columns, map(actions, listed.tolist()), strict=True)
    shown = table(header, rows, "<" * len(fields) + ">" * len(figures) + "<")
    if len(listed) == len(live):
        return Group(shown)
    rest = (
        f"{len(listed)} of {counted(len(live), 'state')}. --out FILE.csv, or table(), has them all."
    )
    return Group(
        shown, faint(rest), *(_shares(mdp, chosen) if isinstance(valuation, Solution) else [])
    )


def _aligned(values: Floats) -> list[str]:
    """To seven digits of the largest, so that the points line up, unless that hides others."""
    sizes = abs(values[np.isfinite(values) & (values != 0)])
    if (
        not len(sizes)
        or (sizes % 1 == 0).all()
        or not 1e-3 < sizes.max() < min(1e7, 1e5 * sizes.min())
    ):
        return [number(value, 7) for value in values]
    places = 6 - math.floor(math.log10(sizes.max()))
    return [f"{value:,.{places}f}" if math.isfinite(value) else number(value) for value in values]


def _shares(mdp: MDP, optimal: Mask) -> list[Text]:
    shares = np.bincount(mdp.pair_action, optimal) / (~mdp.terminal).sum()
    if (count := np.count_nonzero(shares)) > MOST_ACTIONS:
        return []
    parts = [
        f"{mdp.actions.text(each)} ({percent(shares[each])})"
        for each in np.argsort(-shares, kind="stable")[:count]
    ]
    return [line(f"Optimal actions, by their share of all states: {', '.join(parts)}.")]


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
    return table(["with the rows as stated" * _is_worst(evaluation), ""], rows, "<>")

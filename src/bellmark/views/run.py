"""The report of `run`: one screen for one arm, and one table for a sweep."""

from collections.abc import Iterator

import numpy as np
from rich.console import Group, RenderableType
from rich.text import Text

from bellmark.core.statistics import Stat
from bellmark.experiments.results import ArmResult, RunResult
from bellmark.model.mdp import MDP
from bellmark.views.curve import Series, chart
from bellmark.views.grid import WRONG_MARK, policy_map
from bellmark.views.plans import experiment_lines
from bellmark.views.problem import action_names
from bellmark.views.stats import APPROXIMATE_NOTE, Writer, interval, or_never
from bellmark.views.sweep import sweep_curves, sweep_table
from bellmark.views.text import (
    Cell,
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

MOST_LISTED = 5  # wrong states of a problem that cannot be drawn


def run_report(result: RunResult) -> Group:
    first, plans = result.arms[0], [arm.arm.plan for arm in result.arms]
    total = f" ({sum(arm.steps for arm in result.arms):,} steps in all)"
    whole_budget = plans[0].budget.unit == "steps" and not first.arm.stop_checks
    header = experiment_lines(
        result.problem, plans, first.seeds, result.seed, "" if whole_budget else total
    )
    notes = Group(*map(line, result.notes)) if result.notes else None
    if len(result.arms) > 1:
        return sections(header, sweep_table(result), sweep_curves(result), notes)
    pictures = beside(_curve(result, first), _typical_policy(first))
    return sections(header, _verdict(first), _figures(result, first), pictures, notes)


def _verdict(arm: ArmResult) -> RenderableType | None:
    figures = arm.records.figures
    if "optimal" not in figures:
        return None
    optimal, near = int(figures["optimal"].sum()), int(figures["near_optimal"].sum())
    verdict = f"{optimal:,} of {counted(arm.seeds, 'seed')} found the optimum"
    lines = [
        heading(verdict + f", and {near - optimal:,} more came near it" * (near > optimal) + ".")
    ]
    if (took := arm.episodes_to_optimal) and optimal:
        first, median, third = map(or_never, (took.q25, took.median, took.q75))
        lines.append(
            line(f"Episodes until optimal: median {median}, quartiles {first} and {third}.")
        )
    return Group(*lines)


def _figures(result: RunResult, arm: ArmResult) -> Group:
    known = {"optimum": result.optimum, "random": result.random}
    yardsticks = {name: figures for name, figures in known.items() if figures}

    def row(
        title: str, stat: Stat | None, key: str = "", write: Writer = number
    ) -> Iterator[list[Cell]]:
        if stat is not None:
            others = [write(each[key]) if key else "" for each in yardsticks.values()]
            yield [f"  {title}", heading(write(stat.mean)), faint(interval(stat, write)), *others]

    def group(title: str) -> list[Cell]:
        return [heading(title), *[""] * (2 + len(yardsticks))]

    regret = list(row("", arm.regret))
    for cells in regret:
        cells[0] = heading("Regret, all training")
        cells[-2:] = "0", number(result.random_regret(arm))
    rows = [
        group(f"Greedy policy, {'exact' if result.exact else 'sampled'}"),
        *row("return", arm.greedy_return, "return"),
        *row("score", arm.greedy_score, "score"),
        *row("episode length", arm.length, "length"),
        *row("success rate", arm.success_rate, "success_rate", percent),
        *row("seeds optimal", arm.optimal_share, write=percent),
        *row("seeds near optimal", arm.near_optimal_share, write=percent),
        *[group("Stochastic policy")] * (arm.stochastic_return is not None),
        *row("return", arm.stochastic_return, "return"),
        *[group("Training, last tenth")] * (arm.training_return is not None),
        *row("return", arm.training_return, "training_return"),
        *row("score", arm.training_score, "training_score"),
        *regret,
    ]
    header = ["", "mean", "95% interval", *yardsticks]
    return Group(table(header, rows, "<><" + ">" * len(yardsticks)), faint(APPROXIMATE_NOTE))


def _curve(result: RunResult, arm: ArmResult) -> list[Text]:
    points, training = arm.arm.checkpoints, arm.mean_curve("training_return")
    average, greedy = arm.greedy_curve()
    series = [Series("training", "○", "yellow", training), Series("greedy", "●", "cyan", greedy)]
    if result.optimum:
        best = np.full(len(points), result.optimum["return"])
        series.insert(0, Series("optimum", "┄", "green", best))
    lines = chart(points, series, arm.arm.plan.budget.unit)
    return [heading(f"Return while learning ({average})"), *lines] if lines else []


def _typical_policy(arm: ArmResult) -> list[Text]:
    """The median seed's greedy actions, with those marked that the optimal policy never takes."""
    mdp, seed = arm.arm.plan.problem, arm.typical_seed
    if not isinstance(mdp, MDP):
        return []
    best = arm.arm.truths_of([seed])[0].solution.optimal_actions
    chosen = (arm.policy(seed) > 0) & arm.visited(seed)[:, None]
    wrong = np.count_nonzero(chosen & ~best, axis=1) > 0
    earned = number(arm.records.figures["greedy_return"][seed])
    title = heading(f"Typical seed ({seed}): return {earned}")
    off_route = ", off its route" * bool(arm.records.figures["optimal"][seed])
    if drawn := policy_map(mdp, chosen, wrong):
        legend = [f"{WRONG_MARK} not optimal{off_route}"] * bool(wrong.any())
        legend += ["· never visited"] * any("·" in row.plain for row in drawn)
        return [title, *drawn, *map(faint, legend)]
    visited = int(chosen.any(axis=1).sum())
    lines = [title, line(f"Right in {visited - wrong.sum():,} of {visited:,} visited states")]
    if not off_route:
        for state in np.flatnonzero(wrong)[:MOST_LISTED]:
            taken, better = (action_names(mdp, actions[state]) for actions in (chosen, best))
            lines.append(line(f"at {mdp.states.text(state)}: {taken}; best {better}"))
    return lines + [faint("The rest are off its route.")] * bool(off_route and wrong.any())

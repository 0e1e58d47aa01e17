"""One arm on one screen: its verdict, its figures, its curve and a typical policy."""

from collections.abc import Iterator

import numpy as np
from rich.console import Group, RenderableType
from rich.text import Text

from bellmark.core.arrays import Mask
from bellmark.experiments.results import ArmResult, RunResult
from bellmark.views.comparison import verdict_text
from bellmark.views.curve import Series, chart
from bellmark.views.grid import WRONG_MARK, policy_map
from bellmark.views.problem import action_names
from bellmark.views.stats import APPROXIMATE_NOTE, Writer, interval, or_never, shown_stat, spread
from bellmark.views.text import (
    Cell,
    beside,
    counted,
    faint,
    heading,
    line,
    number,
    percent,
    table,
)

MOST_LISTED = 5  # wrong states of a problem that cannot be drawn


def arm_screen(result: RunResult, arm: ArmResult) -> list[RenderableType | None]:
    return [
        arm_verdict(result, arm),
        arm_figures(result, arm),
        beside(_curve(arm), _typical_policy(arm)),
    ]


def arm_verdict(result: RunResult, arm: ArmResult) -> Group | None:
    figures, lines = arm.records.figures, []
    if failed := int(np.sum(figures.get("diverged", 0))):
        lines.append(heading(f"{failed:,} of {counted(arm.seeds, 'seed')} diverged."))
    elif arm.optimal_share is not None:
        optimal, near = int(figures["optimal"].sum()), int(figures["near_optimal"].sum())
        verdict = f"{optimal:,} of {counted(arm.seeds, 'seed')} found the optimum"
        more = f"{near - optimal:,}" + " more" * bool(optimal)
        verdict += f", and {more} closed 95% of the gap from random" * (near > optimal)
        sure = f" At least {percent(arm.optimal_share.low)} of all runs would."
        lines.append(heading(f"{verdict}.") + line(sure * (optimal == arm.seeds)))
        if (took := arm.episodes_to_optimal) and optimal:
            first, median, third = map(or_never, (took.q25, took.median, took.q75))
            lines.append(
                line(f"Episodes until optimal: median {median}, quartiles {first} and {third}.")
            )
    if (between := spread(arm)) and arm.greedy_return:
        median = number(arm.greedy_return.median, 3)
        lines.append(
            line(f"From seed to seed the greedy return runs from {between}; median {median}.")
        )
    for pair in result.baseline_comparisons:
        gain = f"{number(pair.difference.mean)} {interval(pair.difference)}".rstrip()
        lines.append(line(f"Against the baseline: {verdict_text(pair)}. Difference {gain}."))
    return Group(*lines) if lines else None


def arm_figures(result: RunResult, arm: ArmResult) -> Group:
    yardsticks = arm.subject.yardsticks

    def row(title: str, name: str, key: str = "", write: Writer = number) -> Iterator[list[Cell]]:
        if (stat := shown_stat(arm, name)) is not None:
            others = [write(each[key]) if key else "" for each in yardsticks.values()]
            yield [f"  {title}", heading(write(stat.mean)), faint(interval(stat, write)), *others]

    def group(title: str) -> list[Cell]:
        return [heading(title), *[""] * (2 + len(yardsticks))]

    regret = list(row("", "regret"))
    for cells in regret:
        known = {"optimum": "0", "random": number(result.random_regret(arm))}
        cells[0], cells[3:] = (
            heading("Regret, all training"),
            [known.get(name, "") for name in yardsticks],
        )
    rows = [
        group(f"Greedy policy, {'exact' if result.exact else 'sampled'}"),
        *row("return", "greedy_return", "return"),
        *row("  within max_steps", "return_within_max_steps", "training_return"),
        *row("score", "greedy_score", "score"),
        *row("episode length", "length", "length"),
        *row("success rate", "success_rate", "success_rate", percent),
        *row("seeds optimal", "optimal_share", write=percent),
        *[group("Stochastic policy")] * (arm.stochastic_return is not None),
        *row("return", "stochastic_return", "return"),
        *[group("Training, last tenth")] * (arm.training_return is not None),
        *row("return", "training_return", "training_return"),
        *row("score", "training_score", "training_score"),
        *regret,
    ]
    header = ["", "mean", "95% interval", *yardsticks]
    return Group(
        table(header, rows, "<><" + ">" * len(yardsticks)),
        faint(APPROXIMATE_NOTE),
        *_table_quality(arm),
    )


def _table_quality(arm: ArmResult) -> Iterator[Text]:
    if arm.coverage and arm.q_error:
        tried, error = percent(arm.coverage.mean), number(arm.q_error.mean, 3)
        yield faint(
            f"A seed tried {tried} of the reachable pairs; its largest error in Q is {error}."
        )
    if (excess := arm.q_overestimate) is not None:
        by = f"{number(abs(excess.mean), 3)} {'above' if excess.mean >= 0 else 'below'}"
        known = f" Overestimate: {interval(excess)}." * (excess.low is not None)
        yield line(f"In the states of training, the best Q is on average {by} the truth.{known}")


def _curve(arm: ArmResult) -> list[Text]:
    points, training = arm.checkpoints, arm.mean_curve("training_return")
    average, greedy = arm.greedy_curve()
    series = [Series("training", "○", "yellow", training), Series("greedy", "●", "cyan", greedy)]
    if optimum := arm.subject.optimum:
        best = np.full(len(points), optimum["return"])
        series.insert(0, Series("optimum", "┄", "green", best))
    lines = chart(points, series, arm.setup.budget.unit)
    return [heading(f"Return while learning ({average})"), *lines] if lines else []


def typical_choices(arm: ArmResult) -> tuple[Mask, Mask]:
    """The median seed's (S, A) greedy actions where it has been, and the (S,) states that err."""
    chosen = (arm.policy(arm.typical_seed) > 0) & arm.visited(arm.typical_seed)[:, None]
    best = chosen if arm.optimal_actions is None else arm.optimal_actions
    return chosen, np.count_nonzero(chosen & ~best, axis=1) > 0


def _typical_policy(arm: ArmResult) -> list[Text]:
    """The median seed's greedy actions, with those marked that the optimal policy never takes."""
    mdp, seed, best = arm.subject, arm.typical_seed, arm.optimal_actions
    if best is None:
        return []
    chosen, wrong = typical_choices(arm)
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

"""Verdicts between learners, and their scores across several problems."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
from rich.console import Group

from bellmark.experiments.comparison.comparison import Comparison
from bellmark.experiments.comparison.difference import Pair
from bellmark.views.curve import sparkline
from bellmark.views.stats import stat_column
from bellmark.views.text import (
    Cell,
    counted,
    faint,
    heading,
    line,
    number,
    percent,
    sections,
    table,
)

MOST_PAIRS = 7

_short = partial(number, digits=3)


def comparison_report(result: Comparison) -> Group:
    best = int(np.argmax([score.mean for score in result.scores]))
    names = dict(enumerate(result.names))
    pairs = pairs_table(result.comparisons, names, best, "mean score", MOST_PAIRS)
    notes = Group(*map(line, result.notes)) if result.notes else None
    return sections(_profiles(result) if result.aggregates else _scores(result), pairs, notes)


def pairs_table(
    pairs: Sequence[Pair], names: Mapping[int, str], best: int, figure: str, most: int
) -> Group | None:
    """The best arm against the others, its closest rivals first."""
    own = _against(best, pairs)
    rivals = [names[pair.arms[1]] for pair in own]
    if own and all(map(_is_level, own)):
        return Group(heading(lead_text(names[best], figure, best, pairs)))
    leads = "shares the lead" if any(map(_is_level, own)) else "leads"
    return _verdicts(f"{names[best]} {leads} in {figure}. Against the others:", rivals, own, most)


def lead_text(name: str, figure: str, best: int, pairs: Sequence[Pair]) -> str:
    """Who leads, and whether the comparisons bear it out."""
    own = _against(best, pairs)
    level = sum(map(_is_level, own))
    close = sum(pair.verdict == "inconclusive" for pair in own)
    if own and level == len(own):
        return f"{'Both' if level == 1 else f'All {level + 1:,}'} end with the same {figure}."
    if not close:
        return f"{name} has the best {figure}."
    if close == level:
        return f"{name} and {counted(level, 'other')} share the best {figure}."
    everyone = "the other" if len(own) == 1 else "the others"
    rivals = f"{close:,} of the {len(own):,} others" if close < len(own) else everyone
    return f"{name} leads in {figure}, but cannot be told from {rivals}."


def _against(best: int, pairs: Sequence[Pair]) -> list[Pair]:
    """The pairs with the best arm first, from the closest."""
    own = [pair if pair.arms[0] == best else pair.reversed() for pair in pairs if best in pair.arms]
    return sorted(own, key=lambda pair: abs(pair.difference.mean))


def _is_level(pair: Pair) -> bool:
    """Every run of both had the same score, which is why the difference has no interval."""
    return abs(pair.difference.mean) < 1e-9 and pair.difference.low is None


def baseline_table(pairs: Sequence[Pair], names: Mapping[int, str], most: int) -> Group | None:
    ordered = sorted(pairs, key=lambda pair: -pair.difference.mean)
    own = [names[pair.arms[0]] for pair in ordered]
    return _verdicts("Greedy return against the baseline:", own, ordered, most)


def verdict_text(pair: Pair) -> str:
    """Of the first arm."""
    if _is_level(pair):
        return "level in every run"
    if pair.verdict != "inconclusive":
        return "better" if pair.verdict == "first" else "worse"
    return "inconclusive" + (f"; ~{pair.seeds_needed:,} seeds" if pair.seeds_needed else "")


def _verdicts(title: str, names: Sequence[str], pairs: Sequence[Pair], most: int) -> Group | None:
    if not (shown := pairs[:most]):
        return None
    columns: list[Sequence[Cell]] = [
        names[:most],
        stat_column([pair.difference for pair in shown], _short),
        [percent(pair.probability_of_improvement.mean) for pair in shown],
        [verdict_text(pair) for pair in shown],
    ]
    header = ["", "difference", "P(better)", "verdict, corrected"]
    rest = len(pairs) - len(shown)
    return Group(
        heading(title),
        table(header, zip(*columns, strict=True), "<<><"),
        *[faint(f"{rest:,} more in --json.")] * bool(rest),
    )


def _scores(result: Comparison) -> Group:
    columns: list[Sequence[Cell]] = [
        result.names,
        [f"{runs:,}" for runs in result.runs],
        stat_column(result.scores, _short),
        [f"{_short(score.q25)} to {_short(score.q75)}" for score in result.scores],
    ]
    header = ["", "runs", "mean, 95% interval", "middle half of the runs"]
    return Group(table(header, zip(*columns, strict=True), "<><<"))


def _profiles(result: Comparison) -> Group:
    thresholds, count = result.aggregates[0].thresholds, len(result.aggregates[0].thresholds)
    columns: list[Sequence[Cell]] = [
        result.names,
        stat_column([each.interquartile_mean for each in result.aggregates], _short),
        [_short(each.mean) for each in result.aggregates],
        [
            line(sparkline(range(1, count + 1), np.array(each.profile), 0, 1, count), "cyan")
            for each in result.aggregates
        ],
    ]
    legend = (
        "A profile is the share of runs that reach each score, from "
        f"{_short(thresholds[0])} on the left to {_short(thresholds[-1])} on the right."
    )
    header = ["", "interquartile mean", "mean", "profile"]
    return Group(table(header, zip(*columns, strict=True), "<<><"), faint(legend))

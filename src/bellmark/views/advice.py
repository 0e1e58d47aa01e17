"""Advice, and other figures that were confirmed on fresh seeds."""

from rich.console import Group, RenderableType
from rich.text import Text

from bellmark.experiments.results import Confirmation, RunResult
from bellmark.views.characters import printable
from bellmark.views.stats import interval
from bellmark.views.text import counted, heading, line, number, settings_text


def advice_report(result: RunResult) -> RenderableType | None:
    if (advice := result.advice) is None:
        return (
            Text.assemble(heading("No advice. "), line(result.no_advice))
            if result.no_advice
            else None
        )
    gain = advice.improvement.difference
    return Group(
        heading(f"Advice: {settings_text(advice.changes)}"),
        line(
            f"{confirmed(advice)} That is {number(gain.mean)} {interval(gain)} more than before, "
            f"at the same budget. It was the best of {advice.tried} changes tried."
        ),
    )


def advice_command(result: RunResult) -> str | None:
    """Printed apart from the report, on one line however long, so that it can be copied."""
    return printable(result.advice.command) if result.advice else None


def confirmed(fresh: Confirmation) -> str:
    seeds, earned = counted(fresh.seeds, "fresh seed"), fresh.greedy_return
    found = 0 if fresh.optimal_share is None else round(fresh.optimal_share.mean * fresh.seeds)
    if found == fresh.seeds:
        return f"On {seeds}, all found the optimum."
    figure = f"{number(earned.mean)} {interval(earned)}".rstrip()
    optimal = f", and {found:,} found the optimum" * (fresh.optimal_share is not None)
    return f"On {seeds} the greedy return is {figure}{optimal}."

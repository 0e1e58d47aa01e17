"""The page of `run`."""

from typing import Any

from rich.console import Group, RenderableType

from bellmark.experiments.commands import run_command
from bellmark.experiments.results import RunResult
from bellmark.experiments.setup import arm_names
from bellmark.views.advice import advice_command, advice_report
from bellmark.views.arm import arm_figures, arm_verdict
from bellmark.views.pages.comparison import lead_text
from bellmark.views.pages.markup import Command
from bellmark.views.pages.page import Page
from bellmark.views.pages.run_charts import charts
from bellmark.views.pages.scene import replay_data
from bellmark.views.run import (
    distinct_findings,
    provenance,
    run_header,
    several_problems,
    sweep_parts,
)
from bellmark.views.sweep import LEGEND
from bellmark.views.text import counted, faint, number, sections

__all__ = ["charts", "page"]

MOST_COMMANDS = 8


def page(result: RunResult) -> Page:
    names = ", ".join(dict.fromkeys(subject.name for subject in result.subjects))
    verdict, setup, numbers = _evidence(result)
    advice, command = advice_report(result), advice_command(result)
    findings, subjects = distinct_findings(result)
    return Page(
        title=f"Learning {names}",
        verdict=verdict,
        setup=setup,
        findings=findings,
        subjects=subjects,
        sections={
            "What to try": advice and sections(advice, Command(command) if command else None),
            "The numbers": Group(numbers, provenance(result)),
        },
        notes=result.notes,
        command=_commands(result),
        replay=lambda: _replay(result),
    )


def _evidence(result: RunResult) -> tuple[str, RenderableType | None, RenderableType]:
    """The verdict, the lines under it, and the tables."""
    arms = result.arms
    if len(result.subjects) > 1:
        return _across_problems(result), None, sections(*several_problems(result))
    header = run_header(result, arms)
    if len(arms) > 1:
        best, names = result.winners[0].arm, arm_names([arm.setup for arm in arms])
        verdict = lead_text(names[best], "greedy return", best, result.comparisons)
        return verdict, header, sections(*sweep_parts(result, result.subject), faint(LEGEND))
    lines = list(getattr(arm_verdict(result, arms[0]), "renderables", ()))
    if result.exact:
        verdict = str(lines.pop(0))
    else:
        earned = number(arms[0].greedy_return.mean if arms[0].greedy_return else None)
        verdict = f"The greedy policy earns {earned}, and the optimum is unknown."
    return verdict, Group(*lines, header), arm_figures(result, arms[0])


def _across_problems(result: RunResult) -> str:
    problems, compared = counted(len(result.subjects), "problem"), result.across_problems
    if compared is None:
        return f"{counted(len(result.arms), 'arm')} on {problems}."
    best = max(range(len(compared.names)), key=lambda at: compared.scores[at].mean)
    if len(compared.names) == 1:
        score = number(compared.scores[0].mean, 3)
        return f"{compared.names[0]} scores {score} over {problems}, where the optimum scores 1."
    return lead_text(compared.names[best], f"score over {problems}", best, compared.comparisons)


def _commands(result: RunResult) -> str | None:
    """A line for each arm, where the problem has a name that the command line takes."""
    lines = [
        run_command(arm.subject, arm.arm.plan.learner, arm.arm, arm.seeds)
        for arm in result.arms
        if arm.arm and len(result.arms) <= MOST_COMMANDS
    ]
    return "\n".join(lines) or None


def _replay(result: RunResult) -> dict[str, Any] | None:
    """Seed 0: of both arms where there are two, and otherwise of the best."""
    arms = result.arms
    if len(result.subjects) > 1:
        return None
    if len(arms) > 2:
        arms = (arms[result.winners[0].arm],)
    plans = [arm.arm.plan for arm in arms if arm.arm and arm.arm.plan.tabular]
    steps = max(int(arm.records.figures["steps"][0]) for arm in arms)
    return replay_data(plans, 0, steps) if plans else None

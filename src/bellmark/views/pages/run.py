"""The page of `run`."""

from rich.console import Group, RenderableType
from rich.text import Text

from bellmark.experiments.results import ArmResult, RunResult
from bellmark.experiments.setup import arm_names
from bellmark.views.advice import advice_command, advice_report
from bellmark.views.arm import arm_figures, arm_verdict
from bellmark.views.comparison import lead_text
from bellmark.views.pages.markup import Command
from bellmark.views.pages.page import Page, Replay
from bellmark.views.pages.run_charts import charts
from bellmark.views.pages.scene import numbers, replay_data
from bellmark.views.run import (
    Room,
    distinct_findings,
    provenance,
    run_header,
    several_problems,
    sweep_parts,
)
from bellmark.views.sweep import LEGEND
from bellmark.views.text import counted, faint, line, number, sections

__all__ = ["charts", "page"]

MOST_COMMANDS = 8
ON_A_PAGE = Room(width=128, pairs=40)


def page(result: RunResult) -> Page:
    names = ", ".join(dict.fromkeys(subject.name for subject in result.subjects))
    verdict, setup, tables = _evidence(result)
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
            "The numbers": Group(tables, provenance(result)),
        },
        notes=result.notes,
        command=_commands(result),
        replay=lambda: _replay(result),
    )


def _evidence(result: RunResult) -> tuple[str, RenderableType | None, RenderableType]:
    """The verdict, the lines under it, and the tables."""
    arms = result.arms
    if len(result.subjects) > 1:
        return _across_problems(result), None, sections(*several_problems(result, ON_A_PAGE))
    header = run_header(result, arms)
    if len(arms) > 1:
        best, names = result.winners[0].arm, arm_names([arm.setup for arm in arms])
        verdict = lead_text(names[best], "greedy return", best, result.comparisons)
        return (
            verdict,
            Group(_outcome(names[best], arms[best]), header),
            sections(*sweep_parts(result, result.subject, ON_A_PAGE), faint(LEGEND)),
        )
    lines = list(getattr(arm_verdict(result, arms[0]), "renderables", ()))
    if result.exact:
        verdict = str(lines.pop(0))
    else:
        verdict = f"The greedy policy earns {_earned(arms[0])}, and the optimum is unknown."
    return verdict, Group(*lines, header), arm_figures(result, arms[0])


def _outcome(name: str, arm: ArmResult) -> Text:
    """The leader beside the optimum, since a sweep's best may still be poor."""
    earned = f"With {name} the greedy policy earns {_earned(arm)}"
    if arm.subject.optimum is None:
        return line(f"{earned}. The optimum is unknown.")
    found = f"{int(arm.records.figures['optimal'].sum()):,} of {counted(arm.seeds, 'seed')}"
    best = number(arm.subject.optimum["return"])
    return line(f"{earned}. The optimum is {best}, and {found} found it.")


def _earned(arm: ArmResult) -> str:
    return number(arm.greedy_return.mean if arm.greedy_return else None)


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
    few = len(result.arms) <= MOST_COMMANDS
    return "\n".join(arm.command for arm in result.arms) if few else None


def _replay(result: RunResult) -> Replay | None:
    """Seed 0 of each arm. It opens on both where there are two, and otherwise on the best."""
    if not (traces := result.replays()):
        return None
    replay, names = replay_data([*traces.values()]), arm_names([arm.setup for arm in result.arms])
    # In a family, the typical seed met other rewards than those on show.
    is_family = result.subject.optimal_values is None
    for at, trace in zip(traces, replay["traces"], strict=True):
        trace |= {"arm": names[at], "ending": None if is_family else _ending(result.arms[at])}
    winners = {winner.arm for winner in result.winners}
    best = next((place for place, at in enumerate(traces) if at in winners), 0)
    return replay | {"shown": [0, 1] if len(traces) == 2 else [best]}


def _ending(arm: ArmResult) -> dict[str, object]:
    seed, figures = arm.typical_seed, arm.records.figures
    text = (
        f"The typical seed ({seed}), after all {counted(int(figures['steps'][seed]), 'step')} of "
        f"its training. Its greedy policy earns {number(figures['greedy_return'][seed])}."
    )
    return {"q": numbers(arm.q), "text": text}

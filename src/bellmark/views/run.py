"""The report of `run`: one screen for one arm, and one table for a sweep."""

from collections.abc import Sequence
from typing import NamedTuple

from rich.console import Group, RenderableType
from rich.text import Text

from bellmark.core.finding import Finding
from bellmark.experiments.results import ArmResult, RunResult
from bellmark.experiments.setup import arm_names
from bellmark.experiments.subject import Subject
from bellmark.views.advice import advice_command, advice_report, confirmed
from bellmark.views.arm import arm_screen
from bellmark.views.comparison import MOST_PAIRS, baseline_table, comparison_report, pairs_table
from bellmark.views.findings import findings_report
from bellmark.views.problem import problem_line
from bellmark.views.sweep import LEGEND, sweep_curves, sweep_table
from bellmark.views.text import (
    WIDTH,
    as_text,
    counted,
    faint,
    heading,
    line,
    number,
    sections,
)
from bellmark.views.training import training_lines

MOST_FINDINGS = 2


class Room(NamedTuple):
    """How much of a sweep's tables there is room for."""

    width: int  # characters
    pairs: int  # rows of verdicts


ON_A_SCREEN = Room(WIDTH, MOST_PAIRS)


def run_report(result: RunResult) -> Group:
    if len(result.subjects) > 1:
        parts = several_problems(result, ON_A_SCREEN)
    elif len(result.arms) > 1:
        parts = [
            run_header(result, result.arms),
            *sweep_parts(result, result.subject, ON_A_SCREEN, faint(LEGEND)),
        ]
    else:
        parts = [run_header(result, result.arms), *arm_screen(result, result.arms[0])]
    closing = Group(*map(line, result.notes), provenance(result))
    return sections(*parts, _findings(result), closing, advice_report(result))


def run_text(result: RunResult) -> str:
    return "\n".join(filter(None, [as_text(run_report(result)), advice_command(result)]))


def run_header(result: RunResult, arms: Sequence[ArmResult]) -> Group:
    first, setups = arms[0], [arm.setup for arm in arms]
    whole_budget = first.setup.budget.unit == "steps" and not first.steps_to_optimal
    total = f" ({sum(arm.steps for arm in arms):,} steps in all)" * (not whole_budget)
    training = training_lines(setups, first.seeds, result.seed, first.subject.defaults, total)
    return Group(problem_line(first.subject, "gamma", "max_steps"), *training)


def several_problems(result: RunResult, room: Room) -> list[RenderableType | None]:
    parts: list[RenderableType | None] = []
    for number_of, subject in enumerate(result.subjects):
        arms = [result.arms[at] for at in result.arms_on(subject)]
        parts.append(Group(faint(f"Problem {number_of}"), run_header(result, arms)))
        parts += sweep_parts(result, subject, room)
    parts.append(faint(LEGEND))
    if result.across_problems:
        title = "Across the problems, on a scale from 0 (random) to 1 (optimal)"
        parts.append(Group(heading(title), comparison_report(result.across_problems)))
    return parts


def sweep_parts(
    result: RunResult, subject: Subject, room: Room, *legend: Text
) -> list[RenderableType | None]:
    numbers = result.arms_on(subject)
    arms = [result.arms[at] for at in numbers]
    names = dict(zip(numbers, arm_names([arm.setup for arm in arms]), strict=True))
    parts = [
        Group(sweep_table(result, arms, room.width), *legend),
        sweep_curves(arms) if legend else None,
    ]
    for winner in result.winners:
        if winner.arm in numbers:
            pairs = pairs_table(result.comparisons, names, winner.arm, "greedy return", room.pairs)
            again = line(f"{names[winner.arm]} was run again. {confirmed(winner)}")
            parts.append(Group(pairs or "", again))
    own = [pair for pair in result.baseline_comparisons if pair.arms[0] in numbers]
    return [*parts, baseline_table(own, names, room.pairs)]


def _findings(result: RunResult) -> Group | None:
    findings, subjects = distinct_findings(result)
    return findings_report(findings, MOST_FINDINGS, subjects)


def distinct_findings(result: RunResult) -> tuple[Sequence[Finding], Sequence[str]]:
    """In a sweep, each code once, with the name of the arm where most is at stake."""
    if len(result.arms) == 1:
        return result.findings, ()
    names = arm_names([result.arms[at].setup for at in result.arms_on(result.subjects[0])])
    owners: dict[int, str] = {}
    for at, arm in enumerate(result.arms):
        problem, learner = divmod(at, len(names))
        place = f" on problem {problem}" * (len(result.subjects) > 1)
        owners |= {id(finding): names[learner] + place for finding in arm.findings}
    by_code: dict[str, list[Finding]] = {}
    for finding in result.findings:
        by_code.setdefault(finding.code, []).append(finding)
    subjects = [
        owners[id(first)] + f", and {counted(len(rest), 'more arm')}" * bool(rest)
        for first, *rest in by_code.values()
    ]
    return [found[0] for found in by_code.values()], subjects


def provenance(result: RunResult) -> Text:
    used = [
        f"{name.title()} {result.versions[name]}"
        for name in ("bellmark", "gymnasium")
        if name in result.versions
    ]
    problem = f", problem {result.subject.fingerprint[:8]}" if len(result.subjects) == 1 else ""
    steps = sum(arm.steps for arm in result.arms)
    return faint(
        f"{counted(steps, 'step')} in {number(result.seconds, 2)} s. {', '.join(used)}{problem}."
    )

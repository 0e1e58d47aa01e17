"""Findings, as `run`, `audit` and `offline` print them."""

from collections.abc import Sequence

from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.text import Text

from bellmark.core.finding import Finding
from bellmark.views.text import faint, line


def findings_report(
    findings: Sequence[Finding], most: int | None = None, subjects: Sequence[str] = ()
) -> Group | None:
    """The first `most` in full and the rest by code; None when there are none.

    `subjects`, one for each finding, say what each is about where that varies.
    """
    if not findings:
        return None
    shown = findings[:most]
    parts = [
        part
        for at, finding in enumerate(shown)
        for part in _finding(finding, subjects[at] if subjects else "")
    ]
    if rest := findings[len(shown) :]:
        codes = ", ".join(dict.fromkeys(finding.code for finding in rest))
        parts.append(faint(f"{len(rest):,} more in --json: {codes}."))
    return Group(*parts)


def _finding(finding: Finding, subject: str) -> list[RenderableType]:
    title = Text.assemble(line(finding.code, "bold yellow"), faint(subject and f"  {subject}"))
    remedy = Text.assemble(faint("Remedy: "), line(finding.remedy), overflow="fold")
    return [title, Padding(Group(line(finding.message), remedy), (0, 0, 0, 2), expand=False)]

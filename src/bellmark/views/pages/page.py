"""What a result's page holds.

A result inherits `Viewable` and names a module of this package, which has two functions of it:
`charts`, which returns its `Chart`s by name, and `page`, which returns its `Page`.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from rich.console import RenderableType

from bellmark.core.finding import Finding

Replay = dict[str, Any]  # what `replay.js` is given


@dataclass(frozen=True, kw_only=True)
class Page:
    """The verdict, then the evidence, then the command. Its parts are those of terminal reports."""

    title: str  # the question and the problem, as "Solving jackpot"
    verdict: str
    setup: RenderableType | None = None  # the lines that say what was asked
    findings: Sequence[Finding] = ()
    subjects: Sequence[str] = ()  # what each finding is about, where that varies
    sections: Mapping[str, RenderableType | None] = field(default_factory=dict)  # by heading
    notes: Sequence[str] = ()
    command: str | None = None
    replay: Callable[[], Replay | None] | None = None  # called only for a whole page

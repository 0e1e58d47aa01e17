"""The figures and the page of `audit`."""

from functools import partial

from rich.console import Group

from bellmark.auditing.result import Audit
from bellmark.experiments.commands import command_line, typed_name
from bellmark.views.audit import audit_header, audit_sections, worst_variation_text
from bellmark.views.figures.base import SIZE, Chart
from bellmark.views.figures.scans import scan_curve, variations
from bellmark.views.pages.page import Page
from bellmark.views.text import counted

MOST_VARIATIONS = 14


def charts(result: Audit) -> dict[str, Chart]:
    found = {
        "gamma": Chart(
            lambda ax: scan_curve(ax, result.gamma_sketch),  # searched only if it is drawn
            _caption("gamma"),
            usual=result.is_general,
        )
    }
    for scan in result.scans:
        if len(scan.at):
            found[scan.setting] = Chart(partial(scan_curve, scan=scan), _caption(scan.setting))
    if shown := result.sensitivity[:MOST_VARIATIONS]:
        unit = "reward per step" if result.criterion == "average" else "return"
        found["variations"] = Chart(
            partial(variations, changed=shown, unit=unit),
            "The gap in a row is what planning again wins back.",
            size=(SIZE[0], min(1.7 + 0.35 * len(shown), 1.3 * SIZE[1])),
        )
    return dict(sorted(found.items(), key=lambda named: not named[1].usual))


def _caption(setting: str) -> str:
    return (
        f"The best return from the start at each {setting}. Where the lines part, the policy that "
        "is optimal as stated has stopped being so."
    )


def page(result: Audit) -> Page:
    parts = (section.renderables for section in audit_sections(result))
    command = command_line("audit", typed_name(result.mdp), result.mdp)
    return Page(
        title=f"Auditing {result.mdp.name}",
        verdict=_verdict(result),
        setup=audit_header(result),
        findings=result.findings,
        sections={str(title): Group(*body) for title, *body in parts},
        notes=result.notes,
        command=command if result.is_general else None,
    )


def _verdict(result: Audit) -> str:
    changed = [worst_variation_text(result)] if result.sensitivity else []
    codes = ", ".join(finding.code for finding in result.findings)
    found = f"{counted(len(result.findings), 'finding')}: {codes}." if codes else "No findings."
    return " ".join(changed + [found] * (result.criterion != "average"))

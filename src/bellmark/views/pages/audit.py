"""The figures and the page of `audit`."""

from functools import partial

from rich.console import Group

from bellmark.auditing.changes import stated_number
from bellmark.auditing.result import Audit
from bellmark.experiments.commands import command_line, typed_name
from bellmark.views.audit import audit_header, audit_sections, shown_scans
from bellmark.views.figures.base import Chart
from bellmark.views.figures.scans import scan_curve, variations
from bellmark.views.pages.page import Page
from bellmark.views.text import counted

MOST_VARIATIONS = 14


def charts(result: Audit) -> dict[str, Chart]:
    found = {}
    for scan in shown_scans(result):
        if len(scan.at):
            found[scan.setting] = Chart(
                partial(scan_curve, scan=scan, stated=stated_number(result.mdp, scan.setting)),
                f"The best return from the start at each {scan.setting}. Where the lines part, "
                "the policy that is optimal as stated has stopped being so.",
            )
    if shown := result.sensitivity[:MOST_VARIATIONS]:
        found["variations"] = Chart(
            partial(variations, changed=shown), "The gap in a row is what planning again wins back."
        )
    return found


def page(result: Audit) -> Page:
    codes = ", ".join(finding.code for finding in result.findings)
    parts = (section.renderables for section in audit_sections(result))
    command = command_line("audit", typed_name(result.mdp), result.mdp)
    return Page(
        title=f"Auditing {result.mdp.name}",
        verdict=f"{counted(len(result.findings), 'finding')}: {codes}."
        if codes
        else "No findings.",
        setup=audit_header(result),
        findings=result.findings,
        sections={str(title): Group(*body) for title, *body in parts},
        notes=result.notes,
        command=command if result.is_general else None,
    )

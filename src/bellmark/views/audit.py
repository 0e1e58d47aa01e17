"""The report of `audit`."""

import math

from rich.console import Group, RenderableType
from rich.padding import Padding

from bellmark.auditing.bans import Forbidden
from bellmark.auditing.fragility import Robustness
from bellmark.auditing.intended import Intended
from bellmark.auditing.result import Audit
from bellmark.auditing.scans import Break, Scan
from bellmark.auditing.size import Size
from bellmark.auditing.stale import Variation
from bellmark.views.findings import findings_report
from bellmark.views.problem import problem_line, start_phrase
from bellmark.views.text import (
    counted,
    faint,
    heading,
    line,
    number,
    percent,
    sections,
    settings_text,
    table,
)

MOST_ROUTES = 3  # changes; with more, a table says it better


def audit_report(audit: Audit) -> Group:
    is_average = audit.criterion == "average"
    return sections(
        audit_header(audit),
        None if is_average else findings_report(audit.findings) or heading("No findings."),
        *audit_sections(audit),
        Group(*map(line, audit.notes)) if audit.notes else None,
    )


def audit_header(audit: Audit) -> Group:
    mdp, best = audit.mdp, f"{start_phrase(audit.mdp)}: {number(audit.start_value, 7)}"
    if audit.criterion == "average":
        return Group(problem_line(mdp), heading(f"Optimal reward per step {best}"))
    return Group(
        problem_line(mdp, "gamma") + faint("  (* a default)" * ("gamma" in mdp.defaults)),
        heading(f"Optimal return {best}"),
        *([line(f"The best policy goes {audit.route}.")] if mdp.has_ending else []),
    )


def audit_sections(audit: Audit) -> list[Group]:
    """Each begins with its heading."""
    scans = (audit.gamma_sketch,) if audit.is_general else audit.scans
    parts = [
        _intended(audit.intended) if audit.intended else None,
        _forbidden(audit.forbidden) if audit.forbidden else None,
        *(_scan(scan, routes=audit.mdp.has_ending) for scan in scans),
        _sensitivity(audit) if audit.sensitivity else None,
        _robustness(audit.robustness) if audit.robustness else None,
        _size(audit.size) if audit.is_general else None,
    ]
    return [part for part in parts if part is not None]


def variation_name(variation: Variation) -> str:
    relative = f" ({variation.relative})" if variation.relative else ""
    return settings_text(variation.settings) + relative


def worst_variation_text(audit: Audit) -> str:
    """The change of the world that costs the old policy the most, in words."""
    worst = min(audit.sensitivity, key=lambda each: each.stale_change)
    change, unit = worst.stale_change, " per step" * (audit.criterion == "average")
    earns = f"{number(abs(change))} {'more' if change > 0 else 'less'}" if change else "the same"
    if not math.isfinite(change):
        earns = number(worst.stale_return)
    again = f"would gain {number(worst.loss)} on that" if worst.loss else "would gain nothing"
    return (
        f"With {variation_name(worst)}, the old policy earns {earns}{unit}. Planning again {again}."
    )


def _section(title: str, *parts: RenderableType) -> Group:
    return Group(heading(title), _indented(*parts))


def _indented(*parts: RenderableType) -> Padding:
    return Padding(Group(*parts), (0, 0, 0, 2), expand=False)


def _intended(intended: Intended) -> Group:
    figures = (
        f"The policy that is optimal as written earns {number(intended.achieved_return, 7)} (the "
        f"worst among ties). The best is {number(intended.best_return, 7)}, so the loss is "
        f"{number(intended.loss, 7)}."
    )
    rows = [[*parting[:3], number(parting.cost)] for parting in intended.partings]
    parted: list[RenderableType] = [
        table(["they part at", "as written", "intended", "cost each time"], rows, "<<<>"),
        line(f"The intended policy goes {intended.intended_route}."),
    ]
    return _section(
        f"Against the intended reward ({intended.name}, gamma={intended.gamma:g})",
        line(f"{figures} {intended.difference}"),
        *parted * bool(rows),
    )


def _forbidden(forbidden: Forbidden) -> Group:
    loss = forbidden.intended_loss
    return _section(
        f"Forbidding {', '.join(forbidden.actions)}",
        line(
            f"It costs {number(forbidden.cost, 7)}: the best return becomes "
            f"{number(forbidden.best_return, 7)}. {forbidden.route.sentence}"
        ),
        *[line(f"The loss of intended return is then {number(loss, 7)}.")] * (loss is not None),
        line(f"Findings about the reward then: {', '.join(forbidden.findings) or 'none'}."),
    )


def _scan(scan: Scan, *, routes: bool) -> Group:
    count, parts = len(scan.breakpoints), list[RenderableType]()
    if not scan.costliest:
        parts.append(line("The best behaviour from the start is the same throughout."))
    elif routes and len(scan.costliest) <= MOST_ROUTES and not scan.bands:
        parts += map(_sides, scan.costliest)
    else:
        many = "many times" if scan.bands else f"{count:,} times"
        times = "once" if count == 1 and not scan.bands else many
        partial = bool(scan.bands) or count > len(scan.costliest)
        header = ["at", "cost", "in state", "below", "above", "states"]
        parts += [
            line(f"The best behaviour changes {times}.{' These cost the most:' * partial}"),
            table(header, map(_row, scan.costliest), "<><<<>"),
            faint("Cost: how far the two behaviours' returns differ, with your settings."),
            *[faint(f"--scan {scan.setting}=LOW,HIGH looks closer.")] * bool(scan.bands),
        ]
    if scan.unbounded:
        span = f"{number(min(scan.unbounded))} to {number(max(scan.unbounded))}"
        parts.append(line(f"From about {span} a loop leaves no best return, so that is left out."))
    name = "Gamma" if scan.setting == "gamma" else scan.setting
    return _section(f"{name} from {number(scan.low)} to {number(scan.high)}", *parts)


def _sides(change: Break) -> Group:
    switch = "".join(f", first at ({switch.state})" for switch in change.switches[:1])
    sides = [["below", str(change.below)], ["above", str(change.above)]]
    if change.below == change.above:  # they part off the likeliest route
        sides = [["below", change.switches[0].below], ["above", change.switches[0].above]]
    return Group(
        line(f"The best behaviour changes {change.where}{switch}."),
        _indented(table(["", ""], [[faint(side), text] for side, text in sides], "<<")),
    )


def _row(change: Break) -> list[str]:
    place = " to ".join(dict.fromkeys(change.ends))
    switch = change.switches[0] if change.switches else ("", "", "")
    return [place, number(change.cost, 3), *switch, f"{change.states:,}"]


def _sensitivity(audit: Audit) -> Group:
    first, mdp = audit.sensitivity[0], audit.mdp
    header = ["setting", "old policy", "change", "new policy", "change", "loss"]
    rows, notes = [["as stated", number(first.stated_return, 6), "", "", "", ""]], []
    for each in audit.sensitivity:
        name, old = variation_name(each), (each.stale_return, each.stale_change)
        figures = *old, each.best_return, each.world_change, each.loss
        rows.append([name, *map(number, figures, (6, 4, 6, 4, 4))])
        notes += [line(f"The old policy with {name}: {each.note}")] * bool(each.note)
    is_average = audit.criterion == "average"
    is_endless = not (is_average or mdp.has_ending or mdp.horizon)
    return _section(
        f"If the world changes: {'reward per step' if is_average else 'return'}",
        line(worst_variation_text(audit)),
        table(header, rows, "<>>>>>"),
        faint("The loss is what keeping the old policy costs, over planning again."),
        *[faint("--criterion average gives these as reward per step.")] * is_endless,
        *notes,
    )


def _robustness(robustness: Robustness) -> Group:
    worst = number(robustness.worst_return, 6)
    moved = (
        f"At worst, every step moves up to {percent(robustness.radius / 2)} of its chance from "
        f"its best outcomes to its worst, however rare. The optimal policy then earns {worst}."
    )
    same = robustness.worst_return == robustness.stated_return
    return _section(
        f"If each row of probabilities is off by up to {robustness.radius:g} in total",
        line("The optimal policy earns the same." if same else moved),
    )


def _size(size: Size) -> Group:
    return _section(
        "Size",
        line(
            f"{counted(size.states, 'state')} ({percent(size.reachable_share)} reachable), "
            f"{counted(size.pairs, 'pair')} and {counted(size.transitions, 'transition')}, in "
            f"{_bytes(size.model_bytes)}. A table of Q takes {_bytes(size.table_bytes)}, and "
            f"filling it takes roughly {number(size.samples)} samples. {size.advice or ''}"
        ),
    )


def _bytes(count: int) -> str:
    power = min((len(str(count)) - 1) // 3, 3)
    return f"{number(count / 1000**power, 2)} {('bytes', 'kB', 'MB', 'GB')[power]}"

"""What an audit returns."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from bellmark.auditing.bans import Forbidden
from bellmark.auditing.evidence import Evidence
from bellmark.auditing.fragility import Robustness
from bellmark.auditing.intended import Intended
from bellmark.auditing.routes import Route, behaviour
from bellmark.auditing.scans import Scan, gamma_scan
from bellmark.auditing.size import Size, size_of
from bellmark.auditing.stale import Variation
from bellmark.core.finding import Finding
from bellmark.core.plain import plain
from bellmark.core.viewable import Viewable
from bellmark.model.mdp import MDP


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Audit(Viewable):
    """What `audit` found in a problem, and its answers to what was asked. Print it for a report.

    The search for gamma's breakpoints is made when they are first read.
    """

    view = "audit"

    evidence: Evidence
    criterion: str  # under "average", only `sensitivity` is answered
    findings: tuple[Finding, ...]
    scans: tuple[Scan, ...]  # of the settings that were asked for
    sensitivity: tuple[Variation, ...]
    forbidden: Forbidden | None

    def __repr__(self) -> str:
        from bellmark.views.audit import audit_report
        from bellmark.views.text import as_text

        return as_text(audit_report(self))

    @property
    def mdp(self) -> MDP:
        """The problem as stated."""
        return self.evidence.task.original

    @property
    def start_value(self) -> float:
        """The best return: inf where a loop pays without limit, and NaN where there is no sum."""
        if self.criterion == "average":
            return self.sensitivity[0].stated_return
        return self.evidence.plan.start_value

    @cached_property
    def route(self) -> Route:
        """One likely episode of an optimal policy."""
        return behaviour(self.evidence.task, self.evidence.plan.taken)

    @cached_property
    def gamma_sketch(self) -> Scan:
        """What the report shows of `gamma_scan`. Where there are hundreds, it locates a few."""
        return gamma_scan(self.evidence.task, self.evidence.plan)

    @cached_property
    def gamma_scan(self) -> Scan:
        """How the best behaviour and its return depend on gamma."""
        return gamma_scan(self.evidence.task, self.evidence.plan, self.gamma_sketch)

    @property
    def gamma_breakpoints(self) -> list[float]:
        """The ascending discounts at which optimal behaviour from the start must change."""
        return list(self.gamma_scan.breakpoints)

    @property
    def intended(self) -> Intended | None:
        """What following the reward as written loses of the intended one."""
        return self.evidence.intended

    @property
    def robustness(self) -> Robustness | None:
        """The optimal policy's worst case."""
        worst = None if self.criterion == "average" else self.evidence.worst_case
        return None if worst is None else worst.summary

    @cached_property
    def size(self) -> Size:
        """How large the problem is, and how many samples would fill a table for it."""
        return size_of(self.evidence.task, self.evidence.plan)

    @property
    def notes(self) -> tuple[str, ...]:
        """What was skipped, and why."""
        if self.criterion == "average":
            return ("Findings and the worst case are about returns, so they were not sought.",)
        return self.evidence.notes

    @property
    def is_general(self) -> bool:
        """Whether nothing in particular was asked, so that the report covers gamma and size."""
        return not (self.intended or self.scans or self.sensitivity or self.forbidden)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        mdp = self.mdp
        question = {"gamma": mdp.gamma, "horizon": mdp.horizon, "defaults": sorted(mdp.defaults)}
        names = (
            "criterion gamma_breakpoints start_value route findings gamma_scan scans intended "
            "sensitivity robustness forbidden size notes"
        )
        parts = {name: getattr(self, name) for name in names.split()}
        return plain({"problem": mdp.name} | question | parts)

"""What an audit returns."""

from dataclasses import dataclass
from typing import Any

from bellmark.auditing.fragility import Robustness
from bellmark.auditing.intended import Intended
from bellmark.auditing.routes import Route
from bellmark.auditing.scans import Scan
from bellmark.auditing.size import Size
from bellmark.auditing.stale import Variation
from bellmark.core.finding import Finding
from bellmark.core.plain import plain
from bellmark.core.viewable import Viewable
from bellmark.model.mdp import MDP


@dataclass(frozen=True, kw_only=True)
class Forbidden:
    """The problem with some actions taken away."""

    actions: tuple[str, ...]  # as `left`, or `left@0,2`
    best_return: float
    cost: float
    route: Route
    findings: tuple[str, ...]  # the codes of the faults in the reward that remain
    intended_loss: float | None

    def to_dict(self) -> dict[str, Any]:
        return plain(vars(self))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Audit(Viewable):
    view = "audit"

    mdp: MDP
    start_value: float  # inf where a loop pays without limit, and NaN where there is no sum
    route: Route  # of an optimal policy
    findings: tuple[Finding, ...]
    gamma_scan: Scan
    scans: tuple[Scan, ...]  # of the other settings that were asked for
    intended: Intended | None
    sensitivity: tuple[Variation, ...]
    robustness: Robustness | None
    forbidden: Forbidden | None
    size: Size
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        from bellmark.views.audit import audit_report
        from bellmark.views.text import as_text

        return as_text(audit_report(self))

    @property
    def gamma_breakpoints(self) -> list[float]:
        """The ascending discounts at which optimal behaviour from the start must change."""
        return list(self.gamma_scan.breakpoints)

    def to_dict(self) -> dict[str, Any]:
        mdp, parts = self.mdp, {key: part for key, part in vars(self).items() if key != "mdp"}
        question = {"gamma": mdp.gamma, "horizon": mdp.horizon, "defaults": sorted(mdp.defaults)}
        points = {"gamma_breakpoints": self.gamma_breakpoints}
        return plain({"problem": mdp.name} | question | points | parts)

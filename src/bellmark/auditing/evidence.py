"""What the findings of an audit may draw on. Each part is worked out when it is first read."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bellmark.auditing.faults import Fault, faults_of
from bellmark.auditing.fragility import WorstCase, worst_case
from bellmark.auditing.intended import Intended, Twins
from bellmark.auditing.plans import Plan
from bellmark.auditing.task import Task
from bellmark.core.errors import BellmarkError


@dataclass(frozen=True, eq=False)
class Evidence:
    task: Task  # its `mdp` has no horizon, and its `original` is the user's
    plan: Plan  # the best one
    radius: float
    twins: Twins | None

    @cached_property
    def faults(self) -> dict[str, Fault]:
        return faults_of(self.task, self.task.mdp, self.plan)

    @cached_property
    def intended(self) -> Intended | None:
        return self.twins.compared(self.plan) if self.twins else None

    @property
    def worst_case(self) -> WorstCase | None:
        return self._worst_case if isinstance(self._worst_case, WorstCase) else None

    @property
    def notes(self) -> tuple[str, ...]:
        task, plan = self.task, self.plan
        notes = [plan.refusal] * bool(plan.refusal)
        if task.mdp.goal is None and task.ends.any():
            notes.append("No goal is named, so findings about goals are skipped. --goal names one.")
        if plan.start_value == -np.inf:
            notes.append("No policy is sure to finish, and going on costs without limit.")
        if isinstance(self._worst_case, str):
            notes.append(f"The worst case was skipped. {self._worst_case}")
        return tuple(notes)

    @cached_property
    def _worst_case(self) -> WorstCase | str | None:
        """Or why the planner refuses to find it."""
        if not np.isfinite(self.plan.start_value):
            return None
        try:
            return worst_case(self.task, self.plan, self.radius)
        except BellmarkError as refusal:
            return str(refusal)

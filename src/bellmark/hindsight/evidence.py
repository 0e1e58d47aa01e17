"""What the findings of `offline` may draw on. Each part is worked out when it is first read."""

from dataclasses import dataclass
from functools import cached_property

from bellmark.hindsight.coverage import Coverage, coverage
from bellmark.hindsight.flattery import Flattery, flattery, plug_in_return
from bellmark.hindsight.judge import Trial
from bellmark.hindsight.markov import MarkovTest
from bellmark.sources.log import Log
from bellmark.sources.log_policy import LaidPolicy


@dataclass(frozen=True, eq=False)
class Evidence:
    trial: Trial  # the policy, with the episodes that judge it
    given: LaidPolicy | None  # the policy as the user gave it, unless it was learned
    markov: MarkovTest
    min_count: int

    @property
    def log(self) -> Log:
        return self.trial.split.log

    @cached_property
    def coverage(self) -> Coverage:
        return coverage(self.trial, self.min_count)

    @cached_property
    def plug_in_return(self) -> float:
        return plug_in_return(self.trial.split)

    @cached_property
    def flattery(self) -> Flattery | None:
        return flattery(self.trial.split)

    @cached_property
    def objection(self) -> str | None:
        """A reason to withhold the interval that the estimators cannot see."""
        trial, fit = self.trial, self.trial.split.whole
        if self.flattery and not trial.held_out:
            fitted = fit.evaluate(fit.supported(trial.policy, 0)).start_value
            if fitted >= self.plug_in_return - 100 * fit.tolerance:
                return "chosen-on-log"
        return "not-markov" if self.markov.is_decisive else None

"""What `offline` returns."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from bellmark.core.arrays import Floats
from bellmark.core.finding import Finding
from bellmark.core.plain import plain
from bellmark.core.statistics import Stat
from bellmark.core.viewable import Viewable
from bellmark.hindsight.coverage import Coverage
from bellmark.hindsight.departures import Departure
from bellmark.hindsight.fit import Fit
from bellmark.hindsight.fitted_model import fitted_mdp
from bellmark.hindsight.judge import Judgement
from bellmark.hindsight.markov import MarkovTest
from bellmark.model.mdp import MDP
from bellmark.sources.log import Log
from bellmark.sources.table_labels import label_columns, label_texts


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class OfflineResult(Judgement, Viewable):
    """A policy, and what a log can say of it. Print it for a report."""

    view = "offline"

    fit: Fit  # of the whole log
    method: str | None  # None where the policy was given
    seed: int
    defaults: frozenset[str] = frozenset()  # holds "gamma" if nobody stated it
    weights: Floats  # (pairs,) the policy
    unlogged: pl.DataFrame | None  # a given policy's state, action and probability beyond the pairs
    occupancy: Floats  # (pairs,) the policy's, discounted
    changed_states: int  # where the policy is not the logged one
    departures: tuple[Departure, ...]  # the few of those that change the most steps
    judging_episodes: int
    plug_in_return: float  # what the fitted model claims for its own best policy
    estimators: Mapping[str, Stat]  # of the policy's return
    disagreeing: tuple[str, ...]  # those whose estimate is outside the doubly robust interval
    importance_sampling: float  # with no normalising
    effective_sample_size: float
    coverage: Coverage
    markov: MarkovTest
    findings: tuple[Finding, ...]
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        from bellmark.views.offline import offline_report
        from bellmark.views.text import as_text

        return as_text(offline_report(self))

    @property
    def log(self) -> Log:
        """The episodes as they were read, in numbers."""
        return self.fit.log

    @property
    def policy(self) -> pl.DataFrame:
        """The same as `table()`, which `evaluate` takes."""
        return self.table()

    @cached_property
    def model(self) -> MDP:
        """The whole log's frequencies as an ordinary problem. Its optimum is `plug_in_return`."""
        return fitted_mdp(self.fit)

    def table(self) -> pl.DataFrame:
        """The policy: the state's fields, `action` and `probability`, for the logged states."""
        rows = self._rows(probability=self.weights).filter(self.weights > 0)
        if self.unlogged is None or self.unlogged.is_empty():
            return rows
        others = self._states(self.unlogged["state"]).hstack(self.unlogged.drop("state"))
        return pl.concat([rows, others], how="vertical_relaxed")

    def support(self) -> pl.DataFrame:
        """Each logged pair's `count`, and the policy's `probability` and `occupancy` there."""
        count = np.bincount(self.log.pair, minlength=self.log.n_pairs)
        return self._rows(count=count, probability=self.weights, occupancy=self.occupancy)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints."""
        log = self.log
        about = {"log": log.name, "episodes": log.n_episodes, "rows": log.n_rows}
        about |= {"cut_off": log.cut_off.sum(), "actions": len(log.actions)}
        about |= {"gamma": self.fit.gamma, "defaults": sorted(self.defaults)}
        about["probabilities"] = "estimated" if log.probability is None else "logged"
        about |= {"columns": log.columns, "departures": [x._asdict() for x in self.departures]}
        names = (
            "method seed judging_episodes changed_states logged_return policy_return gain "
            "plug_in_return verdict withheld episodes_needed estimators disagreeing "
            "importance_sampling effective_sample_size coverage markov findings notes"
        )
        return plain(about | {name: getattr(self, name) for name in names.split()})

    def _states(self, numbers: Any, *taken: str) -> pl.DataFrame:
        fields = label_columns(self.log.states)[numbers]
        return fields.rename(lambda name: f"state_{name}" if name in ("action", *taken) else name)

    def _rows(self, **columns: Any) -> pl.DataFrame:
        log, actions = self.log, label_columns(self.log.actions)
        names = actions.to_series() if actions.width == 1 else label_texts(log.actions)
        states = self._states(log.pair_state, *columns)
        return states.with_columns(action=names.gather(log.pair_action), **columns)

"""`advise`: try remedies at the same budget, pick one, and confirm it on fresh seeds."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from bellmark.core.errors import BellmarkError
from bellmark.experiments.arm import Arm
from bellmark.experiments.commands import run_command
from bellmark.experiments.comparison.difference import verdicts
from bellmark.experiments.design import Design, confirmation, fresh_arms
from bellmark.experiments.diagnosis.evidence import MATERIAL, comparable_returns, return_scale
from bellmark.experiments.records import Records
from bellmark.experiments.results import Advice, RunResult
from bellmark.experiments.trainer import Trainer
from bellmark.experiments.verdicts import best_of, merits
from bellmark.learning.learner import Learner
from bellmark.learning.plan import Plan
from bellmark.learning.registry import make_learner

# Each stage has a root seed of its own, this far past the run's. 1 is for a sweep's winner.
SCREENING, FINAL, CONFIRMING = 2, 3, 4
SCREENING_SEEDS, FINAL_SEEDS, FINALISTS = 8, 32, 3
FEWEST_CONFIRMING, MOST_CONFIRMING = 30, 200

FALLING = "exponential:0.5:0.002"
OPTIMISTIC = {"initial_q": "optimistic"}
ONE_CHANGE: tuple[dict[str, Any], ...] = (
    OPTIMISTIC,
    {"epsilon": "linear:1:0"},
    {"epsilon": 0.5},
    {"epsilon": 1.0},
    {"alpha": 0.5},
    {"alpha": FALLING},
)
SEVERAL_CHANGES: tuple[dict[str, Any], ...] = (
    OPTIMISTIC | {"alpha": 1.0},
    OPTIMISTIC | {"alpha": 0.5, "epsilon": 0.1},
    OPTIMISTIC | {"alpha": "exponential:1:0.02", "epsilon": "linear:0.3:0"},
    OPTIMISTIC | {"alpha": FALLING, "epsilon": "linear:1:0.1:0.2"},
    {"alpha": FALLING, "epsilon": "linear:1:0.1"},
    {"alpha": 0.5, "epsilon": 1.0},
    {"alpha": "exponential:0.2:0.01", "epsilon": 0.5},
)
OTHER_LEARNERS: tuple[tuple[str, dict[str, Any]], ...] = (
    ("q-learning", {}),
    ("q-learning", OPTIMISTIC | {"alpha": 0.5, "epsilon": 0.1}),
    ("prioritized-sweeping", {}),
    ("prioritized-sweeping", OPTIMISTIC | {"epsilon": 0.1}),
    ("r-max", {}),
)


class Candidate(NamedTuple):
    learner: Learner
    changes: Mapping[str, Any]


def with_advice(result: RunResult, design: Design, trainer: Trainer) -> RunResult:
    """Advice on the run's best arm, or the reason why there is none."""
    best = result.winners[0].arm if result.winners else 0
    arm, records = design.arms[best], result.arms[best].records
    slack = MATERIAL * return_scale(design.subject, comparable_returns([records])[0])
    if _flawless(records) and design.seeds >= SCREENING_SEEDS:
        return replace(result, no_advice="Every seed found the optimum, so nothing needs mending.")
    search = _Search(design, arm, trainer, slack)
    chosen = search.best_candidate()
    if chosen is not None and (advice := search.confirmed(chosen)) is not None:
        return replace(result, advice=advice)
    reason = (
        f"None of the {search.tried} changes that were tried did clearly better on fresh seeds at "
        "this budget. A larger budget may."
    )
    return replace(result, no_advice=reason)


class _Search:
    """Small changes come first, and larger ones only while the best still falls short."""

    def __init__(self, design: Design, arm: Arm, trainer: Trainer, slack: float) -> None:
        self._design, self._arm, self._trainer, self._slack = design, arm, trainer, slack
        self.tried = 0

    def best_candidate(self) -> Candidate | None:
        leader: list[tuple[Candidate, Records]] = []
        for candidates in _rounds(self._arm.plan):
            if not candidates:
                continue
            self.tried += len(candidates)
            screened = self._trial(candidates, SCREENING, SCREENING_SEEDS)
            finalists: list[Candidate] = []
            while screened and len(finalists) < FINALISTS:
                finalists.append(screened.pop(best_of([records for _, records in screened]))[0])
            final = self._trial(finalists, FINAL, FINAL_SEEDS)
            challenger = final[best_of([records for _, records in final])]
            if not leader or self._beats(challenger[1], leader[0][1]):
                leader = [challenger]
            if np.mean(leader[0][1].figures.get("shortfall", np.inf)) <= self._slack:
                break
        return leader[0][0] if leader else None

    def confirmed(self, chosen: Candidate) -> Advice | None:
        """The candidate, if it beats the arm on seeds that had no part in the choice."""
        seeds = min(max(self._design.seeds, FEWEST_CONFIRMING), MOST_CONFIRMING)
        learners = chosen.learner, self._arm.plan.learner
        arms = fresh_arms(self._design, self._arm, learners, CONFIRMING, seeds)
        records = self._trainer.records({"the advice": arms[0], "the original": arms[1]}, seeds)
        [improvement] = verdicts({(0, 1): [each[:, None] for each in merits(records)]}, 1)
        # A few disasters can leave the means undecided, though nearly every run is better.
        usually = (improvement.probability_of_improvement.low or 0) > 0.5
        if improvement.verdict != "first" and not (usually and improvement.difference.mean > 0):
            return None
        return Advice(
            **confirmation(arms[0], records[0]),
            learner=chosen.learner.name,
            settings=arms[0].plan.learner.settings(),
            changes=chosen.changes,
            improvement=improvement,
            command=run_command(self._design.subject, chosen.learner, arms[0], seeds),
            tried=self.tried,
        )

    def _trial(
        self, candidates: Sequence[Candidate], offset: int, seeds: int
    ) -> list[tuple[Candidate, Records]]:
        learners = [candidate.learner for candidate in candidates]
        arms = fresh_arms(self._design, self._arm, learners, offset, seeds)
        jobs = {f"remedy-{at + 1}": arm for at, arm in enumerate(arms)}
        return list(zip(candidates, self._trainer.records(jobs, seeds), strict=True))

    def _beats(self, challenger: Records, leader: Records) -> bool:
        """A larger change must earn its place."""
        new, old = merits([challenger, leader])
        return _flawless(challenger) or bool(new.mean() - old.mean() > self._slack / 10)


def _flawless(records: Records) -> bool:
    return bool(np.all(records.figures.get("optimal", False)))


def _rounds(plan: Plan) -> Iterator[list[Candidate]]:
    """The candidates of each round that suit the learner and the problem, without repeats."""
    learner, stated = plan.learner, plan.learner.settings()
    steps = [
        {"alpha": min(stated["alpha"] * factor, 1.0)}
        for factor in (0.2, 5)
        if isinstance(stated.get("alpha"), float)
    ]
    rounds = (
        [(None, changes) for changes in (*ONE_CHANGE, *steps)],
        [(None, changes | {"ties": "random"}) for changes in SEVERAL_CHANGES],
        OTHER_LEARNERS if plan.recorded is None else (),
    )
    seen = [(learner.name, stated)]
    for proposals in rounds:
        candidates = []
        for name, changes in proposals:
            with suppress(BellmarkError):  # a setting that this learner or problem does not take
                candidate = _changed(learner, changes) if name is None else _other(name, changes)
                complete = candidate.learner.with_defaults(plan.task)
                if (key := (complete.name, complete.settings())) not in seen:
                    seen.append(key)
                    candidates.append(candidate)
        yield candidates


def _changed(learner: Learner, changes: Mapping[str, Any]) -> Candidate:
    stated = learner.settings()
    if missing := changes.keys() - learner.options().keys():
        raise BellmarkError(f"{learner.name} has no {missing.pop()}.")
    dropped: dict[str, Any] = {"exploration": None} if "epsilon" in changes else {}
    new = {name: value for name, value in changes.items() if stated.get(name) != value}
    return Candidate(replace(learner, **dropped, **changes), new)


def _other(name: str, settings: Mapping[str, Any]) -> Candidate:
    return Candidate(make_learner(name, settings), {"learner": name, **settings})

"""What `run` returns. It is all plain data, so a stored run opens as the same thing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from bellmark.approx.plan import NO_FUNCTION
from bellmark.approx.trained import TrainedPolicy
from bellmark.core.arrays import Array, Floats, Mask
from bellmark.core.errors import BellmarkError, check_count
from bellmark.core.finding import Finding
from bellmark.core.plain import plain
from bellmark.core.statistics import Stat, quartiles
from bellmark.core.viewable import Viewable
from bellmark.experiments.arm import Arm
from bellmark.experiments.comparison.comparison import Comparison
from bellmark.experiments.comparison.difference import Pair
from bellmark.experiments.diagnosis.checks import ranked
from bellmark.experiments.records import Records
from bellmark.experiments.replays import MOST_REPLAYS, replay_of_seed
from bellmark.experiments.setup import Setup
from bellmark.experiments.subject import Subject
from bellmark.experiments.summary import MEANS, SHARES
from bellmark.experiments.trace import Trace, trace_plan
from bellmark.experiments.yardsticks import Figures
from bellmark.model.black_box import BlackBox
from bellmark.model.mdp import MDP

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class Gap:
    """The optimum less the exploring policy's return, split exactly. Means over examined seeds."""

    total: float
    exploring: float  # what exploring costs: the greedy return less the exploring policy's
    greedy: float  # what the greedy policy loses
    seeds: int

    def to_dict(self) -> dict[str, Any]:
        return plain(vars(self))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ArmResult:
    """One learner with one choice of settings, over its seeds. None means "does not apply"."""

    subject: Subject
    setup: Setup
    checkpoints: tuple[int, ...]
    records: Records
    greedy_return: Stat | None
    return_within_max_steps: Stat | None  # of the greedy policy; finite even if it never ends
    greedy_score: Stat | None
    length: Stat | None
    success_rate: Stat | None
    training_return: Stat | None
    training_score: Stat | None
    regret: Stat | None
    optimal_share: Stat | None
    near_optimal_share: Stat | None
    stochastic_return: Stat | None  # of a policy-gradient learner's own policy, exact
    exploring_return: Stat | None  # of the policy followed at the end of training, exact
    q_error: Stat | None  # the largest, over the pairs that can be reached
    q_overestimate: Stat | None  # with features: the best Q less V*, over the states of training
    coverage: Stat | None  # the share of those pairs that was tried
    episodes_to_optimal: Stat | None  # under `until_optimal`; infinite for a seed that never was
    steps_to_optimal: Stat | None
    gap: Gap | None
    findings: tuple[Finding, ...]
    typical_seed: int  # the examined seed whose greedy return is nearest the median
    q: Floats  # (S, A) of the typical seed
    optimal_actions: Mask | None  # (S, A) in the typical seed's problem
    visits: Floats  # (S, A) the mean over the examined seeds
    loss: Floats | None  # (S,) the return that greedy policies lose there; the same mean
    seconds: float  # of training and scoring
    command: str  # the command line that gives this arm's figures
    arm: Arm | None = None  # what would train it again; None in a stored run

    def __repr__(self) -> str:
        return f"<ArmResult of {self.learner} {self.settings}: {self.seeds:,} seeds>"

    @property
    def learner(self) -> str:
        return self.setup.learner

    @property
    def settings(self) -> dict[str, Any]:
        return dict(self.setup.settings)

    @property
    def seeds(self) -> int:
        return len(self.records.figures["steps"])

    @property
    def steps(self) -> int:
        """Steps of training, over all seeds."""
        return int(self.records.figures["steps"].sum())

    def policy(self, seed: int) -> Floats:
        """(S, A) the action probabilities of a seed's final greedy policy."""
        if self.subject.size:
            raise BellmarkError("A continuous problem has no table. Use trained_policy(seed).")
        allowed = self.subject.allowed
        taken = np.zeros_like(allowed)
        taken[allowed] = self._mask("greedy", seed, np.count_nonzero(allowed))
        return taken / np.maximum(taken.sum(axis=1, keepdims=True), 1)

    def trained_policy(self, seed: int | None = None) -> TrainedPolicy:
        """What a seed of a learner with features learned; by default, the typical seed."""
        if "function" not in self.records.masks:
            raise BellmarkError(NO_FUNCTION.format(self.learner))
        seed = self.typical_seed if seed is None else check_count("seed", seed, 0, self.seeds - 1)
        return TrainedPolicy.from_bytes(self.records.masks["function"][seed].tobytes())

    def visited(self, seed: int) -> Mask:
        """(S,) the states in which a seed ever acted."""
        return self._mask("visited", seed, len(self.subject.states))

    def mean_curve(self, name: str) -> Floats:
        """(checkpoints,) the mean of a curve over the seeds that have a figure there."""
        curves = self.records.curves[name]
        known = ~np.isnan(curves)
        with np.errstate(invalid="ignore"):
            return np.where(known, curves, 0).sum(axis=0) / known.sum(axis=0)

    def greedy_curve(self) -> tuple[str, Floats]:
        """The "mean" greedy return at each checkpoint, or the "median" if any is infinite."""
        curves = self.records.curves["greedy_return"]
        if np.isfinite(curves).all():
            return "mean", curves.mean(axis=0)
        return "median", quartiles(curves)[1]

    def to_dict(self) -> dict[str, Any]:
        curve = {name: self.mean_curve(name) for name in ("greedy_return", "training_return")}
        return plain(
            self.setup.to_dict()
            | {"seeds": self.seeds, "steps": self.steps}
            | {name: getattr(self, name) for name in (*MEANS, *SHARES, "gap", "findings")}
            | {"curve": {"checkpoints": self.checkpoints} | curve}
        )

    def _mask(self, name: str, seed: int, size: Any) -> Mask:
        packed = self.records.masks[name][check_count("seed", seed, 0, self.seeds - 1)]
        return np.unpackbits(packed, count=size).astype(bool)


def best_by_median(arms: Sequence[ArmResult], most: int) -> list[int]:
    """The positions of the arms with the highest median greedy return, in their own order."""
    medians = [-arm.greedy_return.median if arm.greedy_return else np.inf for arm in arms]
    return sorted(np.argsort(medians, kind="stable")[:most].tolist())


@dataclass(frozen=True, kw_only=True)
class Confirmation:
    """Figures from fresh seeds, which had no part in choosing what they measure."""

    seed: int  # the root
    seeds: int
    greedy_return: Stat
    optimal_share: Stat | None

    def to_dict(self) -> dict[str, Any]:
        return plain(vars(self))


@dataclass(frozen=True, kw_only=True)
class Winner(Confirmation):
    """The arm of a sweep with the best mean greedy return, run again."""

    arm: int


@dataclass(frozen=True, kw_only=True)
class Advice(Confirmation):
    """A better learner or setting at the same budget."""

    learner: str
    settings: Mapping[str, Any]
    changes: Mapping[str, Any]  # from the arm that was advised on
    improvement: Pair  # over that arm, on the same fresh seeds
    command: str  # gives these very figures
    tried: int  # how many candidates


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RunResult(Viewable):
    """The arms of an experiment beside the optimum and the random policy. Print it for a report."""

    view = "run"

    subjects: tuple[Subject, ...]  # one for each problem
    seed: int  # the root
    arms: tuple[ArmResult, ...]  # each learner on the first problem, then on the second, ...
    versions: Mapping[str, str]
    seconds: float  # wall time; not in `to_dict`, which is the same on every repeat
    notes: tuple[str, ...] = ()
    comparisons: tuple[Pair, ...] = ()  # of greedy returns, between arms on the same problem
    baseline_comparisons: tuple[Pair, ...] = ()
    winners: tuple[Winner, ...] = ()  # one for each problem of a sweep
    across_problems: Comparison | None = None  # of the learners' normalised scores
    advice: Advice | None = None
    no_advice: str | None = None  # why advice was asked for, and there is none
    stored_replays: Mapping[int, Trace] | None = None

    def __repr__(self) -> str:
        from bellmark.views.run import run_text

        return run_text(self)

    @property
    def subject(self) -> Subject:
        if len(self.subjects) > 1:
            raise BellmarkError("This run has several problems. Pick one from `subjects`.")
        return self.subjects[0]

    @property
    def problem(self) -> MDP | BlackBox | Subject:
        """The problem; in a stored run, the `subject` that describes it."""
        return self.subject.problem or self.subject

    @property
    def optimum(self) -> Figures | None:
        return self.subject.optimum

    @property
    def random(self) -> Figures:
        return self.subject.random

    @property
    def exact(self) -> bool:
        """Whether the greedy figures come from models, and not from sampled episodes."""
        return all(subject.optimum is not None for subject in self.subjects)

    @property
    def findings(self) -> tuple[Finding, ...]:
        """Those of every arm, the largest return at stake first."""
        return ranked(finding for arm in self.arms for finding in arm.findings)

    def arms_on(self, subject: Subject) -> range:
        """The numbers of the arms that ran on one of the problems."""
        each, position = len(self.arms) // len(self.subjects), self.subjects.index(subject)
        return range(position * each, (position + 1) * each)

    def random_regret(self, arm: ArmResult) -> float:
        """The regret that the random policy would run up on an arm's budget; NaN if unknown."""
        unit, random = arm.setup.budget.unit, arm.subject.random
        spent = float(arm.records.figures[unit].mean())
        episodes = spent if unit == "episodes" else spent / random["length"]
        return episodes * random["regret_per_episode"]

    def trace(self, first: int | None = None, *, arm: int = 0, number: int = 0) -> Trace:
        """The steps of one seed of one arm, or its `first` ones, with every update."""
        chosen = self.arms[check_count("arm", arm, 0, len(self.arms) - 1)]
        if chosen.arm is None:
            raise BellmarkError(
                "A stored run trains nothing. replays() has the first steps of a small problem, "
                "and bellmark.trace gives any others."
            )
        taken = int(
            chosen.records.figures["steps"][check_count("number", number, 0, chosen.seeds - 1)]
        )
        wanted = taken if first is None else min(check_count("first", first), taken)
        return trace_plan(chosen.arm.plan, number, wanted)

    def replays(self) -> Mapping[int, Trace]:
        """The first steps of seed 0 in the best arms, by arm. Only of a single, small model."""
        if self.stored_replays is not None:
            return self.stored_replays
        traces = {
            at: replay_of_seed(arm.plan, int(self.arms[at].records.figures["steps"][0]))
            for at in best_by_median(self.arms, MOST_REPLAYS)
            if len(self.subjects) == 1 and (arm := self.arms[at].arm)
        }
        return {at: trace for at, trace in traces.items() if trace is not None}

    def trained_policy(self) -> TrainedPolicy:
        """That of the best arm's typical seed, whose greedy return is nearest the median."""
        if len(self.subjects) > 1:
            raise BellmarkError("This run has several problems. Take the policy of one of `arms`.")
        return self.arms[self.winners[0].arm if self.winners else 0].trained_policy()

    def per_seed(self) -> "pl.DataFrame":
        """A row for each arm and seed."""
        return self._frame([dict(arm.records.figures) for arm in self.arms])

    def per_checkpoint(self) -> "pl.DataFrame":
        """A row for each arm, seed and checkpoint. Training means are since the one before."""
        return self._frame(
            [
                {"checkpoint": np.tile(arm.checkpoints, (arm.seeds, 1)), **arm.records.curves}
                for arm in self.arms
            ]
        )

    def to_dict(self) -> dict[str, Any]:
        """With several problems, `problems` lists them, and the keys about one problem are null."""
        problems = [subject.to_dict() for subject in self.subjects]
        each = len(self.arms) // len(problems)
        arms = [{"problem": at // each} | arm.to_dict() for at, arm in enumerate(self.arms)]
        names = "comparisons", "baseline_comparisons", "winners", "across_problems", "notes"
        advised = {"advice": self.advice, "no_advice": self.no_advice}
        return plain(
            (problems[0] if len(problems) == 1 else dict.fromkeys(problems[0]))
            | {"seed": self.seed, "exact": self.exact, "problems": problems, "arms": arms}
            | {name: getattr(self, name) for name in (*names, "versions")}
            | (advised if any(advised.values()) else {})
        )

    def _frame(self, tables: list[Mapping[str, Array]]) -> "pl.DataFrame":
        import polars as pl

        frames, each = [], len(self.arms) // len(self.subjects)
        taken = {"arm", "problem", "learner", "seed"}.union(*tables)
        for number, (arm, columns) in enumerate(zip(self.arms, tables, strict=True)):
            seeds = np.repeat(np.arange(arm.seeds), columns["steps"].size // arm.seeds)
            problem = {"problem": number // each} if len(self.subjects) > 1 else {}
            settings = {"setting." * (key in taken) + key: x for key, x in arm.settings.items()}
            names = {"arm": number, **problem, "learner": arm.learner, **settings}
            flat = {name: column.ravel() for name, column in columns.items()}
            frames.append(pl.DataFrame(names | {"seed": seeds} | flat, nan_to_null=True))
        return pl.concat(frames, how="diagonal_relaxed")

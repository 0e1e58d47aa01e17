"""What `run` returns."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from bellmark.core.arrays import Array, Floats, Mask
from bellmark.core.errors import check_count
from bellmark.core.plain import plain
from bellmark.core.statistics import Stat, quartiles
from bellmark.experiments.arm import Arm
from bellmark.experiments.records import Records
from bellmark.experiments.summary import MEANS, SHARES
from bellmark.experiments.yardsticks import Figures
from bellmark.learning.plan import Plan
from bellmark.model.black_box import BlackBox
from bellmark.model.mdp import MDP

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ArmResult:
    """One learner with one choice of settings, over its seeds. None means "does not apply"."""

    arm: Arm
    records: Records
    greedy_return: Stat | None
    greedy_score: Stat | None
    length: Stat | None
    success_rate: Stat | None
    training_return: Stat | None
    training_score: Stat | None
    regret: Stat | None
    optimal_share: Stat | None
    near_optimal_share: Stat | None
    stochastic_return: Stat | None  # of a policy-gradient learner's own policy, exact
    episodes_to_optimal: Stat | None  # under `until_optimal`; infinite for a seed that never was
    steps_to_optimal: Stat | None
    findings: tuple[Any, ...] = ()

    def __repr__(self) -> str:
        return f"<ArmResult of {self.learner} {self.settings}: {self.seeds:,} seeds>"

    @property
    def learner(self) -> str:
        return self.arm.plan.learner.name

    @property
    def settings(self) -> dict[str, Any]:
        return self.arm.plan.learner.settings()

    @property
    def seeds(self) -> int:
        return len(self.records.figures["steps"])

    @property
    def steps(self) -> int:
        """Steps of training, over all seeds."""
        return int(self.records.figures["steps"].sum())

    @property
    def typical_seed(self) -> int:
        """The number of the seed with the median greedy return."""
        order = np.argsort(self.records.figures["greedy_return"], kind="stable")
        return int(order[(self.seeds - 1) // 2])

    def policy(self, seed: int) -> Floats:
        """(S, A) the action probabilities of a seed's final greedy policy."""
        problem = self.arm.plan.problem
        if isinstance(problem, MDP):
            taken = problem.per_state_action(self._mask("greedy", seed, problem.n_pairs), False)
        else:
            shape = problem.n_states, problem.n_actions
            taken = self._mask("greedy", seed, shape[0] * shape[1]).reshape(shape)
        return taken / np.maximum(taken.sum(axis=1, keepdims=True), 1)

    def visited(self, seed: int) -> Mask:
        """(S,) the states in which a seed ever acted."""
        return self._mask("visited", seed, self.arm.plan.problem.n_states)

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
            describe_plan(self.arm.plan)
            | {"seeds": self.seeds, "steps": self.steps}
            | {name: getattr(self, name) for name in (*MEANS, *SHARES, "findings")}
            | {"curve": {"checkpoints": self.arm.checkpoints} | curve}
        )

    def _mask(self, name: str, seed: int, size: int) -> Mask:
        packed = self.records.masks[name][check_count("seed", seed, 0, self.seeds - 1)]
        return np.unpackbits(packed, count=size).astype(bool)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RunResult:
    """The arms of an experiment beside the optimum and the random policy. Print it for a report."""

    problem: MDP | BlackBox
    seed: int  # the root
    optimum: Figures | None  # None without a model; for a family, the mean over the seeds
    random: Figures
    arms: tuple[ArmResult, ...]
    notes: tuple[str, ...] = ()
    comparisons: tuple[Any, ...] = ()

    def __repr__(self) -> str:
        from bellmark.views.run import run_report
        from bellmark.views.text import as_text

        return as_text(run_report(self))

    @property
    def exact(self) -> bool:
        """Whether the greedy figures come from the model, and not from sampled episodes."""
        return self.optimum is not None

    def random_regret(self, arm: ArmResult) -> float:
        """The regret that the random policy would run up on an arm's budget; NaN if unknown."""
        unit = arm.arm.plan.budget.unit
        spent = float(arm.records.figures[unit].mean())
        episodes = spent if unit == "episodes" else spent / self.random["length"]
        return episodes * self.random["regret_per_episode"]

    def per_seed(self) -> "pl.DataFrame":
        """A row for each arm and seed."""
        return self._frame([dict(arm.records.figures) for arm in self.arms])

    def per_checkpoint(self) -> "pl.DataFrame":
        """A row for each arm, seed and checkpoint. Training means are since the one before."""
        return self._frame(
            [
                {"checkpoint": np.tile(arm.arm.checkpoints, (arm.seeds, 1)), **arm.records.curves}
                for arm in self.arms
            ]
        )

    def to_dict(self) -> dict[str, Any]:
        return plain(
            describe_problem(self.problem)
            | {name: getattr(self, name) for name in ("seed", "exact", "optimum", "random")}
            | {"arms": self.arms, "comparisons": self.comparisons, "notes": self.notes}
        )

    def _frame(self, tables: list[Mapping[str, Array]]) -> "pl.DataFrame":
        import polars as pl

        frames = []
        for number, (arm, columns) in enumerate(zip(self.arms, tables, strict=True)):
            seeds = np.repeat(np.arange(arm.seeds), columns["steps"].size // arm.seeds)
            names = {"arm": number, "learner": arm.learner, **arm.settings, "seed": seeds}
            flat = {name: column.ravel() for name, column in columns.items()}
            frames.append(pl.DataFrame(names | flat, nan_to_null=True))
        return pl.concat(frames, how="diagonal_relaxed")


def describe_problem(problem: MDP | BlackBox) -> dict[str, Any]:
    return {
        "problem": problem.name,
        "states": problem.n_states,
        "actions": problem.n_actions,
        "gamma": problem.gamma,
        "max_steps": problem.max_steps,
        "horizon": problem.horizon,
        "defaults": sorted(problem.defaults),
    }


def describe_plan(plan: Plan) -> dict[str, Any]:
    return {
        "learner": plan.learner.name,
        "settings": plan.learner.settings(),
        "budget": {plan.budget.unit: plan.budget.amount},
        "defaults": sorted([*plan.defaults, *["budget"] * plan.budget.is_default]),
    }

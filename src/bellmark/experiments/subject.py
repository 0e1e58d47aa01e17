"""A problem of a run, as plain data: all that a report or a figure needs of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bellmark.core.arrays import Floats, Mask
from bellmark.core.errors import BellmarkError
from bellmark.core.plain import plain
from bellmark.experiments.fingerprints import problem_fingerprint
from bellmark.experiments.judges import sampled_figures
from bellmark.experiments.yardsticks import (
    Figures,
    Yardsticks,
    episode_figures,
    is_family,
    mean_figures,
)
from bellmark.learning.plan import Plan
from bellmark.model.black_box import BlackBox
from bellmark.model.labels import Labels
from bellmark.model.mdp import MDP, GridLayout
from bellmark.model.policy import pair_weights
from bellmark.planning.evaluate import evaluate
from bellmark.planning.scoring import within_steps


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Subject:
    """A problem beside its yardsticks. It has the attributes of a model that describe one.

    Arrays and labels are as learners saw them: under a horizon, each step has its own states.
    """

    name: str
    n_states: int  # as stated, before any horizon multiplies them
    gamma: float
    max_steps: int
    horizon: int | None
    defaults: frozenset[str]
    settings: Mapping[str, object]
    fingerprint: str  # changes whenever the problem does
    states: Labels
    actions: Labels
    allowed: Mask  # (S, A)
    grid: GridLayout | None
    optimal_values: Floats | None  # (S,); None for a black box or a family
    optimum: Figures | None  # None without a model; for a family, the mean over the seeds
    random: Figures
    baseline: Figures | None = None  # the user's own policy
    size: str | None = None  # in words, where the problem is continuous and has no states to count
    problem: MDP | BlackBox | None = None  # None in a stored run

    def __repr__(self) -> str:
        return f"<Subject {self.name} {dict(self.settings)}>"

    @property
    def n_actions(self) -> int:
        return len(self.actions)

    @property
    def terminal(self) -> Mask:
        return np.count_nonzero(self.allowed, axis=1) == 0

    @property
    def yardsticks(self) -> dict[str, Figures]:
        known = {"optimum": self.optimum, "baseline": self.baseline, "random": self.random}
        return {name: figures for name, figures in known.items() if figures}

    def to_dict(self) -> dict[str, Any]:
        names: tuple[str, ...] = "settings", "fingerprint", "optimum", "random", "baseline"
        names += ("size",) * bool(self.size)
        return plain(describe_problem(self) | {name: getattr(self, name) for name in names})


def describe_problem(problem: MDP | BlackBox | Subject) -> dict[str, Any]:
    return {
        "problem": problem.name,
        "states": problem.n_states or None,
        "actions": problem.n_actions,
        "gamma": problem.gamma,
        "max_steps": problem.max_steps,
        "horizon": problem.horizon,
        "defaults": sorted(problem.defaults),
    }


def make_subject(
    problem: MDP | BlackBox, plan: Plan, truths: Sequence[Yardsticks], baseline: object = None
) -> Subject:
    """`plan` is that of any learner on the problem."""
    seen, shared = plan.problem, ("name", "n_states", "gamma", "max_steps", "horizon", "defaults")
    yardstick = None if baseline is None else _baseline_figures(problem, seen, baseline)
    if truths:
        random = mean_figures([truth.random for truth in truths])
    else:
        random = sampled_figures(problem, plan.task.seed)
    is_model = isinstance(seen, MDP)
    return Subject(
        **{name: getattr(problem, name) for name in shared},
        settings=plain(problem.settings),
        fingerprint=problem_fingerprint(problem),
        states=seen.states,
        actions=seen.actions,
        allowed=getattr(seen, "allowed", np.ones((seen.n_states, seen.n_actions), bool)),
        grid=getattr(seen, "grid", None),
        optimal_values=truths[0].solution.values if is_model and not is_family(seen) else None,
        optimum=mean_figures([truth.optimum for truth in truths]) if truths else None,
        random=random,
        baseline=yardstick,
        size=getattr(problem, "size", None),
        problem=problem,
    )


def _baseline_figures(problem: MDP | BlackBox, seen: MDP | BlackBox, policy: object) -> Figures:
    if not (isinstance(problem, MDP) and isinstance(seen, MDP)):
        raise BellmarkError(
            f"A baseline is evaluated exactly, and {problem.name} has no model. Leave it out."
        )
    exact = evaluate(problem, policy, tolerance=1e-9)
    steps = (problem.horizon or 1, problem.n_states, problem.n_actions)
    weights = pair_weights(seen, np.broadcast_to(exact.policy, steps).reshape(seen.n_states, -1))
    within = within_steps(seen, weights[None], seen.max_steps)
    figures = {name: float(values[0]) for name, values in episode_figures(within).items()}
    return {"return": exact.start_value} | figures

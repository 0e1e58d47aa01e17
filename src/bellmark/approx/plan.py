"""Choosing between a table and a function, and planning the training of a function."""

import importlib.util
import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NoReturn

from bellmark.approx.learners import WITH_FEATURES, Approximate, RandomActions
from bellmark.core.arrays import Floats
from bellmark.core.errors import BellmarkError, check_count
from bellmark.learning.batch import Batch
from bellmark.learning.budget import Budget, stated_budget
from bellmark.learning.learner import Learner
from bellmark.learning.plan import Plan
from bellmark.learning.task import Task
from bellmark.learning.workers import MOST_BYTES, Batching
from bellmark.learning.yardsticks import RandomPolicy
from bellmark.model.black_box import BlackBox
from bellmark.model.continuous import Continuous, Featured
from bellmark.model.mdp import MDP
from bellmark.model.unrolling import unrolled

MOST_BUDGET = 2 * 10**9
USUAL_FIELDS, MOST_SCALE = 4, 5  # a wider observation gets a default budget in proportion
MOST_REWARD = 1e15  # the square of a return must stay within float32
MOST_STATES = 2**24  # float32 holds every whole number up to here

NO_FUNCTION = (
    "{} keeps a table, and only a function is saved as a trained policy. Use dqn or ppo, or give "
    "sarsa, q-learning or reinforce features: --with features=one-hot."
)
NO_TRACE = (
    "Steps are traced through the entries of a table, and here {} learns a function in place of "
    "one. Trace a tabular learner."
)


@dataclass(frozen=True, eq=False)
class ApproximatePlan(Plan):
    learner: Approximate

    tabular = False

    @property
    def is_compiled(self) -> bool:
        return isinstance(self.problem, MDP) or getattr(self.problem, "dynamics", None) is not None

    @property
    def bytes_learned(self) -> int:
        from bellmark.approx.batch import loop_of

        return 2 * super().bytes_learned + 4 * math.prod(loop_of(self).agent.function.shape)

    def seed(self, recorder: object) -> NoReturn:
        raise BellmarkError(NO_TRACE.format(self.learner.name))

    def batching(self, numbers: range, threads: int, optimal_values: Floats | None) -> Batching:
        """One seed at a time on each thread. Gymnasium's steps would only fight for the lock."""
        from bellmark.approx.batch import SeedBatch, loop_of

        def start(own: range, between_chunks: Callable[[Batch], None]) -> Batch:
            values = optimal_values
            if values is not None and values.ndim == 2:
                values = values[own.start - numbers.start]
            return SeedBatch(self, own.start, values, between_chunks)

        room = MOST_BYTES // loop_of(self).agent.bytes_needed()
        return Batching(start, 1, min(threads, room) if self.is_compiled else 1)


def require_jax(user: str) -> None:
    if not all(map(importlib.util.find_spec, ("jax", "optax"))):
        raise BellmarkError(f"{user} needs JAX and optax: pip install 'bellmark[deep]'.")


def with_function(problem: MDP | BlackBox, learner: Learner) -> Approximate | None:
    """The learner with features that `learner` stands for on this problem; None for a table."""
    if isinstance(learner, Approximate):
        return learner
    own = type(learner).__module__.startswith("bellmark.")
    counterpart: Any = WITH_FEATURES.get(learner.name) if own else None
    if isinstance(problem, Continuous):
        if isinstance(learner, RandomPolicy):
            return RandomActions(features="linear")
        if not (counterpart and counterpart.stochastic):
            raise BellmarkError(
                f"{learner.name} keeps a table, and {problem.name} has {problem.size}, which no "
                f"table can hold. {_which_apply(problem)}"
            )
    elif not (counterpart and isinstance(problem, Featured)):
        return None
    defaults = learner.options()
    stated = {key: value for key, value in learner.settings().items() if value != defaults[key]}
    return counterpart.from_settings(stated)


def check_wishes(
    problems: Sequence[MDP | BlackBox], learners: Sequence[Learner], trace: bool, policy: bool
) -> None:
    """Refuse, before any training, to trace a function or to save a table as a trained policy."""
    if policy and len(problems) > 1:
        raise BellmarkError("A policy is saved for one problem at a time. Run each in turn.")
    for problem, learner in itertools.product(problems, learners):
        tabular = with_function(problem, learner) is None
        if policy if tabular else trace:
            raise BellmarkError((NO_FUNCTION if tabular else NO_TRACE).format(learner.name))


def plan_function(
    problem: MDP | BlackBox, learner: Approximate, episodes: object, steps: object, seed: object
) -> ApproximatePlan:
    problem = unrolled(problem)  # type: ignore[type-var]
    _check_fit(problem, learner)
    require_jax(f"Learning {problem.name} with {learner.name}")
    unstated = {
        k: v for k, v in learner.defaults_on(problem).items() if getattr(learner, k) is None
    }
    budget = _budget(problem, learner, episodes, steps)
    task = Task(problem, check_count("seed", seed, 0, 2**64))
    if task.reward_scale > MOST_REWARD:
        raise BellmarkError(
            f"{learner.name} works in 32 bits, and takes rewards of up to {MOST_REWARD:g}. "
            "State them in a larger unit."
        )
    return ApproximatePlan(problem, replace(learner, **unstated), budget, task, frozenset(unstated))


def _budget(
    problem: MDP | BlackBox, learner: Approximate, episodes: object, steps: object
) -> Budget:
    """Steps are rounded up to whole rounds, so that a report states what was really taken."""
    fields = len(problem.states.columns) if isinstance(problem, Continuous) else 0
    scale = min(max(fields / USUAL_FIELDS, 1), MOST_SCALE)
    default = Budget("steps", int(scale * learner.default_steps), is_default=True)
    budget = stated_budget(episodes, steps) or default
    check_count(budget.unit, budget.amount, 1, MOST_BUDGET)
    each = math.prod(learner.round_shape) if budget.unit == "steps" else 1
    return replace(budget, amount=-(-budget.amount // each) * each)


def _check_fit(problem: MDP | BlackBox, learner: Approximate) -> None:
    if problem.n_states > MOST_STATES:
        raise BellmarkError(
            f"{problem.name} has {problem.n_states:,} states, and a learner with features takes "
            f"up to {MOST_STATES:,}. State it as an environment with Box observations."
        )
    if not isinstance(problem, Continuous):
        return
    if problem.action_bounds is not None and not learner.real_actions:
        raise BellmarkError(
            f"{learner.name} takes the best of a list of actions, and those of {problem.name} are "
            f"real numbers. {_which_apply(problem)}"
        )
    if learner.features == "one-hot":
        raise BellmarkError(
            f"one-hot has a feature for each state, and {problem.name} is continuous. Use "
            "features=aggregation, which has one for each cell of a grid."
        )


def _which_apply(problem: Continuous) -> str:
    if problem.action_bounds is not None:
        return "Use --learner ppo or reinforce."
    return "Use --learner dqn, ppo or reinforce; or sarsa or q-learning --with features=tiles."

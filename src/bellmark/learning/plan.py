"""One learner on one problem for one budget: everything about a run but its seeds."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from bellmark.core.arrays import Array, Floats
from bellmark.core.errors import BellmarkError, check_count
from bellmark.learning.budget import Budget, default_budget, stated_budget
from bellmark.learning.environments.following import Following
from bellmark.learning.environments.gymnasium import Remote
from bellmark.learning.environments.model import sampler
from bellmark.learning.environments.recorded import Recorded, read_steps
from bellmark.learning.learner import Learner
from bellmark.learning.loop import Seed, make_seed
from bellmark.learning.own_rules import blaming_own_rules, check_prepared
from bellmark.learning.randomness import Stream, stream_keys
from bellmark.learning.recorders import Recorder
from bellmark.learning.registry import make_learner, make_predictor
from bellmark.learning.task import Task
from bellmark.model.black_box import BlackBox
from bellmark.model.mdp import MDP
from bellmark.model.unrolling import unrolled

MOST_TABLE_ENTRIES = 500_000_000


@dataclass(frozen=True, eq=False)
class Plan:
    problem: MDP | BlackBox  # as the learner sees it, with any horizon unrolled
    learner: Learner  # with its defaults filled in
    budget: Budget
    task: Task
    defaults: frozenset[str] = frozenset()  # the settings that nobody stated
    policy: Floats | None = None  # (S, A), for a predictor
    recorded: Array | None = None  # fixed steps, to learn from without acting

    tabular: ClassVar[bool] = True

    @property
    def bytes_learned(self) -> int:
        """What one seed leaves behind."""
        return 8 * self.task.n_states * self.task.n_actions

    def member(self, number: int) -> MDP:
        """The problem of one seed, which in a family has rewards of its own."""
        mdp = self.problem
        assert isinstance(mdp, MDP)
        if not mdp.reward_spread:
            return mdp
        shift = self._shifts(number)
        each = None if mdp.outcome_reward is None else mdp.rewards + mdp.per_outcome(shift)
        return replace(
            mdp, pair_reward=mdp.pair_reward + shift, outcome_reward=each, reward_spread=0.0
        )

    def seed(self, recorder: Recorder) -> Seed:
        """The parts of one run, ready to be laid out in memory and compiled."""
        environment = self._environment
        if self.policy is not None:
            environment = Following(environment, self.policy, self.task)
        with blaming_own_rules(self.learner):
            learner = self.learner.prepared(self.task)
            check_prepared(learner, self.task)
            return make_seed(environment, learner, recorder, self.budget, self.problem.max_steps)

    @cached_property
    def _environment(self) -> Any:
        if self.recorded is not None:
            return Recorded(self.recorded)
        if isinstance(self.problem, BlackBox):
            return Remote()
        mdp, start = self.problem, self.problem.start
        if getattr(self.learner, "exploring_starts", False):
            start = ~mdp.terminal / np.count_nonzero(~mdp.terminal)
        return sampler(mdp, self.task, start, self._shifts)

    def _shifts(self, number: int) -> Floats:
        assert isinstance(self.problem, MDP)
        key = stream_keys(self.task.seed, range(number, number + 1), Stream.FAMILY)
        return np.random.default_rng(key).normal(
            0, self.problem.reward_spread, self.problem.n_pairs
        )


def plan_training(
    problem: MDP | BlackBox,
    learner: Learner | str,
    *,
    episodes: int | None = None,
    steps: int | None = None,
    seed: int = 0,
    policy: Floats | None = None,
) -> Plan:
    """Check that the learner suits the problem, and fill in every default."""
    if isinstance(learner, str):
        learner = make_learner(learner) if policy is None else make_predictor(learner)
    _check_fit(problem, learner, policy)
    from bellmark.approx.plan import plan_function, with_function

    if (approximate := with_function(problem, learner)) is not None:
        return plan_function(problem, approximate, episodes, steps, seed)
    _check_table(problem)
    problem = unrolled(problem)  # type: ignore[type-var]
    if policy is not None:
        policy = np.asarray(policy, float).reshape(-1, *policy.shape[-1:])
        policy = np.tile(policy, (problem.n_states // len(policy), 1))
    budget = stated_budget(episodes, steps) or default_budget(problem, learner)
    recorded = None
    if (transitions := getattr(learner, "transitions", None)) is not None:
        if episodes is not None:
            raise BellmarkError("A fixed list of transitions has no episodes. Give steps instead.")
        recorded = read_steps(problem, transitions)
        budget = replace(budget, amount=len(recorded)) if budget.is_default else budget
    most_steps = budget.amount if budget.unit == "steps" else None
    task = Task(problem, check_count("seed", seed, 0, 2**64), most_steps, learner.predicts)
    with blaming_own_rules(learner):
        complete = learner.with_defaults(task)
    defaults = frozenset(complete.settings().keys() - learner.settings().keys())
    return Plan(problem, complete, budget, task, defaults, policy, recorded)


def _check_fit(problem: object, learner: object, policy: Floats | None) -> None:
    if not isinstance(problem, MDP | BlackBox):
        raise BellmarkError(f"{problem!r} is not a problem. Make one with bellmark.load(...).")
    if not isinstance(learner, Learner):
        raise BellmarkError(f"{learner!r} is not a learner. Pass one such as bellmark.QLearning().")
    if learner.predicts and policy is None:
        raise BellmarkError(f"{learner.name} estimates a given policy. Use bellmark.predict.")
    if policy is not None and not learner.predicts:
        raise BellmarkError(f"{learner.name} learns a policy. To predict, use bellmark.TD().")
    if isinstance(problem, MDP) and not problem.start[~problem.terminal].any():
        raise BellmarkError("The problem is over at its start, so there is nothing to learn.")
    if isinstance(problem, BlackBox) and getattr(learner, "exploring_starts", False):
        raise BellmarkError("A black box chooses its own starts. Turn exploring_starts off.")


def _check_table(problem: MDP | BlackBox) -> None:
    if (entries := problem.n_states * problem.n_actions) > MOST_TABLE_ENTRIES:
        raise BellmarkError(
            f"A table of states by actions would have {entries:,} entries, and the limit is "
            f"{MOST_TABLE_ENTRIES:,}. Use fewer states or actions."
        )

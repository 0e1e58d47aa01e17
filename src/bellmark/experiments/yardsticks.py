"""What a learner is measured against: the optimal policy and the random one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from bellmark.core.arrays import Floats, Mask
from bellmark.core.progress import progress
from bellmark.learning.plan import Plan
from bellmark.model.black_box import BlackBox
from bellmark.model.mdp import MDP
from bellmark.model.policy import pair_weights, uniform_weights
from bellmark.model.rows import Rows
from bellmark.model.structure import reachable, reaching
from bellmark.planning.scoring import (
    Episodes,
    goal_chances,
    scoring_tolerance,
    start_returns,
    within_steps,
)
from bellmark.planning.solution import Solution
from bellmark.planning.solve import solve

# A policy's `return` has no cut-off. Its `score`, `length`, `success_rate`, `training_return`,
# `training_score` and `regret_per_episode` are within `max_steps`. NaN means "does not apply".
Figures: TypeAlias = dict[str, float]


@dataclass(frozen=True, eq=False)
class Yardsticks:
    """One model, solved."""

    solution: Solution
    shortfall: Floats  # (pairs,) V* less Q*: what taking each pair once costs
    optimum: Figures
    random: Figures

    @property
    def mdp(self) -> MDP:
        return self.solution.mdp

    @cached_property
    def reachable_pairs(self) -> Mask:
        return reachable(Rows.of(self.mdp), self.mdp.start > 0)[self.mdp.pair_state]

    @cached_property
    def first_loss(self) -> Floats:
        """(pairs,) the return that a policy loses on its first move by taking each pair."""
        return self.mdp.start[self.mdp.pair_state] * np.nan_to_num(self.shortfall, posinf=0)

    @cached_property
    def optimum_finishes(self) -> bool:
        """Whether the optimal policy's episodes are sure to end."""
        mdp = self.mdp
        taken = Rows.of(mdp).keeping(pair_weights(mdp, self.solution.policy) > 0)
        ending = reaching(taken, np.append(mdp.terminal, True))
        return bool(ending[reachable(taken, mdp.start > 0)].all())

    @cached_property
    def optimum_cut_off(self) -> float:
        """The chance that an episode of the optimal policy outlasts `max_steps`."""
        policy = pair_weights(self.mdp, self.solution.policy)[None]
        longer = within_steps(self.mdp, policy, self.mdp.max_steps + 1).length[0]
        return float(np.clip(longer - self.optimum["length"], 0, 1))


def is_family(problem: MDP | BlackBox) -> bool:
    return isinstance(problem, MDP) and problem.reward_spread > 0


def measure_all(plan: Plan, seeds: int) -> list[Yardsticks]:
    """None for a black box, one for a model, and for a family one for each seed."""
    if not isinstance(plan.problem, MDP):
        return []
    if not is_family(plan.problem):
        return [measure(plan.problem)]
    if plan.task.is_bandit:
        return _measure_bandits([plan.member(number) for number in range(seeds)])
    members = []
    with progress("Solving each seed's problem", seeds) as report:
        for number in range(seeds):
            members.append(measure(plan.member(number)))
            report(number)
    return members


def precise_solution(mdp: MDP) -> Solution:
    largest = abs(mdp.pair_reward).max(initial=0) or 1
    return solve(mdp, tolerance=scoring_tolerance(mdp.gamma, largest))


def measure(mdp: MDP) -> Yardsticks:
    solution = precise_solution(mdp)
    with np.errstate(invalid="ignore"):
        shortfall = solution.values[mdp.pair_state] - solution.q[mdp.pair_state, mdp.pair_action]
    policies = np.stack([pair_weights(mdp, solution.policy), uniform_weights(mdp)])
    within = within_steps(mdp, policies, mdp.max_steps)
    returns = np.array([solution.start_value, start_returns(mdp, policies[1:])[0][0]])
    regrets = np.array([0.0, _regret_per_episode(mdp, shortfall, policies[1])])
    optimum, random = _each_figures(returns, within, regrets)
    return Yardsticks(solution, shortfall, optimum, random)


def one_step_episodes(mdp: MDP, weights: Floats, rewards: Floats) -> Episodes:
    """Where every step ends its episode: the figures of N policies under N sets of rewards."""
    taken = weights * mdp.start[mdp.pair_state]
    earned, success = (taken * rewards).sum(axis=1), np.full(len(taken), np.nan)
    if mdp.goal is not None:
        entering = goal_chances(mdp) * ~mdp.goal[mdp.pair_state]
        success = (taken * entering).sum(axis=1) + mdp.start[mdp.goal].sum()
    return Episodes(earned, earned, taken.sum(axis=1), success)


def _measure_bandits(members: Sequence[MDP]) -> list[Yardsticks]:
    """The best reward is the answer, so the members are measured together and none is solved."""
    mdp, rewards = members[0], np.stack([member.pair_reward for member in members])
    table = mdp.per_state_action(rewards, -np.inf)
    values, policies = np.where(mdp.terminal, 0, table.max(axis=2)), table.argmax(axis=2)
    best, random = (
        one_step_episodes(mdp, np.broadcast_to(weights, rewards.shape), rewards)
        for weights in (policies[:, mdp.pair_state] == mdp.pair_action, uniform_weights(mdp))
    )
    optimal = _each_figures(best.score, best, np.zeros(len(members)))
    chance = _each_figures(random.score, random, best.score - random.score)
    shortfall = values[:, mdp.pair_state] - rewards
    exact: dict[str, Any] = {"error_bound": 0.0, "criterion": "total", "method": "one-step"}
    return [
        Yardsticks(
            Solution(mdp=member, values=values[at], policy=policies[at], **exact),
            shortfall[at],
            optimal[at],
            chance[at],
        )
        for at, member in enumerate(members)
    ]


def _each_figures(returns: Floats, within: Episodes, regrets: Floats) -> list[Figures]:
    columns = {"return": returns} | episode_figures(within) | {"regret_per_episode": regrets}
    rows = np.stack(list(columns.values()), axis=1).tolist()
    return [dict(zip(columns, row, strict=True)) for row in rows]


def episode_figures(within: Episodes) -> dict[str, Floats]:
    return {
        "score": within.score,
        "length": within.length,
        "success_rate": within.success,
        "training_return": within.discounted_return,
        "training_score": within.score,
    }


def mean_figures(members: Sequence[Figures]) -> Figures:
    return {name: sum(each[name] for each in members) / len(members) for name in members[0]}


def _regret_per_episode(mdp: MDP, shortfall: Floats, weights: Floats) -> float:
    """An episode's expected regret is the discounted sum of its actions' shortfalls."""
    if not np.isfinite(shortfall).all():
        return math.nan
    charged = replace(mdp, pair_reward=np.maximum(shortfall, 0), outcome_reward=None, goal=None)
    return float(within_steps(charged, weights[None], mdp.max_steps).discounted_return[0])

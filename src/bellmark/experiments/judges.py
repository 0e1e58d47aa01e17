"""Scoring the greedy policies of a batch of seeds: exactly from a model, or else by sampling."""

from collections.abc import Callable, Sequence
from typing import Protocol, TypeVar

import numpy as np

from bellmark.core.arrays import Array, Floats, Mask
from bellmark.experiments.yardsticks import Figures, Yardsticks
from bellmark.learning.batch import Batch
from bellmark.learning.plan import plan_training
from bellmark.learning.workers import run_batches
from bellmark.learning.yardsticks import RandomPolicy
from bellmark.model.black_box import BlackBox
from bellmark.model.mdp import MDP
from bellmark.planning.scoring import start_returns, within_steps

NEAR = 0.95  # of the gap from the random policy to the optimum
FINAL_EPISODES = 100  # greedy episodes for each seed of a black box
CURVE_EPISODES = 10
RANDOM_STEPS = 50_000

Result = TypeVar("Result")


class Judge(Protocol):
    def returns(self) -> Floats:
        """(seeds,) the greedy return now."""

    def figures(self) -> dict[str, Array]:
        """Every greedy figure now, each (seeds,)."""


class SampledJudge:
    """Separate episodes with exploration and learning off."""

    def __init__(self, batch: Batch, has_goal: bool) -> None:
        self._batch, self._has_goal = batch, has_goal

    def returns(self) -> Floats:
        return self.figures(CURVE_EPISODES)["greedy_return"]

    def figures(self, episodes: int = FINAL_EPISODES) -> dict[str, Array]:
        tried = self._batch.try_greedy(episodes)
        sums = {"greedy_return": "return_sum", "greedy_score": "score_sum", "length": "length_sum"}
        if self._has_goal:
            sums["success_rate"] = "successes"
        return {name: tried[total] / episodes for name, total in sums.items()}


def sampled_figures(problem: MDP | BlackBox, seed: int) -> Figures:
    """The random policy's figures, from enough episodes to take some `RANDOM_STEPS` steps."""

    def sample(batch: Batch) -> dict[str, Array]:
        judge = SampledJudge(batch, problem.goal is not None)
        episodes = int(RANDOM_STEPS / judge.figures(CURVE_EPISODES)["length"][0])
        return judge.figures(min(max(episodes, FINAL_EPISODES), RANDOM_STEPS // 5))

    plan = plan_training(problem, RandomPolicy(), steps=1, seed=seed)
    [tried] = run_batches(plan, range(1), sample, description="Trying the random policy")
    means = {name: float(values[0]) for name, values in tried.items()}
    return {
        "return": means["greedy_return"],
        "score": means["greedy_score"],
        "length": means["length"],
        "success_rate": means.get("success_rate", np.nan),
        "training_return": means["greedy_return"],
        "training_score": means["greedy_score"],
        "regret_per_episode": np.nan,
    }


class ExactJudge:
    """Expectations from the model. In a family, each seed has a model of its own."""

    def __init__(self, batch: Batch, members: Sequence[Yardsticks], stochastic: bool) -> None:
        size = len(batch.numbers) // len(members)
        self._batch, self._stochastic = batch, stochastic
        self._groups = [
            (slice(at * size, (at + 1) * size), _Scorer(member, size))
            for at, member in enumerate(members)
        ]

    def returns(self) -> Floats:
        return np.concatenate(self._each(_Scorer.returns, self._batch.greedy()))

    def optimal(self) -> Mask:
        return np.concatenate(self._each(_Scorer.optimal, self._batch.greedy()))

    def figures(self) -> dict[str, Array]:
        parts = self._each(_Scorer.figures, self._batch.greedy())
        figures = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        if self._stochastic and (followed := self._batch.behaviour()) is not None:
            scored = self._each(_Scorer.stochastic_returns, followed)
            figures["stochastic_return"] = np.concatenate(scored)
        return figures

    def _each(self, method: Callable[..., Result], weights: Floats) -> list[Result]:
        return [method(scorer, weights[rows]) for rows, scorer in self._groups]


class _Scorer:
    """Scores the seeds of one model. Each policy is scored once, however many seeds hold it.

    A greedy policy shares each state evenly among its best actions, so their set identifies it.
    """

    def __init__(self, truth: Yardsticks, count: int) -> None:
        self._truth, self._best = truth, truth.optimum["return"]
        self._scored: Array | None = None
        self._returns = np.empty(count)

    def returns(self, weights: Floats) -> Floats:
        """A return that the error bounds cannot tell from the optimum is the optimum."""
        keys = _keys(weights)
        changed = (
            np.arange(len(keys)) if self._scored is None else np.flatnonzero(keys != self._scored)
        )
        if len(changed):
            _, first, copies = np.unique(keys[changed], return_index=True, return_inverse=True)
            returns, bounds = start_returns(self._truth.mdp, weights[changed[first]])
            bounds = np.where(np.isfinite(returns), bounds, 0) + self._truth.solution.error_bound
            returns[returns + bounds >= self._best] = self._best
            self._returns[changed] = returns[copies]
        self._scored = keys
        return self._returns.copy()

    def optimal(self, weights: Floats) -> Mask:
        """Most policies are seen to fall short on their first move, with nothing to solve."""
        mdp, error = self._truth.mdp, self._truth.solution.error_bound
        first_loss = mdp.start[mdp.pair_state] * np.nan_to_num(self._truth.shortfall, posinf=0)
        hopeful = np.einsum("np,p->n", weights, first_loss) <= 1000 * error + 1e-12
        return hopeful & (self.returns(weights) == self._best) if hopeful.any() else hopeful

    def stochastic_returns(self, weights: Floats) -> Floats:
        return np.minimum(start_returns(self._truth.mdp, weights)[0], self._best)

    def figures(self, weights: Floats) -> dict[str, Array]:
        truth, returns = self._truth, self.returns(weights)
        _, first, copies = np.unique(_keys(weights), return_index=True, return_inverse=True)
        within = within_steps(truth.mdp, weights[first], truth.mdp.max_steps)
        limited = within.discounted_return[copies]
        # Where a return is infinite, gaps are measured within max_steps.
        finite = np.isfinite(returns) & np.isfinite([self._best, truth.random["return"]]).all()
        got = np.where(finite, returns, limited)
        best = np.where(finite, self._best, truth.optimum["training_return"])
        random = np.where(finite, truth.random["return"], truth.random["training_return"])
        optimal = (
            returns == self._best if np.isfinite(self._best) else got >= best - 1e-9 * abs(best)
        )
        return {
            "greedy_return": returns,
            "greedy_score": within.score[copies],
            "length": within.length[copies],
            "success_rate": within.success[copies],
            "return_within_max_steps": limited,
            "optimal": optimal,
            "near_optimal": optimal | (best - got <= (1 - NEAR) * (best - random)),
        }


def _keys(weights: Floats) -> Array:
    """(seeds,) equal where the policies take the same actions."""
    packed = np.packbits(weights > 0, axis=1)
    return packed.view(f"V{packed.shape[1]}")[:, 0]

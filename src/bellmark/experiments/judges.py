"""Scoring the greedy policies of a batch of seeds: exactly from a model, or else by sampling."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from bellmark.core.arrays import Array, Floats, Mask
from bellmark.experiments.diagnosis.routes import endless_states
from bellmark.experiments.yardsticks import Figures, Yardsticks, is_family, one_step_episodes
from bellmark.learning.batch import Batch
from bellmark.learning.plan import plan_training
from bellmark.learning.workers import run_batches
from bellmark.learning.yardsticks import RandomPolicy
from bellmark.model.black_box import BlackBox
from bellmark.model.continuous import has_goal
from bellmark.model.mdp import MDP
from bellmark.planning.scoring import Episodes, start_returns, within_steps

NEAR = 0.95  # of the gap from the random policy to the optimum
FINAL_EPISODES = 100  # greedy episodes for each seed of a black box
CURVE_EPISODES = 10
RANDOM_STEPS = 50_000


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
        sums["greedy_cut_off"] = "cut_off"
        if self._has_goal:
            sums["success_rate"] = "successes"
        return {name: tried[total] / episodes for name, total in sums.items()}


def sampled_figures(problem: MDP | BlackBox, seed: int) -> Figures:
    """The random policy's figures, from enough episodes to take some `RANDOM_STEPS` steps."""

    def sample(batch: Batch) -> dict[str, Array]:
        judge = SampledJudge(batch, has_goal(problem))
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
        self._batch, self._members, self._stochastic = batch, members, stochastic
        self._groups: list[tuple[slice, _Scorer | _BanditScorer]]
        if is_family(batch.plan.problem) and batch.plan.task.is_bandit:
            self._groups = [(slice(None), _BanditScorer(members))]
        else:
            self._groups = [
                (slice(at * size, (at + 1) * size), _Scorer(member, size))
                for at, member in enumerate(members)
            ]

    def returns(self) -> Floats:
        return self._each("returns", self._batch.greedy())

    def optimal(self) -> Mask:
        return self._each("optimal", self._batch.greedy())

    def figures(self) -> dict[str, Array]:
        greedy = self._batch.greedy()
        within = Episodes(*self._each("episodes", greedy))
        figures = self._against_yardsticks(self._each("returns", greedy), within)
        if self._stochastic and (followed := self._batch.behaviour()) is not None:
            figures["stochastic_return"] = self._each("stochastic_returns", followed)
        mdp, short = self._members[0].mdp, ~figures["optimal"]
        figures["endless_state"] = np.full(len(greedy), -1)
        if mdp.has_ending and not self._batch.plan.task.is_bandit:
            figures["endless_state"][short] = endless_states(mdp, greedy[short])
        return figures | self._table_figures()

    def _each(self, method: str, weights: Floats) -> Array:
        parts = [getattr(scorer, method)(weights[rows]) for rows, scorer in self._groups]
        return np.concatenate(parts, axis=-1)

    def _against_yardsticks(self, returns: Floats, within: Episodes) -> dict[str, Array]:
        """Where a return is infinite, gaps are measured within max_steps."""
        limited = within.discounted_return
        (best, best_limited), (random, random_limited) = (
            np.array([[each["return"], each["training_return"]] for each in figures]).T
            for figures in zip(*((one.optimum, one.random) for one in self._members), strict=True)
        )
        with np.errstate(invalid="ignore"):
            gap, limited_gap, span = best - returns, best_limited - limited, best - random
        optimal = np.where(np.isfinite(best), gap == 0, limited_gap <= 1e-9 * abs(best_limited))
        near = np.where(
            np.isfinite(gap) & np.isfinite(span),
            gap <= (1 - NEAR) * span,
            limited_gap <= (1 - NEAR) * (best_limited - random_limited),
        )
        return {
            "greedy_return": returns,
            "greedy_score": within.score,
            "length": within.length,
            "success_rate": within.success,
            "return_within_max_steps": limited,
            "shortfall": np.where(np.isfinite(gap), gap, limited_gap.clip(0)) * ~optimal,
            "optimal": optimal,
            "near_optimal": optimal | near,
        }

    def _table_figures(self) -> dict[str, Floats]:
        """Over the pairs that can be reached: the share tried, and the largest error in Q."""
        mdp, counted = self._members[0].mdp, np.flatnonzero(self._members[0].reachable_pairs)
        states, actions = mdp.pair_state[counted], mdp.pair_action[counted]
        figures = {"coverage": (self._batch.visits()[:, states, actions] > 0).mean(axis=1)}
        if not self._stochastic:  # such a learner's table holds preferences, not values
            values = np.stack([member.solution.values for member in self._members])
            shortfall = np.stack([member.shortfall for member in self._members])
            with np.errstate(invalid="ignore"):
                true_q = values[:, states] - shortfall[:, counted]
                errors = abs(self._batch.q()[:, states, actions] - true_q)
            figures["q_error"] = errors.max(axis=1, where=np.isfinite(true_q), initial=0)
            if not self._batch.plan.tabular:
                figures["q_overestimate"] = self._overestimate(values)
        return figures

    def _overestimate(self, values: Floats) -> Floats:
        """The best action's value less V*, averaged over the states of the training steps."""
        steps = self._batch.visits().sum(axis=2) * np.isfinite(values)
        excess = self._batch.values() - np.where(steps > 0, values, 0)
        return (steps * excess).sum(axis=1) / np.maximum(steps.sum(axis=1), 1)


class _BanditScorer:
    """Scores the members of a family together, where every step ends its episode."""

    def __init__(self, members: Sequence[Yardsticks]) -> None:
        self._mdp = members[0].mdp
        self._rewards = np.stack([member.mdp.pair_reward for member in members])
        self._best = np.array([member.optimum["return"] for member in members])

    def episodes(self, weights: Floats) -> Floats:
        return np.array(one_step_episodes(self._mdp, weights, self._rewards))

    def returns(self, weights: Floats) -> Floats:
        return np.minimum(self.episodes(weights)[0], self._best)

    stochastic_returns = returns

    def optimal(self, weights: Floats) -> Mask:
        return self.returns(weights) == self._best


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
        error = self._truth.solution.error_bound
        hopeful = np.einsum("np,p->n", weights, self._truth.first_loss) <= 1000 * error + 1e-12
        return hopeful & (self.returns(weights) == self._best) if hopeful.any() else hopeful

    def stochastic_returns(self, weights: Floats) -> Floats:
        return np.minimum(start_returns(self._truth.mdp, weights)[0], self._best)

    def episodes(self, weights: Floats) -> Floats:
        """(4, seeds) the fields of `Episodes`."""
        mdp = self._truth.mdp
        _, first, copies = np.unique(_keys(weights), return_index=True, return_inverse=True)
        return np.array(within_steps(mdp, weights[first], mdp.max_steps))[:, copies]


def _keys(weights: Floats) -> Array:
    """(seeds,) equal where the policies take the same actions."""
    packed = np.packbits(weights > 0, axis=1)
    return packed.view(f"V{packed.shape[1]}")[:, 0]

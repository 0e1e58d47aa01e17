"""Gathering evidence while a batch trains. Costly evidence comes from the first seeds alone."""

from collections.abc import Mapping, Sequence
from enum import IntEnum

import numpy as np

from bellmark.core.arrays import Array, Floats, Mask
from bellmark.experiments.diagnosis.routes import state_losses
from bellmark.experiments.yardsticks import Yardsticks
from bellmark.learning.batch import Batch
from bellmark.model.black_box import BlackBox
from bellmark.model.mdp import MDP
from bellmark.planning.scoring import start_returns, within_steps

LATE_TENTHS = (6, 7, 8, 9, 10)  # of the budget: when the values are looked at
STEADY = 0.6  # net movement over total movement: 1 for a drift, and about 0.25 for noise


class Motion(IntEnum):
    """What a state's action values did in late training."""

    SETTLED = 0  # the same action led throughout, and no optimal one is catching up
    DRIFTING = 1
    NOISY = 2


def seeds_examined(problem: MDP | BlackBox) -> int:
    """100 on a small model, 30 on most, and 3 on the largest."""
    size = max(problem.n_states * problem.n_actions, 1)
    size = max(size, problem.n_outcomes) if isinstance(problem, MDP) else size
    return max(min(100, 100_000 // size), min(30, 3_000_000 // size), 3)


def late_marks(budget: int) -> list[int]:
    return [budget * tenths // 10 for tenths in LATE_TENTHS]


class Examiner:
    def __init__(self, batch: Batch, truths: Sequence[Yardsticks]) -> None:
        """`truths` has none for a black box, one for a model, and one a seed for a family."""
        wanted = seeds_examined(batch.plan.problem) - batch.numbers.start
        self._batch, self._count = batch, min(max(wanted, 0), len(batch.numbers))
        self._truths = [*truths] * self._count if len(truths) == 1 else truths[: self._count]
        self._history: list[Floats] = []

    def look(self) -> None:
        self._history.append(self._batch.q()[: self._count].copy())

    def tables(self, figures: Mapping[str, Array]) -> dict[str, Array]:
        """Each examined seed's `q` and `visits` (S, A), and its `loss` and `motion` (S,)."""
        if not self._count:
            return {}
        tables = {"q": self._history[-1], "visits": self._batch.visits()[: self._count].copy()}
        if not self._truths:
            return tables
        greedy, history = self._batch.greedy(), np.stack(self._history, axis=1)
        loss, motion = np.zeros((2, self._count, history.shape[2]))
        for seed in np.flatnonzero(figures["shortfall"][: self._count] > 0).tolist():
            truth, endless = self._truths[seed], figures["endless_state"][seed] >= 0
            loss[seed] = state_losses(truth, greedy[seed], figures["shortfall"][seed], endless)
            where = np.flatnonzero(loss[seed])
            best = truth.solution.optimal_actions[where]
            motion[seed, where] = _motion(history[seed][:, where], best)
        return tables | {"loss": loss, "motion": motion.astype(np.int8)}

    def exploring_figures(self, figures: Mapping[str, Array]) -> dict[str, Floats]:
        """The exact return of the policy followed at the end, and what it gives up to explore."""
        returns, premium = np.full((2, len(self._batch.numbers)), np.nan)
        with np.errstate(invalid="ignore"):  # a seed that has diverged follows no policy
            followed = self._batch.behaviour() if self._truths else None
        if followed is not None:
            greedy, count = self._batch.greedy(), self._count
            returns[:count], premium[:count] = figures["greedy_return"][:count], 0
            differs, diverged = (followed != greedy)[:count].any(axis=1), figures["diverged"]
            returns[diverged] = premium[diverged] = np.nan
            explores = np.flatnonzero(differs & ~diverged[:count])
            shared = self._truths[0] is self._truths[-1]
            for seeds in [explores] if shared and len(explores) else explores[:, None]:
                mdp = self._truths[seeds[0]].mdp
                returns[seeds] = start_returns(mdp, followed[seeds])[0]
                with np.errstate(invalid="ignore"):
                    premium[seeds] = figures["greedy_return"][seeds] - returns[seeds]
                if len(seeds := seeds[~np.isfinite(premium[seeds])]):
                    within = within_steps(mdp, followed[seeds], mdp.max_steps).discounted_return
                    premium[seeds] = figures["return_within_max_steps"][seeds] - within
        return {"exploring_return": returns, "exploration_premium": premium}


def _motion(history: Floats, best: Mask) -> Array:
    """(N,) from the (looks, N, A) values of some states, and their (N, A) optimal actions."""
    with np.errstate(all="ignore"):  # forbidden actions, and values that have diverged
        lead = history.max(axis=2) - np.where(best, history, -np.inf).max(axis=2)
        moves = np.nan_to_num(np.diff(history, axis=0))
        steady = abs(moves.sum(axis=0)).sum(axis=1) >= STEADY * abs(moves).sum(axis=(0, 2))
        # The looks span 0.4 of the budget, so at this pace a second budget would close the lead.
        closing = lead[-1] < 2.5 * (lead[0] - lead[-1])
    leader = history.argmax(axis=2)
    changed = (leader != leader[-1]).any(axis=0)
    unsettled = np.where(steady, Motion.DRIFTING, Motion.NOISY)
    return np.where(changed | closing, unsettled, Motion.SETTLED)

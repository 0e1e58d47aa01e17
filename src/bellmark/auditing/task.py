"""What it means to finish a problem, and how surely that can be done, whatever the rewards pay."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from bellmark.auditing.plans import Plan, best_among, best_plan, trimmed, values_of
from bellmark.core.arrays import Array, Floats, Mask
from bellmark.core.errors import BellmarkError
from bellmark.model.altering import expected, keeping, paying_pairs
from bellmark.model.mdp import MDP
from bellmark.model.policy import state_totals
from bellmark.model.rows import Rows
from bellmark.model.structure import reaching
from bellmark.model.unrolling import unrolled

MOST_STEPWISE = 50_000_000  # transitions, counting each once for every step of a horizon
MOST_REMEMBERED = 16
OFTEN_FAILS = 0.8  # of the best chance of finishing, from the start as a whole
GIVES_UP = 0.1  # or from any one start state


def timeless(mdp: MDP) -> MDP:
    """The model with no horizon: the step is part of the state."""
    if (size := (mdp.horizon or 0) * mdp.n_outcomes) > MOST_STEPWISE:
        raise BellmarkError(
            f"An audit with horizon {mdp.horizon:,} needs {size:,} transitions, and the limit is "
            f"{MOST_STEPWISE:,}. Shorten the horizon, or audit with a gamma in its place."
        )
    return unrolled(mdp)


@dataclass(frozen=True, eq=False)
class Task:
    original: MDP
    mdp: MDP  # with no horizon, and trimmed to what can be reached
    ends: Mask  # (outcomes,) real endings, as opposed to the deadline
    finishes: Mask  # (outcomes,) those that reach a goal or, if there is none, end without harm
    _memory: dict[Hashable, Array] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, original: MDP) -> "Task":
        mdp = timeless(original)
        if not original.horizon:
            mdp = keeping(mdp, trimmed(mdp, np.ones(mdp.n_pairs, bool)))
        return cls.in_model(original, mdp)

    @classmethod
    def in_model(cls, original: MDP, mdp: MDP) -> "Task":
        ends = mdp.terminated
        if steps := original.horizon:  # the last step ends everywhere, so go by the first
            alike = len(ends) == steps * original.n_outcomes
            ends = np.tile(original.terminated if alike else ends[: len(ends) // steps], steps)
        finishes = ends & ~_harmful(mdp, ends) if mdp.goal is None else mdp.goal[mdp.next_state]
        return cls(original, mdp, ends, finishes)

    def keeping(self, pairs: Mask) -> "Task":
        kept = self.mdp.per_outcome(pairs)
        return Task(self.original, keeping(self.mdp, pairs), self.ends[kept], self.finishes[kept])

    def label(self, state: int) -> str:
        """A state in the user's words, without the step that a horizon adds."""
        return self.original.states.text(state % self.original.n_states)

    def action(self, pair: int) -> str:
        return self.mdp.actions.text(self.mdp.pair_action[pair])

    @cached_property
    def race(self) -> MDP:
        """The model whose values are chances of finishing. A start on a goal has finished."""
        mdp = self.mdp
        return replace(
            paying_pairs(mdp, expected(mdp, self.finishes)),
            successor=np.where(self.finishes, np.int32(mdp.n_states), mdp.successor),
            start=mdp.start if mdp.goal is None else mdp.start * ~mdp.goal,
            gamma=1.0,
        )

    @cached_property
    def can_finish(self) -> Mask:
        """(S,) the states from which some policy may finish."""
        return reaching(Rows.of(self.race), state_totals(self.race, self.race.pair_reward) > 0)

    @cached_property
    def surest(self) -> Plan:
        """The policy likeliest to finish, and of those the quickest."""
        return best_plan(self.race)

    def chances(self, taken: Mask) -> Floats:
        """(S,) a policy's chances of finishing."""
        return self._remembered(("chances", taken.tobytes()), lambda: values_of(self.race, taken))

    def surest_among(self, allowed: Mask) -> Mask:
        key = "surest", allowed.tobytes()
        return self._remembered(key, lambda: best_among(self.race, allowed)[1])

    def _remembered(self, key: Hashable, work: Callable[[], Array]) -> Array:
        """The search for a remedy meets the same few policies again and again."""
        if key not in self._memory:
            if len(self._memory) > MOST_REMEMBERED:
                self._memory.clear()
            self._memory[key] = work()
        return self._memory[key]

    def overall(self, chances: Floats) -> float:
        finished = (self.mdp.start - self.race.start).sum()
        return float(np.clip((self.race.start * chances).sum() + finished, 0, 1))

    def missed_starts(self, chances: Floats) -> Floats:
        """(S,) the start's weights, where the chances are far below the best; else all 0."""
        start = self.race.start * self.can_finish
        if (chances[start > 0] >= OFTEN_FAILS).all():
            return 0 * start
        best = self.surest.values - self.surest.noise
        # Not by `@`, for which BLAS would wake its threads at every probe of a remedy.
        if (start * (chances - OFTEN_FAILS * best)).sum() < 0:
            return start * (chances < OFTEN_FAILS * best)
        return start * (chances < GIVES_UP * best)

    def lengths(self, taken: Mask) -> Floats:
        """(S,) a policy's mean steps until it finishes or ends."""
        return values_of(paying_pairs(self.race, np.ones(self.mdp.n_pairs)), taken)


def _harmful(mdp: MDP, ends: Mask) -> Mask:
    """With no goal to go by: endings that are penalised, or that cut a paying action short."""
    if not ends.any():
        return ends
    rewards = mdp.rewards
    best_ending, least_step = rewards[ends].max(), rewards[~ends].min(initial=np.inf)
    penalised = (rewards < 0) & ((rewards < least_step) | (best_ending > 0))
    going_on = np.maximum.reduceat(np.where(ends, 0, rewards), mdp.first_outcome[:-1])
    return penalised | mdp.per_outcome(going_on > 0) & (rewards <= mdp.per_outcome(going_on))

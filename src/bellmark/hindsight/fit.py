"""The model that some episodes imply, in a form that the planner can solve."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from bellmark.core.arrays import Floats, Indices, Mask
from bellmark.model.build import Transitions, build_mdp
from bellmark.model.labels import Labels
from bellmark.model.mdp import MDP
from bellmark.model.rows import Rows
from bellmark.model.structure import reachable, search_back
from bellmark.planning.evaluate import Evaluation, evaluate
from bellmark.sources.log import Log

DOUBT = 0.1  # a pair seen N times hands DOUBT / (N + DOUBT) of its chance to the logged actions


class Values(NamedTuple):
    q: Floats  # (pairs,)
    v: Floats  # (S,)


class Fit:
    """Frequencies of outcomes, for the pairs that these episodes show.

    A state is *known* if they show a step from it and, at gamma 1, a way on from it to an ending.
    Any other state is given `typical_value`, which is what a logged step is worth on average.
    """

    def __init__(self, log: Log, gamma: float, typical_value: float) -> None:
        self.log, self.gamma, self.typical_value = log, gamma, typical_value
        self.n_states = count = len(log.states)
        # Where a pair's logged probability varies, weighting its rows undoes what that selected.
        weight = np.ones(log.n_rows) if log.probability is None else 1 / log.probability
        self.share = weight / np.bincount(log.pair, weight, log.n_pairs)[log.pair]
        self.reward: Any = np.bincount(log.pair, self.share * log.reward, log.n_pairs)
        self.successor = np.where(log.terminated, count, log.next_state)
        self.moves = sparse.csr_array(
            (self.share, (log.pair, self.successor)), (log.n_pairs, count + 1)
        )
        self.start = np.bincount(log.state[log.first[:-1]], minlength=count) / log.n_episodes
        self.count = np.bincount(log.pair, minlength=log.n_pairs)
        self.known = log.per_state(self.count) > 0
        if gamma == 1:
            self.known &= _can_end(self._rows(self.count > 0))
            self.count = self.count * self.known[log.pair_state]

    @cached_property
    def frequency(self) -> Floats:
        """(pairs,) how often each action was taken, as a share of the visits to its state."""
        return self.count / np.maximum(self.log.per_state(self.count), 1)[self.log.pair_state]

    @property
    def entered(self) -> Mask:
        """(S,) the states that an episode starts in or goes on to."""
        return np.bincount(self.moves.indices, minlength=self.n_states + 1)[:-1] + self.start > 0

    def supported(self, policy: Floats, doubt: float = DOUBT) -> Floats:
        """(pairs,) the policy, with the chance of its unseen pairs given to the logged actions.

        Rare pairs give up a little too, so at gamma 1 the result is sure to finish.
        """
        kept = policy * self.count / np.maximum(self.count + doubt, 1)
        moved = (1 - self.log.per_state(kept)).clip(0)
        return kept + moved[self.log.pair_state] * self.frequency

    def evaluate(self, supported: Floats) -> Evaluation:
        known = np.flatnonzero(self.known)
        options = self.by_state(supported)[known]
        mdp = self.mdp(options, known, options @ self.reward, self.typical_value)
        return evaluate(mdp, "random", tolerance=self.tolerance)

    def values(self, policy: Floats) -> Values:
        """A pair that was not seen is worth the mean of those that were, in its state."""
        log, doubt = self.log, DOUBT * (self.gamma == 1)
        ahead = self.evaluate(self.supported(policy, doubt)).values
        q = self.reward + self.gamma * (self.moves @ ahead)
        usual = np.where(self.known, log.per_state(self.frequency * q), self.typical_value)
        q = np.where(self.count > 0, q, usual[log.pair_state])
        return Values(q, log.per_state(policy * q) + (1 - log.per_state(policy)) * usual)

    def surprises(self, values: Values) -> Floats:
        """(rows,) r + gamma V(s') - Q(s, a)."""
        ahead = np.append(values.v, 0)[self.successor]
        return self.log.reward + self.gamma * ahead - values.q[self.log.pair]

    def never_ends(self, policy: Floats) -> bool:
        """Whether the policy can go from a start to a loop that it never leaves."""
        rows = self._rows(self.supported(policy, 0) > 1e-12)
        return bool((reachable(rows, self.start > 0) & ~_can_end(rows)).any())

    def by_state(self, of_pairs: Floats) -> Any:
        """(S, pairs) sparse, with each pair's entry in the row of its state."""
        pairs = np.flatnonzero(of_pairs)
        places = self.log.pair_state[pairs], pairs
        return sparse.csr_array((of_pairs[pairs], places), (self.n_states, self.log.n_pairs))

    def mdp(self, options: Any, owner: Indices, reward: Floats, beyond: float) -> MDP:
        """A model whose actions are `options`, (options, pairs) mixtures of the logged pairs.

        Each has an `owner` and a `reward`, and a state's options are its actions, in their order.
        An unknown state pays `beyond` and ends, and the state S is the end.
        """
        count, unknown = self.n_states, np.flatnonzero(~self.known)
        exits = (np.ones(len(unknown)), np.full(len(unknown), count), np.arange(len(unknown) + 1))
        moves = sparse.vstack(
            [options @ self.moves, sparse.csr_array(exits, (len(unknown), count + 1))], "csr"
        )
        order = np.argsort(state := np.append(owner, unknown), kind="stable")
        moves, state = moves[order], state[order]
        action = np.arange(len(state)) - np.searchsorted(state, state)
        total = moves.sum(axis=1)  # summing many rows leaves more rounding than a model may have
        transitions = Transitions(
            pair_state=state,
            pair_action=action,
            first_outcome=moves.indptr,
            next_state=moves.indices,
            probability=moves.data / np.repeat(total, np.diff(moves.indptr)),
            pair_reward=np.append(reward, np.full(len(unknown), beyond))[order],
        )
        return build_mdp(
            transitions,
            Labels.numbered("state", count + 1),
            Labels.numbered("action", int(action.max()) + 1),
            start=np.append(self.start, 0),
            terminal=np.arange(count + 1) == count,
            gamma=self.gamma,
        )

    @cached_property
    def tolerance(self) -> float:
        return 1e-7 * (float(abs(self.log.reward).max()) or 1.0)

    def _rows(self, taken: Mask) -> Rows:
        first_pair = np.searchsorted(self.log.pair_state, np.arange(self.n_states + 1))
        outcomes = self.moves.indptr, self.moves.indices, self.moves.data
        return Rows.packed(first_pair, *outcomes, self.reward).keeping(taken)


def _can_end(rows: Rows) -> Mask:
    """(S,) the states from which the pairs lead to an ending, or to a state that has none."""
    return search_back(rows)[1][:-1] >= 0


def typical_value(log: Log, gamma: float) -> float:
    """The value of the model that takes every state for the same one."""
    return float(log.reward.mean() / (1 - gamma * (1 - log.terminated.mean())))

"""What a given policy is worth, and how its episodes go."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bellmark.core.arrays import Floats, Mask
from bellmark.core.errors import BellmarkError, check_number
from bellmark.core.plain import plain
from bellmark.model.mdp import MDP
from bellmark.model.policy import pair_weights, policy_chain, state_totals, uniform_weights
from bellmark.model.rows import Rows
from bellmark.model.structure import end_components, reachable, reaching
from bellmark.planning.auto import estimate
from bellmark.planning.average import best_gain
from bellmark.planning.backup import leak_of
from bellmark.planning.certificate import overflowing
from bellmark.planning.horizon import backward_induction, check_horizon
from bellmark.planning.linear import LinearSystem
from bellmark.planning.policy_values import chain_problem, policy_values
from bellmark.planning.scoring import Episodes, ending_at_goals, goal_chances, within_steps
from bellmark.planning.solution import Solution, Valuation, check_criterion, precision_notes
from bellmark.planning.solve import name_states
from bellmark.planning.visits import pushed_visits

if TYPE_CHECKING:
    import polars as pl

LEAST_LEAK = 1e-250  # keeps visits within float64; an episode that meets it counts as endless


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Evaluation(Valuation):
    """A policy's values. The figures about its episodes are worked out when first read."""

    weights: Floats  # (pairs,) or (horizon, pairs): the chance of each pair in its state

    @property
    def policy(self) -> Floats:
        """(S, A) action probabilities."""
        return self.mdp.per_state_action(self.weights, 0.0)

    @cached_property
    def occupancy(self) -> Floats:
        """(S,) the expected discounted number of steps taken from each state.

        Under the average criterion, it is the long-run share of steps.
        """
        mdp = self.mdp
        if mdp.horizon:
            return sum(self._occupancy_by_step(), np.zeros(mdp.n_states))
        if self.criterion == "average":
            return self._long_run_shares()
        if mdp.gamma < 1:
            system = LinearSystem(self._chain, leak_of(mdp.gamma))
            return system.visits(mdp.start).clip(0) * self._reached
        return np.where(self._reached & (self._loop >= 0), np.inf, self._passing * self._reached)

    @cached_property
    def expected_length(self) -> float:
        """The mean number of steps with no cut-off: inf if an episode may never end."""
        if self.mdp.horizon is None and (self._reached & (self._loop >= 0)).any():
            return np.inf
        length = float(self._pair_visits.sum())
        return length if length * LEAST_LEAK < 1e-16 else np.inf

    @cached_property
    def endings(self) -> dict[str, float]:
        """The chance of ending in each state, by its label, likeliest first, with no cut-off."""
        mdp = self.mdp
        flow = mdp.per_outcome(self._pair_visits) * mdp.probability * mdp.terminated
        chance = np.bincount(mdp.next_state, flow, mdp.n_states) + mdp.start * mdp.terminal
        order = np.argsort(-chance, kind="stable")[: np.count_nonzero(chance)]
        return {mdp.states.text(state): min(float(chance[state]), 1.0) for state in order}

    @property
    def never_ends(self) -> float:
        """The chance of going on for ever, or under a horizon, until the deadline."""
        if self.mdp.horizon is None and self.expected_length < np.inf:
            return 0.0
        return max(1.0 - sum(self.endings.values()), 0.0)

    @property
    def score(self) -> float:
        """The expected plain sum of rewards within `max_steps`, or within the horizon."""
        return float(self._episodes.score[0])

    @property
    def length(self) -> float:
        """The expected number of steps within `max_steps`, or within the horizon."""
        return float(self._episodes.length[0])

    @property
    def success_rate(self) -> float | None:
        """The chance of reaching a goal within those steps; None if the problem names no goal."""
        return None if self.mdp.goal is None else float(self._episodes.success[0])

    def table(self) -> "pl.DataFrame":
        """The state's fields, `value`, and `occupancy` (at that step, under a horizon)."""
        self._check_rows()
        occupancy = np.array([*self._occupancy_by_step()]) if self.mdp.horizon else self.occupancy
        return self._table(value=self.values.ravel(), occupancy=occupancy.ravel())

    def to_dict(self) -> dict[str, Any]:
        names = "score", "length", "success_rate", "expected_length", "endings", "never_ends"
        figures = {name: getattr(self, name) for name in names}
        return plain(self._summary() | {"max_steps": self.mdp.max_steps} | figures)

    def _occupancy_by_step(self) -> Iterator[Floats]:
        mdp = self.mdp
        flows = enumerate(_flows(mdp, Rows.of(mdp), self.weights, mdp.start))
        return (mdp.gamma**time * state_totals(mdp, flow) for time, flow in flows)

    @cached_property
    def _chain(self) -> Rows:
        return policy_chain(self.mdp, self.weights)

    @cached_property
    def _reached(self) -> Mask:
        return reachable(self._chain, self.mdp.start > 0) & self._chain.live

    @cached_property
    def _loop(self) -> Any:
        """(S,) the class that the chain never leaves once in that state, or -1."""
        return end_components(self._chain)[0]

    @cached_property
    def _passing(self) -> Floats:
        """(S,) undiscounted visits to passing states, and first arrivals in the classes."""
        kept = self._reached & (self._loop < 0)
        system = LinearSystem(self._chain.keeping(kept[self._chain.live]), LEAST_LEAK)
        return system.visits(self.mdp.start).clip(0)

    @cached_property
    def _pair_visits(self) -> Floats:
        mdp = self.mdp
        if mdp.horizon:
            return sum(_flows(mdp, Rows.of(mdp), self.weights, mdp.start), np.zeros(mdp.n_pairs))
        return (self._passing * self._reached * (self._loop < 0))[mdp.pair_state] * self.weights

    def _long_run_shares(self) -> Floats:
        """Visits in one lap from a state of each class, scaled to the chance of that class."""
        chain, loop, inside = self._chain, self._loop, self._loop >= 0
        member, anchor = loop[inside], np.zeros(len(loop) + 1, bool)
        # Laps from a state that is seldom seen would be too long to solve for quickly.
        often = np.argsort(-pushed_visits(chain, 1.0, 1.0 * inside, 10)[0][inside], kind="stable")
        anchor[np.flatnonzero(inside)[often[np.unique(member[often], return_index=True)[1]]]] = True
        successor = np.where(anchor[chain.successor], len(loop), chain.successor)
        laps = Rows.packed(*chain._replace(successor=successor)).keeping(inside[chain.live])
        shares = LinearSystem(laps, LEAST_LEAK).visits(anchor[:-1].astype(float)) * inside
        scale = np.bincount(member, self._passing[inside]) / np.bincount(member, shares[inside])
        shares[inside] *= scale[member]
        return shares

    @cached_property
    def _episodes(self) -> Episodes:
        mdp = self.mdp
        if mdp.horizon is None:
            return within_steps(mdp, self.weights[None], mdp.max_steps)
        success = np.nan
        if mdp.goal is not None:
            flows = _flows(mdp, ending_at_goals(mdp), self.weights, mdp.start * ~mdp.goal)
            success = min(sum(flows) @ goal_chances(mdp) + mdp.start[mdp.goal].sum(), 1)
        score = self._pair_visits @ mdp.pair_reward
        return Episodes(*np.array([[self.start_value], [score], [self.expected_length], [success]]))


def evaluate(
    mdp: MDP,
    policy: object,
    *,
    tolerance: float = 1e-6,
    criterion: str | None = None,
    robust: float | None = None,
) -> Evaluation:
    """The values of a policy, within `tolerance` in every state.

    `policy` is (S,) action numbers, (S, A) probabilities, either with a leading time axis under a
    horizon, "random", a `Solution`, or a table or its path. It may leave out states that it never
    reaches; values that depend on those are NaN. At gamma 1 a value may be infinite. With
    `robust`, values are the worst case when each row may be off by that L1 radius.
    """
    criterion = check_criterion(mdp, criterion)
    tolerance = check_number("tolerance", tolerance, 0)
    with overflowing():
        if robust is None:
            return _evaluated(mdp, policy, tolerance, criterion)
        from bellmark.planning.robust import check_radius, robust_evaluation

        radius = check_radius(robust, criterion)
        return robust_evaluation(_evaluated(mdp, policy, tolerance, criterion), radius, tolerance)


def _evaluated(mdp: MDP, policy: object, tolerance: float, criterion: str) -> Evaluation:
    check_horizon(mdp)
    weights, bias = _weights(mdp, policy), None
    unknown = _unknown_states(mdp, weights)
    if criterion == "horizon":
        steady = chain_problem(mdp, weights) if weights.ndim == 1 else None
        answer = backward_induction(mdp, lambda time: steady or chain_problem(mdp, weights[time]))
    elif criterion == "average":
        answer, relative, _ = best_gain(chain_problem(mdp, weights), estimate, tolerance)
        bias = np.where(unknown, np.nan, relative[:-1])
    else:
        answer = policy_values(mdp, weights, tolerance)
    values = answer.values[:-1, :-1] if mdp.horizon else answer.values[:-1]
    return Evaluation(
        mdp=mdp,
        weights=weights,
        values=np.where(unknown, np.nan, values),
        bias=bias,
        error_bound=float(answer.bound),
        criterion=criterion,
        notes=_infinite_notes(mdp, values) + precision_notes(answer.bound, tolerance),
    )


def _weights(mdp: MDP, policy: object) -> Floats:
    if isinstance(policy, str) and policy == "random":
        return uniform_weights(mdp)
    if isinstance(policy, Solution):
        policy = policy.policy
    elif isinstance(policy, str | os.PathLike) or hasattr(policy, "columns"):
        from bellmark.sources.policy_table import read_policy

        policy = read_policy(mdp, policy)
    return pair_weights(mdp, policy)


def _unknown_states(mdp: MDP, weights: Floats) -> Mask:
    """Where the policy may come to a state that it leaves out. Refuses if it can from the start."""
    silent = unknown = (state_totals(mdp, weights) == 0) & ~mdp.terminal
    if not silent.any():
        return silent
    rows = Rows.of(mdp)
    if mdp.horizon is None:
        taken = rows.keeping(weights > 0)
        unknown, met = reaching(taken, silent), silent & reachable(taken, mdp.start > 0)
    else:
        weights = np.broadcast_to(weights, (mdp.horizon, mdp.n_pairs))
        unknown = np.broadcast_to(silent, (mdp.horizon, mdp.n_states)).copy()
        met, here = np.zeros(mdp.n_states, bool), mdp.start > 0
        for time in range(mdp.horizon):
            met |= here & unknown[time]
            leaving = rows.per_outcome(here[mdp.pair_state] & (weights[time] > 0))
            here = np.bincount(rows.successor[leaving], minlength=mdp.n_states + 1)[:-1] > 0
        for time in reversed(range(mdp.horizon - 1)):
            risky = rows.over_outcomes(np.add, np.append(unknown[time + 1], 0)[rows.successor])
            unknown[time] |= state_totals(mdp, risky * weights[time]) > 0
    if met.any():
        raise BellmarkError(
            f"The policy reaches {name_states(mdp, met)} but gives no action there. "
            "Add an action for every state that it can reach from the start."
        )
    return unknown


def _flows(mdp: MDP, rows: Rows, weights: Floats, start: Floats) -> Iterator[Floats]:
    """For each step before the horizon, the (pairs,) chance of taking each pair then."""
    for row in np.broadcast_to(weights, (mdp.horizon or 0, mdp.n_pairs)):
        flow = start[mdp.pair_state] * row
        yield flow
        moved = rows.per_outcome(flow) * rows.probability
        start = np.bincount(rows.successor, moved, len(start)).astype(float, copy=False)


def _infinite_notes(mdp: MDP, values: Floats) -> tuple[str, ...]:
    faults = (
        (values == -np.inf, "it loses without limit: the value is -inf"),
        (values == np.inf, "it gains without limit: the value is inf"),
        (np.isnan(values), "its rewards have no defined sum"),
    )
    return tuple(
        f"From {name_states(mdp, where)} the policy sometimes never finishes, and {fault}."
        for where, fault in faults
        if where.any()
    )

"""Solving and evaluating for the worst model within an L1 radius of each row (Iyengar, 2005).

The best policy is found by improving it against the adversary's replies. Its worst case is a floor
for the robust optimum, and the plain optimum of any one model in the set is a ceiling.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bellmark.core.arrays import Floats, Indices, Mask
from bellmark.core.errors import BellmarkError, check_number
from bellmark.core.progress import progress
from bellmark.model.altering import with_chances
from bellmark.model.mdp import MDP
from bellmark.model.policy import state_totals
from bellmark.planning.adversary import respond, worst_values
from bellmark.planning.evaluate import Evaluation
from bellmark.planning.solution import ActionBackup, Solution, Valuation, precision_notes
from bellmark.planning.solve import solve

LEAPS = 4  # rounds that solve the adversary's model outright, which is quick but may cycle
GUIDING_GAMMA = 1 - 2.0**-20


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class WorstCase(Valuation):
    """Values, `q` and backups under the worst rows within `radius`."""

    radius: float

    def worst_model(self, step: int = 0) -> MDP:
        """The model whose rows bring these values about; under a horizon, those of one step."""
        return with_chances(self.mdp, respond(self.mdp, self.radius, self._ahead(step)).chances)

    def backup(self, state: object, step: int = 0) -> tuple[ActionBackup, ...]:
        return Valuation.backup(replace(self, mdp=self.worst_model(step), radius=0.0), state, step)

    def pair_values(self, step: int = 0) -> Floats:
        return respond(self.mdp, self.radius, self._ahead(step)).q

    def _summary(self) -> dict[str, Any]:
        return super()._summary() | {"robust": self.radius}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RobustSolution(WorstCase, Solution):
    """The policy whose worst case is best."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RobustEvaluation(WorstCase, Evaluation):
    """A policy's worst case. The figures about its episodes are for the model as stated."""


def robust_solution(nominal: Solution, radius: float, tolerance: float) -> RobustSolution:
    mdp = nominal.mdp
    if mdp.horizon:
        policy = np.empty_like(nominal.policy)

        def choose(time: int, q: Floats) -> Mask:
            policy[time] = _actions(mdp, taken := _greedy(mdp, q))
            return taken

        values, bound = _backward(mdp, radius, choose)
    else:
        taken, values, bound = _best(mdp, _taken(nominal), radius, tolerance)
        policy = _actions(mdp, taken)
    return RobustSolution(
        policy=policy,
        method="robust-" + ("backward-induction" if mdp.horizon else "policy-iteration"),
        **_figures(nominal, radius, values[..., :-1], bound, tolerance),
    )


def robust_evaluation(nominal: Evaluation, radius: float, tolerance: float) -> RobustEvaluation:
    mdp, weights = nominal.mdp, nominal.weights
    if mdp.horizon:
        stepwise = np.broadcast_to(weights, (mdp.horizon, mdp.n_pairs))
        values, bound = _backward(mdp, radius, lambda time, q: stepwise[time])
    else:
        known = np.append(np.nan_to_num(nominal.values), 0)
        values, bound = worst_values(mdp, weights, radius, tolerance, known)
    values = np.where(np.isnan(nominal.values), np.nan, values[..., :-1])
    return RobustEvaluation(weights=weights, **_figures(nominal, radius, values, bound, tolerance))


def check_radius(radius: object, criterion: str) -> float:
    if criterion == "average":
        raise BellmarkError("A worst case is for the return. Leave out the criterion 'average'.")
    return check_number("robust (an L1 radius)", radius, 0, 2)


def _figures(
    nominal: Valuation, radius: float, values: Floats, bound: float, tolerance: float
) -> dict[str, Any]:
    note = (
        f"Values are the worst case when each row of probabilities may be off by {radius:g} in "
        f"total. With the rows as stated, the {'best ' * isinstance(nominal, Solution)}return is "
        f"{nominal.start_value:.7g}."
    )
    return {
        "mdp": nominal.mdp,
        "criterion": nominal.criterion,
        "radius": radius,
        "values": values,
        "error_bound": float(bound),
        "notes": (note, *precision_notes(bound, tolerance)),
    }


def _backward(
    mdp: MDP, radius: float, weights_at: Callable[[int, Floats], Floats | Mask]
) -> tuple[Floats, float]:
    """(horizon, S + 1) values, where the policy may depend on the step and its q."""
    steps, error, bound = mdp.horizon or 0, 0.0, 0.0
    values = np.zeros((steps + 1, mdp.n_states + 1))
    with progress("Working back from the deadline", steps) as report:
        for time in reversed(range(steps)):
            reply = respond(mdp, radius, values[time + 1])
            values[time, :-1] = state_totals(mdp, weights_at(time, reply.q) * reply.q)
            error = mdp.gamma * error + 2 * reply.rounding
            bound = max(bound, error)
            report(steps - time)
    return values[:-1], bound


def _best(mdp: MDP, taken: Mask, radius: float, tolerance: float) -> tuple[Mask, Floats, float]:
    """The best policy's pairs, its worst values, and their bound, starting from `taken`."""

    def worst(pairs: Mask, guess: Floats | None) -> tuple[Floats, float]:
        return worst_values(mdp, pairs.astype(float), radius, tolerance / 4, guess)

    values, error = worst(taken, None)
    if np.isinf(values).any():  # no single change may escape -inf, but a discount shows the way
        taken = _best(replace(mdp, gamma=GUIDING_GAMMA), taken, radius, 1e-3)[0]
        values, error = worst(taken, None)
    rounds = 0
    with progress("Improving the worst case") as report:
        while True:
            report(rounds := rounds + 1)
            reply = respond(mdp, radius, values)
            greedy, margin = _greedy(mdp, reply.q), 2 * error + 2 * reply.rounding
            better = _of_states(mdp, greedy, reply.q) > _of_states(mdp, taken, reply.q) + margin
            improved, guess = np.where(better[mdp.pair_state], greedy, taken), values
            if rounds <= LEAPS or not better.any():
                ceiling = solve(with_chances(mdp, reply.chances), tolerance=tolerance / 4)
                above = ceiling.values > values[:-1]
                gap = float((ceiling.values[above] - values[:-1][above]).max(initial=0))
                bound = max(gap + ceiling.error_bound, error)
                if bound <= tolerance:
                    return taken, values, bound
                leap = _taken(ceiling)
                reached, doubt = worst(leap, np.append(ceiling.values, 0))
                if (gains := reached[:-1] > values[:-1] + error + doubt).any():
                    if (reached[:-1] >= values[:-1] - error - doubt).all():
                        taken, values, error = leap, reached, doubt
                        continue
                    improved = np.where(gains[mdp.pair_state], leap, taken)
                    guess = np.maximum(values, reached)
                elif not better.any():
                    return taken, values, bound
            taken = improved
            values, error = worst(taken, guess)


def _taken(solution: Solution) -> Mask:
    return solution.policy[solution.mdp.pair_state] == solution.mdp.pair_action


def _actions(mdp: MDP, taken: Mask) -> Indices:
    return state_totals(mdp, taken * mdp.pair_action).astype(np.int32)


def _of_states(mdp: MDP, taken: Mask, q: Floats) -> Floats:
    return state_totals(mdp, np.where(taken, q, 0))


def _greedy(mdp: MDP, q: Floats) -> Mask:
    """The first of each state's best pairs."""
    first, counts = mdp.first_pair[:-1][~mdp.terminal], np.diff(mdp.first_pair)[~mdp.terminal]
    best = np.flatnonzero(q == np.repeat(np.maximum.reduceat(q, first), counts))
    greedy = np.zeros(mdp.n_pairs, bool)
    greedy[best[np.searchsorted(best, first)]] = True
    return greedy

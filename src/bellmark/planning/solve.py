"""The best policy of a model, and what it is worth."""

import numpy as np

from bellmark.core.arrays import Floats, Indices, Mask
from bellmark.core.errors import BellmarkError, check_choice, check_number
from bellmark.model.mdp import MDP
from bellmark.planning.average import best_gain
from bellmark.planning.backup import Problem
from bellmark.planning.certificate import certify, overflowing
from bellmark.planning.horizon import backward_induction
from bellmark.planning.methods import METHODS
from bellmark.planning.solution import Solution, check_criterion, precision_notes
from bellmark.planning.undiscounted import best_total

BLOCK = 2**15  # NumPy widens indices to 64 bits, which is slow for a whole horizon


def solve(
    mdp: MDP,
    *,
    tolerance: float = 1e-6,
    method: str = "auto",
    criterion: str | None = None,
    robust: float | None = None,
) -> Solution:
    """Find the optimal values, within `tolerance` in every state, and a policy that earns them.

    The criterion follows from the problem's gamma and horizon, unless it is "average". `method` is
    "auto", "value-iteration", "gauss-seidel", "policy-iteration", "modified-policy-iteration" or
    "linear-programming". Whichever finds the values, the bound is proved on the model itself.
    With `robust`, it is the best worst case when each row may be off by that L1 radius.
    """
    criterion = check_criterion(mdp, criterion)
    tolerance = check_number("tolerance", tolerance, 0)
    check_choice("method", method, METHODS)
    with overflowing():
        if robust is None:
            return _solved(mdp, tolerance, method, criterion)
        from bellmark.planning.robust import check_radius, robust_solution

        radius = check_radius(robust, criterion)
        return robust_solution(_solved(mdp, tolerance, method, criterion), radius, tolerance)


def _solved(mdp: MDP, tolerance: float, method: str, criterion: str) -> Solution:
    estimate = METHODS[method]
    notes: tuple[str, ...] = ()
    bias = None
    if criterion == "discounted":
        problem = Problem.of(mdp)
        guess = estimate(problem, tolerance)
        answer, used = certify(problem, guess, tolerance), guess.method
    elif criterion == "total":
        answer, used, endless = best_total(mdp, estimate, tolerance)
        notes = _endless_notes(mdp, answer.values[:-1], endless)
    elif criterion == "average":
        answer, relative, used = best_gain(Problem.of(mdp), estimate, tolerance)
        bias = relative[:-1]
    else:
        if method not in ("auto", "value-iteration"):
            raise BellmarkError(f"{method!r} cannot solve a horizon. Use the method 'auto'.")
        problem = Problem.of(mdp)
        answer, used = backward_induction(mdp, lambda step: problem), "backward-induction"
    return Solution(
        mdp=mdp,
        values=answer.values[:-1, :-1] if mdp.horizon else answer.values[:-1],
        bias=bias,
        policy=chosen_actions(mdp, answer.choice),
        error_bound=float(answer.bound),
        method=used,
        criterion=criterion,
        notes=notes + precision_notes(answer.bound, tolerance),
    )


def chosen_actions(mdp: MDP, choice: Indices) -> Indices:
    """Action numbers from pair numbers, with 0 in terminal states."""
    actions = np.zeros(choice.shape, np.int32)
    for at in range(0, choice.size if mdp.n_pairs else 0, BLOCK):
        part = slice(at, at + BLOCK)
        mdp.pair_action.take(choice.ravel()[part], mode="clip", out=actions.ravel()[part])
    np.copyto(actions, 0, where=mdp.terminal)
    return actions


def _endless_notes(mdp: MDP, values: Floats, endless: Mask | None) -> tuple[str, ...]:
    if endless is None:
        return ()
    lost = values == -np.inf
    faults = (
        (lost, "no policy is sure to finish, and going on costs without limit: the value is -inf"),
        (endless & ~lost, "the best policy may stay in a loop that pays 0, so it never finishes"),
    )
    return tuple(
        f"From {name_states(mdp, where)} {fault}." for where, fault in faults if where.any()
    )


def name_states(mdp: MDP, where: Mask) -> str:
    """One of the states, a start if possible, and a count of the rest."""
    named = int(np.argmax(where * (1 + mdp.start)))
    others = int(where.sum()) - 1
    rest = f" and {others:,} other{'s' * (others > 1)}" if others else ""
    return f"state {mdp.states.text(named)!r}{rest}"

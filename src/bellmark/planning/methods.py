"""The textbook methods, for teaching and for cross-checks. Each makes an estimate to certify."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from bellmark.core.arrays import Floats, Indices
from bellmark.core.errors import BellmarkError
from bellmark.core.progress import progress
from bellmark.core.threads import in_parts, interruptibly
from bellmark.planning.auto import estimate
from bellmark.planning.backup import Backup, Problem, backup, sweep_in_place
from bellmark.planning.certificate import Estimate, settled
from bellmark.planning.mixing import sweep_slots
from bellmark.planning.policy_iteration import ending_choice, policy_iteration

MOST_SWEEPS = 300_000
POLICY_SWEEPS = 20
SWEEPS_IN_PLACE = 8  # between two backups, which serve only to check the bound

Update = Callable[[Problem, Backup], Floats]


def converging(
    problem: Problem, name: str, update: Update, tolerance: float, cost: int = 1
) -> Iterator[Backup]:
    """Backups of values from 0 onward, until they settle. An update is `cost` sweeps."""
    values, most = np.zeros(problem.rows.n_states + 1), MOST_SWEEPS + 10 * problem.rows.n_states
    for _ in range(most // cost):
        step = backup(problem, values)
        yield step
        if settled(problem, step, tolerance):
            return
        values = update(problem, step)
    raise BellmarkError(
        f"The method {name!r} did not converge in {most:,} sweeps, because this problem forgets "
        "its past too slowly. Use the method 'auto' or 'policy-iteration'."
    )


def synchronous(problem: Problem, step: Backup) -> Floats:
    return step.values + step.residual


def _in_place(problem: Problem, step: Backup) -> Floats:
    values, choice = step.values.copy(), step.choice.copy()
    order = np.flatnonzero(problem.rows.live).astype(np.uint32)
    for _ in range(SWEEPS_IN_PLACE):
        sweep_in_place(problem.rows, 1 - problem.leak, values, choice, order)
    return values


def _with_policy_sweeps(problem: Problem, step: Backup) -> Floats:
    chain, values = problem.rows.following(step.choice), step.values + step.residual
    order, after = np.flatnonzero(chain.live).astype(np.uint32), values.copy()
    for _ in range(POLICY_SWEEPS):
        arguments = chain, order, problem.leak, values, after
        in_parts(sweep_slots, len(order), len(chain.successor), *arguments)
        values, after = after, values
    return values


def _iterate(name: str, update: Update, cost: int, problem: Problem, tolerance: float) -> Estimate:
    with progress(f"Sweeping by {name}") as report:
        for count, last in enumerate(converging(problem, name, update, tolerance, cost)):  # noqa: B007
            report(count)
    return Estimate(last, name)


def first_policy(problem: Problem) -> Indices:
    """The greediest for immediate reward, among those that end where they must."""
    return ending_choice(problem, backup(problem, np.zeros(problem.rows.n_states + 1)).choice)


def _policy_iteration(problem: Problem, tolerance: float) -> Estimate:
    last = policy_iteration(problem, first_policy(problem))
    return Estimate(last.backup, "policy-iteration", last)


def _linear_program(problem: Problem, tolerance: float) -> Estimate:
    """The least values that no backup raises."""
    from scipy import sparse
    from scipy.optimize import linprog

    rows, count, leak = problem.rows, problem.rows.n_states, problem.leak
    shape, pairs = (len(rows.reward), count + 1), np.arange(len(rows.reward))
    outcomes = (1 - leak) * rows.probability, rows.successor.copy(), rows.first_outcome.copy()
    moves: Any = sparse.csr_array(outcomes, shape=shape)
    own = sparse.csr_array((np.ones(len(pairs)), (pairs, rows.per_pair(np.arange(count)))), shape)
    free = np.append(rows.live, False)
    change, cost = (moves - own)[:, free], np.ones(free.sum())
    values, scale = np.zeros(count + 1), abs(rows.reward).max(initial=0)
    if scale:
        result = interruptibly(
            lambda: linprog(
                cost, change, -rows.reward / scale, bounds=(None, None), method="highs-ipm"
            )
        )
        if not result.success:
            raise BellmarkError(
                f"The linear program failed: {result.message} Use the method 'auto'."
            )
        values[free] = result.x * scale
    return Estimate(backup(problem, values), "linear-programming")


METHODS: dict[str, Callable[[Problem, float], Estimate]] = {
    "auto": estimate,
    "value-iteration": partial(_iterate, "value-iteration", synchronous, 1),
    "gauss-seidel": partial(_iterate, "gauss-seidel", _in_place, SWEEPS_IN_PLACE),
    "policy-iteration": _policy_iteration,
    "modified-policy-iteration": partial(
        _iterate, "modified-policy-iteration", _with_policy_sweeps, POLICY_SWEEPS
    ),
    "linear-programming": _linear_program,
}

"""Models that go round a clock, such as the hours of a week, and so never mix.

Sweeping the phases backwards, in place, carries news round the whole cycle in one lap. A lap maps
the values of one phase to new ones, and that small map is brought to its fixed point by Anderson
acceleration. The level of the values is solved for at the end, so gamma hardly matters.
"""

from collections.abc import Callable

import numpy as np

from bellmark.core.arrays import Floats, Indices
from bellmark.planning.backup import ROUNDOFF, Backup, Problem, backup, sweep_in_place

MOST_LAPS = 300
MEMORY = 6  # earlier laps that the extrapolation uses


def go_round(
    problem: Problem, period: int, phase: Indices, tolerance: float, report: Callable[[float], None]
) -> Backup:
    """A backup of values that have settled, unless the laps were converging too slowly."""
    rows, gamma = problem.rows, 1 - problem.leak
    live = np.flatnonzero(rows.live).astype(np.uint32)
    turn = (period - 1 - phase[live]).astype(np.min_scalar_type(period))
    order, last = live[np.argsort(turn, kind="stable")], live[turn == turn.max()]
    values, choice = np.zeros(rows.n_states + 1), np.empty(rows.n_states, np.uint32)
    laps: list[tuple[Floats, Floats]] = []
    start, spreads = np.zeros(len(last)), []
    for lap in range(MOST_LAPS):
        report(lap)
        values[last] = start
        sweep_in_place(rows, gamma, values, choice, order)
        result = values[last]
        change = result - start
        spreads.append(np.ptp(change))
        reachable = max(tolerance * problem.leak, 16 * ROUNDOFF * abs(result).max())
        if spreads[-1] <= reachable or spreads[-1] > min(spreads[:-12], default=np.inf) / 2:
            break
        laps = [*laps[-MEMORY:], (result - result.mean(), change - change.mean())]
        start = _extrapolated(*map(np.array, zip(*laps, strict=True)))
    # Take a lap's mean change out as an equal gain on each step, which levels the residual.
    steps = np.cumsum(gamma ** np.arange(period))
    values[live] -= (change.min() + change.max()) / 2 / steps[-1] * steps[turn]
    return backup(problem, values)


def _extrapolated(results: Floats, changes: Floats) -> Floats:
    """The blend of the laps' results whose blend of changes is least."""
    steps = changes[-1] - changes[:-1]
    sizes = np.sqrt(np.einsum("ik,ik->i", steps, steps)) + 1e-300
    steps /= sizes[:, None]
    products = np.einsum("ik,jk->ij", steps, steps), np.einsum("ik,k->i", steps, changes[-1])
    blend = np.linalg.lstsq(*products, rcond=1e-12)[0] / sizes
    return results[-1] - np.einsum("i,ik->k", blend, results[-1] - results[:-1])

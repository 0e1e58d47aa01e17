"""Totals over finished episodes, from the rows that training hands back."""

import numpy as np

from bellmark.approx.steps import Steps
from bellmark.approx.view import View
from bellmark.core.arrays import Array, Floats
from bellmark.core.compiled import kernel
from bellmark.learning.batch import TALLY

# An environment's episode so far. `left` is how many more of its episodes are to be counted.
_LANE = np.dtype(
    [(name, "f8") for name in ("earned", "score", "weight", "promised")]
    + [(name, "i8") for name in ("length", "success", "left")]
)


class Ledger:
    def __init__(self, view: View, gamma: float, quotas: Array, optimal: Floats | None) -> None:
        """Each environment counts its first `quotas` episodes, so short ones are not favoured."""
        self._view, self._gamma = view, gamma
        self._optimal = np.zeros(0) if optimal is None else np.array(optimal)
        self._lanes = np.zeros(len(quotas), _LANE)
        self._lanes["left"] = quotas
        self.tally = np.zeros(1, TALLY)
        self.visits = np.zeros((len(view.table), view.n_outputs), np.int64)

    @property
    def is_full(self) -> bool:
        return not self._lanes["left"].any()

    def add(self, rows: Array) -> None:
        """(..., environments, row), in order of time."""
        steps = Steps.of(rows.reshape(-1, *rows.shape[-2:]), self._view)
        columns = np.stack([*(wide[..., 0] for wide in steps[:3]), *steps[3:]], axis=-1)
        _add(columns, self._gamma, self._optimal, self._lanes, self.tally, self.visits)


@kernel
def _add(
    steps: Array, gamma: float, optimal: Floats, lanes: Array, tally: Array, visits: Array
) -> None:
    totals = tally[0]
    for time in range(len(steps)):
        for at in range(len(lanes)):
            lane = lanes[at]
            state, arrival, action, reward, terminated, ended, success = steps[time, at]
            if lane.left == 0:
                continue
            if lane.length == 0:
                lane.earned, lane.score, lane.weight, lane.success = 0.0, 0.0, 1.0, 0
                lane.promised = optimal[int(state)] if len(optimal) else 0.0
            if len(visits):
                visits[int(state), int(action)] += 1
            lane.earned += lane.weight * reward
            lane.score += reward
            lane.weight *= gamma
            lane.length += 1
            lane.success |= int(success)
            totals.steps += 1
            if ended:
                totals.episodes += 1
                totals.return_sum += lane.earned
                totals.score_sum += lane.score
                totals.length_sum += lane.length
                totals.successes += lane.success
                totals.regret += lane.promised - lane.earned
                totals.cut_off += not terminated
                if len(optimal) and not terminated:
                    totals.regret -= lane.weight * optimal[int(arrival)]
                lane.length, lane.left = 0, lane.left - 1

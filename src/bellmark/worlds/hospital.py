"""A ward of 50 beds that decides, hour by hour, whether to admit a planned patient."""

import math
from typing import Any

import numpy as np

from bellmark.core.arrays import Floats
from bellmark.core.errors import check_number
from bellmark.model.mdp import MDP
from bellmark.sources.arrays import from_arrays
from bellmark.worlds.counts import binomial, poisson
from bellmark.worlds.world import world

BEDS, MOST_DISCHARGES = 50, 20
FIELDS = {"free_beds": BEDS + 1, "hour": 24, "weekday": 7, "discharges": MOST_DISCHARGES + 1}
SHAPE = tuple(FIELDS.values())
PLANNED_HOURS, DISCHARGE_HOURS = range(8, 18), range(9, 19)
EMERGENCIES = 0.22  # an hour, over the whole day
MOST_LEAVING = 4  # in an hour
READY = 0.2, 0.12  # the chance that a patient is listed to leave on a weekday, and at the weekend
LEAVES = 0.3  # the chance that a listed patient leaves in each hour of discharges


@world("Admit or defer planned patients, in 179,928 states")
def hospital(
    arrival_scale: float = 1.0, planned_reward: float = 1.0, diversion_cost: float = 5.0
) -> MDP:
    """Within an hour, the planned patient comes first, then emergencies, then discharges."""
    from scipy import sparse

    scale = check_number("arrival_scale", arrival_scale, 0, 5)
    planned_reward = check_number("planned_reward", planned_reward)
    diversion_cost = check_number("diversion_cost", diversion_cost)
    free, hour, weekday, listed = np.indices(SHAPE, np.int32).reshape(4, -1)
    offered = np.isin(hour, PLANNED_HOURS) & (weekday < 5) & (free > 0)
    state, admit = np.nonzero(np.stack([np.ones_like(offered), offered], axis=1))
    R = np.full((len(free), 2), -np.inf)
    blocks = []
    for time in range(24):
        now = hour[state] == time
        here, admitted = state[now], admit[now]
        rate = scale * EMERGENCIES * (1 + 0.6 * math.sin(2 * math.pi * (time - 9) / 24))
        chance, after, diverted = _hour(
            time, rate, free[here] - admitted, weekday[here], listed[here]
        )
        R[here, admitted] = planned_reward * admitted - diversion_cost * diverted
        possible = chance > 0
        pair = np.broadcast_to((2 * here + admitted)[:, None, None], chance.shape)
        blocks.append((chance[possible], pair[possible], after[possible]))
    chances, pairs, arrivals = map(np.concatenate, zip(*blocks, strict=True))
    return from_arrays(
        sparse.csr_array((chances, (pairs, arrivals)), (R.size, len(R))),
        R,
        states=dict(zip(FIELDS, (free, hour, weekday, listed), strict=True)),
        actions=["defer", "admit"],
        start=int(np.ravel_multi_index((15, 0, 0, 7), SHAPE)),
        gamma=0.999,
    )


def _hour(
    time: int, rate: float, free: Any, weekday: Any, listed: Any
) -> tuple[Floats, Any, Floats]:
    """(pairs, emergencies, changes to the list) chances and next states; and the mean diverted."""
    most = math.ceil(3 + 3 * rate)  # more emergencies than this in an hour count as this many
    arriving, arrivals = poisson(rate, most), np.arange(most + 1)
    diverted = np.maximum(arrivals - free[:, None], 0) @ arriving
    listed = np.minimum(listed, BEDS - free)[:, None, None]
    free = np.maximum(free[:, None] - arrivals, 0)[:, :, None]
    weekday = weekday[:, None, None]
    if time == 23:  # tomorrow's list is drawn from those who are in a bed at midnight
        weekday = (weekday + 1) % 7
        lists = [[binomial(n, ready, MOST_DISCHARGES) for n in range(BEDS + 1)] for ready in READY]
        chance = np.array(lists)[(weekday[..., 0] >= 5).astype(int), BEDS - free[..., 0]]
        listed = np.arange(MOST_DISCHARGES + 1)
    else:
        left = np.arange(MOST_LEAVING + 1 if time in DISCHARGE_HOURS else 1)
        leaving = [binomial(n, LEAVES, len(left) - 1) for n in range(MOST_DISCHARGES + 1)]
        chance = np.array(leaving)[listed[..., 0]]
        free, listed = free + left, listed - left
    after = np.ravel_multi_index((free, (time + 1) % 24, weekday, listed), SHAPE, mode="clip")
    return arriving[:, None] * chance, after, diverted

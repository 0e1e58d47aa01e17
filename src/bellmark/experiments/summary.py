"""From the figures of an arm's seeds to means with intervals."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from bellmark.core.arrays import Array, Floats
from bellmark.core.statistics import UNBOUNDED, Range, Stat, approximate_mean, bounded_mean, share
from bellmark.experiments.arm import Arm
from bellmark.experiments.yardsticks import is_family
from bellmark.model.mdp import MDP

MEANS = (
    "greedy_return",
    "return_within_max_steps",
    "greedy_score",
    "length",
    "success_rate",
    "training_return",
    "training_score",
    "regret",
    "stochastic_return",
    "exploring_return",
    "q_error",
    "q_overestimate",
    "coverage",
    "episodes_to_optimal",
    "steps_to_optimal",
)
SHARES = {"optimal_share": "optimal", "near_optimal_share": "near_optimal"}


def summarise(arm: Arm, figures: Mapping[str, Array]) -> dict[str, Any]:
    """Each figure's `Stat` over the seeds that have it, or None where none does."""
    certain, plausible = _ranges(arm, figures)
    stats: dict[str, Stat | None] = dict.fromkeys([*MEANS, *SHARES])
    for name in MEANS:
        values = figures.get(name, np.empty(0))
        if len(values := values[~np.isnan(values)]):
            bounds = certain.get(name, UNBOUNDED)
            if np.isfinite(bounds).all():
                stats[name] = bounded_mean(values, bounds)
            else:
                stats[name] = approximate_mean(values, plausible.get(name, UNBOUNDED))
    return stats | {name: share(figures[of]) for name, of in SHARES.items() if of in figures}


def _ranges(arm: Arm, figures: Mapping[str, Array]) -> tuple[dict[str, Range], dict[str, Range]]:
    """The true bounds of the greedy figures, and the ranges that others may be expected to keep."""
    problem = arm.plan.problem
    certain: dict[str, Range] = {"success_rate": (0, 1), "coverage": (0, 1)}
    if not arm.truths:
        return certain | {"length": (1, problem.max_steps)}, {}
    truth, steps = arm.truths[0], problem.max_steps
    mdp, best = truth.mdp, truth.optimum["return"]
    shortest = 1 - mdp.start[mdp.terminal].sum() if mdp.has_ending else steps
    certain["length"] = (shortest, steps)
    if is_family(problem):
        return certain, {}
    limited, score = return_range(mdp, mdp.gamma, steps), return_range(mdp, 1, steps)
    returns = (min(return_range(mdp, mdp.gamma, math.inf)[0], best), best)
    certain |= {"greedy_return": returns, "stochastic_return": returns, "greedy_score": score}
    certain["return_within_max_steps"] = limited
    finishing = (min(truth.random["training_return"], figures["greedy_return"].min()), best)
    return certain, {
        "greedy_return": finishing,
        "stochastic_return": finishing,
        "exploring_return": returns,
        "training_return": limited,
        "training_score": score,
        "regret": (0, figures["episodes"].max(initial=1) * (limited[1] - limited[0])),
    }


def return_range(mdp: MDP, gamma: float, steps: float) -> Range:
    """Bounds on any policy's expected discounted sum of rewards within `steps`."""
    rewards, ending = mdp.rewards, mdp.terminated
    going_on, last = rewards[~ending], rewards[ending]
    low, high = (
        _least_sum(going_on, last, gamma, steps),
        -_least_sum(-going_on, -last, gamma, steps),
    )
    return (min(low, 0), max(high, 0)) if mdp.start[mdp.terminal].any() else (low, high)


def _least_sum(going_on: Floats, last: Floats, gamma: float, steps: float) -> float:
    """The worst episode ends at once, ends on its last step, or never ends."""

    def repeated(count: float) -> float:
        weight = count if gamma == 1 else (1 - gamma**count) / (1 - gamma)
        return float(going_on.min()) * weight if going_on.min() else 0.0

    sums = [float(last.min())] if len(last) else []
    if len(going_on):
        sums += [repeated(steps - 1) + gamma ** (steps - 1) * end for end in sums]
        sums.append(repeated(steps))
    return min(sums, default=0.0)

"""What a function sees of a problem, and the form that its actions take.

Inside training an observation is a row of float32. For a finite problem it is the state's number
followed by a flag for each allowed action.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bellmark.core.arrays import Array, Floats, Mask
from bellmark.model.black_box import BlackBox
from bellmark.model.continuous import Continuous, Featured
from bellmark.model.mdp import MDP

MOST_LEVELS = 32  # a numeric field with no more values also gets a flag for each of them
MOST_NAMES = 2048  # the same for a field of names, or the only field


def _nothing() -> Array:
    return np.zeros((0, 0), np.float32)


@dataclass(frozen=True, eq=False)
class View:
    n_outputs: int  # actions, or fields of a real action
    first_action: int = 0
    bounds: Array = field(default_factory=_nothing)  # (2, fields) what is scaled to -1 and 1
    action_bounds: Array = field(default_factory=_nothing)  # (2, ...) of real actions
    table: Array = field(default_factory=_nothing)  # (S, fields) a finite problem's, scaled
    levels: Array = field(default_factory=_nothing)  # (2, flags) a field, and a value of it
    allowed: Array = field(default_factory=_nothing)  # (S, A) for a trained policy
    as_given: bool = False  # the table is the problem's own features

    @property
    def is_finite(self) -> bool:
        return len(self.table) > 0

    @property
    def real_actions(self) -> bool:
        return self.action_bounds.size > 0

    @property
    def n_fields(self) -> int:
        return self.table.shape[1] if self.is_finite else self.bounds.shape[1]

    @property
    def observation_size(self) -> int:
        return 1 + self.n_outputs if self.is_finite else self.n_fields

    @property
    def action_size(self) -> int:
        return self.n_outputs if self.real_actions else 1

    def played(self, actions: Any) -> Any:
        """(..., action_size) actions as an environment takes them. Real ones span -1 to 1 here."""
        if not self.real_actions:
            return actions[..., 0].astype(np.int32) + self.first_action
        low, high = self.action_bounds
        shaped = actions.reshape(*actions.shape[:-1], *low.shape)
        bounded = np.isfinite(high - low)
        low_end, high_end = np.where(bounded, low, -1), np.where(bounded, high, 1)
        return ((shaped + 1) / 2 * (high_end - low_end) + low_end).clip(low, high)


def finite_observations(states: Any, allowed: Mask) -> Array:
    return np.concatenate([np.asarray(states)[..., None], allowed], axis=-1, dtype=np.float32)


def view_of(problem: MDP | BlackBox) -> View:
    first = getattr(problem, "first_action", 0)
    if isinstance(problem, Continuous):
        real = _nothing() if problem.action_bounds is None else problem.action_bounds
        return View(problem.n_actions, first, _single(_known_bounds(problem)), _single(real))
    if isinstance(problem, Featured):
        steps = problem.n_states // len(problem.features)  # more than 1 under a horizon
        given = _single(np.tile(problem.features, (steps, 1)))
        return View(problem.n_actions, table=given, as_given=True)
    columns = list(problem.states.columns.values())
    table = _single(np.stack([_scaled(column) for column in columns], axis=1))
    levels = [
        (at, value)
        for at, column in enumerate(columns)
        for values in [np.unique(table[:, at])]
        if len(values) <= (MOST_LEVELS if _is_numeric(column) and len(columns) > 1 else MOST_NAMES)
        for value in values
    ]
    flagged = _single(levels).reshape(-1, 2).T
    return View(problem.n_actions, first, table=table, levels=flagged)


def _known_bounds(problem: Continuous) -> Floats:
    if np.isfinite(problem.bounds).all():
        return problem.bounds
    from bellmark.approx.gym import observed_bounds

    known = np.isfinite(problem.bounds).all(axis=0)
    return np.where(known, problem.bounds, observed_bounds(problem))


def _is_numeric(column: Array) -> bool:
    return column.dtype.kind in "biuf" and bool(np.isfinite(column).all())


def _scaled(column: Array) -> Floats:
    """From -1 to 1. Names are numbered in alphabetical order."""
    if not _is_numeric(column):
        column = np.unique([str(name) for name in column], return_inverse=True)[1]
    numbers = column.astype(float)
    return 2 * (numbers - numbers.min()) / (np.ptp(numbers) or 1) - 1


def _single(values: Any) -> Array:
    return np.asarray(values, np.float32)

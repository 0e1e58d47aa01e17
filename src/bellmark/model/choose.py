"""Turning the states that a user names into masks and distributions."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from bellmark.core.arrays import Floats, Mask
from bellmark.core.errors import BellmarkError, check_number
from bellmark.model.labels import Labels

ROW_SUM_TOLERANCE = 1e-5  # how far from 1 rounded probabilities may sum


def state_mask(states: Labels, name: str, chosen: object) -> Mask | None:
    """The mask of one label, a list of labels, a test of the label, or a Boolean mask."""
    if chosen is None:
        return None
    if callable(chosen):
        return np.array([bool(chosen(states[number])) for number in range(len(states))])
    if _is_mask(chosen):
        mask = np.array(chosen)
        if mask.shape != (len(states),):
            raise BellmarkError(f"The mask {name} has shape {mask.shape}, not ({len(states)},).")
        return mask
    mask = np.zeros(len(states), bool)
    mask[state_numbers(states, name, _listed(states, chosen))] = True
    return mask if mask.any() else None


def start_distribution(states: Labels, start: object) -> Floats | None:
    """A mapping gives each label's probability; the states named in any other way share it."""
    if not isinstance(start, Mapping):
        mask = state_mask(states, "start", start)
        return None if mask is None else normalised_start(mask / max(mask.sum(), 1))
    chances = [check_number(f"The start probability of {key!r}", start[key], 0, 1) for key in start]
    numbers = np.array(state_numbers(states, "start", start), int)
    return normalised_start(np.bincount(numbers, chances, len(states)).astype(float))


def normalised_start(chances: Floats) -> Floats:
    if not (chances >= 0).all():
        raise BellmarkError("The start probabilities must be numbers from 0 to 1.")
    if not abs(chances.sum() - 1) <= ROW_SUM_TOLERANCE:
        raise BellmarkError(f"The start probabilities sum to {chances.sum():g}, not 1.")
    return chances / chances.sum()


def state_numbers(states: Labels, name: str, labels: Iterable[object]) -> list[int]:
    try:
        return [states.index(label) for label in labels]
    except BellmarkError as error:
        raise BellmarkError(f"{name}: {error}") from None


def _is_mask(chosen: object) -> bool:
    if isinstance(chosen, list):
        return bool(chosen) and all(isinstance(item, bool | np.bool_) for item in chosen)
    return getattr(chosen, "ndim", 0) > 0 and np.asarray(chosen).dtype == bool


def _listed(states: Labels, chosen: Any) -> Iterable[object]:
    if hasattr(chosen, "__array__"):
        chosen = np.asarray(chosen).tolist()
    if isinstance(chosen, tuple) and len(states.columns) == 1 and states.originals is None:
        with suppress(BellmarkError):
            return [states[states.index(chosen)]]
        return chosen  # not one label, so several
    return chosen if isinstance(chosen, list | set | range) else [chosen]

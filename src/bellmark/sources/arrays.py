"""Models from arrays of probabilities and rewards, dense or sparse."""

from collections.abc import Mapping, Sequence, Sized
from typing import Any

import numpy as np

from bellmark.core.arrays import Array, Floats, Mask
from bellmark.core.errors import BellmarkError
from bellmark.model.build import Transitions, build_mdp
from bellmark.model.choose import normalised_start, start_distribution, state_mask
from bellmark.model.labels import Labels
from bellmark.model.mdp import MDP
from bellmark.sources.matrices import Matrix, as_numbers, is_sparse, read_matrix
from bellmark.sources.object_labels import field_labels

FORBID = "To forbid an action, set its R to -inf; to end the episode, name the state terminal."


def from_arrays(
    P: Any,
    R: Any,
    *,
    layout: str | None = None,
    start: object = None,
    terminal: object = None,
    goal: object = None,
    gamma: float | None = None,
    max_steps: int | None = None,
    horizon: int | None = None,
    states: Sequence[Any] | Mapping[str, Any] | None = None,
    actions: Sequence[Any] | Mapping[str, Any] | None = None,
    reward_noise: Any = None,
    reward_spread: float = 0.0,
) -> MDP:
    """A model from copies of arrays. States and actions keep their numbers.

    `P` is dense (S, A, S) or (A, S, S), a list of A matrices, or sparse (S*A, S) with row
    `s*A + a`; where S equals A, `layout` is "sas" or "ass". `R` is (S, A), where -inf forbids an
    action; or (S,); or shaped like `P`. `start` is a state or S probabilities, and `terminal` and
    `goal` are lists of states or Boolean masks. `states` and `actions` are optional names;
    `states` may also map the name of each field to its S values.
    `reward_noise` is the standard deviation of Gaussian noise: one number, or (S, A).
    """
    matrix = read_matrix("P", P, layout)
    n_states, n_actions = matrix.n_states, matrix.n_actions
    labels = _labels("state", states, n_states)
    rewards = _rewards(R, matrix)
    rows = Transitions(
        pair_state=np.repeat(np.arange(n_states, dtype=np.int32), n_actions),
        pair_action=np.tile(np.arange(n_actions, dtype=np.int32), n_states),
        first_outcome=matrix.first,
        next_state=matrix.column,
        probability=matrix.value,
        reward_noise=None if reward_noise is None else _noise(reward_noise, matrix),
        explain_sum=lambda total: FORBID if total == 0 else "",
        **rewards,
    )
    if "pair_reward" in rewards:
        rows = rows.without(rewards["pair_reward"] == -np.inf)
    return build_mdp(
        rows,
        labels,
        _labels("action", actions, n_actions),
        start=_start(labels, start),
        terminal=_mask(labels, "terminal", terminal),
        goal=_mask(labels, "goal", goal),
        gamma=gamma,
        max_steps=max_steps,
        horizon=horizon,
        reward_spread=reward_spread,
        name="arrays",
    )


def _labels(kind: str, names: Any, count: int) -> Labels:
    if names is None:
        return Labels.numbered(kind, count)
    fields = names if isinstance(names, Mapping) else {kind: names}
    if fields and all(
        np.iterable(values) and isinstance(values, Sized) and len(values) == count
        for values in fields.values()
    ):
        labels = field_labels(kind, fields)
        codes = [np.unique(column, return_inverse=True)[1] for column in labels.columns.values()]
        ordered = np.stack(codes)[:, np.lexsort(codes)]
        if np.diff(ordered).any(axis=0).all():
            return labels
    raise BellmarkError(f"{kind}s must be {count:,} different names, one for each {kind} of P.")


def _rewards(given: Any, matrix: Matrix) -> dict[str, Any]:
    n_states, n_actions = matrix.n_states, matrix.n_actions
    if is_sparse(given) and getattr(given, "shape", None) == (n_states, n_actions):
        given = given.toarray()
    if not is_sparse(given):
        given = as_numbers("R", given)
        if given.shape in ((n_states, n_actions), (n_states * n_actions,)):
            return {"pair_reward": np.array(given, float).ravel()}
        if given.shape == (n_states,):
            return {"pair_reward": np.repeat(given.astype(float), n_actions)}
    if (rewards := matrix.entries_of(given)) is None:
        turned = getattr(given, "shape", None) == (n_actions, n_states)
        raise BellmarkError(
            f"R must be (S, A) = ({n_states}, {n_actions}) or shaped like P, but it has the shape "
            f"{getattr(given, 'shape', 'of another list')}.{' Transpose it.' if turned else ''}"
        )
    return {"outcome_reward": rewards}


def _noise(given: Any, matrix: Matrix) -> Floats:
    noise, shape = as_numbers("reward_noise", given), (matrix.n_states, matrix.n_actions)
    if noise.shape not in ((), shape):
        raise BellmarkError(f"reward_noise must be one number or {shape}, not {noise.shape}.")
    return np.full(shape, noise, float).ravel()


def _start(states: Labels, start: object) -> Floats | None:
    vector = None if _is_labels(states, start) else _numbers(start)
    if vector is None or vector.ndim == 0:
        return start_distribution(states, _by_number(states, "start", start))
    if vector.shape != (len(states),):
        raise BellmarkError(
            f"start must be one state or {len(states):,} probabilities. Its shape is "
            f"{vector.shape}."
        )
    return normalised_start(vector.astype(float))


def _mask(states: Labels, name: str, chosen: object) -> Mask | None:
    vector = None if _is_labels(states, chosen) else _numbers(chosen)
    if vector is not None and vector.size == len(states) > 1 and np.isin(vector, (0, 1)).all():
        return vector.ravel().astype(bool)
    return state_mask(states, name, _by_number(states, name, chosen))


def _by_number(states: Labels, name: str, chosen: object) -> object:
    """Numbers as a mask, since states keep their numbers, unless other numbers name them."""
    first, *others = states.columns.values()
    renumbered = not others and first.dtype != object and (first != np.arange(len(first))).any()
    if renumbered or _is_labels(states, chosen) or (numbers := _numbers(chosen)) is None:
        return chosen
    for number in numbers[~np.isin(numbers, np.arange(len(states)))][:1]:
        last = len(states) - 1
        raise BellmarkError(f"{name}: there is no state {number}. They run from 0 to {last}.")
    return np.isin(np.arange(len(states)), numbers) if numbers.size else None


def _is_labels(states: Labels, given: object) -> bool:
    """Whether this is a tuple of a state's fields, or a list of such."""
    items = given if isinstance(given, list) else [given]
    return len(states.columns) > 1 and all(isinstance(item, tuple) for item in items)


def _numbers(given: Any) -> Array | None:
    try:
        array = np.asarray(given)
    except ValueError:
        raise BellmarkError(f"Expected a flat list of states or numbers, not {given!r}.") from None
    return array if array.dtype.kind in "iuf" else None

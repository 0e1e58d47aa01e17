"""Models from arrays of probabilities and rewards, dense or sparse."""

from collections.abc import Mapping, Sequence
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
    actions: Sequence[Any] | None = None,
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
    if fields and all(np.iterable(values) and len(values) == count for values in fields.values()):
        labels = field_labels(kind, fields)
        codes = [np.unique(column, return_inverse=True)[1] for column in labels.columns.values()]
        ordered = np.stack(codes)[:, np.lexsort(codes)]
        if np.diff(ordered).any(axis=0).all():
            return labels
    raise BellmarkError(f"{kind}s must be {count:,} different names, one for each {kind} of P.")


def _rewards(given: Any, matrix: Matrix) -> dict[str, Any]:
    n_states, n_actions = matrix.n_states, matrix.n_actions
    if is_sparse(given) and given.shape == (n_states, n_actions):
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
    vector = _numeric_vector(start)
    if vector is None:
        return start_distribution(states, _named(states, "start", start))
    if vector.shape != (len(states),):
        raise BellmarkError(
            f"start must be one state or {len(states):,} probabilities. Its shape is "
            f"{vector.shape}."
        )
    return normalised_start(vector.astype(float))


def _mask(states: Labels, name: str, chosen: object) -> Mask | None:
    vector = _numeric_vector(chosen)
    if vector is not None and len(vector) == len(states) > 1 and np.isin(vector, (0, 1)).all():
        return vector.astype(bool)
    return state_mask(states, name, _named(states, name, chosen))


def _named(states: Labels, name: str, chosen: Any) -> object:
    """Numbers as a mask, since states keep their numbers even where they have names."""
    numbers = _numeric_vector([chosen] if np.ndim(chosen) == 0 else chosen)
    if numbers is None or numbers.size == 0:
        return chosen
    for number in numbers[~((numbers >= 0) & (numbers < len(states)) & (numbers % 1 == 0))][:1]:
        raise BellmarkError(
            f"{name}: there is no state {number}. They run from 0 to {len(states) - 1}."
        )
    mask = np.zeros(len(states), bool)
    mask[numbers.astype(int)] = True
    return mask


def _numeric_vector(given: Any) -> Array | None:
    try:
        vector = np.asarray(given)
    except ValueError:
        raise BellmarkError(f"Expected a flat list of states or numbers, not {given!r}.") from None
    return vector if vector.ndim > 0 and vector.dtype.kind in "iuf" else None

"""Every layout of a transition matrix, as sparse rows numbered `s*A + a`."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

from bellmark.core.arrays import Array, Floats, Indices
from bellmark.core.errors import BellmarkError, check_choice
from bellmark.model.build import MOST_OUTCOMES

SHAPES = "(S, A, S), (A, S, S), a list of A matrices of (S, S), or sparse (S*A, S)"
WORTH_A_THREAD = 1_000_000  # entries


@dataclass(frozen=True)
class Matrix:
    n_states: int
    n_actions: int
    first: Indices  # (S*A + 1,)
    column: Indices
    value: Floats
    action_first: bool = False  # whether it came as (A, S, S)

    def entries_of(self, other: Any) -> Floats | None:
        """What `other` holds at this matrix's entries, or None if its shape is another."""
        n_states, n_actions = self.n_states, self.n_actions
        row = np.repeat(np.arange(n_states * n_actions), np.diff(self.first))
        if is_sparse(other):
            other = _stacked("R", other)
        if other.shape == (n_states * n_actions, n_states):
            return np.asarray(other[row, self.column] if len(row) else [], float).ravel()
        if self.action_first and other.shape == (n_actions, n_states, n_states):
            return other[row % n_actions, row // n_actions, self.column].astype(float)
        if other.shape == (n_states, n_actions, n_states):
            return other[row // n_actions, row % n_actions, self.column].astype(float)
        return None


def is_sparse(given: Any) -> bool:
    """Whether this is a SciPy sparse matrix, or a list that holds one."""
    if _is_list(given):
        return any(hasattr(item, "tocsr") for item in given)
    return hasattr(given, "tocsr")


def as_numbers(name: str, given: Any) -> Array:
    try:
        array = np.asarray(list(given) if _is_list(given) else given)
        if array.dtype.kind in "biufO":
            return array.astype(float) if array.dtype == object else array
    except (TypeError, ValueError, OverflowError):
        pass
    raise BellmarkError(f"{name} must be a rectangular array of real numbers.")


def read_matrix(name: str, given: Any, layout: str | None) -> Matrix:
    """A private copy of `given`."""
    if layout is not None:
        check_choice("layout", layout, ("sas", "ass"))
    if is_sparse(given):
        if layout == "ass" and not _is_list(given):
            raise BellmarkError(f'A sparse {name} has row s*A + a, so its layout cannot be "ass".')
        return _from_sparse(name, _stacked(name, given), _is_list(given))
    if layout is None and _is_list(given) and all(hasattr(item, "shape") for item in given):
        layout = "ass" if len({size for item in given for size in item.shape}) == 1 else None
    dense = as_numbers(name, given)
    action_first = _layout(name, dense.shape, layout) == "ass"
    by_state = dense.swapaxes(0, 1) if action_first else dense
    n_states, n_actions, _ = by_state.shape
    present = by_state != 0
    entry = np.flatnonzero(present)
    first = np.searchsorted(entry, np.arange(n_states * n_actions + 1) * n_states)
    value = by_state[present].astype(float, copy=False)
    return Matrix(n_states, n_actions, first, entry % n_states, value, action_first)


def _is_list(given: Any) -> bool:
    objects = isinstance(given, np.ndarray) and given.dtype == object and given.ndim == 1
    return objects or isinstance(given, list | tuple)


def _layout(name: str, shape: tuple[int, ...], stated: str | None) -> str:
    if len(shape) != 3 or 0 in shape or shape[2] not in shape[:2]:
        raise BellmarkError(f"{name} has the shape {shape}. It must be {SHAPES}.")
    fitting = [
        layout for layout, size in (("sas", shape[0]), ("ass", shape[1])) if size == shape[2]
    ]
    if stated is not None and stated not in fitting:
        raise BellmarkError(f'{name} has the shape {shape}, so its layout is "{fitting[0]}".')
    if stated is None and len(fitting) == 2 and shape[2] > 1:
        raise BellmarkError(
            f'The shape {shape} of {name} has two readings. Set layout="sas" if it is '
            f'{name}[state, action, next], or layout="ass" if it is {name}[action, state, next].'
        )
    return stated or fitting[0]


def _stacked(name: str, given: Any) -> Any:
    """One CSR matrix, from any sparse format or from a matrix for each action."""
    if not _is_list(given):
        if len(given.shape) != 2:
            raise BellmarkError(f"{name} has the shape {given.shape}. It must be {SHAPES}.")
        _check_size(name, given.shape[0], given.nnz)
        return given.tocsr()
    from scipy import sparse

    blocks = [item if is_sparse(item) else as_numbers(name, item) for item in given]
    if any(len(block.shape) != 2 for block in blocks) or (
        len({size for block in blocks for size in block.shape}) != 1
    ):
        raise BellmarkError(f"The matrices of {name} must all have the same shape, (S, S).")
    _check_size(name, len(blocks) * blocks[0].shape[0], sum(block.size for block in blocks))
    by_action = sparse.vstack([sparse.csr_array(block) for block in blocks], format="csr")
    return by_action[np.arange(by_action.shape[0]).reshape(len(blocks), -1).T.ravel()]


def _check_size(name: str, *counts: int) -> None:
    if max(counts) > MOST_OUTCOMES:
        raise BellmarkError(f"{name} is too large: the limit is {MOST_OUTCOMES:,} rows or entries.")


def _from_sparse(name: str, rows: Any, action_first: bool) -> Matrix:
    if 0 in rows.shape or rows.shape[0] % rows.shape[1]:
        raise BellmarkError(f"{name} has the shape {rows.shape}. It must be {SHAPES}.")
    n_pairs, n_states = rows.shape
    first, count = np.array(rows.indptr), rows.nnz
    value, column = _copies(as_numbers(name, rows.data)[:count], rows.indices[:count], n_states)
    ordered = len(first) == n_pairs + 1 and first[0] == 0 and (first[1:] >= first[:-1]).all()
    if column is None or not ordered or not len(value) == len(column) == count:
        raise BellmarkError(f"The indices of the sparse matrix {name} do not fit its shape.")
    return Matrix(n_states, n_pairs // n_states, first, column, value, action_first)


def _copies(value: Array, column: Indices, n_states: int) -> tuple[Floats, Indices | None]:
    """Copies of both, with None for columns out of range. Fresh memory is slow, so two threads."""

    def checked() -> Indices | None:
        in_range = column.view(f"u{column.itemsize}").max(initial=0) < n_states
        return column.astype(np.int32) if in_range else None

    if len(value) < WORTH_A_THREAD:
        return value.astype(float), checked()
    with ThreadPoolExecutor(1) as pool:
        columns = pool.submit(checked)
        return value.astype(float), columns.result()

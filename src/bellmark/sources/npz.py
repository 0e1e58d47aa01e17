"""NumPy's .npz files, whose arrays are the keywords of `from_arrays`. They never run code."""

import inspect
import zipfile
from collections.abc import Mapping
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from bellmark.core.arrays import Array
from bellmark.core.errors import BellmarkError
from bellmark.core.progress import note
from bellmark.model.mdp import MDP
from bellmark.sources.arrays import from_arrays
from bellmark.sources.files import DAMAGED_ZIP, FilePath, naming, replacing

VERSION_NAME, VERSION = "bellmark_format", 1  # a file from `numpy.savez` has none, and reads as 1
SPARSE_PARTS = ("P_data", "P_indices", "P_indptr", "P_shape")
KEYWORDS = {
    name.lower(): name for name in [*inspect.signature(from_arrays).parameters, *SPARSE_PARTS]
}
DAMAGED_ARRAY = MemoryError, SyntaxError, TokenError, TypeError  # from NumPy's reading of a header
MOST_BYTES = 16 * 10**9


def read_npz(path: Path, arrays: Mapping[str, str] | None = None, **settings: Any) -> MDP:
    """`arrays` gives the file's own name for a keyword, as in `{"P": "tx_mat"}`."""
    with naming(path):
        stored = _stored(path, {} if arrays is None else arrays)
        if set(SPARSE_PARTS) <= set(stored):
            stored["P"] = _sparse(*(stored[part] for part in SPARSE_PARTS))
        for name in "PR":
            if name not in stored:
                raise BellmarkError(
                    f"There is no array {name}. Save one, as numpy.savez(path, P=P, R=R) does, or "
                    f"say which it is with --set arrays.{name}=NAME."
                )
        keywords = {name: value for name, value in stored.items() if name not in SPARSE_PARTS}
        return from_arrays(**keywords | settings)


def write_npz(arrays: Mapping[str, Any], path: FilePath) -> None:
    arrays = dict(arrays)
    arrays |= {kind: _packed(arrays[kind]) for kind in ("states", "actions") if kind in arrays}
    arrays[VERSION_NAME] = VERSION
    dense = isinstance(arrays["P"], np.ndarray)
    if not dense:
        P = arrays.pop("P")
        arrays |= zip(SPARSE_PARTS, (P.data, P.indices, P.indptr, P.shape), strict=True)
    with replacing(path) as scratch, scratch.open("wb") as file:
        (np.savez_compressed if dense else np.savez)(file, **arrays)


def _packed(labels: Any) -> Array:
    """Labels of several fields are one structured array."""
    if isinstance(labels, Mapping):
        columns = list(map(_packed, labels.values()))
        return np.rec.fromarrays(
            columns, [(name, x.dtype) for name, x in zip(labels, columns, strict=True)]
        )
    if isinstance(labels[0], str) and any(text.endswith("\0") for text in labels):
        raise BellmarkError("An .npz file cannot hold a label that ends in NUL. Write a table.")
    return np.asarray(labels)


def _unpacked(array: Array) -> Any:
    if array.dtype.names and array.ndim == 1:
        return {name: array[name] for name in array.dtype.names}
    return array.item() if array.ndim == 0 else array


def _stored(path: Path, renamed: Mapping[str, str]) -> dict[str, Any]:
    if not isinstance(renamed, Mapping) or not set(renamed) <= set(KEYWORDS.values()):
        raise BellmarkError("arrays renames P, R, start and the like, as in --set arrays.P=NAME.")
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            if sum(member.file_size for member in zipfile.ZipFile(file).infolist()) > MOST_BYTES:
                raise BellmarkError(
                    f"The arrays exceed {MOST_BYTES / 1e9:g} GB. Store P as sparse."
                )
            if not np.array_equal(archive.get(VERSION_NAME, VERSION), VERSION):
                raise BellmarkError("A later release of Bellmark wrote this. Upgrade to read it.")
            names = {KEYWORDS[name.lower()]: name for name in archive if name.lower() in KEYWORDS}
            names |= {keyword: str(name) for keyword, name in renamed.items()}
            if missing := set(names.values()) - set(archive):
                raise BellmarkError(
                    f"There is no array {missing.pop()!r}, only {', '.join(archive)}."
                )
            if unused := [name for name in archive if name not in (*names.values(), VERSION_NAME)]:
                note(f"Arrays not used: {', '.join(map(repr, unused))}.")
            found = {keyword: np.asarray(archive[name]) for keyword, name in names.items()}
    except (*DAMAGED_ZIP, *DAMAGED_ARRAY) as error:
        raise BellmarkError(
            f"This is not an .npz file of plain arrays ({error}). Python objects, such as lists of "
            "sparse matrices, are never loaded: pass those to bm.from_arrays, and use mdp.save."
        ) from None
    return {name: _unpacked(array) for name, array in found.items()}


def _sparse(data: Any, indices: Any, indptr: Any, shape: Any) -> Any:
    from scipy import sparse

    try:
        return sparse.csr_array((data, indices, indptr), tuple(shape))
    except (TypeError, ValueError) as error:
        raise BellmarkError(f"The parts of the sparse P do not fit together: {error}") from None

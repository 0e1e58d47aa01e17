"""Parts of the loop, and their memory: one record for each seed.

A part is an ordinary object. Its methods are compiled, and in them `self` is one seed's own copy of
its attributes: numbers, NumPy records, arrays (shared by all seeds), `Table`s and other parts.
Attributes of any other type are left out.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from bellmark.core.arrays import Array

CACHE_LINE = 64


class Part:
    """A piece of the loop whose methods are compiled."""


@dataclass(frozen=True)
class Table:
    """An array of which each seed has its own."""

    shape: tuple[int, ...]
    fill: Any = None  # zeros; or a value to broadcast; or a function of the seed's number
    dtype: DTypeLike = np.float64
    masked: bool = False  # the last axis is the actions, with -inf at the forbidden ones

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * np.dtype(self.dtype).itemsize

    def allocate(self, numbers: range) -> Array:
        tables = aligned_zeros((len(numbers), *self.shape), self.dtype)
        if callable(self.fill):
            for table, number in zip(tables, numbers, strict=True):
                table[...] = self.fill(number)
        elif self.fill is not None:
            tables[...] = self.fill
        return tables


class Row(Table):
    """An entry for each action."""


@dataclass(frozen=True)
class PerSeed:
    """A number that starts at another value for each seed."""

    values: Callable[[range], Array]
    dtype: DTypeLike


@dataclass(frozen=True)
class Switch:
    """A truth value that is compiled in, so that testing it costs nothing."""

    on: bool


def record(dtype: np.dtype[Any]) -> Any:
    """A zeroed record, to keep as an attribute of a part."""
    return np.zeros(1, dtype)[0]


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Zeros that begin on a cache line, so that short rows do not straddle two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.zeros(size + CACHE_LINE, np.uint8)
    skip = -raw.ctypes.data % CACHE_LINE
    return raw[skip : skip + size].view(dtype).reshape(shape)


_VISIBLE = Part | Table | PerSeed | Switch | np.ndarray | np.generic | int | float


def attributes(part: Part) -> Iterator[tuple[str, Any]]:
    """The attributes that compiled code can see."""
    for name, value in vars(part).items():
        if isinstance(value, _VISIBLE):
            yield name, value


def leaves(part: Part, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Every attribute that is not itself a part, with the names that lead to it."""
    for name, value in attributes(part):
        if isinstance(value, Part):
            yield from leaves(value, (*path, name))
        else:
            yield (*path, name), value


def dtype_of(value: Any) -> np.dtype[Any]:
    """How a value is stored in a seed's record. An array is stored as its address and shape."""
    if isinstance(value, Part):
        return np.dtype([(name, dtype_of(item)) for name, item in attributes(value)], align=True)
    if isinstance(value, Table | np.ndarray):
        return np.dtype((np.intp, (1 + len(value.shape),)))
    if isinstance(value, Switch):
        return np.dtype(bool)
    return np.dtype(value.dtype) if isinstance(value, PerSeed) else np.asarray(value).dtype


def bytes_per_seed(part: Part) -> int:
    tables = (value.nbytes for _, value in leaves(part) if isinstance(value, Table))
    return dtype_of(part).itemsize + sum(tables)


class Memory:
    """The state of some seeds. It owns, and so keeps alive, all that their records point to."""

    def __init__(self, part: Part, numbers: range) -> None:
        self.records = aligned_zeros((len(numbers),), dtype_of(part))
        self.masked_tables: list[Array] = []
        self._arrays: dict[tuple[str, ...], Array] = {}
        for path, value in leaves(part):
            field = self[path]
            if isinstance(value, Table):
                tables = self._arrays[path] = value.allocate(numbers)
                field[:, 0], field[:, 1:] = _addresses(tables), value.shape
                if value.masked:
                    self.masked_tables.append(tables)
            elif isinstance(value, np.ndarray):
                shared = self._arrays[path] = np.ascontiguousarray(value)
                field[:, 0], field[:, 1:] = shared.ctypes.data, value.shape
            elif not isinstance(value, Switch):
                field[...] = value.values(numbers) if isinstance(value, PerSeed) else value

    def __getitem__(self, path: tuple[str, ...]) -> Array:
        """An attribute of every seed, along a leading axis: `memory["learner", "q"]`."""
        if path in self._arrays:
            return self._arrays[path]
        field = self.records
        for name in path:
            field = field[name]
        return field

    @property
    def addresses(self) -> Array:
        return _addresses(self.records)


def _addresses(array: Array) -> Array:
    return array.ctypes.data + array.strides[0] * np.arange(len(array), dtype=np.intp)

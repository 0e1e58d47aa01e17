"""What users call their states and actions. Everything past this edge works in numbers."""

from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bellmark.core.arrays import Array
from bellmark.core.errors import BellmarkError, suggestion

MOST_SCANS = 30


@dataclass(frozen=True, eq=False)
class Labels:
    """The names of things numbered from 0, as one column for each field.

    A plain label has the single field `kind`; a grid's states have `row` and `column`.
    """

    kind: str  # "state" or "action"
    columns: Mapping[str, Array]
    originals: Sequence[Hashable] | None = None  # the user's own objects, where there were any

    @classmethod
    def numbered(cls, kind: str, count: int) -> "Labels":
        return cls(kind, {kind: np.arange(count)})

    @classmethod
    def named(cls, kind: str, names: Sequence[str]) -> "Labels":
        return cls(kind, {kind: np.array(names, dtype=object)})

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def __getitem__(self, number: int) -> Any:
        """The label of a number: the user's object, a plain value, or a tuple of fields."""
        if self.originals is not None:
            return self.originals[number]
        fields = self._fields(number)
        return fields[0] if len(fields) == 1 else fields

    def text(self, number: int) -> str:
        """The label as it is printed and typed, with commas between fields: `0,3`."""
        return ",".join(map(_text, self._fields(number)))

    def texts(self) -> list[str]:
        columns = [
            map(_text if column.dtype == bool else str, column.tolist())
            for column in self.columns.values()
        ]
        return list(map(",".join, zip(*columns, strict=True)))

    def index(self, label: object) -> int:
        """The number of a label, given as itself or as its text."""
        typed = ",".join(map(str, label)) if isinstance(label, tuple | list) else str(label)
        with suppress(KeyError, TypeError):  # TypeError: it is not hashable
            return self._by_object[label]
        fields = [field.strip() for field in typed.strip("() ").split(",")]
        if (number := self._scan(fields)) is not None:
            return number
        flags = [field.lower() if field in ("True", "False") else field for field in fields]
        for text in (typed, ",".join(fields), ",".join(flags)):
            if text in self._by_text:
                return self._by_text[text]
        form = f"Write it as {','.join(self.columns)}. " if len(self.columns) > 1 else ""
        hint = form + suggestion(typed, self._by_text, most=8)
        raise BellmarkError(f"There is no {self.kind} {typed!r}. {hint}")

    def _scan(self, fields: list[str]) -> int | None:
        """A few labels of whole numbers are found far sooner than all labels are made text."""
        columns, key = self.columns.values(), tuple(fields)
        whole = all(column.dtype.kind == "i" for column in columns) and len(key) == len(columns)
        if whole and key not in self._scanned and len(self._scanned) < MOST_SCANS:
            with suppress(ValueError):
                same = [column == int(field) for column, field in zip(columns, key, strict=True)]
                if self.text(number := int(np.all(same, axis=0).argmax())) == ",".join(key):
                    self._scanned[key] = number
        return self._scanned.get(key)

    def _fields(self, number: int) -> tuple[Any, ...]:
        return tuple(column.item(number) for column in self.columns.values())

    @cached_property
    def _scanned(self) -> dict[tuple[str, ...], int]:
        return {}

    @cached_property
    def _by_text(self) -> dict[str, int]:
        return dict(zip(self.texts(), range(len(self)), strict=True))

    @cached_property
    def _by_object(self) -> dict[object, int]:
        return {label: number for number, label in enumerate(self.originals or ())}


def _text(field: object) -> str:
    """Booleans are written as tables and settings write them."""
    return str(field).lower() if isinstance(field, bool) else str(field)

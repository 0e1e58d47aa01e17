"""Labels for states and actions that are Python objects."""

import dataclasses
import enum
from collections.abc import Mapping, Sequence
from operator import attrgetter, itemgetter
from typing import Any

import numpy as np

from bellmark.core.arrays import Array, Indices
from bellmark.core.errors import BellmarkError
from bellmark.model.labels import Labels

# Columns that tables of transitions, policies and logs use for something else.
RESERVED = {"action", "probability", "reward", "terminated", "value", "step", "gamma", "horizon"}


def field_labels(kind: str, fields: Mapping[str, Sequence[Any]]) -> Labels:
    """Labels whose columns hold numbers or text."""
    names = [f"{kind}_{name}" if name in RESERVED - {kind} else str(name) for name in fields]
    return Labels(kind, dict(zip(names, map(_column, fields.values()), strict=True)))


def fields_of(items: Sequence[Any]) -> dict[str, Sequence[Any]]:
    """The fields of named tuples or dataclasses; none for other objects.

    An object of another kind among them, such as "END", stands for itself in every field.
    """
    kinds = set(map(type, items))
    records = [kind for kind in kinds if hasattr(kind, "_fields") or dataclasses.is_dataclass(kind)]
    if len(records) != 1:
        return {}
    (record,) = records
    names = getattr(record, "_fields", None) or [field.name for field in dataclasses.fields(record)]
    if len(kinds) == 1:
        return {name: list(map(attrgetter(name), items)) for name in names}
    if issubclass(record, tuple) and all(
        isinstance(x, tuple) and len(x) == len(names) for x in items
    ):
        return {name: list(map(itemgetter(at), items)) for at, name in enumerate(names)}
    return {name: [getattr(x, name) if type(x) is record else x for x in items] for name in names}


def object_labels(kind: str, items: Sequence[Any], *, sort: bool) -> tuple[Labels, Indices]:
    """Labels, and each item's number. With `sort`, items that are made of numbers ascend."""
    fields = (fields_of(items) if kind == "state" else {}) or {kind: items}
    columns = field_labels(kind, fields).columns
    order = np.arange(len(items))
    if all(column.dtype != object for column in columns.values()):
        order = np.lexsort(list(columns.values())[::-1]) if sort else order
        columns = {name: column[order] for name, column in columns.items()}
        items = [items[at] for at in order.tolist()]
    labels = Labels(kind, columns, items)
    if any(column.dtype == object for column in columns.values()):
        _check_distinct(labels)
    return labels, np.argsort(order).astype(np.int32)


def _text(item: Any) -> str:
    if isinstance(item, enum.Enum):
        return str(item.name)
    if isinstance(item, frozenset):
        return "{" + ",".join(sorted(map(_text, item))) + "}"
    if isinstance(item, tuple):
        parts = (f"({_text(x)})" if isinstance(x, tuple) and x else _text(x) for x in item)
        return ",".join(parts) or "()"
    return str(item) or "''"


def _column(values: Sequence[Any]) -> Array:
    numeric = (int, float, np.integer, np.floating, np.bool_)
    is_typed = isinstance(values, np.ndarray) and values.ndim == 1 and values.dtype != object
    kinds = set(map(type, values[:1] if is_typed else values))
    if all(issubclass(kind, numeric) and not issubclass(kind, enum.Enum) for kind in kinds):
        column = np.array(values if is_typed else list(values))
        if column.dtype != object and (column.dtype.kind != "f" or not (abs(column) > 2**53).any()):
            return column
    return np.array(list(map(_text, values)), object)


def _check_distinct(labels: Labels) -> None:
    first: dict[str, int] = {}
    for number, text in enumerate(labels.texts()):
        if first.setdefault(text, number) != number:
            raise BellmarkError(
                f"The {labels.kind}s {labels[first[text]]!r} and {labels[number]!r} differ, but "
                f"both are written {text!r}. Make them equal, or tell them apart."
            )

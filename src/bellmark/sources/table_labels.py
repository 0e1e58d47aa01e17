"""Numbering the labels in a table's columns."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from bellmark.core.arrays import Array, Indices
from bellmark.core.errors import BellmarkError
from bellmark.model.labels import Labels
from bellmark.sources.formulas import unguarded

SAMPLE = 1_000  # cells that show whether a column comes in long runs


def encode(
    columns: Sequence[pl.Series], *, guarded: bool, loosely: bool, exact: bool = False
) -> tuple[Array, Indices]:
    """The distinct labels of some columns, and the number of each cell, column after column.

    Whole numbers ascend. Other labels are text, in the order that they first appear; a blank cell
    has the empty text. Unless `exact`, padding goes and accents are composed.
    """
    cells = [_scalars(column) for column in columns]
    if (numbers := _whole_numbers(cells)) is not None:
        return numbers
    spellings, codes = _distinct(*(column.cast(pl.String).fill_null("") for column in cells))
    tidy = unguarded(spellings) if guarded else spellings
    tidy = tidy if exact else tidied(tidy)
    if loosely:
        tidy = pl.DataFrame({"text": tidy, "key": loose(tidy)}).select(
            pl.col("text").first().over("key")
        )["text"]
    if (tidy == spellings).all():
        return _objects(spellings), codes
    labels, merged = _whole_numbers([tidy]) or _distinct(tidy)
    return _objects(labels) if isinstance(labels, pl.Series) else labels, merged[codes]


def combine(kind: str, fields: dict[str, tuple[Array, Indices]]) -> tuple[Labels, Indices]:
    """Labels of several fields, from each field's own labels and numbers."""
    (labels, codes), *others = fields.values()
    if not others:
        return Labels(kind, {kind: labels}), codes
    key: Array = codes.astype(np.int64)
    size = len(labels)
    for labels, codes in others:
        if size * len(labels) >= 2**62:
            distinct, key = _compact(key)
            key, size = key.astype(np.int64), len(distinct)
        key, size = key * len(labels) + codes, size * len(labels)
    distinct, numbers = _compact(key)
    example = np.empty(len(distinct), np.int64)
    example[numbers] = np.arange(len(numbers))
    columns = {name: labels[codes[example]] for name, (labels, codes) in fields.items()}
    return Labels(kind, columns), numbers


def needs_exact_reading(labels: Labels) -> bool:
    """Whether a forgiving reader would change or doubt a label, or take two of them for one."""
    fields = [column for column in label_columns(labels) if column.dtype == pl.String]
    return any(
        ((tidied(texts) != texts) | texts.str.starts_with("#")).any()
        or loose(texts).n_unique() < len(texts)
        for texts in (field.unique() for field in fields)
    )


def tidied(texts: pl.Series) -> pl.Series:
    return texts.str.strip_chars().str.normalize("NFC")


def loose(texts: pl.Series) -> pl.Series:
    """What is left of a label without its letter case, brackets, padding and a final `.0`."""
    return (
        texts.str.normalize("NFKC")
        .str.to_lowercase()
        .str.replace_all(r"^['(\[]|[)\]]$", "")
        .str.replace_all(r"(\d)\.0+\b", "${1}")
        .str.replace_all(r"\s*,\s*", ",")
    )


def label_columns(labels: Labels) -> pl.DataFrame:
    """A column for each field."""
    return pl.DataFrame(
        {
            name: pl.Series(list(map(str, column))) if column.dtype == object else column
            for name, column in labels.columns.items()
        }
    )


def label_texts(labels: Labels) -> pl.Series:
    return label_columns(labels).select(pl.concat_str(pl.all(), separator=",")).to_series()


def is_plain(column: pl.Series) -> bool:
    """Whether its cells can be read as text."""
    return not (column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary, pl.Duration))


def _scalars(column: pl.Series) -> pl.Series:
    if column.dtype.is_float() and ((column % 1 == 0) & (column.abs() < 2**53)).all():
        return column.cast(pl.Int64)
    if isinstance(column.dtype, pl.List | pl.Array) and is_plain(column.explode()):
        return column.cast(pl.List(pl.String)).list.join(",")
    if not is_plain(column):
        raise BellmarkError(f"Labels must be text or numbers, not of the type {column.dtype}.")
    column = column.fill_nan(None) if column.dtype.is_float() else column
    return column if column.dtype.is_integer() else column.cast(pl.String)


def _whole_numbers(columns: Sequence[pl.Series]) -> tuple[Array, Indices] | None:
    """The encoding, if every cell is a whole number in its usual spelling, which `007` is not."""
    if any(column.head(100).cast(pl.Int64, strict=False).has_nulls() for column in columns):
        return None
    frame = pl.DataFrame({str(at): column for at, column in enumerate(columns)})
    parsed = frame.select(pl.all().cast(pl.Int64, strict=False)).get_columns()
    if any(column.has_nulls() for column in parsed):
        return None
    distinct, codes = _compact(np.concatenate([column.to_numpy() for column in parsed]))
    digits = pl.Series(distinct).cast(pl.String).str.len_bytes().cast(pl.UInt8)
    for column, own in zip(columns, np.split(codes, len(columns)), strict=True):
        # The usual spelling is the shortest, so it is enough to compare lengths.
        if column.dtype == pl.String and (column.str.len_bytes() != digits.gather(own)).any():
            return None
    return distinct, codes


def _compact(numbers: Indices) -> tuple[Array, Indices]:
    """The distinct numbers in ascending order, and each number's position among them."""
    if not len(numbers) or numbers.min() < 0 or (top := int(numbers.max())) > 4 * len(numbers):
        distinct, codes = _distinct(pl.Series(numbers))
        order = distinct.arg_sort().to_numpy()
        return distinct.to_numpy()[order], np.argsort(order).astype(np.int32)[codes]
    present = np.zeros(top + 1, bool)
    present[numbers] = True
    if present.all():
        return np.arange(top + 1), numbers.astype(np.int32)
    return np.flatnonzero(present), (np.cumsum(present, dtype=np.int32) - 1)[numbers]


def _distinct(*columns: pl.Series) -> tuple[pl.Series, Indices]:
    """Values in the order that they first appear, and each cell's position among them."""
    known, parts = columns[0].clear(), []

    def positions(cells: pl.Series) -> pl.Series:
        return cells.replace_strict(known, range(len(known)), default=None, return_dtype=pl.Int32)

    for cells in columns:
        repeats = None
        if 2 * len(cells.head(SAMPLE).rle()) < SAMPLE < len(cells):  # look each run up only once
            repeats, cells = cells.rle().struct.unnest()
        codes = positions(cells) if len(known) else None
        if codes is None or codes.has_nulls():
            new = cells if codes is None else cells.filter(codes.is_null())
            known = pl.concat([known, new.unique(maintain_order=True)])
            codes = (
                positions(new)
                if codes is None
                else codes.scatter(codes.is_null().arg_true(), positions(new))
            )
        parts.append(codes.to_numpy() if repeats is None else codes.to_numpy().repeat(repeats))
    return known, np.concatenate(parts)


def _objects(texts: pl.Series) -> Array:
    return np.array(texts.to_list(), object)

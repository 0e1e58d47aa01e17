"""The cells of a CSV, TSV, Parquet or xlsx file, or of a frame, below the header."""

import csv
import io
import itertools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from bellmark.core.errors import BellmarkError, check_choice
from bellmark.sources.files import as_utf8

SEPARATORS = ",;\t|"
HEADER_LINES = 100  # how far down the header may stand
HEADER_BYTES = 1_000_000
GUARDED = r"'*[=+\-@\t\r]"  # text that a spreadsheet would run, unless an apostrophe goes first

Score = Callable[[Sequence[str]], int]  # how many of a row's cells name an expected column


@dataclass(frozen=True)
class Cells:
    header: list[str]
    columns: list[pl.Series]
    first_row: int | None = None  # the file's own number for the first row below the header
    guarded: bool = False  # whether an apostrophe may stand before text that looks like a formula


def read_cells(path: Path, score: Score, sheet: str | None) -> Cells:
    suffix = path.suffix.lower()
    if sheet is not None and suffix != ".xlsx":
        raise BellmarkError("Only a workbook has the setting sheet.")
    try:
        if suffix == ".parquet":
            with path.open("rb") as file:
                return frame_cells(pl.read_parquet(file))
        if suffix == ".xlsx":
            return _workbook_cells(path.read_bytes(), score, sheet)
        return _text_cells(as_utf8(path.read_bytes()), score)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, csv.Error) as error:
        cause = str(error).partition("\n")[0][:200]
        raise BellmarkError(f"This is damaged, or not a {suffix} table: {cause}") from None


def frame_cells(frame: Any) -> Cells:
    """A Polars or pandas frame, or whatever `polars.DataFrame` accepts."""
    if hasattr(frame, "iloc") and hasattr(frame, "columns"):
        if any(name is not None and name not in frame.columns for name in frame.index.names):
            frame = frame.reset_index(allow_duplicates=True)
        columns = [_from_pandas(frame.iloc[:, at]) for at in range(frame.shape[1])]
        return Cells([str(name) for name in frame.columns], columns)
    try:
        frame = (
            frame.collect()
            if isinstance(frame, pl.LazyFrame)
            else pl.DataFrame(frame, strict=False, infer_schema_length=None)
        )
    except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise BellmarkError(f"Expected a table: a frame or a file's path. {error}") from None
    return Cells(frame.columns, frame.get_columns())


def _from_pandas(column: Any) -> pl.Series:
    """Polars's own conversion would need PyArrow."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return pl.Series(column.to_numpy(), nan_to_null=True)
    try:
        codes, values = column.factorize()
    except TypeError as error:
        raise BellmarkError(
            f"The column {column.name!r} must hold text, numbers or tuples: {error}."
        ) from None
    texts = [",".join(map(str, x)) if isinstance(x, tuple) else str(x) for x in values]
    return pl.Series([*texts, None], dtype=pl.String).gather(codes % (len(texts) + 1))


def _text_cells(data: bytes, score: Score) -> Cells:
    if re.search(rb"\r[^\n]", data[:HEADER_BYTES]):
        data = re.sub(rb"\r+\n?", b"\n", data)
    lines = list(itertools.islice(io.BytesIO(data[:HEADER_BYTES]), HEADER_LINES))
    if not any(line.strip() for line in lines):
        raise BellmarkError("The file is empty.")

    def split(at: int, separator: str) -> list[str]:
        text = [lines[at].decode(errors="replace")]
        return next(csv.reader(text, delimiter=separator, skipinitialspace=True), [])

    readings = itertools.product(range(len(lines)), SEPARATORS)
    at, separator = max(readings, key=lambda at: _rank(split(*at), score))
    header = split(at, separator)
    if f'{separator} "'.encode() in b"".join(lines[at:]):
        data = re.sub(rb'("[^"]*")|(?<=%s) +(?=")' % re.escape(separator.encode()), rb"\1", data)
    *columns, overflow = _parsed(data, separator, at, len(header) + 1)
    if overflow.null_count() < len(overflow) and score(header) > 1:
        for row in (overflow.str.strip_chars() != "").arg_true()[:1]:
            if not (columns[0][row] or "").startswith("#"):
                raise BellmarkError(
                    f"row {at + 2 + row} has more cells than the header. Put quotes around any "
                    f"label or number that has {separator!r} in it."
                )
    return Cells(header, columns, at + 2, guarded=True)


def _parsed(data: bytes, separator: str, header_line: int, width: int) -> pl.DataFrame:
    """`width` columns of text, with a row for every line below the header, blank or not."""
    try:
        return pl.read_csv(
            data,
            separator=separator,
            has_header=False,
            skip_lines=header_line,
            schema={str(column): pl.String for column in range(width)},
            missing_columns="insert",
            extra_columns="ignore",
            truncate_ragged_lines=True,
        )[1:]
    except pl.exceptions.ComputeError:
        cell = rb'"[^"]*"|[^"%s]*' % re.escape(separator.encode())
        row = re.compile(rb"(?:%s)(?:%s(?:%s))*\s*" % (cell, re.escape(separator.encode()), cell))
        for number, line in itertools.islice(enumerate(io.BytesIO(data), 1), header_line, None):
            if b'"' in line and not row.fullmatch(line.replace(b'""', b"")):
                raise BellmarkError(
                    f'row {number} has a stray quote. Write a label such as 5" pipe as "5"" pipe".'
                ) from None
        raise


def _rank(cells: Sequence[str], score: Score) -> tuple[int, int]:
    """The likeliest header names the most expected columns; failing that, it is the fullest."""
    return score(cells), sum(bool(cell.strip()) for cell in cells)


def _workbook_cells(data: bytes, score: Score, sheet: str | None) -> Cells:
    import fastexcel

    def read(name: str, kind: Any, rows: int | None = None) -> pl.DataFrame:
        cells = book.load_sheet(name, header_row=None, skip_rows=0, n_rows=rows, dtypes=kind)
        return pl.DataFrame(cells)

    try:
        book = fastexcel.read_excel(data)
        names = book.sheet_names
        names = names if sheet is None else [check_choice("sheet", str(sheet), names)]
        tops = {name: read(name, "string", HEADER_LINES).fill_null("").rows() for name in names}
        best = {name: max(map(score, rows), default=-1) for name, rows in tops.items()}
        name, *rivals = (name for name in names if best[name] == max(best.values()))
        if not tops[name]:
            raise BellmarkError("The workbook is empty.")
        if rivals and best[name] > 1:
            raise BellmarkError(
                f"The sheets {name!r} and {rivals[0]!r} both hold such a table. "
                "Choose one with the setting sheet."
            )
        at = max(range(len(tops[name])), key=lambda at: _rank(tops[name][at], score))
        texts, numbers = read(name, "string")[at + 1 :], read(name, "float")[at + 1 :]
    except fastexcel.FastExcelError as error:
        cause = str(error).partition("\n")[0]
        raise BellmarkError(f"This is damaged, or not an .xlsx workbook: {cause}") from None
    columns = [_in_full(text, number) for text, number in zip(texts, numbers, strict=True)]
    return Cells([*tops[name][at], *[""] * len(columns)][: len(columns)], columns, at + 2)


def _in_full(text: pl.Series, number: pl.Series) -> pl.Series:
    """A workbook's numbers come as text with only nine decimals, so restore the rest."""
    text = text.cast(pl.String)
    cut = (text.cast(pl.Float64, strict=False) != number).fill_null(False)
    return number.cast(pl.String).zip_with(cut, text)

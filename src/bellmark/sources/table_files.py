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

from bellmark.core.errors import BellmarkError
from bellmark.sources.files import SAVE_AS_UTF8, as_utf8
from bellmark.sources.workbooks import read_sheet

SEPARATORS = ",;\t"
HEADER_LINES = 100  # how far down the header may stand
WRAPPED_LINES = 10
HEADER_BYTES = 1_000_000
MOST_FILE_BYTES, MOST_PARQUET_CELLS = 8 * 10**9, 10**9
WORKBOOK_MARKS = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"  # how .xlsx and .xls begin
QUOTED = rb'"[^"]*(?:"|\Z)'
FREE_CELLS = 20_000_000  # short rows may be filled out to this many, and one more for each byte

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
    if path.stat().st_size > MOST_FILE_BYTES:
        raise BellmarkError(f"The file is too large: the limit is {MOST_FILE_BYTES / 1e9:g} GB.")
    try:
        if suffix == ".parquet":
            return _parquet_cells(path.read_bytes())
        if suffix == ".xlsx":
            return _workbook_cells(path.read_bytes(), score, sheet)
        return _text_cells(path, score)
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


def _parquet_cells(data: bytes) -> Cells:
    table = pl.scan_parquet(data)
    rows, columns = table.select(pl.len()).collect().item(), len(table.collect_schema())
    if rows * columns > MOST_PARQUET_CELLS:
        raise BellmarkError(
            f"The table has {rows * columns:,} cells, and the limit is {MOST_PARQUET_CELLS:,}."
        )
    return frame_cells(table.collect())


def _text_cells(path: Path, score: Score) -> Cells:
    header, separator, at, data = _split_at_header(path, score)
    *columns, overflow = pl.read_csv(
        data,
        separator=separator,
        has_header=False,
        schema={str(column): pl.String for column in range(len(header) + 1)},
        truncate_ragged_lines=True,
    )[2:]
    for row in _spilt(header, columns, overflow)[:1] if score(header) >= 2 else ():
        if not (columns[0][row] or "").startswith("#"):
            raise BellmarkError(
                f"row {at + 2 + row} has more cells than the header. Put quotes around any "
                f"label or number that has {separator!r} in it."
            )
    return Cells(header, columns, at + 2, guarded=True)


def _spilt(header: list[str], columns: list[pl.Series], overflow: pl.Series) -> pl.Series:
    """Rows that run past the header, or that spill 1,200 into a column with no name and gaps."""
    spilt = overflow.str.strip_chars() != ""
    for name, left, cells in zip(header[1:], columns, columns[1:], strict=False):
        if not name.strip() and cells.null_count():
            spilt |= left.str.contains(r"^\s*[-+]?\d+$") & cells.str.contains(r"^\d[\d.]*\s*$")
    return spilt.arg_true()


def _split_at_header(path: Path, score: Score) -> tuple[list[str], str, int, bytes]:
    """The header, its separator and line, and the text from there on, as Polars can read it.

    That text begins with an extra line, one cell wider than the header, to fix the table's width.
    """
    if (data := path.read_bytes()).startswith(WORKBOOK_MARKS):
        raise BellmarkError("This is a workbook, not text. Save it as .xlsx or as CSV.")
    data = as_utf8(data)
    if re.search(rb"\r[^\n]", re.sub(QUOTED, b"-", data[:HEADER_BYTES])):
        data = re.sub(rb"\r+\n?", b"\n", data)
    lines = list(itertools.islice(io.BytesIO(data[:HEADER_BYTES]), HEADER_LINES))
    if not any(line.strip() for line in lines):
        raise BellmarkError("The file is empty.")
    if b"\0" in lines[0]:
        raise BellmarkError(f"This is not text, or is UTF-16 with no mark of it. {SAVE_AS_UTF8}")

    def split(at: int, separator: str) -> list[str]:
        """A name that is wrapped in its cell takes the header over several lines."""
        text = b"".join(lines[at : at + WRAPPED_LINES])[: csv.field_size_limit()]
        return _first_row(text.decode(errors="replace").replace("\r", ""), separator)

    for separators in (SEPARATORS, SEPARATORS + "|"):  # a bar also joins tied actions in one cell
        readings = itertools.product(range(len(lines)), separators)
        at, separator = max(readings, key=lambda at: _rank(split(*at), score))
        if score(header := split(at, separator)) >= 2:
            break
    if len(header) > 20 and len(header) * data.count(b"\n") > FREE_CELLS + len(data):
        raise BellmarkError(
            f"The header has {len(header):,} cells, and most rows have far fewer. Delete the "
            "columns that are not used."
        )
    body = memoryview(data)[sum(map(len, lines[:at])) :]
    if b'"' in data and not _has_standard_quotes(body, separator):
        body = memoryview(_requoted(str(body, "utf-8"), separator, at + 1))
    return header, separator, at, f"{separator * len(header)}\n".encode() + body


def _has_standard_quotes(body: memoryview, separator: str) -> bool:
    """Whether quotes stand only around whole cells. What Polars makes of others is undefined."""
    characters = np.frombuffer(body, np.uint8)
    quotes = np.flatnonzero(characters == ord('"'))
    quotes[0::2] -= 1
    quotes[1::2] += 1
    borders = np.isin(np.arange(256), list(f'{separator}"\r\n'.encode()))
    return len(quotes) % 2 == 0 and bool(borders[characters.take(quotes, mode="clip")].all())


def _requoted(body: str, separator: str, first_row: int) -> bytes:
    """Padding may stand around a quoted cell, and a quote within a cell, as in 5" pipe, is text."""
    standard = io.StringIO()
    writer = csv.writer(standard, delimiter=separator)
    for number, line in enumerate(body.split("\n"), first_row):
        cells = _first_row(line.replace("\r", "") + "\n", separator)
        if cells and cells[-1].endswith("\n"):
            raise BellmarkError(f"row {number} has a quote that opens a cell and is not closed.")
        writer.writerow(cells)
    return standard.getvalue().encode()


def _first_row(text: str, separator: str) -> list[str]:
    return next(csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True), [])


def _rank(cells: Sequence[str], score: Score) -> tuple[int, ...]:
    """The likeliest header names the most expected columns, or else has most words, then cells."""
    if (named := score(cells)) >= 2:
        return (named,)
    words = sum(bool(re.search(r"(?<!\d)[^\W\d]", cell)) for cell in cells)  # 1e3 is no word
    return named, words, sum(bool(cell.strip()) for cell in cells)


def _workbook_cells(data: bytes, score: Score, sheet: str | None) -> Cells:
    def top(texts: pl.DataFrame) -> list[tuple[str, ...]]:
        return texts.head(HEADER_LINES).cast(pl.String).fill_null("").rows()

    texts = read_sheet(data, sheet, lambda texts: max(map(score, top(texts))))
    at, header = max(enumerate(top(texts)), key=lambda row: _rank(row[1], score))
    return Cells(list(header), texts[at + 1 :].get_columns(), at + 2)

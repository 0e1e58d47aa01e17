"""Writing a table so that its text comes back the same, and never runs as a formula."""

import io
from pathlib import Path
from typing import BinaryIO

import polars as pl
from polars import selectors

from bellmark.sources.files import TABLE_SUFFIXES, FilePath, check_suffix, replacing
from bellmark.sources.formulas import guarded
from bellmark.sources.workbooks import write_sheet

NOT_PLAIN = (
    r"^[^0-9A-Za-z]|[;[^\x00-\x7f]]"  # a quick test, which spares most columns two slow ones
)


def write_table(frame: pl.DataFrame, path: FilePath) -> None:
    """Write .csv, .tsv, .parquet or .xlsx. A failure leaves any earlier file as it was."""
    check_suffix(path, TABLE_SUFFIXES)
    suffix = Path(path).suffix.lower()
    with replacing(path) as scratch, scratch.open("wb") as file:
        if suffix in (".csv", ".tsv"):
            _write_text(frame, file, "\t" if suffix == ".tsv" else ",")
        else:  # packed in memory, since these two writers would garble the report of a full disk
            packed = io.BytesIO()
            write = write_sheet if suffix == ".xlsx" else pl.DataFrame.write_parquet
            write(frame, packed)
            file.write(packed.getbuffer())


def _write_text(frame: pl.DataFrame, file: BinaryIO, separator: str) -> None:
    """Without a byte-order mark, Excel would garble any text beyond ASCII."""
    names = pl.Series(frame.columns)
    texts = frame.select(
        (selectors.string() | selectors.categorical() | selectors.by_dtype(pl.Enum)).cast(pl.String)
    )
    odd = [column for column in texts if column.str.contains(NOT_PLAIN).any()]
    beyond_ascii = any(column.str.contains(r"[^\x00-\x7f]").any() for column in [names, *odd])
    frame = frame.with_columns(map(guarded, odd))
    frame.columns = guarded(names).to_list()
    frame.write_csv(file, separator=separator, include_bom=beyond_ascii)

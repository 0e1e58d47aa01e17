"""Writing a table so that its text comes back the same, and never runs as a formula."""

from pathlib import Path

import polars as pl
from polars import selectors

from bellmark.sources.files import TABLE_SUFFIXES, FilePath, check_suffix, replacing
from bellmark.sources.table_labels import guarded
from bellmark.sources.workbooks import write_sheet


def write_table(frame: pl.DataFrame, path: FilePath) -> None:
    """Write .csv, .tsv, .parquet or .xlsx. A failure leaves any earlier file as it was."""
    check_suffix(path, TABLE_SUFFIXES)
    suffix = Path(path).suffix.lower()
    with replacing(path) as scratch:
        try:
            if suffix == ".parquet":
                frame.write_parquet(scratch)
            elif suffix == ".xlsx":
                write_sheet(frame, scratch)
            else:
                _write_text(frame, scratch, "\t" if suffix == ".tsv" else ",")
        except pl.exceptions.ComputeError as error:  # how Polars may report a full disk
            raise OSError(str(error)) from error


def _write_text(frame: pl.DataFrame, path: Path, separator: str) -> None:
    """Without a byte-order mark, Excel would garble any text beyond ASCII."""
    names = pl.Series(frame.columns)
    texts = frame.select(
        (selectors.string() | selectors.categorical() | selectors.by_dtype(pl.Enum)).cast(pl.String)
    )
    beyond_ascii = any(column.str.contains(r"[^\x00-\x7f]").any() for column in [names, *texts])
    frame = frame.with_columns(map(guarded, texts))
    frame.columns = guarded(names).to_list()
    frame.write_csv(path, separator=separator, include_bom=beyond_ascii)

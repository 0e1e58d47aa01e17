"""Writing a table so that its text comes back the same, and never runs as a formula."""

import math
from pathlib import Path

import polars as pl
from polars import selectors

from bellmark.core.errors import BellmarkError
from bellmark.sources.files import TABLE_SUFFIXES, FilePath, check_suffix, replacing
from bellmark.sources.table_files import GUARDED

MOST_SHEET_ROWS = 1_048_575
MOST_CELL_CHARACTERS = 32_767


def write_table(frame: pl.DataFrame, path: FilePath) -> None:
    """Write .csv, .tsv, .parquet or .xlsx. A failure leaves any earlier file as it was."""
    check_suffix(path, TABLE_SUFFIXES)
    suffix = Path(path).suffix.lower()
    with replacing(path) as scratch:
        if suffix == ".parquet":
            frame.write_parquet(scratch)
        elif suffix == ".xlsx":
            _write_workbook(frame, scratch)
        else:
            texts = selectors.string() | selectors.categorical() | selectors.by_dtype(pl.Enum)
            names = pl.DataFrame({"name": frame.columns}).select(_guarded(pl.all())).to_series()
            frame = frame.with_columns(_guarded(texts.cast(pl.String)).name.keep())
            frame.columns = names.to_list()
            frame.write_csv(scratch, separator="\t" if suffix == ".tsv" else ",")


def _guarded(texts: pl.Expr) -> pl.Expr:
    """An apostrophe before what a spreadsheet would run. The reader takes it off again."""
    runs = texts.str.contains(f"^{GUARDED}") & ~texts.str.contains(r"^-[\d.,|-]*\d$")
    return pl.when(runs).then(texts.str.replace("^", "'")).otherwise(texts)


def _write_workbook(frame: pl.DataFrame, path: Path) -> None:
    import xlsxwriter

    if len(frame) > MOST_SHEET_ROWS:
        raise BellmarkError(
            f"A sheet holds {MOST_SHEET_ROWS:,} rows, and this table has {len(frame):,}. "
            "Write .csv or .parquet instead."
        )
    try:
        with xlsxwriter.Workbook(path, {"constant_memory": True}) as book:
            sheet = book.add_worksheet()
            sheet.freeze_panes(1, 0)
            for row, cells in enumerate([frame.columns, *frame.iter_rows()]):
                for column, cell in enumerate(cells):
                    if isinstance(cell, int | float) and abs(cell) < (
                        1e15 if isinstance(cell, int) else math.inf
                    ):
                        sheet.write(row, column, cell)
                    elif cell is not None and sheet.write_string(row, column, str(cell)):
                        raise BellmarkError(
                            f"A cell holds {MOST_CELL_CHARACTERS:,} characters, and one in row "
                            f"{row + 1} is longer. Write .csv or .parquet instead."
                        )
    except xlsxwriter.exceptions.FileCreateError as error:
        raise OSError(str(error)) from error

"""Reading and writing the sheets of an .xlsx workbook, with every digit and no formula."""

import io
import itertools
import math
import string
import traceback
import zipfile
from collections.abc import Callable, Iterator
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

import polars as pl

from bellmark.core.errors import BellmarkError, check_choice
from bellmark.core.progress import progress
from bellmark.sources.files import DAMAGED_ZIP

MOST_SHEET_ROWS, MOST_COLUMNS = 1_048_575, 16_384
MOST_CELL_CHARACTERS = 32_767
MOST_UNPACKED_BYTES = 2 * 10**9
FREE_CELLS = 2_000_000  # a sheet may span this many, and one more for each byte that it holds
PIECE = 2**23  # bytes of a sheet that are searched at a time
FILLED_CELL = r"""\sr=["'][A-Za-z]{1,99}[0-9]{1,99}["'](?:[^<>]*[^<>/])?>"""


def read_sheet(
    data: bytes, sheet: str | None, score: Callable[[pl.DataFrame], int]
) -> pl.DataFrame:
    """The named sheet as a frame of text, or else the one that scores most."""
    import fastexcel

    def read(name: str, kind: Any) -> pl.DataFrame:
        return pl.DataFrame(book.load_sheet(name, header_row=None, skip_rows=0, dtypes=kind))

    try:
        _check_size(data)
        book = fastexcel.read_excel(data)
        names = book.sheet_names
        names = names if sheet is None else [check_choice("sheet", str(sheet), names)]
        sheets = {name: texts for name in names if len(texts := read(name, "string"))}
        if not sheets:
            raise BellmarkError("The workbook is empty.")
        scores = {name: score(texts) for name, texts in sheets.items()}
        name, *rivals = (name for name in sheets if scores[name] == max(scores.values()))
        if rivals and scores[name] >= 2:
            raise BellmarkError(
                f"The sheets {name!r} and {rivals[0]!r} both hold such a table. "
                "Choose one with the setting sheet."
            )
        return pl.DataFrame(list(map(_in_full, sheets[name], read(name, "float"))))
    except (fastexcel.FastExcelError, *DAMAGED_ZIP) as error:
        cause = str(error).partition("\n")[0]
        raise BellmarkError(
            f"This is damaged, locked with a password, or not an .xlsx workbook: {cause}"
        ) from None


def _in_full(text: pl.Series, number: pl.Series) -> pl.Series:
    """A workbook's numbers come as text with only nine decimals, so restore the rest."""
    text = text.cast(pl.String)
    cut = (text.cast(pl.Float64, strict=False) != number).fill_null(False)
    return number.cast(pl.String).zip_with(cut, text)


def _check_size(data: bytes) -> None:
    """The reader allocates the whole rectangle around a sheet's cells, and aborts if it cannot."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(part.file_size for part in archive.infolist()) > MOST_UNPACKED_BYTES:
            raise BellmarkError(
                f"The workbook unpacks to over {MOST_UNPACKED_BYTES / 1e9:g} GB. Save it as CSV."
            )
        for part in archive.infolist():
            if "worksheets/" in part.filename.lower():
                with archive.open(part) as xml:
                    row, letters = _far_corner(_pieces(xml))
                width = sum((ord(x) - ord("@")) * 26**at for at, x in enumerate(letters[::-1]))
                if width > MOST_COLUMNS or row * width > FREE_CELLS + part.file_size:
                    raise BellmarkError(
                        f"A sheet reaches row {row:,} and column {letters}, but is nearly all "
                        "empty. Delete its stray cells: Ctrl+End goes to the far corner."
                    )


def _pieces(xml: Any) -> Iterator[str]:
    """They overlap, so that each tag is whole in one of them."""
    tail = b""
    while piece := xml.read(PIECE):
        yield (tail + piece).decode(errors="replace")
        tail = piece[-1000:]


def _far_corner(pieces: Iterator[str]) -> tuple[int, str]:
    """The last row and the last column that hold anything. Formatting alone does not count."""
    row, columns = 0, {"A"}
    for piece in pieces:
        tags = pl.Series([piece]).str.extract_all(FILLED_CELL)[0].str.slice(4)
        places = tags.str.splitn('"', 2).struct[0].str.splitn("'", 2).struct[0]
        columns.update(places.str.strip_chars_end(string.digits).unique().str.to_uppercase())
        rows = places.str.strip_chars_start(string.ascii_letters).cast(pl.Float64)
        row = max(row, int(rows.to_numpy().max(initial=0)))
    return row, max(columns, key=lambda letters: (len(letters), letters))


class _EveryDigit(float):
    """XlsxWriter asks for 16 digits, and a float may need 17."""

    def __format__(self, specification: str) -> str:
        return float.__repr__(self)


def write_sheet(frame: pl.DataFrame, file: BinaryIO) -> None:
    import xlsxwriter

    if len(frame) > MOST_SHEET_ROWS:
        raise BellmarkError(
            f"A sheet holds {MOST_SHEET_ROWS:,} rows, and this table has {len(frame):,}. "
            "Write .csv or .parquet instead."
        )
    try:
        with (
            TemporaryDirectory(ignore_cleanup_errors=True) as folder,
            progress("Writing the workbook", len(frame)) as report,
            xlsxwriter.Workbook(file, {"constant_memory": True, "tmpdir": folder}) as book,
        ):
            sheet = book.add_worksheet()
            sheet.freeze_panes(1, 0)
            for row, cells in enumerate(itertools.chain([frame.columns], frame.iter_rows())):
                for column, cell in enumerate(cells):
                    _write_cell(sheet, row, column, cell)
                if row % 1000 == 0:
                    report(row)
    except xlsxwriter.exceptions.FileCreateError as error:
        (cause,) = error.args
        traceback.clear_frames(cause.__traceback__)  # lets its archive close before `file` does
        raise cause from None


def _write_cell(sheet: Any, row: int, column: int, cell: object) -> None:
    if isinstance(cell, float) and math.isfinite(cell):
        sheet.write_number(row, column, _EveryDigit(cell))
    elif isinstance(cell, int) and abs(cell) < 10**15:  # a spreadsheet would round a longer one
        sheet.write(row, column, cell)
    elif cell is not None:
        if len(text := str(cell)) > MOST_CELL_CHARACTERS:
            raise BellmarkError(
                f"A cell holds {MOST_CELL_CHARACTERS:,} characters, and one in row {row + 1} is "
                "longer. Write .csv or .parquet instead."
            )
        if text.startswith("<r>"):  # XlsxWriter would take it for markup of its own
            sheet.write_rich_string(row, column, "<", "r", text[2:])
        else:
            sheet.write_string(row, column, text)

"""The apostrophe that stops a spreadsheet from running the text of a CSV file as a formula."""

import polars as pl

# Where a spreadsheet may see a cell begin, and what it would run there but for an apostrophe.
CELL_START, FORMULA = "(^|;)", r"('*(?:\s*[=+\-@]|[\t\r]))"
NEGATIVE_NUMBERS = r"^-\d+(\.\d+)?(,-?\d+(\.\d+)?)*$"


def guarded(texts: pl.Series) -> pl.Series:
    safe = texts.str.replace_all(CELL_START + FORMULA, "${1}'${2}")
    return texts.zip_with(texts.str.contains(NEGATIVE_NUMBERS).fill_null(False), safe)


def unguarded(texts: pl.Series) -> pl.Series:
    return texts.str.replace_all(f"{CELL_START}'{FORMULA}", "${1}${2}")

"""Dates and times as spreadsheets write them. They serve only to put an episode's rows in order."""

from contextlib import suppress

import polars as pl

from bellmark.core.arrays import Array
from bellmark.core.errors import BellmarkError
from bellmark.sources.table_reader import Table

_NO_NUMBER = r"\d[-/:]\d|\d\.\d\d?\.\d|[A-Za-z]{3}"
_PARTS = r"^(?<date>.*\d{4}.*?|)[ T,]*\b(?<clock>\d\d?:\d\d.*)$|^(?<day>.*\d{4}.*)$"
_DATES = "%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %B %Y", "%B %d %Y", "%Y %m"
_CLOCKS = "%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p"
_ADVICE = "Write a time as a number or as 2024-01-31 09:30."


def readings(table: Table) -> list[Array]:
    """The times as numbers. There are two readings if the day and the month could be swapped."""
    column = table.cells.columns[table.roles["time"][0]]
    if column.dtype.is_temporal():
        found = [column]
    elif column.dtype == pl.String and column.head(100).str.contains(_NO_NUMBER).any():
        found = _parsed(column.str.strip_chars())
    else:
        found = []
    if whole := [each.to_physical().to_numpy() for each in found if not each.has_nulls()]:
        return whole
    if (best := min(found, key=pl.Series.null_count, default=None)) is not None and best.count():
        row = best.is_null().arg_true()[0]
        raise BellmarkError(
            f"{table.locate(row)}the time {str(column[row] or '')[:40]!r} is missing, or not "
            f"written as the others are. {_ADVICE}"
        )
    try:
        return table.numbers("time")
    except BellmarkError as error:
        raise BellmarkError(f"{error} {_ADVICE}") from None


def _parsed(texts: pl.Series) -> list[pl.Series]:
    found = []
    if texts.head(100).str.contains(r"^\d{4}-\d\d-\d\d").any():
        with suppress(pl.exceptions.PolarsError):  # it is quick, and knows time zones
            found = [texts.str.to_datetime(strict=False, time_zone="UTC")]
            if not found[0].has_nulls():
                return found
    cells = texts.to_frame("text")
    distinct = cells.unique().with_columns(parts=pl.col("text").str.extract_groups(_PARTS))
    date, clock = pl.coalesce("date", "day"), pl.col("clock").fill_null("0:00")
    date = date.str.replace_all(r"[-/., ]+", " ").str.strip_chars().replace("", "2000 1 1")
    time = pl.coalesce(clock.str.to_time(form, strict=False) for form in _CLOCKS)
    moments = distinct.unnest("parts").select(
        "text", *(_day(date, form).dt.combine(time).alias(form) for form in _DATES)
    )
    return found + cells.join(moments, "text", "left", maintain_order="left").get_columns()[1:]


def _day(date: pl.Expr, form: str) -> pl.Expr:
    """%Y alone would take any number for the year."""
    has_year = date.str.contains(r"^\d{4} " if form.startswith("%Y") else r" \d{4}$")
    return pl.when(has_year).then(date).str.to_date(form, strict=False)

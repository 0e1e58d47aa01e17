"""Numbers as people type them: `0,5`, `1 234.5`, `1/3`, `80%`, `(50)` and `$-5`."""

from collections.abc import Callable, Sequence

import polars as pl

from bellmark.core.errors import BellmarkError

_TAIL = r"([eE][+-]?\d+)?$"
_WITH_POINT = r"^[+-]?(\d*|[1-9]\d{0,2}(,\d{3})+)(\.\d*)?" + _TAIL
_WITH_COMMA = r"^[+-]?(\d*|[1-9]\d{0,2}(\.\d{3})+)(,\d*)?" + _TAIL

Refuse = Callable[[int, int, str], BellmarkError]  # column, row, fault


def parse_numbers(
    columns: Sequence[pl.Series], decimal: str | None, refuse: Refuse
) -> list[pl.Series]:
    """Floats, with null where a cell holds no number. The columns share one decimal mark."""
    frame = pl.DataFrame({str(at): column for at, column in enumerate(columns)})
    texts = pl.col(pl.String)
    if decimal != "." and _only_decimal_commas(frame.select(texts)):
        swapped = texts.str.replace(",", ".", literal=True)
        if not _lost(frame, plain := _floats(frame.with_columns(swapped))):
            return plain
    if not _lost(frame, plain := _floats(frame)) and decimal != ",":
        return plain
    readings = {at: _readings(text) for at, text in enumerate(columns) if text.dtype == pl.String}
    marks = {at: _marks(reading) for at, reading in readings.items()}
    everywhere = set().union(*marks.values())
    for at, reading in readings.items():
        mark = decimal or _settled(reading, marks[at], everywhere)
        doubtful = reading["."] != reading[","]
        if mark is None and doubtful.any():
            raise refuse(
                at,
                int(doubtful.arg_true()[0]),
                "may have a decimal mark or a thousands mark. Say which mark is the decimal one, "
                "with --set decimal=, or --set decimal=.",
            )
        plain[at] = reading[mark or "."].fill_null(reading["." if mark == "," else ","])
    return plain


def _floats(frame: pl.DataFrame) -> list[pl.Series]:
    return frame.select(pl.all().cast(pl.Float64, strict=False)).get_columns()


def _lost(frame: pl.DataFrame, floats: Sequence[pl.Series]) -> bool:
    return any(new.null_count() > old.null_count() for new, old in zip(floats, frame, strict=True))


def _only_decimal_commas(texts: pl.DataFrame) -> bool:
    """A quick test for the usual European file, which spares it the full reading of each cell."""
    sure = any(
        column.str.contains(r"^-?0,\d|,(\d\d?|\d{4,})$").any() for column in texts.head(1000)
    )
    return sure and not any(column.str.contains(".", literal=True).any() for column in texts)


def _readings(texts: pl.Series) -> pl.DataFrame:
    """Each cell's value if the decimal mark is a point, and if it is a comma."""
    tidy = (
        pl.col("text")
        .str.replace(r"\d\p{No}", "?")  # or 1½ would become 11/2, and 10² would become 102
        .str.normalize("NFKC")
        .str.replace_all("[−–]", "-")
        .str.replace_all("⁄", "/")
        .str.replace_all(r"[$€£¥]", "")
        .str.strip_chars()
        .str.replace(r"^\((.*)\)$|^(.*)-$", "-${1}${2}")
        .str.replace_all(r"[ '’](\d{3})\b", "${1}")
    )
    parts = tidy.str.extract_groups(r"^(?<top>[^/%]*?) *(?:/ *(?<bottom>[^/%]*)|(?<percent>%))?$")

    def value(form: str, thousands: str) -> pl.Expr:
        def number(name: str) -> pl.Expr:
            digits = pl.col(name).str.replace_all(thousands, "", literal=True).str.replace(",", ".")
            return pl.when(pl.col(name).str.contains(form)).then(digits.cast(float, strict=False))

        divisor = pl.when(pl.col("percent").is_not_null()).then(100.0).otherwise(1.0)
        return number("top") / pl.when(pl.col("bottom").is_null()).then(divisor).otherwise(
            number("bottom")
        )

    cells = texts.to_frame("text")
    distinct = cells.lazy().unique().with_columns(parts.alias("parts")).unnest("parts")
    values = distinct.select(
        "text",
        value(_WITH_POINT, ",").alias("."),
        value(_WITH_COMMA, ".").alias(","),
        pl.col("top").str.contains(",").alias("has_comma"),
    )
    return cells.join(values.collect(), on="text", how="left", maintain_order="left")


def _marks(reading: pl.DataFrame) -> set[str]:
    """The decimal marks that some cell can only be read with."""
    point, comma = reading["."].is_not_null(), reading[","].is_not_null()
    return {mark for mark, only in ((".", point & ~comma), (",", comma & ~point)) if only.any()}


def _settled(reading: pl.DataFrame, own: set[str], everywhere: set[str]) -> str | None:
    """The mark that decides cells such as 1,234 and 1.234, where the table shows which it is."""
    if len(own) == 1:
        return next(iter(own))
    with_comma = reading.filter(pl.col(".") != pl.col(","))["has_comma"]
    if everywhere == {","} and with_comma.all():
        return ","
    if everywhere == {"."} or not (everywhere or with_comma.any()):
        return "."
    return None

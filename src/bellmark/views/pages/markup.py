"""The parts of terminal reports as HTML, so that no table or sentence is written twice."""

import re

from markupsafe import Markup
from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from bellmark.views.text import as_text

WRAPS_FROM = 40  # characters in a cell
_EMPHASES = {"bold", "dim", "red", "green", "yellow"}  # each is a class in the style sheet


class Command(Text):
    """A command line, set apart so that it can be copied."""


def as_html(part: RenderableType | None) -> Markup:
    """Every piece of text is escaped."""
    if part is None:
        return Markup()
    if isinstance(part, Group):
        return Markup().join(map(as_html, part.renderables))
    if isinstance(part, Padding):
        return Markup('<div class="indented">{}</div>').format(as_html(part.renderable))
    if isinstance(part, Table):
        return _table(part)
    if isinstance(part, Command):
        return Markup('<pre class="command">{}</pre>').format(unbroken(part.plain))
    if isinstance(part, str | Text):
        return Markup("<p>{}</p>").format(_inline(part))
    return Markup("<pre>{}</pre>").format(as_text(part))


def unbroken(text: str) -> Markup:
    """Each option in a span, so that no line ends inside one."""
    parts = re.split(r"(?<!\S)(--\S+)", text)
    return Markup().join(
        Markup('<span class="option">{}</span>' if at % 2 else "{}").format(part)
        for at, part in enumerate(parts)
    )


def _inline(cell: RenderableType) -> Markup:
    if not isinstance(cell, str | Text):
        return as_html(cell)
    text = Text(cell) if isinstance(cell, str) else cell
    pieces = text.divide(sorted({at for span in text.spans for at in (span.start, span.end)}))
    return Markup().join(_emphasised(piece) for piece in pieces if piece)


def _emphasised(piece: Text) -> Markup:
    styles = " ".join(map(str, [piece.style, *(span.style for span in piece.spans)]))
    classes = " ".join(sorted(_EMPHASES.intersection(styles.split())))
    return Markup('<span class="{}">{}</span>' if classes else "{}{}").format(classes, piece.plain)


def _longest_line(cell: RenderableType) -> int:
    return max(map(len, str(cell).split("\n"))) if isinstance(cell, str | Text) else 0


def _table(table: Table) -> Markup:
    def row(tag: str, cells: tuple[RenderableType, ...]) -> Markup:
        written = (
            Markup('<{0} class="{1}{2}">{3}</{0}>').format(
                tag, column.justify, " wraps" * (_longest_line(cell) > WRAPS_FROM), _inline(cell)
            )
            for column, cell in zip(table.columns, cells, strict=True)
        )
        return Markup("<tr>{}</tr>").format(Markup().join(written))

    head = row("th", tuple(column.header for column in table.columns)) * table.show_header
    rows = zip(*(column.cells for column in table.columns), strict=True)
    body = Markup().join(row("td", cells) for cells in rows)
    frame = '<div class="scrolls" tabindex="0"><table><thead>{}</thead>{}</table></div>'
    return Markup(frame).format(head, body)

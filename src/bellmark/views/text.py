"""The pieces that every terminal report is made of. Users' labels stay text in all of them."""

import io
import math
from collections.abc import Iterable, Mapping, Sequence

from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.segment import Segment
from rich.table import Table
from rich.text import Text

from bellmark.core.typed import as_typed
from bellmark.views.characters import encodable, printable

WIDTH = 80
MISSING = "n/a"

Cell = str | Text


def line(text: object, style: str = "") -> Text:
    return Text(printable(text), style, overflow="fold")


def faint(text: object) -> Text:
    return line(text, "dim")


def heading(text: object) -> Text:
    return line(text, "bold")


class ManyLines:
    """Lines, each with its style. Those that fit are spared Rich's wrapping, which is slow."""

    def __init__(self, lines: Iterable[tuple[str, str]]) -> None:
        self.lines = [(printable(text), style) for text, style in lines]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for text, style in self.lines:
            if cell_len(text) > options.max_width:
                yield line(text, style)
            else:
                yield Segment(text + "\n", console.get_style(style))


def sections(*parts: RenderableType | None) -> Group:
    """The parts that are present, with an empty line between them."""
    spaced = [item for part in parts if part is not None for item in (Text(), part)]
    return Group(*spaced[1:])


def table(header: Sequence[Cell], rows: Iterable[Sequence[Cell]], align: str) -> Table:
    """A table with no rules. `align` has `<` or `>` for each column. Nothing is ever cut short."""
    built = Table(box=None, pad_edge=False, header_style="dim", show_header=any(header))
    for title, side in zip(header, align, strict=True):
        built.add_column(_cell(title), justify="left" if side == "<" else "right", overflow="fold")
    for row in rows:
        built.add_row(*map(_cell, row))
    return built


def beside(left: Sequence[Text], right: Sequence[Text], gap: int = 4) -> RenderableType:
    """Two blocks of lines, side by side where they fit and otherwise one above the other."""
    if not (left and right):
        return Group(*left, *right)
    if width_of(left) + gap + width_of(right) > WIDTH:
        return sections(Group(*left), Group(*right))
    both = Table.grid(padding=(0, gap))
    both.add_row(Group(*left), Group(*right))
    return both


def width_of(lines: Sequence[Text]) -> int:
    return max(text.cell_len for text in lines)


def number(value: float | None, digits: int = 4) -> str:
    """`value` to about `digits` significant digits, keeping every digit of a whole part."""
    if value is None or math.isnan(value):
        return MISSING
    if math.isinf(value) or value == 0:
        return f"{value + 0:g}"
    if not 1e-4 <= abs(value) < 1e12:
        return f"{value:.{digits}g}"
    written = f"{value:,.{max(0, digits - 1 - math.floor(math.log10(abs(value))))}f}"
    return written.rstrip("0").rstrip(".") if "." in written else written


def percent(value: float | None) -> str:
    """A share, which reads as 0% or 100% only when it is one."""
    if value is None or math.isnan(value):
        return MISSING
    amount = round(100 * value, 7)
    if 0 < amount < 0.05 or 99.95 <= amount < 100:
        return "<0.1%" if amount < 1 else ">99.9%"
    return f"{amount + 0:.1f}".removesuffix(".0") + "%"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def settings_text(settings: Mapping[str, object], defaults: Iterable[str] = ()) -> str:
    """`alpha=0.1, ties=random*`, with a star on each of the `defaults`."""
    starred = set(defaults)
    return ", ".join(
        f"{name}={as_typed(value)}{'*' if name in starred else ''}"
        for name, value in settings.items()
        if value is not None
    )


def as_text(report: RenderableType) -> str:
    """A report with no colour, which can be printed whatever the encoding of the output."""
    page = io.StringIO()
    Console(file=page, width=WIDTH, color_system=None, force_jupyter=False).print(report)
    return encodable("\n".join(row.rstrip() for row in page.getvalue().splitlines()))


def _cell(cell: Cell) -> Text:
    return cell if isinstance(cell, Text) else line(cell)

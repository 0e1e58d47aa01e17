"""What all figures share: a style, safe labels, and ways onto paper and into a page."""

import io
import math
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.backend_bases import RendererBase
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ticker import Formatter
from matplotlib.transforms import Bbox, offset_copy
from rich.cells import cell_len, set_cell_size

from bellmark.core.progress import note
from bellmark.sources.files import FilePath, replacing
from bellmark.views.characters import printable
from bellmark.views.text import number

# A page's style sheet finds these two by value, and swaps them in the dark.
INK, PAPER = "#1f2430", "#fffffe"
MUTED = "#808691"
# Okabe and Ito's colours, which stay apart under every common colour blindness.
COLOURS = ("#0a7dc2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#8a7b00", MUTED)
BLUE, ORANGE, GREEN, PINK, SKY, RED = COLOURS[:6]
DASHES = ("-", (0, (4, 1.5)), (0, (1, 1)), (0, (5, 1.5, 1, 1.5)))
SIZE, PADDING = (5.2, 3.5), 0.08  # inches
TICKS = 7  # along an axis, at most
MISSING_GLYPH = "Glyph .* missing"  # Matplotlib's warning, once for each character

STYLE: Any = {
    "font.size": 9.5,
    "axes.titlesize": 10.5,
    "axes.titleweight": "bold",
    "axes.titlelocation": "left",
    "axes.titley": 1.0,  # spares the search for a free place, which is slow
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": MUTED,
    "axes.facecolor": "none",
    "axes.axisbelow": True,
    "figure.facecolor": PAPER,
    **dict.fromkeys(("figure.constrained_layout.use", "figure.autolayout"), False),
    "grid.color": MUTED,
    "grid.alpha": 0.2,
    "legend.frameon": False,
    "legend.fontsize": 8.5,
    "lines.linewidth": 1.8,
    "svg.fonttype": "none",
    "svg.hashsalt": "bellmark",
    "pdf.fonttype": 42,
    "text.usetex": False,
    "text.parse_math": True,  # which `literal` relies on
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"), INK),
    **dict.fromkeys(("xtick.color", "ytick.color"), MUTED),
}


@dataclass(frozen=True)
class Chart:
    """A figure that a result can draw."""

    draw: Callable[..., object]  # takes the axes, and for `names.OVER_FIELDS` also the fields
    caption: str  # what it shows, in a sentence or two
    size: tuple[float, float] = SIZE
    usual: bool = True  # on the page and in --plot without being asked for by name


def literal(text: object, most: int = 40) -> str:
    """A user's label, shortened, and neither read as mathematics nor left out of a legend."""
    shown = printable(text)
    if cell_len(shown) > most:
        shown = set_cell_size(shown, most - 1).rstrip() + "…"
    return " " * shown.startswith("_") + shown.replace("$", r"\$")


def label(ax: Axes, title: str, x: str = "", y: str = "") -> None:
    ax.set_title(title, loc="left", pad=8)
    ax.set(xlabel=x, ylabel=y)


def legend(ax: Axes, handles: Sequence[Any] = ()) -> None:
    """A legend under the axes, where it hides nothing, in as many columns as fit."""
    slanted = [tick for tick in ax.xaxis.get_majorticklabels()[:1] if tick.get_rotation()]
    drop = 60 if slanted else 30
    handles = handles or ax.get_legend_handles_labels()[0]
    if not (names := [str(handle.get_label()) for handle in handles]):
        return
    below = offset_copy(ax.transAxes, ax.figure, y=-drop, units="points")  # type: ignore[arg-type]
    ax.legend(
        handles,
        names,
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=below,
        ncols=max(1, min(4, 70 // (max(map(cell_len, names)) + 4))),
        columnspacing=1.2,
    )


def compact(value: float, digits: int = 4, like: float = 0) -> str:
    """A number such as 2,500, 30k or 1.5M, with no rounding noise, in the unit of `like`."""
    for size, mark in (1e9, "G"), (1e6, "M"), (1e3, "k"):
        if value and max(size, 1e4) <= (like or abs(value)) < 1e12:
            return number(value / size, digits) + mark
    return number(round(value, 12), digits)


class _ShortNumbers(Formatter):
    """All the ticks of an axis in one unit."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return compact(x, 6)

    def format_ticks(self, values: list[float]) -> list[str]:
        shown = [abs(value) for value in values if value]
        if not shown or max(shown) > 100 * min(shown):  # as on a logarithmic scale
            return list(map(self, values))
        return [compact(value, 6, max(shown)) for value in values]


def short_numbers() -> Formatter:
    return _ShortNumbers()


def spread_over(count: int, most: int) -> range:
    """At most `most` of the numbers below `count`, evenly spaced."""
    return range(0, count, -(-count // most) or 1)


def name_ticks(
    axis: Axis, count: int, name_of: Callable[[int], str], most: int, width: int
) -> None:
    """Name some of the places 0 to `count` - 1, at a slant where the names would run together."""
    ticks = spread_over(count, most)
    names = [literal(name_of(tick), width) for tick in ticks]
    crowded = isinstance(axis, XAxis) and max(map(cell_len, names), default=0) * len(names) > 44
    slant: Any = {"rotation": 25, "ha": "right", "rotation_mode": "anchor"}
    axis.set_ticks(ticks, names, **slant if crowded else {})


def nothing_to_draw(ax: Axes, title: str, why: str) -> None:
    label(ax, title)
    ax.text(0.5, 0.5, why, ha="center", va="center", color=MUTED, transform=ax.transAxes)
    ax.set_axis_off()


@contextmanager
def styled() -> Iterator[None]:
    with matplotlib.rc_context(STYLE):
        yield


def sheet(charts: Sequence[Chart]) -> Figure:
    """The charts, two to a row. Call it under `styled`."""
    rows = [charts[first : first + 2] for first in range(0, len(charts), 2)]
    heights = [max(chart.size[1] for chart in row) for row in rows]
    width, top = max(chart.size[0] for chart in charts), math.fsum(heights)
    figure = Figure((len(rows[0]) * width, top))
    renderer = FigureCanvasAgg(figure).get_renderer()
    for row, height in zip(rows, heights, strict=True):
        top -= height
        for column, chart in enumerate(row):
            cell = Bbox.from_bounds(column * width, top, width, height).padded(-PADDING)
            _draw_within(figure, renderer, chart, cell.transformed(figure.dpi_scale_trans))
    return figure


def _draw_within(figure: Figure, renderer: RendererBase, chart: Chart, cell: Bbox) -> None:
    """The labels are measured once, where a layout engine would do so twice and then rehearse."""
    to_figure = figure.transFigure.inverted()
    ax = figure.add_axes(cell.shrunk(0.8, 0.7).transformed(to_figure).bounds)
    ax.locator_params(nbins=TICKS)  # else they, and so the margins, would change with the size
    chart.draw(ax)
    labelled = ax.get_tightbbox(renderer, for_layout_only=True) or ax.bbox
    margins = ax.bbox.get_points() - labelled.get_points()
    ax.set_position(Bbox(cell.get_points() + margins).transformed(to_figure))


def save(charts: Sequence[Chart], path: FilePath) -> None:
    kind = Path(path).suffix[1:].lower()
    with styled(), replacing(path) as scratch, warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("always", MISSING_GLYPH)
        sheet(charts).savefig(scratch, format=kind, dpi=160)
    if kind != "svg" and any(re.match(MISSING_GLYPH, str(each.message)) for each in caught):
        note("Matplotlib's font lacks some characters of the labels. An .svg file shows them.")


def svg(chart: Chart) -> str:
    """The chart as an element to put in a page. Its text is set by the browser."""
    page = io.StringIO()
    unsigned = dict.fromkeys(("Creator", "Date", "Format", "Type"))
    with styled(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", MISSING_GLYPH)
        sheet([chart]).savefig(page, format="svg", dpi=130, transparent=True, metadata=unsigned)
    return page.getvalue()[page.getvalue().index("<svg") :]

"""A result's figures: found by name, and drawn on axes or into a file."""

import dataclasses
import importlib
from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes

from bellmark.core.errors import BellmarkError, check_count
from bellmark.core.viewable import PLOT_SUFFIXES, Viewable
from bellmark.planning.solution import Valuation
from bellmark.sources.files import FilePath, check_suffix
from bellmark.views.figures import base
from bellmark.views.figures.base import Chart
from bellmark.views.figures.names import MOST_ON_A_SHEET, Wish, check_room


def view_of(result: Viewable, part: str, step: object = 0) -> Any:
    """The result's "charts" or its "page". Only a result with a horizon has steps past 0."""
    horizon = result.mdp.horizon if isinstance(result, Valuation) else None
    step = check_count("step", step, 0, (horizon or 1) - 1)
    make = getattr(importlib.import_module(f"{__package__}.{result.view}"), part)
    return make(result, step) if step else make(result)


def charts_of(result: Viewable, step: object = 0) -> Mapping[str, Chart]:
    charts: Mapping[str, Chart] = view_of(result, "charts", step)
    return charts


def usual_charts(result: Viewable, step: int = 0) -> list[Chart]:
    return [chart for chart in charts_of(result, step).values() if chart.usual]


def plot(
    result: Viewable,
    name: str | None,
    fields: Sequence[str],
    held: dict[str, object],
    ax: Axes | None,
) -> Axes:
    first = next(iter(charts_of(result)), "") if name is None else name
    chart = _chart(result, Wish(first, fields, held), 0)
    with base.styled():
        if ax is None:
            from matplotlib import pyplot

            ax = pyplot.figure(figsize=chart.size, layout="constrained").add_subplot()
        chart.draw(ax)
    return ax


def save_plot(result: Viewable, path: FilePath, names: Sequence[str], step: int) -> None:
    check_suffix(path, PLOT_SUFFIXES)
    check_room(names)
    chosen = [_chart(result, Wish.typed(name), step) for name in names]
    if not (charts := chosen or usual_charts(result, step)[:MOST_ON_A_SHEET]):
        raise BellmarkError("This result has nothing to draw.")
    base.save(charts, path)


def _chart(result: Viewable, wish: Wish, step: int) -> Chart:
    if isinstance(result, Valuation):
        wish, step = wish.at_step(result.mdp, step)
    charts = charts_of(result, step)
    wish.check(list(charts))
    chart = charts[wish.name]
    return dataclasses.replace(chart, draw=lambda ax: chart.draw(ax, *wish.fields, **wish.held))

"""Curves drawn with characters."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from rich.text import Text

from bellmark.core.arrays import Floats
from bellmark.views.text import faint, number

HEIGHT = 7
COLUMNS = 36
BARS = "▁▂▃▄▅▆▇█"


@dataclass(frozen=True)
class Series:
    name: str
    mark: str
    style: str
    values: Floats  # at each checkpoint; NaN and infinities leave a gap


def chart(checkpoints: Sequence[int], series: Sequence[Series], unit: str) -> list[Text]:
    """The lines of a small chart with its legend. Later series are drawn over earlier ones."""
    sampled = [_resampled(checkpoints, one.values, COLUMNS) for one in series]
    finite = np.concatenate([values[np.isfinite(values)] for values in sampled])
    if len(checkpoints) < 2 or not len(finite):
        return []
    low, high = finite.min(), finite.max()
    height = HEIGHT if high > low else 1
    canvas = [[Text(" ")] * COLUMNS for _ in range(height)]
    for one, values in zip(series, sampled, strict=True):
        for column in np.flatnonzero(np.isfinite(values)):
            row = _level(values[column], low, high, height)
            canvas[height - 1 - row][column] = Text(one.mark, one.style)
    labels = {height - 1: number(low, 3), 0: number(high, 3)}
    margin = max(map(len, labels.values()))
    end = f"{checkpoints[-1]:,} {unit}"
    return [
        *(
            Text.assemble(faint(f"{labels.get(row, ''):>{margin}} │"), *cells)
            for row, cells in enumerate(canvas)
        ),
        faint(f"{'':{margin}} └ 0 {'─' * (COLUMNS - len(end) - 4)} {end}"),
        Text(" " * (margin + 2))
        + Text("  ").join(Text.assemble((one.mark, one.style), " ", one.name) for one in series),
    ]


def sparkline(
    checkpoints: Sequence[int], values: Floats, low: float, high: float, columns: int
) -> str:
    """One line of bars, on a scale from `low` to `high`."""
    return "".join(
        BARS[_level(value, low, high, len(BARS))] if np.isfinite(value) else " "
        for value in _resampled(checkpoints, values, columns)
    )


def _resampled(checkpoints: Sequence[int], values: Floats, columns: int) -> Floats:
    """The curve at the end of each column's share of the budget, blank before its first point."""
    known = ~np.isnan(values)
    if not known.any():
        return np.full(columns, np.nan)
    ends = np.arange(1, columns + 1) * checkpoints[-1] / columns
    return np.interp(ends, np.asarray(checkpoints)[known], values[known], left=np.nan)


def _level(value: float, low: float, high: float, levels: int) -> int:
    return round(np.clip((value - low) / (high - low), 0, 1) * (levels - 1)) if high > low else 0

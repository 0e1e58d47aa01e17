"""A result as the tables and the manifest entry of a stored run. See docs/stored-runs.md."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from bellmark.core.arrays import Array
from bellmark.core.plain import plain
from bellmark.experiments.results import ArmResult, RunResult
from bellmark.experiments.storage import files
from bellmark.experiments.storage.replays import replay_tables
from bellmark.experiments.subject import Subject
from bellmark.model.labels import Labels


def result_entry(result: RunResult) -> dict[str, Any]:
    """What `--json` prints, and the little that a report needs beyond it and the tables."""
    entry: dict[str, Any] = result.to_dict() | {"seconds": result.seconds}
    entry["replayed"] = list(result.replays())
    for written, arm in zip(entry["arms"], result.arms, strict=True):
        written |= {
            "typical_seed": arm.typical_seed,
            "seconds": arm.seconds,
            "command": arm.command,
        }
        written |= {"figures": list(arm.records.figures), "curves": list(arm.records.curves)}
    for written, subject in zip(entry["problems"], result.subjects, strict=True):
        grid = subject.grid
        written["map"] = grid and {"arrows": grid.arrows, "impassable": grid.impassable}
    return plain(entry)


def result_tables(result: RunResult) -> Iterator[tuple[str, pl.DataFrame]]:
    yield files.SEEDS, result.per_seed()
    yield files.CHECKPOINTS, result.per_checkpoint()
    yield files.POLICIES, _policies(result.arms)
    yield files.TABLES, _tables(result.arms)
    yield from replay_tables(result.replays())
    for number, subject in enumerate(result.subjects):
        yield files.STATES.format(number), _states(subject)
        yield files.ACTIONS.format(number), pl.DataFrame(_labels(subject.actions))
        if grid := subject.grid:
            rows = {"cells": grid.rows, "states": pl.Series(grid.state_at)}
            yield files.MAP.format(number), pl.DataFrame(rows)


def _policies(arms: Sequence[ArmResult]) -> pl.DataFrame:
    seeds = arms[0].seeds
    masks = {
        name: pl.Series(
            [
                None if row is None else row.tobytes()
                for arm in arms
                for row in arm.records.masks.get(name, [None] * seeds)
            ],
            dtype=pl.Binary,
        )
        for name in dict.fromkeys(name for arm in arms for name in arm.records.masks)
    }
    numbers = {"arm": np.arange(len(arms)).repeat(seeds), "seed": np.tile(range(seeds), len(arms))}
    return pl.DataFrame(numbers | masks)


def _tables(arms: Sequence[ArmResult]) -> pl.DataFrame:
    def lists(name: str, kind: type[pl.DataType]) -> pl.Series:
        arrays: list[Array | None] = [getattr(arm, name) for arm in arms]
        flat = [None if array is None else pl.Series(array.ravel()) for array in arrays]
        return pl.Series(name, flat, pl.List(kind))

    columns = [lists(name, pl.Float64) for name in ("q", "visits", "loss")]
    return pl.DataFrame(
        [pl.Series("arm", range(len(arms))), *columns, lists("optimal_actions", pl.Boolean)]
    )


def _states(subject: Subject) -> pl.DataFrame:
    values = {} if subject.optimal_values is None else {"optimal_value": subject.optimal_values}
    return pl.DataFrame(_labels(subject.states) | {"allowed": pl.Series(subject.allowed)} | values)


def _labels(labels: Labels) -> dict[str, Any]:
    """Fields that are not plain numbers or Booleans are kept as the text that is printed."""
    return {
        f"label.{name}": column
        if column.dtype.kind in "biuf"
        else Labels("", {name: column}).texts()
        for name, column in labels.columns.items()
    }

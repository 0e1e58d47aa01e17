"""Finished seeds of a run that is not yet complete. Only the release that wrote them reads them."""

import json
from pathlib import Path

import polars as pl

from bellmark.core.arrays import Array
from bellmark.experiments.records import Records
from bellmark.experiments.storage.files import durably, read_table, reading


def write_piece(path: Path, records: Records, seconds: float) -> None:
    """Arrays have different numbers of rows, so each is one list, named with its shape."""
    columns = {
        json.dumps([group, name, array.shape]): pl.Series(array.ravel()).implode()
        for group, arrays in vars(records).items()
        for name, array in arrays.items()
    }
    with durably(path) as file:
        pl.DataFrame({"seconds": [seconds], **columns}).write_parquet(file)


def read_piece(path: Path) -> tuple[Records, float]:
    groups: dict[str, dict[str, Array]] = {}
    with reading(path, "Delete that file, and its seeds are trained again."):
        table = read_table(path)
        for column in table.drop("seconds"):
            group, name, shape = json.loads(column.name)
            groups.setdefault(group, {})[name] = column[0].to_numpy().reshape(shape)
        return Records(**groups), table["seconds"][0]

"""`open_run`: a stored run as the result that it was. Nothing is solved, trained or executed."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import msgspec
import numpy as np
import polars as pl

from bellmark.core.arrays import Array
from bellmark.core.errors import BellmarkError
from bellmark.core.finding import Finding
from bellmark.core.statistics import Stat
from bellmark.experiments.comparison.comparison import Comparison
from bellmark.experiments.comparison.difference import Pair
from bellmark.experiments.records import Records
from bellmark.experiments.results import Advice, ArmResult, Gap, RunResult, Winner
from bellmark.experiments.setup import Setup
from bellmark.experiments.storage import files
from bellmark.experiments.storage.files import Tables
from bellmark.experiments.storage.replays import read_replays
from bellmark.experiments.subject import Subject
from bellmark.experiments.summary import MEANS, SHARES
from bellmark.model.labels import Labels
from bellmark.model.mdp import GridLayout
from bellmark.sources.files import FilePath, local_path

_NEVER_NULL = ("mean", "q25", "median", "q75", "total", "exploring", "greedy")  # null is NaN there


def open_run(path: FilePath) -> RunResult:
    """The result that `run(..., out=path)` stored, with the verdicts that it had then."""
    folder = local_path(path)
    manifest = files.read_manifest(folder)
    if manifest["result"] is None:
        raise BellmarkError(
            f"The run in {path} is not finished. Repeat the command that began it to resume."
        )

    def table(name: str) -> pl.DataFrame:
        return files.read_table(folder / name, manifest["sha256"][name])

    with files.reading(folder):
        if files.entry_checksum(manifest["result"]) != manifest["sha256"]["result"]:
            raise ValueError(f"the result in {files.MANIFEST} has changed since it was stored")
        return _result(manifest["result"], table)


def _result(entry: Mapping[str, Any], table: Tables) -> RunResult:
    subjects = [_subject(table, at, each) for at, each in enumerate(entry["problems"])]
    arms = tuple(_arms(table, entry["arms"], subjects))
    return RunResult(
        subjects=tuple(subjects),
        seed=entry["seed"],
        arms=arms,
        versions=entry["versions"],
        seconds=entry["seconds"],
        notes=tuple(entry["notes"]),
        comparisons=_as(tuple[Pair, ...], entry["comparisons"]),
        baseline_comparisons=_as(tuple[Pair, ...], entry["baseline_comparisons"]),
        winners=_as(tuple[Winner, ...], entry["winners"]),
        across_problems=_as(Comparison | None, entry["across_problems"]),
        advice=_as(Advice | None, entry.get("advice")),
        no_advice=entry.get("no_advice"),
        stored_replays=read_replays(table, arms, entry["seed"]) if entry["replayed"] else {},
    )


def _as(kind: Any, written: Any) -> Any:
    """Checked against the type, with "inf" and "-inf" as numbers again."""
    return msgspec.convert(_with_nan(written), kind, strict=False)


def _with_nan(written: Any) -> Any:
    if isinstance(written, list):
        return [_with_nan(item) for item in written]
    if not isinstance(written, dict):
        return written
    return {
        key: math.nan if item is None and key in _NEVER_NULL else _with_nan(item)
        for key, item in written.items()
    }


def _subject(table: Tables, number: int, written: Mapping[str, Any]) -> Subject:
    states = table(files.STATES.format(number))
    yardsticks: dict[str, Any] = {
        name: written[name]
        and {key: float("nan" if x is None else x) for key, x in written[name].items()}
        for name in ("optimum", "random", "baseline")
    }
    values = states.get_column("optimal_value", default=None)
    return Subject(
        name=written["problem"],
        n_states=written["states"] or 0,
        size=written.get("size"),
        gamma=written["gamma"],
        max_steps=written["max_steps"],
        horizon=written["horizon"],
        settings=written["settings"],
        fingerprint=written["fingerprint"],
        defaults=frozenset(written["defaults"]),
        states=_labels("state", states),
        actions=_labels("action", table(files.ACTIONS.format(number))),
        allowed=states["allowed"].to_numpy(),
        grid=written["map"] and _grid(written["map"], table(files.MAP.format(number))),
        optimal_values=None if values is None else values.to_numpy(),
        **yardsticks,
    )


def _grid(written: Mapping[str, str], rows: pl.DataFrame) -> GridLayout:
    cells, states = tuple(rows["cells"]), rows["states"].to_numpy()
    return GridLayout(cells, states, written["arrows"], written["impassable"])


def _labels(kind: str, table: pl.DataFrame) -> Labels:
    fields = [column for column in table if column.name.startswith("label.")]
    return Labels(kind, {field.name.removeprefix("label."): field.to_numpy() for field in fields})


def _arms(
    table: Tables, entries: Sequence[Mapping[str, Any]], subjects: Sequence[Subject]
) -> Iterator[ArmResult]:
    names = files.SEEDS, files.CHECKPOINTS, files.POLICIES, files.TABLES
    by_arm = [table(name).partition_by("arm") for name in names]
    for written, seeds, points, policies, tables in zip(entries, *by_arm, strict=True):
        subject, count = subjects[written["problem"]], written["seeds"]
        checkpoints = _as(tuple[int, ...], written["curve"]["checkpoints"])
        records = Records(
            {name: seeds[name].to_numpy().reshape(count) for name in written["figures"]},
            {
                name: points[name].to_numpy().reshape(count, len(checkpoints))
                for name in written["curves"]
            },
            {
                column.name: _packed(column, count)
                for column in policies.drop("arm", "seed")
                if not column.null_count()
            },
        )
        yield ArmResult(
            subject=subject,
            setup=Setup.from_dict(written),
            checkpoints=checkpoints,
            records=records,
            **{name: _as(Stat | None, written.get(name)) for name in (*MEANS, *SHARES)},
            gap=_as(Gap | None, written["gap"]),
            findings=msgspec.convert(written["findings"], tuple[Finding, ...]),
            typical_seed=written["typical_seed"],
            q=_array(tables["q"], subject.allowed.shape),
            optimal_actions=_array(tables["optimal_actions"], subject.allowed.shape),
            visits=_array(tables["visits"], subject.allowed.shape),
            loss=_array(tables["loss"], subject.allowed.shape[:1]),
            seconds=written["seconds"],
            command=written["command"],
        )


def _packed(rows: pl.Series, count: int) -> Array:
    return np.frombuffer(b"".join(rows), np.uint8).reshape(count, len(rows[0]))


def _array(column: pl.Series, shape: tuple[int, ...]) -> Any:
    return None if column[0] is None else column[0].to_numpy().reshape(shape)

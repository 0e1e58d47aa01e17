"""The names and the version of the format, and careful reading and writing of its files."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from bellmark.core.errors import BellmarkError
from bellmark.sources.files import replacing

FORMAT = "bellmark-run"
VERSION = 1  # every later release must still read every earlier version
MANIFEST = "manifest.json"
SEEDS, CHECKPOINTS = "seeds.parquet", "checkpoints.parquet"
POLICIES, TABLES = "policies.parquet", "tables.parquet"


def states_file(problem: int) -> str:
    return f"states-{problem}.parquet"


def actions_file(problem: int) -> str:
    return f"actions-{problem}.parquet"


@contextmanager
def durably(path: Path) -> Iterator[BinaryIO]:
    """A file that appears whole or not at all, and is on the disk before anything relies on it."""
    try:
        path.parent.mkdir(exist_ok=True)
        with replacing(path) as scratch, scratch.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
    except (OSError, pl.exceptions.PolarsError) as error:
        raise BellmarkError(f"Cannot write {path}: {error}.") from None


@contextmanager
def reading(path: Path, remedy: str = "Restore it from a copy, or run it again.") -> Iterator[None]:
    """Whatever is missing or misshapen in a stored run is reported as damage."""
    faults = OSError, LookupError, TypeError, ValueError, AttributeError, RecursionError
    try:
        yield
    except (*faults, pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise BellmarkError(
            f"{path} is damaged ({type(error).__name__}: {error}). {remedy}"
        ) from None


def read_table(path: Path) -> pl.DataFrame:
    with path.open("rb") as file:  # given a name, Polars would take it for a pattern or an address
        return pl.read_parquet(file)


def read_manifest(folder: Path) -> dict[str, Any]:
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
    except (OSError, ValueError, RecursionError):
        manifest = None
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise BellmarkError(
            f"{folder} is not a stored run: it has no readable {MANIFEST} of Bellmark's. "
            "`bellmark run --out DIR` makes one in a new directory."
        )
    if (version := manifest.get("format_version")) not in range(1, VERSION + 1):
        raise BellmarkError(
            f"{folder} has format version {version}, and this Bellmark reads up to {VERSION}. "
            "Upgrade Bellmark to open it."
        )
    return manifest

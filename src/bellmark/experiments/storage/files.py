"""The names and the version of the format, and careful reading and writing of its files."""

import hashlib
import io
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import polars as pl

from bellmark.core.errors import BellmarkError
from bellmark.sources.files import replacing

FORMAT = "bellmark-run"
VERSION = 1  # every later release must still read every earlier version
MANIFEST = "manifest.json"
SEEDS, CHECKPOINTS = "seeds.parquet", "checkpoints.parquet"
POLICIES, TABLES = "policies.parquet", "tables.parquet"
STATES, ACTIONS, MAP = "states-{}.parquet", "actions-{}.parquet", "map-{}.parquet"  # of a problem

Tables: TypeAlias = Callable[[str], pl.DataFrame]  # by the name of the file


def write_table(path: Path, table: pl.DataFrame) -> str:
    """Returns the file's checksum. Parquet has none that Polars checks."""
    written = io.BytesIO()
    table.write_parquet(written)
    with replacing(path) as scratch:
        scratch.write_bytes(written.getbuffer())
    return hashlib.sha256(written.getbuffer()).hexdigest()


def read_table(path: Path, checksum: str) -> pl.DataFrame:
    content = path.read_bytes()
    if hashlib.sha256(content).hexdigest() != checksum:
        raise ValueError(f"{path.name} has changed since it was stored")
    return pl.read_parquet(content)


def entry_checksum(entry: object) -> str:
    """Of what JSON holds, so that line ends and indentation may change."""
    return hashlib.sha256(json.dumps(entry, separators=(",", ":")).encode()).hexdigest()


def write_manifest(folder: Path, manifest: dict[str, Any]) -> None:
    with replacing(folder / MANIFEST) as scratch:
        scratch.write_bytes(json.dumps(manifest, indent=1, allow_nan=False).encode())


def read_manifest(folder: Path) -> dict[str, Any]:
    with reading(folder):
        try:
            manifest = json.loads((folder / MANIFEST).read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            manifest = None
        except json.JSONDecodeError as error:
            raise ValueError(f"{MANIFEST} is not JSON from line {error.lineno}") from None
        if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
            raise BellmarkError(
                f"{folder} is not a stored run: there is no {MANIFEST} of Bellmark's in it. "
                "`bellmark run --out DIR` makes one in a new directory."
            )
        if (version := manifest["format_version"]) > VERSION:
            raise BellmarkError(
                f"{folder} has format version {version}, and this Bellmark reads up to {VERSION}. "
                "Upgrade Bellmark to open it."
            )
        for key in {"versions", "experiment", "sha256", "result"} - manifest.keys():
            raise KeyError(key)
    return manifest


@contextmanager
def reading(folder: Path) -> Iterator[None]:
    """Whatever is missing or misshapen in a stored run is reported as damage."""
    faults = TypeError, ValueError, AttributeError, ArithmeticError, RecursionError
    try:
        yield
    except FileNotFoundError as error:
        cause = f"{Path(error.filename).name} is missing"
    except OSError as error:
        raise BellmarkError(f"Cannot read {error.filename or folder}: {error.strerror}.") from None
    except KeyError as error:
        cause = f"{MANIFEST} lacks {error}"
    except (*faults, IndexError, pl.exceptions.PolarsError) as error:
        cause = str(error).partition("\n")[0].rstrip(".")[:200]
    else:
        return
    raise BellmarkError(
        f"{folder} is damaged: {cause}. Restore it from a copy, or run again in a new directory."
    )

"""Reading and writing users' files, with errors that name the file."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bellmark.core.errors import BellmarkError

FilePath = str | os.PathLike[str]

TABLE_SUFFIXES = (".csv", ".tsv", ".parquet", ".xlsx")


def local_path(name: FilePath) -> Path:
    if "\0" in (text := os.fspath(name)):
        raise BellmarkError(f"{text!r} is not the name of a file.")
    return Path(os.path.expanduser(text))  # noqa: PTH111  (Path's method may raise)


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Put the name of a file before the message of any error in reading it."""
    try:
        yield
    except BellmarkError as error:
        raise BellmarkError(f"{source}: {error}") from error.__cause__
    except OSError as error:
        raise BellmarkError(f"Cannot read {source}: {error.strerror or error}.") from None


def as_utf8(data: bytes) -> bytes:
    """Text in UTF-8, UTF-16 or the Western Windows code page, as UTF-8 with no byte-order mark."""
    if data.isascii():
        return data
    from bs4 import UnicodeDammit

    return str(UnicodeDammit(data, user_encodings=["utf-8", "cp1252"]).unicode_markup).encode()


@contextmanager
def replacing(path: FilePath) -> Iterator[Path]:
    """Yield a scratch file that takes the place of `path` only once it is written in full."""
    target = local_path(path).resolve()
    scratch = target.with_name(f".{uuid.uuid4().hex}{target.suffix}")
    try:
        scratch.touch()
        if target.is_file():
            scratch.chmod(target.stat().st_mode)
        yield scratch
        scratch.replace(target)
    except OSError as error:
        raise BellmarkError(f"Cannot write {path}: {error.strerror or error}.") from None
    finally:
        if scratch.exists():
            scratch.unlink()


def check_suffix(path: FilePath, suffixes: tuple[str, ...]) -> None:
    if Path(path).suffix.lower() not in suffixes:
        raise BellmarkError(f"Cannot write {path}: end its name in {', '.join(suffixes)}.")

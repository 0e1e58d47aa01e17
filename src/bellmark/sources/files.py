"""Reading and writing users' files, with errors that name the file."""

import os
import re
import tomllib
import uuid
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from bellmark.core.errors import BellmarkError
from bellmark.core.progress import note

FilePath = str | os.PathLike[str]

TABLE_SUFFIXES = (".csv", ".tsv", ".parquet", ".xlsx")
DAMAGED_ZIP = zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError
SAVE_AS_UTF8 = 'Save it as UTF-8, which a spreadsheet calls "CSV UTF-8".'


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
    """Text in UTF-8, UTF-16 or the Western Windows code page, as UTF-8 with no byte-order mark.

    No file says which code page it is in, so the user is shown how the Western one reads.
    """
    if data.isascii():  # spares most files an import and two copies
        return data
    from bs4 import UnicodeDammit

    read = UnicodeDammit(data, user_encodings=["utf-8", "cp1252"])
    text, encoding = str(read.unicode_markup), str(read.original_encoding)
    if read.contains_replacement_characters or not encoding.startswith(("utf", "cp1252")):
        raise BellmarkError(f"This is not text in UTF-8, UTF-16 or Windows-1252. {SAVE_AS_UTF8}")
    if encoding == "cp1252" and (first := re.search(r"[^\0-\x7f]", text)):
        sample = text[max(first.start() - 10, 0) : first.start() + 20]
        note(
            f"A file that is not Unicode was read as Windows-1252, which gives {sample!r}. "
            f"Is that garbled? {SAVE_AS_UTF8}"
        )
    return text.encode()


def parse_toml(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        lines = [
            text.split("\n")[int(at) - 1]
            for at in re.findall(r"at line (\d+), column \d+\)$", str(error))
        ]
        shown = "".join(f" The line is {line[:80]!r}." for line in lines)
        raise BellmarkError(f"This is not valid TOML: {error}.{shown}") from None


@contextmanager
def replacing(path: FilePath) -> Iterator[Path]:
    """Yield a scratch file that takes the place of `path` only once all of it is on the disk."""
    target = Path(os.path.realpath(local_path(path)))  # Path.resolve may raise
    scratch = target.parent / f".{uuid.uuid4().hex}{target.suffix}"
    try:
        scratch.touch()
        if target.is_file():
            if not os.access(target, os.W_OK):
                raise BellmarkError(f"Cannot write {path}: it is read-only.")
            scratch.chmod(target.stat().st_mode)
        yield scratch
        with scratch.open("rb+") as written:  # Windows syncs only what is open for writing
            os.fsync(written.fileno())
        scratch.replace(target)
    except OSError as error:
        held = isinstance(error, PermissionError) and os.path.lexists(scratch)
        hint = " If it is open in a spreadsheet or another program, close it." if held else ""
        raise BellmarkError(f"Cannot write {path}: {error.strerror or error}.{hint}") from None
    finally:
        with suppress(OSError):
            scratch.unlink()


def check_suffix(path: FilePath, suffixes: tuple[str, ...]) -> None:
    if Path(path).suffix.lower() not in suffixes:
        raise BellmarkError(f"Cannot write {path}: end its name in {', '.join(suffixes)}.")

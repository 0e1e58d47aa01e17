"""Reading and writing users' files, with errors that name the file."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bellmark.core.errors import BellmarkError

FilePath = str | os.PathLike[str]


@contextmanager
def naming(source: object) -> Iterator[None]:
    """Put the name of a file before the message of any error in reading it."""
    try:
        yield
    except BellmarkError as error:
        raise BellmarkError(f"{source}: {error}") from error.__cause__
    except OSError as error:
        raise BellmarkError(f"Cannot read {source}: {error.strerror or error}.") from None


def decoded(data: bytes) -> str:
    """Text from UTF-8, UTF-16 or a Windows code page."""
    if data.isascii() and b"\0" not in data:
        return data.decode()
    from charset_normalizer import from_bytes

    text = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0).best()
    if text is None:
        raise BellmarkError("This is not text in a known encoding. Save it as UTF-8.")
    return str(text)


@contextmanager
def replacing(path: FilePath) -> Iterator[Path]:
    """Yield a scratch file that takes the place of `path` only once it is written in full."""
    target = Path(path).expanduser().resolve()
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

"""Running a Python file that the user has named, and saying where it failed."""

import hashlib
import sys
import sysconfig
import traceback
import types
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import Any

from bellmark.core.errors import BellmarkError, suggestion
from bellmark.sources.files import naming

_LIBRARIES = {Path(__file__).parents[1], *map(Path, map(sysconfig.get_path, ("stdlib", "purelib")))}


@contextmanager
def running(path: Path, name: str) -> Iterator[Callable[..., Any]]:
    """Run a file, and yield its function. Within the block, it can import its neighbours.

    What it prints goes to standard error, so that standard output holds only results.
    """
    with naming(path):
        source = path.read_bytes()
    module = types.ModuleType("problem_" + hashlib.sha256(bytes(path.resolve())).hexdigest()[:12])
    module.__file__, folder = str(path), str(path.resolve().parent)
    sys.modules[module.__name__] = module  # dataclasses look their module up
    sys.path.insert(0, folder)
    try:
        with redirect_stdout(sys.stderr):
            exec(compile(source, path, "exec"), vars(module))
            yield _function(module, name)
    except (Exception, SystemExit) as error:
        raise BellmarkError(f"{path}: {describe_failure(error)}") from error
    finally:
        sys.path.remove(folder)


def describe_failure(error: BaseException) -> str:
    """The exception, with the last line outside Bellmark and other installed libraries."""
    if isinstance(error, BellmarkError):
        return str(error)
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if _LIBRARIES.isdisjoint(Path(frame.filename).parents)
    ]
    place = "".join(f" (line {at.lineno} of {Path(at.filename).name})" for at in frames[-1:])
    return f"{type(error).__name__}: {error}{place}"


def _function(module: types.ModuleType, name: str) -> Callable[..., Any]:
    """With no name, it is `build`, or else the file's only function."""
    own = [
        key
        for key, value in vars(module).items()
        if isinstance(value, types.FunctionType) and value.__module__ == module.__name__
    ]
    function = getattr(module, name or (own[0] if len(own) == 1 else "build"), None)
    if callable(function):
        return function
    fault = f"There is no function {name!r}." if name else "Name a function, as FILE.py:FUNCTION."
    raise BellmarkError(f"{fault} {suggestion(name, own) if own else 'The file defines none.'}")

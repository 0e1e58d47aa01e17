"""Compiling with Numba, under a disk cache that cannot serve stale code.

Numba's own cache checks only the file that defines a function, not the files of the functions
that it calls. So each cache entry here is named after a hash of its module and of every Bellmark
module that this one imports.
"""

import functools
import hashlib
import re
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
from numba.core import event
from numba.core.registry import CPUDispatcher

from bellmark.core.disk_cache import disk_cache
from bellmark.core.progress import note

Compiled = Callable[..., Any]

OPTIONS = {"nogil": True, "error_model": "numpy"}
_HELPER_OPTIONS = dict.fromkeys(
    ["nopython", "forceinline", "no_cfunc_wrapper", "no_cpython_wrapper"], True
)
_SOURCE_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(rb"^from (bellmark\.[\w.]+) import", re.MULTILINE)


def kernel(function: Compiled | None = None, /, **options: Any) -> Compiled:
    """Compile a function that Python calls: `@kernel`, or `@kernel(fastmath=...)`.

    It releases the GIL, checks no bounds and ignores Ctrl-C: validate first, and return often.
    """
    if function is None:
        return functools.partial(kernel, **options)
    return cached(function, source_digest(function.__module__), **options)


def inline(function: Compiled | None = None, /, **options: Any) -> Compiled:
    """Compile a small helper into the kernels that call it."""
    if function is None:
        return functools.partial(inline, **options)
    return _Helper(function, targetoptions=_HELPER_OPTIONS | OPTIONS | options)


class _Helper(CPUDispatcher):
    """It has no compiled entry for Python, which would only lengthen compiling."""

    def __call__(self, *arguments: Any) -> Any:
        return self.py_func(*arguments)


def cached(function: Compiled, digest: str, **options: Any) -> Compiled:
    """`function` compiled, with a cache entry of its own for each `digest`."""
    renamed = FunctionType(function.__code__, function.__globals__, argdefs=function.__defaults__)
    functools.update_wrapper(renamed, function)
    renamed.__qualname__ = f"{function.__name__}_{digest[:16]}"
    dispatcher = numba.njit(no_cfunc_wrapper=True, **OPTIONS | options)(renamed)
    dispatcher._cache = disk_cache(renamed)
    return dispatcher


@functools.cache
def source_digest(module: str) -> str:
    """A hash of a Bellmark module and, in turn, of those that it imports."""
    path = _SOURCE_ROOT.joinpath(*module.split("."))
    source = (path / "__init__.py" if path.is_dir() else path.with_suffix(".py")).read_bytes()
    imported = "".join(source_digest(name.decode()) for name in _IMPORT.findall(source))
    return hashlib.sha256(source + imported.encode()).hexdigest()


class _AnnounceCompiling(event.Listener):
    """Says why the first use is slow, once a process, and only when the cache has missed."""

    announced = False

    def on_start(self, started: event.Event) -> None:
        module = started.data["dispatcher"].py_func.__module__ or ""
        if not self.announced and module.startswith("bellmark."):
            self.announced = True
            note("Compiling to machine code for first use. Later runs load it from a cache.")

    def on_end(self, ended: event.Event) -> None:
        """Nothing to add."""


event.register("numba:compile", _AnnounceCompiling())

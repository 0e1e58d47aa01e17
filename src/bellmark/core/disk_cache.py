"""Numba's disk cache, made safe to share between processes and harmless to lose.

Numba keeps all signatures of a function under one index and numbers their files in turn, so two
processes that compile different signatures at once can leave one's code under the other's name.
"""

import functools
import hashlib
from collections.abc import Callable
from pickle import UnpicklingError
from typing import Any

import numba
from numba.core import caching
from numba.core.runtime import rtsys

from bellmark.core.progress import note


def disk_cache(function: Callable[..., Any]) -> Any:
    """A cache beside the source, or else in the user's cache folder, or else none."""
    try:
        return _FilePerSignature(function)
    except RuntimeError:
        _note_unkept("no folder for it can be written")
        return caching.NullCache()


class _FilePerSignature(caching.FunctionCache):
    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would load its whole compiler here, which takes half of a short command's time.
        rtsys.initialize(context)
        self._turn_to(signature, context.codegen())
        try:
            return self._load_overload(signature, context)
        except (OSError, EOFError, UnpicklingError):  # cut short by a crash: compile it again
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        self._turn_to(signature, compiled.codegen)
        try:
            self.flush()
            self._save_overload(signature, compiled)
        except OSError as error:
            _note_unkept(str(error.strerror).lower())

    def _turn_to(self, signature: Any, codegen: Any) -> None:
        """Only one thread is here at a time, since Numba holds its compiler's lock."""
        key = f"{self._index_key(signature, codegen)}{numba.__version__}{self._impl.filename_base}"
        name = f"{self._py_func.__name__}-{hashlib.sha256(key.encode()).hexdigest()[:24]}"
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = caching.IndexDataCacheFile(self.cache_path, name, stamp)


@functools.cache
def _note_unkept(cause: str) -> None:
    note(
        f"Compiled code cannot be kept ({cause}), so it is compiled again each time. "
        "Set NUMBA_CACHE_DIR to a folder that has room and can be written."
    )

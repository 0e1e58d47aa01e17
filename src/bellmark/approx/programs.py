"""Compiling with JAX, under a disk cache that lies beside Numba's.

JAX's own cache is one setting for the whole process, and that is the user's to make. An entry here
is named after the whole program and the processor, so it cannot be stale.
"""

import functools
import hashlib
import os
import pickle
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import jax
from jax.experimental.serialize_executable import deserialize_and_load, serialize
from llvmlite import binding

from bellmark.core.compiled import source_digest
from bellmark.core.disk_cache import disk_cache
from bellmark.core.errors import BellmarkError
from bellmark.sources.files import replacing

MOST_KEPT = 200  # programs; each value in a sweep makes one
OPTIONS = {
    # Operations this small lose by being shared among threads. The seeds have the cores.
    "xla_cpu_multi_thread_eigen": False,
    "xla_cpu_parallel_codegen_split_count": 1,
    "xla_backend_optimization_level": 1,  # higher ones compile for longer, and run no faster
}


class Program:
    """A function that is compiled at its first call, and always given arrays of those shapes."""

    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        self._function, self._lock = jax.jit(function, **options), threading.Lock()
        self._code: Any = None

    def __call__(self, *arguments: Any) -> Any:
        if self._code is None:
            with self._lock:
                self._code = self._code or _compiled(self._function.lower(*arguments))
        return self._code(*arguments)


def _compiled(lowered: Any) -> Any:
    if jax.default_backend() != "cpu" or (folder := _folder()) is None:
        return lowered.compile(OPTIONS)
    path, trees = folder / f"{_name(lowered)}.xla", (lowered.in_tree, lowered.out_tree)
    with suppress(OSError, EOFError, pickle.UnpicklingError, jax.errors.JaxRuntimeError):
        return deserialize_and_load(path.read_bytes(), *trees, execution_devices=jax.devices()[:1])
    code = lowered.compile(OPTIONS)
    with suppress(OSError, BellmarkError):  # Numba's cache says so, if nothing can be kept
        with replacing(path) as scratch:
            scratch.write_bytes(serialize(code)[0])
        for old in sorted(folder.glob("[!.]*.xla"), key=os.path.getmtime)[:-MOST_KEPT]:
            old.unlink()
    return code


def _name(lowered: Any) -> str:
    processor = binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()
    compiler = jax.__version__, jax.lib.__version__, os.environ.get("XLA_FLAGS")
    program = source_digest("bellmark.approx.batch"), lowered.args_info, lowered.as_text()
    return hashlib.sha256(repr((processor, compiler, program)).encode()).hexdigest()[:32]


@functools.cache
def _folder() -> Path | None:
    folder = disk_cache(_name).cache_path
    return Path(folder) if folder else None

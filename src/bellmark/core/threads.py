"""Running compiled kernels on several cores, or beside a thread that Ctrl-C can reach.

These are plain threads, which unlike Numba's own are safe under concurrent callers and `fork`.
"""

import functools
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

Result = TypeVar("Result")

LEAST_WORK = 100_000  # multiplications that repay waking a thread


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_parts(task: Callable[..., Result], count: int, work: int, *arguments: Any) -> list[Result]:
    """`task(*arguments, begin, end)` over parts of `range(count)`, as many as `work` repays."""
    if work < 2 * LEAST_WORK:
        return [task(*arguments, 0, count)]
    n_parts = min(2 * cores(), work // LEAST_WORK)
    results: dict[int, Result] = {}
    parts = iter(range(n_parts))  # shared, so a thread that starts late just takes fewer

    def take_parts() -> None:
        for part in parts:
            begin, end = count * part // n_parts, count * (part + 1) // n_parts
            results[part] = task(*arguments, begin, end)

    helpers = [_pool(os.getpid()).submit(take_parts) for _ in range(min(cores(), n_parts) - 1)]
    take_parts()
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    return [results[part] for part in range(n_parts)]


def interruptibly(task: Callable[..., Result], *arguments: Any) -> Result:
    """Run one long native call so that Ctrl-C returns at once, leaving the call to end unheeded."""
    future: Future[Result] = Future()

    def work() -> None:
        try:
            future.set_result(task(*arguments))
        except BaseException as error:
            future.set_exception(error)

    worker = threading.Thread(target=work, daemon=True)
    worker.start()
    while worker.is_alive():
        worker.join(0.1)  # on Windows, Ctrl-C does not end a wait that has no limit
    return future.result()


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, because a forked child inherits none of the threads."""
    return ThreadPoolExecutor(cores(), thread_name_prefix="bellmark")

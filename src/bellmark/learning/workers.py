"""Spreads seeds over threads, with a progress bar, and stops them on Ctrl-C or an error."""

import threading
from collections.abc import Callable
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from contextlib import closing, nullcontext
from functools import partial
from typing import NamedTuple, TypeVar

from bellmark.core.arrays import Floats
from bellmark.core.errors import BellmarkError, check_count
from bellmark.core.progress import progress
from bellmark.core.threads import cores
from bellmark.learning.batch import Batch
from bellmark.learning.engine.part import bytes_per_seed
from bellmark.learning.loop import LANES, Seed
from bellmark.learning.own_rules import blaming_own_rules
from bellmark.learning.plan import Plan
from bellmark.learning.recorders import Ledger, Recorder
from bellmark.model.black_box import BlackBox

Result = TypeVar("Result")

MOST_BYTES = 8 * 2**30  # for the seeds that are in memory at one time
BATCH_BYTES = 16 * 2**20
BATCH_SEEDS = 256
_UNSEEN: nullcontext[Callable[[float], None]] = nullcontext(lambda done: None)  # no progress bar


class Batching(NamedTuple):
    """How seeds become batches. A plan that has no table gives its own, by `plan.batching`."""

    start: Callable[[range, Callable[[Batch], None]], Batch]
    size: int
    threads: int


def run_batches(
    plan: Plan,
    numbers: range,
    job: Callable[[Batch], Result],
    *,
    threads: int | None = None,
    optimal_values: Floats | None = None,
    description: str = "Training",
) -> list[Result]:
    """`job(batch)` for consecutive batches of the seeds `numbers`, in their order.

    `optimal_values`, (S,) or (seeds, S), switches recording on, and regret is counted from it.
    """
    threads = cores() if threads is None else check_count("threads", threads, 1, 4096)
    batching = getattr(plan, "batching", partial(_table_batching, plan))
    start, size, threads = batching(numbers, threads, optimal_values)
    spent: dict[range, float] = {}
    cancelled = threading.Event()

    def between_chunks(batch: Batch) -> None:
        if cancelled.is_set():
            raise CancelledError
        spent[batch.numbers] = batch.spent

    def work(first: int) -> Result:
        with closing(start(numbers[first : first + size], between_chunks)) as batch:
            return job(batch)

    pool = ThreadPoolExecutor(threads, thread_name_prefix="bellmark")
    try:
        with progress(description, len(numbers)) if description else _UNSEEN as report:
            futures = [pool.submit(work, first) for first in range(0, len(numbers), size)]
            waiting = set(futures)
            while waiting:
                done, waiting = wait(waiting, timeout=0.1, return_when=FIRST_EXCEPTION)
                for future in done:
                    future.result()
                report(sum(list(spent.values())))
        return [future.result() for future in futures]
    finally:
        cancelled.set()
        pool.shutdown(wait=False, cancel_futures=True)


def _table_batching(plan: Plan, numbers: range, threads: int, values: Floats | None) -> Batching:
    seed = plan.seed(_recorder(plan, numbers, values))
    if isinstance(plan.problem, BlackBox):
        threads = 1  # its steps hold the interpreter's lock, for which threads would only fight
    size, threads = _batch_size(plan, seed, len(numbers), threads)
    with blaming_own_rules(plan.learner):
        _ = seed.loop  # compiled here, where Ctrl-C can interrupt the compiler
    return Batching(partial(Batch, plan, seed), size, threads)


def _recorder(plan: Plan, numbers: range, values: Floats | None) -> Recorder:
    if values is None:
        return Recorder()
    if values.ndim == 1:
        return Ledger(plan.task, values)
    own = plan.task.table(values.shape[1], fill=lambda number: values[number - numbers.start])
    return Ledger(plan.task, own)


def _batch_size(plan: Plan, seed: Seed, count: int, threads: int) -> tuple[int, int]:
    """Seeds in a batch, and threads: equal shares, in whole groups of lanes where memory allows."""
    each = bytes_per_seed(seed)
    if each > MOST_BYTES:
        raise BellmarkError(
            f"One seed of {plan.learner.name} needs {each / 2**30:,.1f} GiB, and the limit is "
            f"{MOST_BYTES // 2**30} GiB. Lower max_steps or the size of the problem."
        )
    threads = min(threads, count, MOST_BYTES // each)
    largest = LANES * max(1, min(BATCH_SEEDS, BATCH_BYTES // each) // LANES)
    largest = min(largest, MOST_BYTES // (each * threads))
    if isinstance(plan.problem, BlackBox):
        largest = 1  # several environments at once would only crowd the cache
    turns = -(-count // (threads * largest))
    return -(-count // (threads * turns)), threads

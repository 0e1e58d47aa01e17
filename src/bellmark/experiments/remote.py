"""Sending seeds to other processes and machines, through any `concurrent.futures` executor."""

import functools
import importlib
import itertools
import pickle
import sys
import time
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Executor, Future, wait
from contextlib import contextmanager
from operator import itemgetter
from typing import Any, NamedTuple, TypeAlias

from bellmark.core.errors import BellmarkError
from bellmark.core.progress import note, progress
from bellmark.experiments.arm import Arm, run_seeds
from bellmark.experiments.fingerprints import DRAWING, users_classes, version_changes, versions
from bellmark.experiments.records import Piece, Records
from bellmark.learning.plan import plan_training

CONNECT_SECONDS = 10
MOST_IN_FLIGHT = 1024

Pending: TypeAlias = Future[tuple[Records, float]]


class Workers(NamedTuple):
    executor: Executor
    share: Callable[[bytes], object] = bytes  # makes one argument of what many tasks need

    def train(
        self, jobs: Mapping[str, Arm], wanted: Sequence[tuple[str, range]]
    ) -> Generator[Piece, None, None]:
        """The `wanted` seeds of the jobs, in the order in which they finish."""
        queue, running = self._submitted(jobs, wanted), dict[Pending, tuple[str, range]]()
        done = 0
        try:
            with _losing_workers(), progress("Training on workers", len(wanted)) as report:
                while done < len(wanted):
                    running.update(itertools.islice(queue, MOST_IN_FLIGHT - len(running)))
                    finished = wait(running, 0.2, FIRST_COMPLETED).done
                    for future in sorted(finished, key=_failed):  # keep what can be kept
                        yield Piece(*running.pop(future), *future.result())
                        done += 1
                    report(done)
        finally:
            for future in running:
                future.cancel()

    def _submitted(
        self, jobs: Mapping[str, Arm], wanted: Sequence[tuple[str, range]]
    ) -> Iterator[tuple[Pending, tuple[str, range]]]:
        problems: dict[int, Any] = {}
        for job, pieces in itertools.groupby(wanted, itemgetter(0)):
            arm = jobs[job]
            if id(arm.truths) not in problems:
                problems[id(arm.truths)] = self.share(_packed((arm.plan.problem, arm.truths)))
            task = versions([arm.plan]), problems[id(arm.truths)], _packed_learner(arm)
            for _, numbers in pieces:
                yield self.executor.submit(run_piece, *task, numbers), (job, numbers)


@contextmanager
def workers_of(executor: Executor | None, cluster: str | None) -> Iterator[Workers | None]:
    """None where the work stays on this process's threads."""
    if executor is not None and cluster is not None:
        raise BellmarkError("Give an executor or a cluster's address, not both.")
    if cluster is not None:
        with _connected(cluster) as client:
            # Tasks are impure so that two runs never share a key, nor cancel each other's work.
            yield Workers(client.get_executor(pure=False), functools.partial(_shared, client))
    elif executor is None or isinstance(executor, Executor):
        yield None if executor is None else Workers(executor)
    else:
        raise BellmarkError(
            f"executor must be a concurrent.futures.Executor, not {type(executor).__name__}. For "
            "Dask, pass client.get_executor(), or its address as cluster."
        )


def _connected(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise BellmarkError("A cluster needs Dask: pip install 'bellmark[cluster]'.") from None
    if not (isinstance(address, str) and address.strip()):
        raise BellmarkError("Give the cluster's address, as tcp://HOST:8786.")
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise BellmarkError(
            f"Cannot reach a Dask scheduler at {address}: {error}. Start one with `dask "
            "scheduler`, and give the address that it prints."
        ) from None
    if not client.nthreads():
        note(f"The scheduler has no workers yet. Waiting for one: dask worker {address}")
    return client


def _shared(client: Any, packed: bytes) -> object:
    """As a task, whose result Dask makes again when a worker dies. What is scattered is lost."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")  # it is sent only once
        return client.submit(bytes, packed, pure=False)


def _failed(future: Pending) -> bool:
    return future.cancelled() or future.exception() is not None


@contextmanager
def _losing_workers() -> Iterator[None]:
    try:
        yield
    except BellmarkError:
        raise
    except CancelledError:
        raise BellmarkError(
            "The scheduler was lost, or the work was cancelled there. With --out, the same command "
            "resumes."
        ) from None
    except Exception as error:  # each kind of executor has its own ways to lose a worker
        cause = ": ".join(filter(None, [type(error).__name__, str(error).rstrip(".")]))
        raise BellmarkError(
            f"A worker failed, or could not be reached: {cause}. Check that each is running, with "
            "Bellmark and enough memory. With --out, the same command resumes."
        ) from error


def _packed_learner(arm: Arm) -> bytes:
    """A class from `file.py:Class` travels whole, since the workers may not have that file."""
    import cloudpickle

    plan = arm.plan
    for kind in users_classes(plan):
        if getattr(module := sys.modules.get(kind.__module__), "__spec__", True) is None:
            cloudpickle.register_pickle_by_value(module)
    keywords = {plan.budget.unit: plan.budget.amount, "seed": plan.task.seed}
    return _packed((plan.learner, keywords, arm.checkpoints, arm.stop_checks))


def run_piece(
    needed: Mapping[str, str], problem: bytes, learner: bytes, numbers: range
) -> tuple[Records, float]:
    """What a worker runs, on one thread. The bytes are from the process that started the run."""
    for name, own, theirs in version_changes(needed, _installed(needed)):
        raise BellmarkError(
            f"A worker has {name} {theirs}, and this process has {own}. Install the same on both."
        )
    began = time.perf_counter()
    mdp, truths = _unpacked(problem)
    rule, keywords, *marks = pickle.loads(learner)
    arm = Arm(plan_training(mdp, rule, **keywords), truths, *marks)
    return run_seeds(arm, numbers, threads=1, description=""), time.perf_counter() - began


def _installed(names: Iterable[str]) -> dict[str, str]:
    return {name: importlib.import_module(name).__version__ for name in names if name in DRAWING}


_unpacked = functools.lru_cache(maxsize=1)(pickle.loads)


def _packed(parts: object) -> bytes:
    import cloudpickle

    try:
        return cloudpickle.dumps(parts, protocol=5)  # which keeps read-only arrays read-only
    except (pickle.PicklingError, TypeError) as error:
        raise BellmarkError(
            f"This cannot be sent to a worker: {error}. Run it on threads."
        ) from None

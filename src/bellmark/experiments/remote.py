"""Sending seeds to other processes and machines, through any `concurrent.futures` executor."""

import functools
import pickle
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from typing import Any, NamedTuple

import bellmark
from bellmark.core.errors import BellmarkError
from bellmark.core.progress import note
from bellmark.experiments.arm import Arm, run_seeds
from bellmark.experiments.fingerprints import users_classes
from bellmark.experiments.records import Records
from bellmark.learning.plan import plan_training

CONNECT_SECONDS = 10


class Workers(NamedTuple):
    executor: Executor
    share: Callable[[bytes], Any] = bytes  # makes one argument of what many tasks need


@contextmanager
def workers_of(executor: Executor | None, cluster: str | None) -> Iterator[Workers | None]:
    """None where the work stays on this process's threads."""
    if executor is not None and cluster is not None:
        raise BellmarkError("Give an executor or a cluster's address, not both.")
    if cluster is not None:
        with _connected(cluster) as client:
            share = functools.partial(client.submit, bytes, pure=False)
            yield Workers(client.get_executor(pure=False), share)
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


def pack_problem(arm: Arm) -> bytes:
    return _packed((arm.plan.problem, arm.truths))


def pack_learner(arm: Arm) -> bytes:
    """A class from `file.py:Class` travels whole, since the workers may not have that file."""
    import cloudpickle

    plan = arm.plan
    for kind in users_classes(plan):
        if getattr(module := sys.modules.get(kind.__module__), "__spec__", True) is None:
            cloudpickle.register_pickle_by_value(module)
    keywords = {plan.budget.unit: plan.budget.amount, "seed": plan.task.seed}
    return _packed((plan.learner, keywords, arm.checkpoints, arm.stop_checks))


def run_piece(
    version: str, problem: bytes, learner: bytes, numbers: range
) -> tuple[Records, float]:
    """What a worker runs, on one thread. The bytes are from the process that started the run."""
    if version != bellmark.__version__:
        raise BellmarkError(
            f"A worker has Bellmark {bellmark.__version__}, and this process has {version}. "
            "Install the same version on both."
        )
    began = time.perf_counter()
    mdp, truths = _unpacked(problem)
    rule, keywords, *marks = pickle.loads(learner)
    arm = Arm(plan_training(mdp, rule, **keywords), truths, *marks)
    return run_seeds(arm, numbers, threads=1, description=""), time.perf_counter() - began


_unpacked = functools.lru_cache(maxsize=1)(pickle.loads)


def _packed(parts: object) -> bytes:
    import cloudpickle

    try:
        return cloudpickle.dumps(parts, protocol=5)  # which keeps read-only arrays read-only
    except (pickle.PicklingError, TypeError) as error:
        raise BellmarkError(
            f"This cannot be sent to a worker: {error}. Run it on threads."
        ) from None

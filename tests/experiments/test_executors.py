import multiprocessing
import os
import socket
import threading
import time
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor

import pytest

import bellmark as bm
from bellmark.experiments import remote

SWEEP = {"learners": bm.sweep(epsilon=[0.1, 0.5], alpha=0.1), "episodes": 300, "seeds": 120}

OWN_LEARNER = """
import bellmark as bm

class Halved(bm.ValueLearner):
    def update(self, step):
        ahead = 0.0 if step.terminated else self.best(step.next_state)
        self.move_toward(step.state, step.action, step.reward + 0.5 * ahead)
"""


def assert_same(one, other):
    assert one.to_dict() == other.to_dict()
    assert one.per_checkpoint().equals(other.per_checkpoint())


@pytest.fixture(scope="module")
def cluster():
    distributed = pytest.importorskip("distributed")
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with distributed.LocalCluster(host="127.0.0.1", **options) as local:
        yield local


@pytest.mark.parametrize(
    ("problem", "keywords"),
    [
        ("classic", SWEEP),
        ("bandit", SWEEP),
        ("trap", SWEEP | {"until_optimal": True, "advise": True}),
        ("gym:Blackjack-v1", {"episodes": 50, "seeds": 2, "checkpoints": 1}),
    ],
)
def test_any_executor_gives_the_numbers_of_threads(problem, keywords):
    mdp = bm.load(problem)
    with ThreadPoolExecutor(2) as pool:
        assert_same(bm.run(mdp, **keywords, executor=pool), bm.run(mdp, **keywords))


def test_a_learner_from_a_file_reaches_another_process(tmp_path):
    (tmp_path / "own.py").write_text(OWN_LEARNER)
    call = {"learners": bm.sweep(f"{tmp_path / 'own.py'}:Halved"), "episodes": 50}
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        there = bm.run(bm.load("trap"), **call, executor=pool)
    assert_same(there, bm.run(bm.load("trap"), **call))


def test_a_dask_cluster_gives_the_numbers_of_threads(cluster, tmp_path):
    problems = bm.sweep_problems("classic", gamma=[0.9, 1])
    there = bm.run(problems, **SWEEP, cluster=cluster.scheduler_address, out=tmp_path)
    assert_same(there, bm.run(problems, **SWEEP))


def test_and_the_same_when_a_worker_is_killed_in_mid_run(cluster):
    call, killed = SWEEP | {"episodes": 30_000}, []

    def kill_a_busy_worker():
        with cluster.get_client() as client:
            deadline = time.monotonic() + 60
            while not killed and time.monotonic() < deadline:
                for worker, tasks in client.processing().items():
                    if not killed and any("run_piece" in str(task) for task in tasks):
                        killed.append(client.run(os.getpid, workers=[worker])[worker])
                        os.kill(killed[0], 9)  # which also ends a process on Windows

    killer = threading.Thread(target=kill_a_busy_worker)
    killer.start()
    there = bm.run(bm.load("classic"), **call, cluster=cluster.scheduler_address)
    killer.join()
    assert killed
    assert_same(there, bm.run(bm.load("classic"), **call))


def test_an_address_with_no_scheduler_is_refused(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(remote, "CONNECT_SECONDS", 0.3)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(bm.BellmarkError, match="Cannot reach"):
            bm.run(bm.load("spine"), cluster=f"tcp://127.0.0.1:{silent.getsockname()[1]}")


def test_work_that_the_scheduler_drops_gives_a_message():
    class Dropping(Executor):
        def submit(self, *_):
            (future := Future()).cancel()
            future.set_running_or_notify_cancel()
            return future

    with pytest.raises(bm.BellmarkError, match="scheduler was lost"):
        bm.run(bm.load("spine"), executor=Dropping())


def test_a_worker_of_another_release_is_refused(monkeypatch):
    monkeypatch.setattr(remote, "_installed", lambda names: {"bellmark": "0.0.1"})
    with ThreadPoolExecutor(1) as pool, pytest.raises(bm.BellmarkError, match=r"has bellmark 0\.0"):
        bm.run(bm.load("spine"), executor=pool)


def test_a_worker_that_fails_gives_a_message(monkeypatch):
    monkeypatch.setattr(remote, "run_seeds", lambda *_, **__: bytearray(-1))
    with ThreadPoolExecutor(1) as pool, pytest.raises(bm.BellmarkError, match="A worker failed"):
        bm.run(bm.load("spine"), executor=pool)

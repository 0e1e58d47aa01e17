"""Runs each case in a process of its own, and watches that process's memory from outside."""

import cProfile
import ctypes
import gc
import logging
import multiprocessing
import os
import pstats
import sys
import time
import traceback
import warnings
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil
from numba.core import event

from timing.cases import CASES, plan
from timing.inputs import Inputs
from timing.job import Prepared

WARM_UP = 0.1  # of the usual size
SPEND, MOST_CALLS = 0.15, 7  # a short call is repeated, for so many seconds or so many times
GLANCE, FAMILY_GLANCE = 0.005, 0.1  # seconds between looks at memory, and for new processes
PRELOADED = [
    "timing.cases",
    "timing.preload",
    "bellmark.auditing.audit",
    "bellmark.experiments.run",
    "bellmark.hindsight.study",
    "bellmark.views.pages.page",
    "quantecon.markov",
]


def measure(name, folder, options):
    """The case's figures at each size that it finished, and the reason if it stopped short."""
    receive, send = _context().Pipe(duplex=False)
    child = _context().Process(target=_run, args=(name, folder, options, send))
    began = time.perf_counter()
    child.start()
    send.close()
    watch, sizes = _Watch(psutil.Process(child.pid)), {}
    try:
        failure = _follow(receive, watch, sizes, options.cap)
    finally:
        watch.end()
        child.join()
    spent = time.perf_counter() - began
    return {"name": name, "sizes": list(sizes.values()), "failure": failure, "spent": spent}


@cache
def _context():
    """Forking, where there is any, spares each case seconds of imports."""
    if "forkserver" not in multiprocessing.get_all_start_methods():
        return multiprocessing.get_context("spawn")
    paths = [str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))  # the server ignores sys.path
    os.environ["NUMBA_THREADING_LAYER"] = "workqueue"  # for the peers; OpenMP cannot be forked
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(PRELOADED)
    return context


def _follow(receive, watch, sizes, cap):
    step, since = "starting", time.perf_counter()
    while time.perf_counter() - since < cap:
        if not receive.poll(GLANCE if watch.before else FAMILY_GLANCE):
            watch.glance()
            continue
        try:
            kind, *content = receive.recv()
        except EOFError:
            return f"crashed {step}"
        match kind, content:
            case "step", [step]:
                since = time.perf_counter()
            case "watch", [resident]:
                watch.before = watch.peak = resident
            case "watched", [times, resident]:
                sizes[times] = {"times": times, **watch.stop(resident)}
            case "figures", [times, figures]:
                sizes[times] |= figures
            case "end", [error]:
                return error and f"{error} ({step})"
    return f"over {cap:g} s {step}"


class _Watch:
    """The peak resident size of a process and of those that it started."""

    def __init__(self, process):
        self.process, self.family, self.listed = process, [process], 0
        self.before = self.peak = 0

    def glance(self):
        if time.perf_counter() - self.listed > FAMILY_GLANCE:
            self.family, self.listed = _family(self.process), time.perf_counter()
        self.peak = max(self.peak, _resident(self.family))

    def stop(self, resident):
        before, self.before = self.before, 0
        peak = max(self.peak, resident)
        return {"peak_bytes": peak, "added_bytes": peak - before}

    def end(self):
        for process in _family(self.process):
            with suppress(psutil.Error):
                process.kill()


def _family(process):
    try:
        return [process, *process.children(recursive=True)]
    except psutil.Error:
        return []


def _resident(processes):
    total = 0
    for process in processes:
        with suppress(psutil.Error):
            total += process.memory_info().rss
    return total


def _run(name, folder, options, pipe):
    """In the child. It waits at the end, so that its own children can be found and ended."""
    logging.getLogger("bellmark").setLevel("ERROR")
    warnings.simplefilter("ignore")
    error = None
    try:
        _time_case(name, folder, options, lambda *message: pipe.send(message))
    except Exception as raised:
        traceback.print_exc(limit=-3)
        error = f"{type(raised).__name__}: {' '.join(str(raised).split())[:200]}"
    pipe.send(("end", error))
    time.sleep(options.cap)


def _time_case(name, folder, options, tell):
    def build(times):
        return CASES[name](Inputs(options.seed, times * options.scale, folder))

    (warms_up, multiples), jobs = plan(name), {}
    if warms_up:
        tell("step", "warming up")
        _once((small := build(WARM_UP)).work)
    for times in multiples:
        tell("step", f"at {times} times the usual size")
        job = jobs[times] = build(times)
        with event.install_recorder("numba:compile") as compiled:
            first = _once(job.work, tell, times)
        if compiled.buffer:  # a larger input can take a path that the small one did not
            first = _once(job.work, tell, times)
        tell("figures", times, {"size": job.size, **_best(job.work, first)})
    if options.profile:
        tell("step", "profiling")
        _profile(job.work)
    # References come last, so that the memory they leave behind is not there to be reused.
    tell("step", "warming up the reference")
    for work in _references(small).values() if warms_up else ():
        _once(work)
    for times, job in jobs.items():
        tell("step", f"in the reference at {times} times the usual size")
        timed = {key: _best(work, _once(work)) for key, work in _references(job).items()}
        best = min(timed, key=lambda key: timed[key]["seconds"])
        reference = {"name": best, "is_peer": bool(job.peers), **timed[best]}
        tell("figures", times, {"reference": reference})


def _references(job):
    return job.peers or dict([job.floor])


def _ready(work):
    return work.prepare() if isinstance(work, Prepared) else work


def _once(work, tell=None, times=None):
    """Seconds and CPU seconds of one call. Given `tell`, its memory is watched."""
    call, family = _ready(work), _family(psutil.Process())
    if tell:
        _hand_back_memory()
        tell("watch", _resident(family))
    cpu, began = _cpu(family), time.perf_counter()
    result = call()
    spent = time.perf_counter() - began, _cpu(family) - cpu
    if tell:
        tell("watched", times, _resident(family))
    del result
    return spent


def _hand_back_memory():
    """Or the call would reuse, unseen, what building its input freed. Only glibc offers this."""
    gc.collect()
    with suppress(AttributeError, TypeError):
        ctypes.CDLL(None).malloc_trim(0)


def _cpu(family):
    """Of this process, its running children and, on Unix, its finished ones."""
    running, own = sum(sum(child.cpu_times()[:2]) for child in family[1:]), os.times()
    return time.process_time() + running + own.children_user + own.children_system


def _best(work, first):
    calls, deadline = [first], time.perf_counter() + SPEND - first[0]
    while time.perf_counter() < deadline and len(calls) < MOST_CALLS:
        calls.append(_once(work))
    seconds, cpu_seconds = map(min, zip(*calls, strict=True))
    return {"seconds": seconds, "cpu_seconds": cpu_seconds, "calls": len(calls)}


def _profile(work):
    profile = cProfile.Profile()
    profile.runcall(_ready(work))
    pstats.Stats(profile, stream=sys.stderr).sort_stats("cumulative").print_stats("bellmark", 16)

"""Time `bellmark.solve` beside Storm and QuantEcon, each at its best setting.

    pip install stormpy quantecon
    python benchmarks/planning.py                  # every case
    python benchmarks/planning.py garnet taxi      # the cases of these workloads
    python benchmarks/planning.py queue --search   # try every peer setting, not only the best
    python benchmarks/planning.py --memory         # peak memory in solving, against the model's

Each planner runs in a forked child (so not on Windows), and is given up on after --cap seconds.
A time is the best of as many solves as fit in --spend seconds, after a warm-up. The error is the
largest distance from values that a residual, computed here with SciPy, confirms.
"""

import argparse
import importlib.metadata
import math
import multiprocessing
import time
import warnings
from pathlib import Path

import numpy as np
from planning_peers import loader
from planning_workloads import WORKLOADS, grid

import bellmark as bm

SETTINGS = [
    *(f"storm:{method}" for method in ("vi", "pi", "topo")),
    *(f"quantecon:mpi:{k}" for k in (5, 10, 20, 50, 200)),
    "quantecon:vi",
    "quantecon:pi",
]

# Workload, gamma, the ratio aimed at, and the fastest peer settings that --search found.
CASES = [
    ("garnet", 0.99, 4, ["quantecon:mpi:10"]),
    ("grid300", 0.999, 10, ["storm:vi"]),
    ("grid300", 1, 10, ["storm:vi"]),
    ("grid1000", 0.999, 30, ["storm:vi"]),
    ("grid1000", 1, 30, ["storm:vi"]),
    ("grid300-icy", 0.999, 4, ["storm:vi"]),
    ("hospital176k", 0.99, 10, ["storm:vi"]),
    ("hospital-shuffled", 0.99, 20, ["quantecon:mpi:20"]),
    ("taxi", 0.99, 2, ["storm:vi"]),
    ("garnet2k", 0.99, 2, ["quantecon:mpi:10"]),
    ("grid50", 0.999, 2, ["storm:vi"]),
    ("grid300-shuffled", 0.999, 2, ["storm:vi"]),
    ("hospital", 0.99, 2, ["storm:vi"]),
    ("queue", 0.999, 2, ["quantecon:pi"]),
    ("tandem", 0.999, 2, ["quantecon:pi"]),
    ("inventory", 0.99, 2, ["quantecon:pi", "quantecon:mpi:50"]),
    ("dense", 0.99, 2, ["quantecon:mpi:5:dense"]),
    ("leaky", 1, 2, ["storm:pi"]),
    ("seats", 1, 2, ["storm:topo"]),
    ("several-goals", 0.999, 2, ["storm:vi", "storm:topo"]),
    ("prize-only", 0.99, 2, ["storm:vi"]),
    ("maze", 1, 2, ["storm:vi"]),
]


def forked(task, cap):
    """What `task()` returns in a child process, or None if it fails or outlasts `cap` seconds."""
    context = multiprocessing.get_context("fork")
    receive, send = context.Pipe(duplex=False)
    child = context.Process(target=lambda: send.send(task()))
    child.start()
    send.close()
    try:
        return receive.recv() if receive.poll(cap) else None
    except EOFError:
        return None
    finally:
        child.kill()
        child.join()


def timed(setting, P, R, gamma, spend):
    """Seconds to load, seconds to solve, and the values."""
    warnings.simplefilter("ignore")
    load = loader(setting)
    load(*grid(5), gamma)()
    loading = solving = math.inf
    solves, deadline = 0, time.perf_counter() + spend
    while solves < 1 + (setting == "bellmark") or time.perf_counter() < deadline:
        began = time.perf_counter()
        solve = load(P, R, gamma)  # afresh, so that nothing is kept from the last solve
        loaded = time.perf_counter()
        fetch = solve()
        loading, solving = min(loading, loaded - began), min(solving, time.perf_counter() - loaded)
        solves += 1
    return loading, solving, fetch()


def confirmed_values(P, R, gamma):
    values = bm.solve(bm.from_arrays(P, R, gamma=gamma), tolerance=1e-9).values
    residual = abs((R + gamma * (P @ values).reshape(R.shape)).max(1) - values).max()
    assert residual < 1e-9, f"the reference values have a residual of {residual}"
    return values


def compare(name, gamma, target, peers, options):
    P, R = WORKLOADS[name]()
    truth = confirmed_values(P, R, gamma)
    print(f"{name}, gamma {gamma}: {len(R):,} states, {P.nnz:,} transitions")
    if options.search:
        peers = [peer for peer in dict.fromkeys(peers + SETTINGS) if gamma < 1 or "storm" in peer]
    times = {}
    for setting in ["bellmark", *peers]:
        result = forked(lambda s=setting: timed(s, P, R, gamma, options.spend), options.cap)
        if result is None:
            print(f"  {setting:24} failed, or took over {options.cap:g} s")
            continue
        loading, solving, values = result
        times[setting] = solving, loading + solving
        error = abs(values - truth).max()
        print(f"  {setting:24} solve {solving:9.3g} s   load {loading:9.3g} s   error {error:.0e}")
    ours = times.pop("bellmark")
    if times:
        alone, in_all = np.min(list(times.values()), axis=0) / ours
        print(f"  ratio {alone:.1f} (target {target}); with loading {in_all:.1f}", flush=True)


def memory(name, gamma):
    """Linux only: the rise in the process's peak resident size during one solve."""

    def kilobytes(field):
        return int(Path("/proc/self/status").read_text().split(field + ":")[1].split()[0])

    def measure():
        import ctypes

        mdp = bm.from_arrays(*WORKLOADS[name](), gamma=gamma)
        arrays = {id(value): value for value in vars(mdp).values() if isinstance(value, np.ndarray)}
        bm.solve(mdp)
        ctypes.CDLL(None).malloc_trim(0)  # hand back freed memory, which the solve would reuse
        Path("/proc/self/clear_refs").write_text("5")
        before = kilobytes("VmRSS")
        bm.solve(mdp)
        return sum(array.nbytes for array in arrays.values()), 1024 * (kilobytes("VmHWM") - before)

    model, extra = forked(measure, 600)
    print(f"{name:18} model {model / 1e6:7.1f} MB, peak {(model + extra) / model:.2f} times that")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("workloads", nargs="*")
    parser.add_argument("--gamma", type=float, help="only the cases with this gamma")
    parser.add_argument("--search", action="store_true")
    parser.add_argument("--memory", action="store_true")
    parser.add_argument("--cap", type=float, default=120)
    parser.add_argument("--spend", type=float, default=2)
    options = parser.parse_args()
    if not options.memory:
        print(*(f"{name} {importlib.metadata.version(name)}" for name in ("stormpy", "quantecon")))
        for setting in "quantecon:mpi", "storm:vi":  # once here, so that no child's cap pays
            loader(setting)(*grid(5), 0.9)()
    for name, gamma, target, peers in CASES:
        if name in (options.workloads or [name]) and options.gamma in (None, gamma):
            memory(name, gamma) if options.memory else compare(name, gamma, target, peers, options)


if __name__ == "__main__":
    main()

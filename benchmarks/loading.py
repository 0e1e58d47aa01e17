"""Time each source of problems beside the least that its job needs.

    python benchmarks/loading.py [arrays tables function grid worlds] [--folder DIR]

Tables are written to the folder once, and kept if it is given.
"""

import argparse
import logging
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import planning_workloads as workloads
import polars as pl

import bellmark as bm

TABLES = ["numbers.csv", "text.csv", "text-shuffled.csv", "text-european.csv", "text.parquet"]


def best(tasks, repeats):
    """The least time of each task, taken in turns."""
    times = np.empty((repeats, len(tasks)))
    for turn, task in np.ndindex(times.shape):
        began = time.perf_counter()
        result = tasks[task]()
        times[turn, task] = time.perf_counter() - began
        del result
    return times.min(axis=0)


def compare(title, task, floor_name, floor, repeats):
    ours, least = best([task, floor], repeats)
    print(
        f"{title:34} {ours:7.3f} s  {ours / least:5.2f}x {floor_name} ({least:.3f} s)", flush=True
    )


def arrays(options):
    for name, build in [
        ("garnet", workloads.garnet),
        ("grid1000", partial(workloads.grid, 1000)),
        ("hospital176k", partial(workloads.hospital, 49, 20)),
    ]:
        P, R = build()
        title = f"{name}, {P.nnz / 1e6:.1f}M entries"
        compare(title, partial(bm.from_arrays, P, R), "a copy of P", P.copy, 2 * options.repeats)


def write_table(path, rows):
    generator, outcomes, actions = np.random.default_rng(0), 10, 4
    states = rows // (outcomes * actions)
    frame = pl.DataFrame(
        {
            "state": np.arange(states).repeat(outcomes * actions),
            "action": np.tile(np.arange(actions).repeat(outcomes), states),
            "next_state": generator.integers(states, size=rows),
            "probability": generator.dirichlet(np.ones(outcomes), states * actions).ravel(),
            "reward": generator.normal(size=rows).round(2),
        }
    )
    if "text" in path.name:
        frame = frame.with_columns(
            pl.format("ward {}", "state").alias("state"),
            pl.format("plan {}", "action").alias("action"),
            pl.format("ward {}", "next_state").alias("next_state"),
        )
    if "shuffled" in path.name:
        frame = frame.sample(fraction=1, shuffle=True, seed=0)
    if path.suffix == ".parquet":
        frame.write_parquet(path)
    else:
        frame.write_csv(path, **dialect(path))


def dialect(path):
    return {"separator": ";", "decimal_comma": True} if "european" in path.name else {}


def read_and_encode(path):
    parquet = path.suffix == ".parquet"
    frame = pl.read_parquet(path) if parquet else pl.read_csv(path, **dialect(path))
    labels = [pl.concat([frame["state"], frame["next_state"]]), frame["action"]]
    if "text" in path.name:
        return frame, [column.cast(pl.Categorical).to_physical() for column in labels]
    distinct = [column.unique() for column in labels]
    return frame, [
        column.replace_strict(known, np.arange(len(known)))
        for column, known in zip(labels, distinct, strict=True)
    ]


def tables(options):
    for name in options.table or TABLES:
        path = options.folder / f"{options.rows}-{name}"
        if not path.exists():
            write_table(path, options.rows)
        title, floor = f"{name}, {options.rows / 1e6:g}M rows", partial(read_and_encode, path)
        compare(title, partial(bm.load, path), "Polars", floor, options.repeats)


class Queues(NamedTuple):
    first: int
    second: int


def serve(queues, server, room=399):
    first, second = queues
    yield 0.2, Queues(min(first + 1, room), second), -first - second
    yield 0.2, Queues(first, min(second + 1, room)), -first - second
    after = Queues(max(first - 1, 0), second) if server == 0 else Queues(first, max(second - 1, 0))
    yield 0.6, after, -first - second


def function(options):
    build = partial(bm.from_function, serve, start=Queues(0, 0), actions=[0, 1])
    states = build().states.originals

    def call_only():
        for state in states:
            for server in (0, 1):
                for _ in serve(state, server):
                    pass

    compare(f"function, {len(states):,} states", build, "its own calls", call_only, options.repeats)


def grid(options):
    cells = np.random.default_rng(0).choice([".", "#", "X"], (1000, 1000), p=[0.89, 0.1, 0.01])
    cells[0, 0], cells[-1, -1] = "S", "G"
    text = "\n".join(map("".join, cells))
    for slip in (0, 0.2):
        build = partial(bm.from_grid, text, {"X": {"reward": -10}}, slip=slip)
        held = [value for value in vars(build()).values() if isinstance(value, np.ndarray)]
        copy = partial(lambda held: [array.copy() for array in held], held)
        compare(
            f"1000 x 1000 map, slip {slip}", build, "a copy of the model", copy, options.repeats
        )


def worlds(options):
    for name in ("jackpot", "gym:Taxi-v4", "car-rental", "hospital"):
        print(f"{name:34} {best([partial(bm.load, name)], options.repeats)[0]:7.3f} s")


def main():
    parts = {part.__name__: part for part in (arrays, tables, function, grid, worlds)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=parts, help=", ".join(parts))
    parser.add_argument("--table", action="append", choices=TABLES)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--folder", type=Path)
    options = parser.parse_args()
    logging.getLogger("bellmark").setLevel("ERROR")
    bm.load("jackpot")  # imports and compiles
    with tempfile.TemporaryDirectory() as scratch:
        options.folder = options.folder or Path(scratch)
        for name in options.parts:
            parts[name](options)


if __name__ == "__main__":
    main()

"""Whole processes: start-up, each command on generated files, and the first compile."""

import os
import subprocess
import sys
import tempfile
from functools import partial

from timing.files import FORMATS, table_file
from timing.job import Job, Prepared
from timing.judging import ROWS
from timing.learners import stored_run

BELLMARK = [sys.executable, "-c", "from bellmark.cli.main import main; main()"]


def process(*words, **environment):
    done = subprocess.run(
        [*map(str, words)], env=os.environ | environment, capture_output=True, check=False
    )
    if done.returncode:
        raise RuntimeError(done.stderr.decode(errors="replace")[-200:])


def _python(code):
    return partial(process, sys.executable, "-c", code)


IMPORTING = "Importing Numba", _python("import numpy, numba")
COMPILING = "Compiling one sum", _python("import numba; numba.njit(lambda: sum(range(9)))()")


def command(size, *words, floor=IMPORTING):
    return Job(size, partial(process, *BELLMARK, *words), floor)


def on_map(cells, line, inputs):
    verb, *rest = [inputs.output(word) if word[0] == "." else word for word in line.split()]
    return command(f"{inputs.count(cells):,} cells", verb, inputs.map_file(cells), *rest)


def solve_table(inputs):
    size = f"{inputs.count(FORMATS['csv'][0]):,} rows"
    return command(size, "solve", table_file(inputs, "csv"), "--json")


def run_file(inputs):
    seeds, problem = inputs.count(30, 2), inputs.unscaled.map_file(100).name
    text = f'problem = "{problem}"\nsteps = 50000\nseeds = {seeds}\nepsilon = [0.1, 0.5]\n'
    path = inputs.file("study.toml", lambda path: path.write_text(text, encoding="utf-8"))
    return command(f"{seeds} seeds", "run", path)


def report(inputs):
    return command(f"{inputs.count(200, 2):,} seeds", "report", stored_run(inputs))


def offline(inputs):
    return command(f"{inputs.count(ROWS):,} rows", "offline", inputs.log_file(ROWS))


def started(line, inputs, floor=IMPORTING):
    return command("", *line.split(), floor=floor)


def first_use(case, inputs):
    job = case(inputs)

    def with_empty_cache():
        return partial(job.work, NUMBA_CACHE_DIR=tempfile.mkdtemp(dir=inputs.folder))

    return Job(job.size, Prepared(with_empty_cache), COMPILING)


COMMANDS = {
    "solve": partial(on_map, 10_000, "solve --out .csv"),
    "solve-table": solve_table,
    "evaluate": partial(on_map, 5_000, "evaluate --policy optimal"),
    "run": partial(on_map, 100, "run --steps 1e5"),
    "run-file": run_file,
    "run-page": partial(on_map, 100, "run --steps 1e5 --html .html"),
    "report": report,
    "audit": partial(on_map, 300, "audit"),
    "offline": offline,
    "export": partial(on_map, 10_000, "export --out .csv"),
}
CASES = {
    "start/help": partial(started, "--help", floor=("Starting Python", _python("pass"))),
    "start/list": partial(started, "list"),
    "start/solve": partial(started, "solve jackpot"),
    "start/run": partial(started, "run jackpot"),
    **{f"command/{name}": case for name, case in COMMANDS.items()},
    **{
        f"first/{name}": partial(first_use, COMMANDS[name])
        for name in ("solve", "run", "audit", "offline")
    },
}

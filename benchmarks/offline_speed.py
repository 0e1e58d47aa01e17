"""Time and peak memory of `bellmark offline` as a whole process, on CSV logs of several sizes.

python benchmarks/offline_speed.py [ROWS ...]
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

LENGTH = 20


def write_log(path, rows):
    """In a process of its own, since a child's peak memory starts from its parent's."""
    world = f"garnet --set states={max(rows // 500, 2)} --max-steps {LENGTH}"
    run(["evaluate", *world.split(), "--log", path, "--episodes", str(rows // LENGTH)])


def run(arguments):
    began = time.perf_counter()
    command = [sys.executable, "-c", "from bellmark.cli.main import main; main()", *arguments]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"bellmark {' '.join(map(str, arguments))} failed.")
    return time.perf_counter() - began, usage.ru_maxrss / 2**20


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "log.csv"
        write_log(path, 10_000)
        run(["offline", path])  # compiles
        for rows in [int(float(text)) for text in sys.argv[1:]] or [50_000, 10**6, 10**7]:
            write_log(path, rows)
            seconds, gibibytes = run(["offline", path])
            size = path.stat().st_size / 2**30
            print(
                f"{rows:,} rows, {size:.3f} GiB: {seconds:.1f} s, {gibibytes:.2f} GiB at the peak"
            )

"""Time every part of Bellmark, at a usual size and at ten times it, beside a peer or a floor.

    pip install stormpy quantecon                         # the peers; floors stand in without them
    python benchmarks/everything.py --json timings.json > timings.md
    python benchmarks/everything.py source learner/dyna   # the cases whose names start so
    python benchmarks/everything.py audit/plain --profile

Tables go to standard output and progress to standard error. The exit status is 1 if a case failed.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from timing import report
from timing.cases import CASES
from timing.runner import measure


def parse_options():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("names", nargs="*", default=[""], help="how the names of the cases to run start")
    add("--list", action="store_true", help="only print the names")
    add("--seed", type=int, default=0, help="of the generated inputs")
    add("--scale", type=float, default=1, help="multiplies both sizes")
    add("--cap", type=float, default=60, help="seconds after which a step of a case is given up")
    add("--json", type=Path, help="where to write every figure")
    add("--profile", action="store_true", help="also profile each call at the larger size")
    options = parser.parse_args()
    for start in options.names:
        if not any(name.startswith(start) for name in CASES):
            parser.error(f"no case starts with {start}; see --list")
    return options


def main():
    options = parse_options()
    names = [name for name in CASES if name.startswith(tuple(options.names))]
    if options.list:
        print(*names, sep="\n")
        return
    record = {"seed": options.seed, "scale": options.scale, **report.machine(), "cases": []}
    with tempfile.TemporaryDirectory() as folder:
        for name in names:
            record["cases"].append(measure(name, Path(folder), options))
            print(report.progress(record["cases"][-1]), file=sys.stderr, flush=True)
            if options.json:  # after each case, so that Ctrl-C keeps those before it
                options.json.write_text(json.dumps(record, indent=1), encoding="utf-8")
    print(report.tables(record))
    sys.exit(any(case["failure"] for case in record["cases"]))


if __name__ == "__main__":
    main()

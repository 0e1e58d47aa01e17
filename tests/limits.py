"""Checks that oversized input is refused before it takes the memory that it asks for."""

import json
import subprocess
import sys

import pytest

MEMORY_CAP = 2 * 2**30

PROGRAM = f"""
import json, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, ({MEMORY_CAP}, {MEMORY_CAP}))
import numpy as np
import bellmark as bm

setup, statements = json.load(sys.stdin)
exec(setup)
for statement in statements:
    try:
        exec(statement)
    except bm.BellmarkError as error:
        print(json.dumps(str(error)), flush=True)
    else:
        sys.exit("Not refused: " + statement)
"""


def assert_refused_under_a_memory_cap(cases, setup=""):
    """`cases` maps statements, which may use `bm` and `np`, to words of their error messages."""
    pytest.importorskip("resource")
    ended = subprocess.run(
        [sys.executable, "-c", PROGRAM],
        input=json.dumps([setup, list(cases)]),
        capture_output=True,
        text=True,
        timeout=300,
    )
    messages = [json.loads(line) for line in ended.stdout.splitlines()]
    assert ended.returncode == 0, f"after {len(messages)} refusals: {ended.stderr}"
    for (statement, words), message in zip(cases.items(), messages, strict=True):
        assert words in message, f"{statement}: {message}"

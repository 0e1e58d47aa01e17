"""The lab's answers, over HTTP on loopback. Ten times the usual map is the largest it takes."""

import json
import re
import subprocess
from functools import cache, partial
from http.client import HTTPConnection
from itertools import islice

import bellmark as bm
from timing.commands import BELLMARK, IMPORTING
from timing.inputs import CAVES
from timing.job import Job

CELLS, EPISODES, SEEDS = 250, 100, 50


def start_lab():
    """The port of a new lab, which the runner ends with the case."""
    command = [*BELLMARK, "lab", "--no-browser", "--port", "0"]
    server = subprocess.Popen(command, stderr=subprocess.PIPE)
    for line in server.stderr:
        if found := re.search(rb"http://127\.0\.0\.1:(\d+)", line):
            return int(found[1]), server
    raise RuntimeError("The lab did not start.")


running_lab = cache(start_lab)


def ask(lab, name, question=None):
    connection = HTTPConnection("127.0.0.1", lab[0])
    body, headers = question and json.dumps(question), {"Content-Type": "application/json"}
    connection.request("POST" if body else "GET", f"/api/{name}", body, headers)
    response = connection.getresponse()
    answer = response.read()
    connection.close()
    if response.status != 200 or answer.startswith(b'{"error"'):
        raise RuntimeError(answer[:200].decode(errors="replace"))


def answered(name, call, inputs):
    rows = inputs.map(CELLS)
    question = {
        "world": "jackpot",
        "grid": {"map": rows, "cells": CAVES["cells"]},
        "settings": {key: str(CAVES[key]) for key in ("slip", "gamma")},
        "episodes": str(EPISODES),
        "seeds": str(SEEDS),
    }
    floor = "The Python call", lambda: call(bm.from_grid(rows, **CAVES))
    return Job(f"{len(rows)} × {len(rows)}", partial(ask, running_lab(), name, question), floor)


CALLS = {
    "optimum": bm.solve,
    "command": lambda mdp: mdp,
    "steps": lambda mdp: bm.trace(mdp, "q-learning", episodes=EPISODES, first=25_000),
    "sweeps": lambda mdp: [*islice(bm.iterates(mdp, "value-iteration"), 300_000 // mdp.n_states)],
    "seeds": partial(bm.run, episodes=EPISODES, seeds=SEEDS),
}
CASES = {f"lab/{name}": partial(answered, name, call) for name, call in CALLS.items()} | {
    "lab/launch": lambda inputs: Job("", lambda: ask(start_lab(), "start"), IMPORTING)
}

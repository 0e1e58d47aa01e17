"""Whatever `offline` is given, it makes a whole report or raises BellmarkError."""

import json
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
from fuzzing import trying
from hypothesis import given
from hypothesis import strategies as st
from limits import assert_refused_under_a_memory_cap

import bellmark as bm

briefly = trying(40)
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

LOG = {
    "episode": [1, 1, 1, 2, 2, 3],
    "step": [0, 1, 2, 0, 1, 0],
    "state": ["a", "b", "a", "b", "b", "a"],
    "action": ["x", "y", "y", "x", "x", "y"],
    "reward": [0, 1.5, -1, 2, 0, 1],
    "next_state": ["b", "a", None, "b", "a", "c"],
    "terminated": [False, False, True, False, False, True],
    "probability": [0.5, 0.5, 0.5, 0.25, 0.25, 1],
    "date": ["2024-01-30", "2024-01-31", "2024-02-01", "2024-01-30", "2024-01-31", "2024-01-30"],
    "mood": [1, 2, 1, 1, 2, 2],
}
NUMBERS = st.sampled_from([0, 1, 2, -1, 0.5, 1e-99, 1e99, 2**63, 10**400, np.nan, np.inf])
WORDS = st.sampled_from(
    [*LOG, "", " ", "a", "x", "random", "safe", "truncated", "1/2/2024", "9:30", ",", "\0"]
)
VALUES = st.recursive(
    NUMBERS | WORDS | st.sampled_from([None, True, b"1", 1j, np.zeros(2), np.eye(2), np.array(1)]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=2),
    max_leaves=4,
)
KEYWORDS = "gamma policy method min_count seed history fold ignore last_row one_step columns"
SETTINGS = st.dictionaries(
    st.sampled_from([*KEYWORDS.split(), "match_case", "sheet", "decimal"]), VALUES, max_size=2
)
DROPPED = st.sets(st.sampled_from([name for name in LOG if name not in ("action", "reward")]))
MARKS = [*(mark.encode() for mark in ',;"\n\r -:/.019eé\0'), b"\xff", b"inf", b""]


def check(log, **keywords):
    with suppress(bm.BellmarkError):
        result = bm.offline(log, **keywords)
        json.dumps(result.to_dict(), allow_nan=False)
        assert "unrecorded" in repr(result) and len(result.table()) and result.model.n_states


def without(dropped):
    return {name: list(cells) for name, cells in LOG.items() if name not in dropped}


@briefly
@given(SETTINGS)
def test_any_settings(keywords):
    check(LOG, **keywords)


@briefly
@given(DROPPED, st.sampled_from(list(LOG)), st.sets(st.integers(0, 5)), VALUES, st.booleans())
def test_any_cells(dropped, name, rows, value, is_folded):
    log = without(dropped - {name})
    for row in rows:
        log[name][row] = value
    check(log, last_row="truncated", fold=["mood"] * is_folded, history=int(is_folded))


@briefly
@given(DROPPED, st.lists(st.tuples(st.floats(0, 1), st.sampled_from(MARKS), st.integers(0, 3))))
def test_any_damage_to_a_file(dropped, edits):
    log = without(dropped)
    lines = [log, *zip(*log.values(), strict=True)]
    data = "\n".join(",".join(map(str, line)) for line in lines).replace("None", "").encode()
    for place, mark, cut in edits[:3]:
        data = data[: (at := int(place * len(data)))] + mark + data[at + cut :]
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder) / "log.csv").write_bytes(data)
        check(path, last_row="truncated")


def test_oversized_requests_are_refused_at_once():
    setup = """
count = 100_000
log = {"action": np.zeros(count, int), "reward": np.ones(count), "who": np.arange(count)}
policy = {"state": [0] * 10_000, "action": range(10_000), "probability": [1e-4] * 10_000}
"""
    cases = {
        "bm.offline(log, history=10**9)": "from 0 to 10",
        "bm.offline(log, fold='who', policy=policy)": "the limit is",
        "bm.audit(bm.load('jackpot', horizon=10**7))": "the limit is",
        "bm.audit('jackpot', vary={'horizon': 10**7})": "the limit is",
        "bm.audit('jackpot', intended_settings={'horizon': 10**7})": "horizon",
        "bm.audit('jackpot', vary={'slip': range(10**12)})": "at most",
        "bm.audit('jackpot', forbid=iter(int, 1))": "at most",
    }
    assert_refused_under_a_memory_cap(cases, setup)

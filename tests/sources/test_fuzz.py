"""Whatever a source is given, it makes a sound model or raises BellmarkError."""

import csv
import io
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from fuzzing import trying
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import sparse

import bellmark as bm
from bellmark.model.policy import pair_weights
from bellmark.sources.policy_table import read_policy
from bellmark.sources.table_files import read_cells
from bellmark.worlds.catalog import WORLDS

briefly = trying(30)

SAVED = Path(__file__).with_name("saved-models-1")
GRID = b'map = """\nS.t\n#.G\n"""\nslip = 0.1\n[cells]\nt = { reward = 2, restart = true }\n'
FILES = {path.name: path.read_bytes() for path in sorted(SAVED.iterdir())}
FILES |= {"grid.toml": GRID, "grid.txt": b"S . #\n. . G\n"}
MARKS = [*(mark.encode() for mark in ',;|"\n\r\t -%/.019eé#=[]{}\0'), b"\xff", b"inf", b""]
EDITS = st.lists(st.tuples(st.floats(0, 1), st.sampled_from(MARKS), st.integers(0, 3)), max_size=4)

NUMBERS = st.sampled_from([0, 1, 2, -1, 0.5, 1e-320, 1e308, 10**400, np.nan, np.inf, -np.inf])
WORDS = st.sampled_from(["", " ", "0", "0,0", "S", "wall", "state", "reward", "sas", ",", "\0"])
VALUES = st.recursive(
    NUMBERS | WORDS | st.sampled_from([None, True, b"1", 1j, np.zeros(2), np.eye(2), np.array(1)]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.tuples(inner, inner)
        | st.dictionaries(WORDS | NUMBERS, inner, max_size=2)
    ),
    max_leaves=4,
)
COMMON = ["gamma", "max_steps", "horizon", "goal"]


def some_of(*keys):
    return st.dictionaries(st.sampled_from([*keys, *COMMON]), VALUES, max_size=2)


def check(build, *arguments, **keywords):
    """Compiled code checks no bounds, and relies on all of this."""
    try:
        mdp = build(*arguments, **keywords)
    except bm.BellmarkError:
        return
    if isinstance(mdp, bm.MDP):
        assert (np.diff(mdp.first_pair) >= 0).all() and (np.diff(mdp.first_outcome) > 0).all()
        assert (mdp.first_pair[-1], mdp.first_outcome[-1]) == (mdp.n_pairs, mdp.n_outcomes)
        assert set(mdp.next_state) <= set(range(mdp.n_states))
        assert set(mdp.pair_action) <= set(range(mdp.n_actions))
        assert len(set(mdp.states.texts())) == len(mdp.start) == mdp.n_states
        assert np.add.reduceat(mdp.probability, mdp.first_outcome[:-1]) == pytest.approx(1)
        assert mdp.start.sum() == pytest.approx(1)
        assert np.isfinite(mdp.pair_reward).all() and np.isfinite(mdp.rewards).all()


@pytest.mark.parametrize("name", FILES)
@trying(15)
@given(edits=EDITS)
def test_mangled_files(tmp_path_factory, name, edits):
    data = FILES[name]
    for share, inserted, removed in edits:
        at = int(share * len(data))
        data = data[:at] + inserted + data[at + removed :]
    (path := tmp_path_factory.getbasetemp() / name).write_bytes(data)
    if name == "policy.csv":
        with suppress(bm.BellmarkError):
            sums = read_policy(bm.load(SAVED / "dense.npz"), path).sum(axis=1)
            assert set(sums.round(9)) <= {0, 1}
    else:
        check(bm.load, path)


@briefly
@given(st.lists(st.text('a", ', max_size=8), max_size=6))
def test_cells_are_those_that_pythons_reader_finds(tmp_path_factory, lines):
    text = "\n".join(["x,y,,,,,,,,", *lines, "end"])
    (path := tmp_path_factory.getbasetemp() / "quotes.csv").write_text(text)
    with suppress(bm.BellmarkError):
        cells = read_cells(path, lambda row: len({"x", "y"} & set(row)), None)
        found = pl.DataFrame(cells.columns).fill_null("").rows()
        _, *expected = csv.reader(io.StringIO(text), skipinitialspace=True)
        assert [[cell.strip() for cell in row] for row in found] == [
            [cell.strip() for cell in (row + [""] * 10)[:10]] for row in expected
        ]


@briefly
@given(VALUES)
@example(10**400)
@example([1j] * 6)
@pytest.mark.filterwarnings("error")
def test_policies_in_memory(policy):
    with pytest.raises(bm.BellmarkError):
        pair_weights(bm.load("spine"), policy)  # none of these has its six states


@briefly
@given(st.data())
def test_settings_of_worlds(data):
    name = data.draw(st.sampled_from(sorted(set(WORLDS) - {"hospital"})))
    check(bm.load, name, **data.draw(some_of(*WORLDS[name].settings, "potential")))


@briefly
@given(st.text("SG.#x \t\n\r", max_size=20), some_of("cells", "cells.x", "cells.x.ends", "spaced"))
def test_maps(tmp_path_factory, text, keywords):
    (path := tmp_path_factory.getbasetemp() / "map.txt").write_text(text)
    check(bm.load, path, **keywords)


@briefly
@given(some_of("columns", "columns.state", "start", "terminal", "sheet", "decimal", "match_case"))
def test_settings_of_tables(keywords):
    check(bm.load, SAVED / "model.csv", **keywords)


@briefly
@given(st.dictionaries(st.sampled_from(["s", "a", "to", "p", "r", "done", "gamma"]), VALUES))
def test_cells_of_frames(cells):
    row = {"s": 0, "a": 0, "to": 0, "p": 1, "r": 1}
    check(bm.from_table, [row | {"a": 1}, row | cells])
    check(bm.from_table, [row | cells])


@briefly
@given(
    st.sampled_from([np.ones((2, 1, 2)) / 2, sparse.eye_array(2), [np.eye(2)]]),
    some_of("P", "R", "layout", "start", "terminal", "states", "actions", "reward_noise"),
)
def test_arrays(P, keywords):
    check(bm.from_arrays, **{"P": P, "R": np.ones(2)} | keywords)


@briefly
@given(
    st.just([(1, 0, 1)]) | VALUES | st.lists(st.tuples(st.just(1) | VALUES, VALUES, VALUES)),
    some_of("start", "actions", "terminal", "states", "reward_noise", "max_states"),
)
def test_functions(outcomes, keywords):
    check(bm.from_function, lambda *pair: outcomes, **{"start": 0, "actions": [0]} | keywords)

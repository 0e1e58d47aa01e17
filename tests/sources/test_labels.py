"""Labels come back from every file that Bellmark writes, and are never formulas."""

import csv
import re
import zipfile
from collections import namedtuple

import numpy as np
import pytest
from fuzzing import trying
from hypothesis import example, given
from hypothesis import strategies as st

import bellmark as bm
from bellmark.sources.policy_table import read_policy
from bellmark.sources.table_writer import write_table

TABLES = [".csv", ".tsv", ".parquet", ".xlsx"]
AWKWARD = [
    *["007", "7", "7.0", "+7", "-7", "1e3", "1,5", "NA", "NaN", "null", "#N/A", "TRUE", "true"],
    *["=1+1", "'=1+1", "+x", "@a", "-x", "-1-2", " =1", "a;=1", "a;'=1", "\t=1", "'x", "x", "(x)"],
    *[" x", "x ", " ", "X", "a\nb", "a\r\nb", "a\rb", 'a, "b"', "#", "é", "e\u0301", "\x01"],
    *["<r>x</r>", "_x0041_", "&amp;", "a", "p", "s", "state", "2026-01-02"],
]
LABELS = st.lists(
    st.sampled_from(AWKWARD) | st.text("aA01.,;|'\"=-+@# \t\r\né", min_size=1, max_size=4),
    min_size=1,
    max_size=4,
    unique=True,
)


def ring(states, actions):
    """State number n allows only action number n, so no merging of labels is ruled out."""
    R = np.where(np.eye(len(actions))[np.arange(len(states)) % len(actions)], 1.0, -np.inf)
    R[0] = 1
    P = np.repeat(np.roll(np.eye(len(states)), 1, axis=1)[:, None], len(actions), axis=1)
    return bm.from_arrays(P, R, layout="sas", states=states, actions=actions, gamma=0.5)


def outcomes(mdp):
    states, actions = np.array(mdp.states.texts(), object), np.array(mdp.actions.texts(), object)
    pairs = map(mdp.per_outcome, (states[mdp.pair_state], actions[mdp.pair_action]))
    return sorted(zip(*pairs, states[mdp.next_state], strict=True))


def check_no_formula(path):
    if path.suffix == ".xlsx":
        with zipfile.ZipFile(path) as book:
            assert not re.search(rb"<f[ >]", book.read("xl/worksheets/sheet1.xml"))
    elif path.suffix in (".csv", ".tsv"):
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = list(csv.reader(file, delimiter="," if path.suffix == ".csv" else "\t"))
        for cell in (part for row in rows for text in row for part in text.split(";")):
            assert not re.match(r"\s*[=+@-]", cell) or re.fullmatch(r"-[\d.]+(,-?[\d.]+)*", cell)


@pytest.mark.parametrize("suffix", [*TABLES, ".npz"])
@trying(6)
@given(states=LABELS, actions=LABELS)
@example(states=AWKWARD, actions=AWKWARD)
@example(states=["A", "a"], actions=["Go", "go"])
@example(states=["s"], actions=["b", "a", "p", "s", "c"])
def test_labels_come_back_as_the_same_text(tmp_path_factory, suffix, states, actions):
    mdp, path = ring(states, actions), tmp_path_factory.getbasetemp() / f"labels{suffix}"
    mdp.save(path)
    check_no_formula(path)
    assert outcomes(bm.load(path)) == outcomes(mdp)
    if suffix in TABLES:
        solution = bm.solve(mdp)
        write_table(solution.table(), path)
        check_no_formula(path)
        assert np.array_equal(read_policy(mdp, path), np.eye(len(actions))[solution.policy])


@pytest.mark.parametrize("suffix", TABLES)
def test_numbers_as_labels_keep_every_digit(tmp_path, suffix):
    mdp = ring([0.3, 0.1 + 0.2, 1e-12, 2.0], [2**60, 2**60 + 1, -1, 0])
    solution = bm.solve(mdp)
    write_table(solution.table(), path := tmp_path / f"policy{suffix}")
    assert read_policy(mdp, path).argmax(axis=1).tolist() == solution.policy.tolist()


@pytest.mark.parametrize(
    "fields", ["piece next_piece", "source target", "state hour", "max_steps cost", "S R", "x X"]
)
def test_fields_may_be_named_like_other_columns(tmp_path, fields):
    State = namedtuple("State", fields)
    mdp = bm.from_function(
        lambda state, action: [(1, State(state[1], (state[0] + action) % 2), sum(state))],
        start=State(0, 0),
        actions=[0, 1],
        max_steps=7,
    )
    mdp.save(path := tmp_path / "table.csv")
    assert outcomes(bm.load(path)) == outcomes(mdp)
    solution = bm.solve(mdp)
    assert read_policy(mdp, solution.table()).argmax(axis=1).tolist() == solution.policy.tolist()


def test_the_one_label_that_numpy_would_change_is_refused(tmp_path):
    with pytest.raises(bm.BellmarkError, match="ends in NUL"):
        ring(["a\0", "b"], ["go"]).save(tmp_path / "model.npz")


def test_only_text_beyond_ascii_gets_the_mark_that_excel_needs(tmp_path):
    for label, first in [("cafe", b"sta"), ("café", b"\xef\xbb\xbf")]:
        ring([label], ["go"]).save(path := tmp_path / "table.csv")
        assert path.read_bytes()[:3] == first

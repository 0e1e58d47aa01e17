import signal
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pytest

import bellmark as bm
from bellmark.sources.policy_table import read_policy
from bellmark.sources.table_writer import write_table

TABLES = [".csv", ".tsv", ".parquet", ".xlsx"]


@pytest.mark.parametrize("suffix", [*TABLES, ".npz"])
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("classic", {}),
        ("cliff", {"horizon": 9}),
        ("gambler", {"target": 12}),
        ("blackjack", {}),
        ("bandit", {}),
        ("maximization-bias", {}),
        ("garnet", {"states": 9}),
        ("gym:CliffWalking-v1", {}),
    ],
)
def test_an_export_loads_again_as_the_same_problem(tmp_path, name, settings, suffix):
    mdp = bm.load(name, **settings)
    mdp.save(path := tmp_path / f"model{suffix}")
    again = bm.load(path)
    assert bm.solve(again).start_value == pytest.approx(bm.solve(mdp).start_value, abs=2e-6)
    for field in ("gamma", "horizon", "reward_spread", "n_pairs"):
        assert getattr(again, field) == getattr(mdp, field)
    assert np.array_equal(again.reward_noise, mdp.reward_noise)
    assert again.states.texts()[: mdp.n_states] == mdp.states.texts()
    assert (
        again.goal is None
        if mdp.goal is None
        else again.goal[: mdp.n_states].tolist() == mdp.goal.tolist()
    )


def test_exports_in_memory_and_sparse_files(tmp_path):
    mdp = bm.load("garnet", states=1000)
    mdp.save(tmp_path / "model.npz")
    for again in (
        bm.from_table(mdp.to_table()),
        bm.from_arrays(**mdp.to_arrays()),
        bm.from_arrays(**mdp.to_arrays(dense=True)),
        bm.load(tmp_path / "model.npz"),
    ):
        assert np.array_equal(again.next_state, mdp.next_state)
        assert np.array_equal(again.probability, mdp.probability)
        assert np.array_equal(again.pair_reward, mdp.pair_reward)


def test_labels_are_never_formulas(tmp_path):
    frame = pl.DataFrame(
        {"=name": ["=1+1", "-2+3", "{=1}", "-1"], "value": [-1.0, -np.inf, None, np.nan]}
    )
    write_table(frame, tmp_path / "a.csv")
    assert (
        tmp_path / "a.csv"
    ).read_text() == "'=name,value\n'=1+1,-1.0\n'-2+3,-inf\n{=1},\n-1,NaN\n"
    write_table(frame, tmp_path / "a.xlsx")
    with zipfile.ZipFile(tmp_path / "a.xlsx") as book:
        sheet = book.read("xl/worksheets/sheet1.xml")
    assert b"=1+1" in sheet
    assert b"<f" not in sheet


def test_a_failed_write_keeps_the_old_file(tmp_path):
    (path := tmp_path / "a.xlsx").write_text("old")
    with pytest.raises(bm.BellmarkError, match="A cell holds"):
        write_table(pl.DataFrame({"state": ["x" * 40_000]}), path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
    for bad in (tmp_path / "nowhere" / "a.csv", tmp_path / "a.doc", path / "a.csv"):
        with pytest.raises(bm.BellmarkError, match="Cannot write"):
            bm.load("spine").save(bad)


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("suffix", [*TABLES, ".npz"])
def test_a_full_disk_keeps_the_old_file(tmp_path, suffix):
    resource = pytest.importorskip("resource")
    mdp, limits = bm.load("garnet", states=30), resource.getrlimit(resource.RLIMIT_FSIZE)
    (path := tmp_path / f"model{suffix}").write_text("old")
    resource.setrlimit(resource.RLIMIT_FSIZE, (3000, limits[1]))
    try:
        with pytest.raises(bm.BellmarkError, match=f"Cannot write .*model{suffix}: .*too large"):
            mdp.save(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("suffix", [*TABLES, ".npz"])
def test_ctrl_c_keeps_the_old_file(tmp_path, monkeypatch, suffix):
    (path := tmp_path / f"model{suffix}").write_text("old")
    mdp = bm.load("spine")
    monkeypatch.setattr("os.fsync", lambda file: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        mdp.save(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("settings", [{}, {"horizon": 5}])
@pytest.mark.parametrize(
    "name", ["classic", "blackjack", "inventory", "gym:FrozenLake-v1", "river-swim"]
)
def test_a_written_policy_earns_the_optimum(tmp_path, name, settings):
    mdp = bm.load(name, **settings)
    solution = bm.solve(mdp)
    write_table(solution.table(), path := tmp_path / "policy.csv")
    for table in (path, pd.read_csv(path)):
        assert bm.evaluate(mdp, table).start_value == pytest.approx(solution.start_value, abs=2e-6)


@pytest.fixture
def read(tmp_path):
    def read(text, name="spine", **settings):
        (path := tmp_path / "policy.csv").write_text(text)
        return read_policy(bm.load(name, **settings), path)

    return read


@pytest.mark.parametrize(
    "text",
    [
        "row,column,action,probability,note\n0,1,down,0.25,x\n0,1,right,0.75,\n0,2,,,",
        "My policy\nState;Action;P\n(0, 1);DOWN;1/4\n0,1;Right ;0,75\n0,2;up;1",
        "column,row,action,probability\n1.0,0.0,1,25%\n1.0,0.0,3,75%",
    ],
)
def test_a_policy_as_people_type_it(read, text):
    expected = np.zeros((6, 4))
    expected[1] = 0, 0.25, 0, 0.75
    assert np.array_equal(read(text), expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("state,action\n1,1\n1,1", "row 3: state '1' has more than one row"),
        ("state,action\n50,50\n1,2", "row 3: state '1' does not allow the action '2'"),
        ("state,action\n1,1\n101,1", "row 3: There is no state '101'"),
        ("state,action\n50,0", "row 2: There is no action '0'"),
        ("state,action,probability\n2,1,0.5\n2,2,0.3", "row 3: state '2': .* sum to 0.8"),
        ("state,action,probability\n2,1,1.5\n2,2,-0.5", "row 3: .*-0.5"),
        ("step,state,action\n0,1,1", ".*horizon"),
        ("capital,action\n1,1", ".*must name each state"),
    ],
)
def test_bad_policies(read, text, message):
    with pytest.raises(bm.BellmarkError, match=f"policy.csv: {message}"):
        read(text, "gambler")

"""Writing logs, and reading them as people keep them."""

import json
import re
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import bellmark as bm
from bellmark.sources.log_reader import read_log

FLAGS = "episode,state,action,reward,next_state,terminated,truncated\n"


@pytest.fixture(scope="module")
def log():
    return bm.simulate(bm.load("classic", max_steps=30), episodes=300, seed=1)


@pytest.fixture
def file(tmp_path):
    def write(text):
        (tmp_path / "log.csv").write_text(text)
        return tmp_path / "log.csv"

    return write


def steps(log):
    """What a log says, in its labels, whatever the order of its episodes."""
    name = log.states.text
    rows = [
        f"{name(state)} {log.actions.text(action)} {reward:g} {'end' if ends else name(after)}"
        for state, action, reward, after, ends in zip(
            log.state, log.action, log.reward, log.next_state, log.terminated, strict=True
        )
    ]
    return sorted(rows[begin:end] for begin, end in pairwise(log.first))


def test_simulated_returns_are_the_exact_ones():
    mdp = bm.load("classic", gamma=0.9, max_steps=1000)
    policy = np.tile([0.4, 0.1, 0.1, 0.4], (mdp.n_states, 1))
    rows = bm.simulate(mdp, policy, episodes=20_000)
    discounted = pl.col("reward") * pl.col("gamma") ** pl.col("step")
    returns = rows.group_by("episode").agg(discounted.sum())["reward"]
    assert len(returns) == 20_000
    error = returns.std() / len(returns) ** 0.5
    assert returns.mean() == pytest.approx(bm.evaluate(mdp, policy).start_value, abs=4 * error)
    by_action = rows.group_by("action").agg(pl.len() / len(rows), pl.col("probability").mean())
    assert by_action["len"].to_numpy() == pytest.approx(by_action["probability"], abs=0.005)


def test_a_longer_simulation_begins_as_a_shorter_one(log):
    mdp = bm.load("classic", max_steps=30)
    assert bm.simulate(mdp, episodes=3000, seed=1).head(len(log)).equals(log)
    assert not bm.simulate(mdp, episodes=300, seed=2).equals(log)
    assert log["truncated"].equals((log["step"] == 29) & ~log["terminated"])


def test_a_deadline_ends_episodes_and_is_part_of_the_state():
    mdp = bm.load("classic", horizon=6)
    rows = bm.simulate(mdp, episodes=30_000)
    assert rows["step"].max() == 5 and not rows["truncated"].any()
    result = bm.offline(rows)
    assert result.table().columns == ["step", "row", "column", "action", "probability"]
    assert result.plug_in_return == pytest.approx(bm.solve(mdp).start_value, abs=0.1)


def test_an_oversized_simulation_is_refused():
    with pytest.raises(bm.BellmarkError, match="fewer episodes"):
        bm.simulate(bm.load("classic"), episodes=10**7)


def test_shuffled_rows_are_put_in_order_by_step_or_time(log):
    shuffled = log.sample(fraction=1, shuffle=True, seed=0)
    moment = pl.datetime(2024, 1, 30) + pl.duration(hours=pl.col("step") ** 2)
    timed = shuffled.with_columns(timestamp=moment).drop("step")
    for rows in shuffled, timed, timed.cast({"timestamp": pl.String}):
        assert steps(read_log(rows)) == steps(read_log(log))
    with pytest.raises(bm.BellmarkError, match="add a step column"):
        read_log(shuffled.drop("step"))


@pytest.mark.parametrize(
    "times",
    [
        ("2024-01-31", "2024-01-31 09:30", "2024-02-01T08:00:00.5"),
        ("2024-01-31T23:00+05:00", "2024-01-31T19:00Z", "2024-01-31T15:00-08:00"),
        ("31/01/2024", "1/2/2024 9:30", "01/02/2024 10:00:01"),
        ("1/31/2024 11:00 AM", "1/31/2024 1:00 PM", "2/1/2024"),
        ("05.01.2024", "06.01.2024", "07.01.2024"),  # the same order, read either way
        ("31 Dec 2023", "1-Feb-2024", "3 March 2024"),
        ("Dec 31, 2023", "Feb 1, 2024, 9:30", "March 3, 2024"),
        ("2023-12", "2024-02", "2024-10"),
        ("9:30", "10:15", "13:00:05"),
        ("999", "1000", "1,000.5"),
        ("999,5", "1000,10", "1000,9"),
    ],
)
def test_times_as_people_write_them(file, times):
    rows = [f'1,"{times[at]}",s{at},x,0,{at == 2}\n' for at in (1, 2, 0)]
    log = read_log(file("episode,date,state,action,reward,done\n" + "".join(rows)))
    assert steps(log) == [["s0 x 0 s1", "s1 x 0 s2", "s2 x 0 end"]]


def test_whole_numbers_that_pandas_wrote_with_a_point(file):
    import pandas as pd

    path = file(FLAGS + "1,3,x,0,4.0,0,0\n1,4,x,1,,1,0\n")
    assert steps(read_log(path)) == steps(read_log(pd.read_csv(path))) == [["3 x 0 4", "4 x 1 end"]]


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_odd_labels_come_back_from_the_log_the_policy_and_the_model(command, suffix):
    odd = ["007", "NA", "1e3", "=1+1"]
    P = np.random.default_rng(0).dirichlet(np.ones(4), (4, 4))
    mdp = bm.from_arrays(P, np.eye(4), layout="sas", states=odd, actions=odd, gamma=0.5)
    mdp.save("world.npz")
    command(f"evaluate world.npz --max-steps 10 --log log.{suffix} --episodes 100")
    command(f"offline log.{suffix} --out policy.{suffix} --model model.{suffix}")
    assert sorted(bm.offline(f"log.{suffix}").policy.rows()) == [(x, x, 1) for x in sorted(odd)]
    assert bm.evaluate(mdp, f"policy.{suffix}").start_value == pytest.approx(2)
    assert sorted(bm.load(f"model.{suffix}").states.texts()) == sorted(odd)
    for path in Path().glob("*.csv"):
        assert not re.search("(^|,)=", path.read_text(), re.MULTILINE)


def test_other_forms_of_the_same_log(log, tmp_path):
    import pandas as pd

    log.write_parquet(tmp_path / "log.parquet")
    blank = pl.when(~pl.col("terminated")).then(pl.col("next_row", "next_column"))
    forms = [
        tmp_path / "log.parquet",
        pd.DataFrame(log.to_dict(as_series=False)),
        log.drop("episode"),
        log.drop("truncated"),
        log.drop("terminated"),
        log.with_columns(blank),
        log.with_columns(next_action=pl.col("action").shift(-1)),
        log.rename({"episode": "Trajectory ID", "terminated": "done", "reward": "r"}),
    ]
    for form in forms:
        assert steps(read_log(form)) == steps(read_log(log))


def test_no_step_is_invented_between_episodes(file):
    result = bm.offline(file(FLAGS + "1,A,x,0,B,no,yes\n2,B,x,1,,yes,no\n"), gamma=0.9)
    values = bm.solve(result.model).table()
    assert dict(values.select("state", "value").rows()) == pytest.approx({"A": 0.9, "B": 1})
    assert result.plug_in_return == pytest.approx(0.95)
    assert (result.verdict, result.gain.low) == ("inconclusive", None)


def test_last_rows_must_be_explained(file):
    path = file("episode,state,action,reward,next_state\n1,A,x,1,A\n2,A,x,1,A\n")
    with pytest.raises(bm.BellmarkError, match="--last-row"):
        bm.offline(path)
    for last_row, value in ("terminated", 1), ("truncated", 10):
        assert bm.offline(path, gamma=0.9, last_row=last_row).plug_in_return == pytest.approx(value)
    with pytest.raises(bm.BellmarkError, match="gamma below 1"):
        bm.offline(path, gamma=1, last_row="truncated")


def test_cut_offs_with_no_next_state_do_not_make_endings_commoner():
    P, R = np.array([[[0.8, 0.2]], [[0, 1.0]]]), np.array([[1.0], [0]])
    mdp = bm.from_arrays(P, R, layout="sas", gamma=1, max_steps=2)
    result = bm.offline(bm.simulate(mdp, episodes=5000).drop("next_state"))
    assert result.logged_return.mean == pytest.approx(5, abs=0.5)  # keeping them all gives 3.2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (FLAGS + "1,A,x,0,B,0,0\n1,C,x,1,D,1,0\n", r"row 2: the next state is 'B'.*row 3.*'C'"),
        (FLAGS + "1,A,x,0,B,1,0\n1,B,x,1,D,1,0\n", "row 2: the episode is terminated here"),
        (FLAGS + "1,A,x,,B,1,0\n", "row 2: 'reward' is empty"),
        (FLAGS + "1,A,x,0,B,1,0\n2,A,X,0,B,1,0\n", "'x' and 'X' one action or two"),
        ("episode,step,state,action,reward,done\n1,0,A,x,0,0\n1,0,B,x,0,1\n", "row 3: .* step 0"),
        ("episode,step,s,a,r,done\n1,0,A,x,0,0\n1,1,B,x,0,0\n1,3,A,x,0,1\n", "row 4: .* jumps"),
        ("episode,time,s,a,r,done\n1,01/02/24,A,x,0,1\n", "row 2: .*2024-01-31"),
        ("ep,t,s,a,r,done\n1,1/2/2024,A,x,0,0\n1,2/1/2024,A,x,0,0\n", "day or the month first"),
        ("ep,t,s,a,r,done\n1,2024-01-31,A,x,0,0\n1,soon,A,x,0,1\n", "row 3: the time 'soon'"),
        ("action,reward\nx,1\ny,2\nTotal,3\n", "row 4: this is a total"),
        ("action,reward,probability\nx,1,0.5\ny,0,0\n", "row 3: the probability"),
        ("action,reward,gamma\nx,1,0.5\ny,0,0.9\n", "row 3: gamma"),
        ("state,action,reward\nA,x,1\n", "--one-step"),
        ("who,level,action,reward,done\nA,1,x,1,0\nA,2,x,1,1\n", "columns.episode=NAME"),
        ("episode,action,reward,done\n1,x,1,0\n1,x,1,1\n", "no column 'state'"),
        ("episode,state,action,reward,truncated\n1,A,x,1,1\n", "No row shows where"),
        ("action,reward\n", "no rows"),
    ],
)
def test_faults_are_named(file, text, message):
    with pytest.raises(bm.BellmarkError, match=message):
        bm.offline(file(text))


def test_every_missing_role_is_named_at_once_and_a_bandit_reading_is_announced(file):
    path = file("who,mood,offer,paid\n" + "1,glad,x,1\n1,sad,y,0\n")
    with pytest.raises(bm.BellmarkError, match=r"episode=NAME .*state=NAME .*reward=NAME"):
        bm.offline(path)
    report = " ".join(repr(bm.offline(path, columns={"action": "offer", "reward": "paid"})).split())
    assert "no role: who, mood" in report and "its own row's reward alone" in report


def test_history_stays_within_an_episode(file):
    path = file(FLAGS + "1,A,x,0,B,0,0\n1,B,y,0,C,0,1\n2,C,x,1,A,1,0\n")
    assert steps(read_log(path, history=1)) == [
        ["A,none,none x 0 B,A,x", "B,A,x y 0 C,B,y"],
        ["C,none,none x 1 end"],
    ]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(6))
def test_any_small_log_gives_a_report_or_a_message(seed):
    rng, answered = np.random.default_rng(seed), 0
    for _ in range(12):
        rows = rng.choice([1, 2, 3, 8, 40, 200])
        log = {
            "episode": np.cumsum(rng.random(rows) < rng.choice([0, 0.2, 0.6, 1])),
            "state": rng.integers(rng.choice([1, 3, 30]), size=rows),
            "action": rng.integers(rng.choice([1, 3]), size=rows),
            "reward": rng.choice([0, 1, -1, 1e9][: rng.integers(1, 5)], rows),
        }
        last = np.append(np.diff(log["episode"]) > 0, True)
        log["terminated"] = last & (rng.random(rows) < rng.choice([0, 0.2, 1]))
        if rng.random() < 0.5:
            log["next_state"] = np.where(
                last, rng.integers(3, size=rows), np.roll(log["state"], -1)
            )
        if rng.random() < 0.5:
            log["probability"] = rng.choice([1, 0.3, 1e-9], rows)
        choices = [{"policy": "random"}, {"policy": [0, 1, 0]}, {"history": 2}, {"fold": "step"}]
        choices += [{"method": method} for method in ("safe", "pessimistic", "plug-in")]
        with suppress(bm.BellmarkError):
            result = bm.offline(log, gamma=rng.choice([0, 0.9, 1]), **rng.choice(choices))
            json.dumps(result.to_dict(), allow_nan=False)
            assert "unrecorded" in repr(result) and result.model.n_states and len(result.table())
            answered += 1
    assert answered

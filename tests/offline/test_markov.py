"""The Markov test names what is missing, and its remedy works."""

import numpy as np
import polars as pl
import pytest

import bellmark as bm
from bellmark.hindsight.markov import markov_test
from bellmark.sources.log_reader import read_log


def log_paying(reward, episodes=600, length=6):
    """States and actions are coin tosses. `reward` is an expression of them, and of `mood`."""
    rng = np.random.default_rng(0)
    rows = episodes * length
    frame = pl.DataFrame(
        {
            "episode": np.arange(rows) // length,
            "step": np.arange(rows) % length,
            "state": rng.integers(2, size=rows),
            "action": rng.integers(2, size=rows),
            "mood": rng.integers(2, size=episodes).repeat(length),
            "noise": rng.normal(size=rows),
        }
    )
    last = pl.col("step") == length - 1
    paid = reward.fill_null(0).cast(float)
    return frame.with_columns(reward=paid, truncated=last, terminated=False)


@pytest.mark.parametrize(
    ("reward", "clue", "option", "mend"),
    [
        (pl.col("state").shift().over("episode"), "previous_state", "--history 1", {"history": 1}),
        (
            pl.col("action").shift().over("episode"),
            "previous_action",
            "--history 1",
            {"history": 1},
        ),
        (pl.col("step") > 2, "step", "--fold step", {"fold": "step"}),
        (pl.col("mood"), "mood", "--fold mood", {"fold": "mood"}),
    ],
)
def test_it_names_what_to_fold_in(reward, clue, option, mend):
    log = log_paying(reward)
    result = bm.offline(log)
    assert (result.markov.clues[0].name, result.markov.clues[0].predicts) == (clue, "reward")
    assert option in next(each.remedy for each in result.findings if each.code == "not-markov")
    assert (result.verdict, result.withheld) == ("inconclusive", "not-markov")
    assert bm.offline(log, **mend).markov.verdict == "not-rejected"


def test_a_column_known_only_afterwards_can_be_ignored():
    log = log_paying(pl.col("noise") > 0)
    assert bm.offline(log).markov.clues[0].name == "noise"
    assert bm.offline(log, ignore="noise").markov.verdict == "not-rejected"


def test_few_rows_are_too_little_data():
    assert bm.offline(log_paying(pl.col("mood"), episodes=5)).markov.verdict == "too-little-data"


def test_it_is_calibrated_on_sparse_counts_with_sticky_states():
    rng = np.random.default_rng(0)
    P = 0.3 * rng.dirichlet(np.full(150, 0.02), (150, 3)) + 0.7 * np.eye(150)[:, None]
    mdp = bm.from_arrays(P, rng.random((150, 3)), max_steps=12)
    logs = (bm.simulate(mdp, episodes=200, seed=seed) for seed in range(60))
    tests = [markov_test(read_log(log.with_columns(ward=pl.col("episode") % 7)), 0) for log in logs]
    assert sum(test.verdict == "rejected" for test in tests) <= 7
    assert 0.35 < np.mean([test.p_value for test in tests]) < 0.7

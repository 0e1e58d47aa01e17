"""Whatever `run`, an experiment file or `compare` is given, it answers or says what is wrong."""

import inspect
import json
import math
from contextlib import suppress

import numpy as np
import pytest
import tomli_w
from fuzzing import trying
from hypothesis import given
from hypothesis import strategies as st
from limits import assert_refused_under_a_memory_cap

import bellmark as bm
from bellmark.experiments.experiment_file import KEYS, is_experiment, read_experiment

QUICK = trying(60)
SPINE = bm.load("spine")

WORDS = ["spine", "trap,spine", "sarsa", "random", "0.1,0.5", "linear:1:0", "0,0", "a.csv", "1e3"]
SCALARS = st.one_of(
    st.integers(-1, 4),
    st.sampled_from([*WORDS, 0.5, 1e300, 2**63 - 1, math.inf, math.nan, True, False, "", "\0"]),
    st.text(st.characters(exclude_categories=["Cs"], exclude_characters="/\\~"), max_size=5),
)
NAMES = st.sampled_from([*KEYS, "slip", "n", "potential", "transitions", "cells.G.reward", "Seeds"])
VALUES = st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=3)
)
OF_A_RUN = sorted(inspect.signature(bm.run).parameters.keys() - {"out", "cluster", "advise"})
CELLS = ["learner", "score", "seed", "problem", "a", "b", "1", "2.5", "-3", "1e200", "", "NaN", '"']


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("any")


def assert_shows(result):
    assert str(result) and json.dumps(result.to_dict(), allow_nan=False)


@QUICK
@given(st.dictionaries(NAMES, VALUES, max_size=3), st.binary(max_size=2), st.integers(0, 400))
def test_any_experiment_file(folder, stated, damage, at):
    text = tomli_w.dumps({"problem": "spine"} | stated).encode()
    (file := folder / "study.toml").write_bytes(text[:at] + damage * (at < len(text)) + text[at:])
    is_experiment(str(file))
    with suppress(bm.BellmarkError):
        problems, learners, keywords = read_experiment(file, False, {})
        assert problems and learners and keywords.keys() <= set(KEYS)


@QUICK
@given(st.dictionaries(st.sampled_from(OF_A_RUN), VALUES | st.none(), max_size=2))
def test_any_settings_of_a_run(keywords):
    budget = {} if keywords.get("episodes") is not None else {"steps": 20}
    with suppress(bm.BellmarkError):
        assert_shows(bm.run(**{"problem": SPINE, "seeds": 2} | budget | keywords))


@QUICK
@given(st.lists(st.lists(st.sampled_from(CELLS), min_size=1, max_size=4), max_size=5))
def test_any_table_of_scores(folder, rows):
    (file := folder / "scores.csv").write_text("\n".join(map(",".join, rows)))
    with suppress(bm.BellmarkError):
        assert_shows(bm.compare(file))


NUMBERS = st.floats() | st.integers(-3, 3)
SCORES = st.lists(NUMBERS, max_size=4) | st.lists(st.tuples(NUMBERS, NUMBERS), max_size=4)


@QUICK
@given(
    st.lists(SCORES | VALUES.filter(lambda value: not isinstance(value, str)), max_size=3),
    st.none() | NUMBERS,
    st.none() | NUMBERS,
)
def test_any_scores(scores, low, high):
    with suppress(bm.BellmarkError):
        assert_shows(bm.compare(*scores, low=low, high=high))


def test_oversized_experiments_are_refused_at_once(tmp_path):
    (file := tmp_path / "study.toml").write_text(
        'problem = "spine"\n' + f"[[arms]]\nalpha = {np.linspace(0.1, 1, 5_001).tolist()}\n" * 2
    )
    setup = "spine, many = bm.load('spine'), bm.sweep(alpha=np.linspace(0.1, 1, 2000))"
    cases = {
        "bm.sweep(alpha=range(10**12))": "over 10,000 values",
        "bm.sweep(alpha=[0.1] * 9000, epsilon=[0.1] * 9000)": "81,000,000 arms",
        "bm.run(spine, ['sarsa,' * 5000 + 'sarsa'] * 5000)": "the limit is 10,000",
        "bm.run([spine] * 100, many)": "200,000 arms",
        f"bm.run_file({str(file)!r})": "the limit is 10,000",
        "bm.sweep_problems('spine', max_steps=range(1, 10**12))": "over 1,000 problems",
        "bm.sweep_problems('garnet', states=50_000, seed=range(900))": "GiB",
        "bm.run(spine, seeds=10**9)": "1,000,000",
        "bm.run(spine, many, seeds=10**6)": "Use fewer seeds",
        "bm.run(spine, seeds=10**6, checkpoints=10_000)": "GiB",
        "bm.run(spine, checkpoints=10**9)": "10,000",
        "bm.run(spine, steps=10**15)": "steps must be",
        "bm.run(bm.load('bandit', arms=10_000), seeds=10**6)": "GiB",
        "bm.run(bm.load('spine', horizon=10**5), many)": "GiB",
        "bm.predict(bm.load('garnet', states=5000), 'random', seeds=10**6)": "GiB",
        "bm.trace(spine, first=10**9)": "2,000,000",
        "bm.compare(np.ones((10**5, 2)).tolist())": "10,000",
    }
    assert_refused_under_a_memory_cap(cases, setup)

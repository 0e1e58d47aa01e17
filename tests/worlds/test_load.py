import pytest

import bellmark as bm
from bellmark.worlds.load import names_code


def test_dotted_and_nested_settings_are_the_same():
    for settings in ({"cells.t.reward": 8}, {"cells": {"t": {"reward": 8}}}):
        mdp = bm.load("jackpot", **settings)
        assert bm.solve(mdp).start_value == pytest.approx(6.6)
        assert (mdp.name, mdp.settings) == ("jackpot", {"cells.t.reward": 8})


def test_the_floor_can_be_named_in_a_dotted_key():
    assert bm.solve(bm.load("cliff", **{"cells...reward": -2})).start_value == pytest.approx(-25)


def test_a_model_takes_another_question_and_is_not_changed():
    mdp = bm.load("garnet")
    again = bm.load(mdp, gamma=0.5, goal=["3", "4"], horizon=None)
    assert (again.gamma, again.goal.sum(), again.horizon, again.defaults) == (
        0.5,
        2,
        None,
        {"start", "max_steps"},
    )
    assert again.max_steps < mdp.max_steps
    assert (mdp.gamma, mdp.goal) == (0.99, None)
    assert bm.load(mdp) is mdp


def test_an_episode_runs_to_its_horizon_by_default():
    assert bm.load("garnet", horizon=5000).max_steps == 5000


@pytest.mark.parametrize(
    ("problem", "settings", "message"),
    [
        ("jackpto", {}, "Did you mean 'jackpot'"),
        ("Taxi-v4", {}, "gym:Taxi-v4"),
        ("missing.toml", {}, "Cannot read missing.toml"),
        ("missing.py:build", {}, "Cannot read missing.py"),
        ("model.xls", {}, "cannot read a .xls"),
        (5, {}, "not int"),
        ("jackpot", {"slipp": 0.1}, "Did you mean 'slip'"),
        ("jackpot", {"start": ["0,1"]}, "Unknown setting 'start'"),
        ("jackpot", {"cells.T.reward": 1}, "no such cell"),
        ("jackpot", {"cells.t": "wall", "cells.t.reward": 1}, "conflicts"),
        ("jackpot", {"cells": 3}, "cells must map"),
        ("jackpot", {"gamma": "high"}, "gamma must be"),
        ("jackpot", {"max_steps": 0}, "max_steps must be"),
        ("hospital", {"arrivals_scale": 1}, "Did you mean 'arrival_scale'"),
        ("garnet", {"states": 10**9}, "limit"),
    ],
)
def test_bad_problems(problem, settings, message):
    with pytest.raises(bm.BellmarkError, match=message):
        bm.load(problem, **settings)


def test_names_that_run_code():
    assert all(map(names_code, ["ward.py:build", r"C:\ward.PY:build", "gym:module:Env-v0"]))
    assert not any(map(names_code, ["jackpot", "gym:Taxi-v4", "ward.py.csv"]))

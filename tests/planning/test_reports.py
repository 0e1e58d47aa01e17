"""What the reports of `solve` and `evaluate` show of the states."""

import numpy as np
import pytest
from small_models import model

import bellmark as bm


def rows_after(result, header):
    lines = [line.split() for line in str(result).splitlines()]
    return lines[lines.index(header.split()) + 1 :]


def test_a_shared_gain_gives_way_to_relative_values():
    solution = bm.solve(model("a x b 1 1; b x a 1 0"), criterion="average")
    a, b = rows_after(solution, "state relative value optimal actions")
    assert float(a[1]) - float(b[1]) == pytest.approx(0.5)


def test_gains_that_differ_are_listed():
    solution = bm.solve(model("a x a 1 1; b x b 1 2"), criterion="average")
    rows = rows_after(solution, "state reward per step relative value optimal actions")
    assert [float(row[1]) for row in rows] == [1, 2]


def test_a_long_table_shows_the_start_and_both_ends_and_each_actions_share():
    reward = np.column_stack([np.arange(100.0), np.full(100, 24.5)])
    mdp = bm.from_arrays([np.eye(100)] * 2, reward, gamma=0.5, start=42, actions=["go", "rest"])
    solution = bm.solve(mdp)
    rows = rows_after(solution, "state value optimal actions")
    assert [rows[0], rows[1], rows[14]] == [
        ["42", "84", "go"],
        ["0", "49", "rest"],
        ["99", "198", "go"],
    ]
    assert "go (75%), rest (25%)" in str(solution)


def test_a_worst_case_says_that_it_is_one():
    report = str(bm.evaluate(bm.load("classic"), "random", robust=0.2))
    assert "policy's worst-case return" in report
    assert "with the rows as stated" in report

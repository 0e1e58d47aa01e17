import enum
import gc
import itertools
from dataclasses import dataclass
from typing import NamedTuple

import pytest

import bellmark as bm


class Shop(NamedTuple):
    stock: int
    day: int


def sell(shop, action):
    yield 0.5, Shop(max(shop.stock - 1, 0), (shop.day + 1) % 2), min(shop.stock, 1)
    yield 0.5, Shop(shop.stock, (shop.day + 1) % 2), 0


def test_states_are_found_by_search_and_have_fields():
    mdp = bm.from_function(sell, start=Shop(2, 0), actions=["wait"], gamma=0.5)
    assert [mdp.states[state] for state in range(6)] == [
        Shop(s, d) for s in range(3) for d in range(2)
    ]
    solution = bm.solve(mdp)
    assert solution.start_value == pytest.approx(2 / 3 + 2 / 9, abs=1e-6)
    assert solution.table().columns[:2] == ["stock", "day"]
    assert mdp.states.index("2, 0") == mdp.states.index(Shop(2, 0)) == mdp.start.argmax()


def test_dataclasses_enums_and_a_plain_ending():
    class Mode(enum.Enum):
        ON = 1
        OFF = 2

    @dataclass(frozen=True)
    class Lamp:
        mode: Mode
        value: int

    def step(lamp, mode):
        yield 1, "END" if lamp.value else Lamp(mode, 1), lamp.mode is Mode.ON

    mdp = bm.from_function(step, start=Lamp(Mode.OFF, 0), actions=Mode, terminal="END", gamma=1)
    assert list(mdp.states.columns) == ["mode", "state_value"]
    assert mdp.states.texts() == ["OFF,0", "ON,1", "OFF,1", "END,END"]
    solution = bm.solve(mdp)
    assert mdp.actions[solution.policy[0]] is Mode.ON
    assert bm.evaluate(mdp, solution.table()).start_value == pytest.approx(1)


def test_actions_may_depend_on_the_state():
    mdp = bm.from_function(
        lambda n, take: [(1, n - take, take**2)],
        start=3,
        actions=lambda n: range(n, 0, -1),
        gamma=1,
    )
    assert mdp.actions.texts() == ["1", "2", "3"]
    assert mdp.allowed.sum(axis=1).tolist() == [0, 1, 2, 3]
    assert bm.solve(mdp).values == pytest.approx([0, 1, 4, 9])


def test_the_search_stops_at_endings_and_skips_impossible_outcomes():
    def step(n, action):
        assert n in (0, 1)
        yield 0, -1, 0
        yield 0.5, 1, 1, n == 0  # entered both as an ending and not
        yield 0.25, 1, 0
        yield 0.25, n + 5, 4, True

    mdp = bm.from_function(step, start=0, actions=["go"], gamma=1)
    assert mdp.states.texts() == ["0", "1", "5", "6"]
    assert bm.solve(mdp).values == pytest.approx([3, 6, 0, 0], abs=1e-6)


def test_starts_and_goals():
    def step(cell, action):
        yield 1, (cell[0] + 1, "x"), -1

    def build(start):
        done = {"terminal": lambda cell: cell[0] == 3, "goal": (3, "x")}
        return bm.from_function(step, start=start, actions=["go"], gamma=1, **done)

    starts = [(0, "x"), [(0, "x"), (2, "x")], {(0, "x"): 0.25, (2, "x"): 0.75}]
    assert [bm.solve(build(start)).start_value for start in starts] == pytest.approx([-3, -2, -1.5])
    assert build((0, "x")).goal.tolist() == [False, False, False, True]


def test_a_search_of_many_batches():
    mdp = bm.from_function(lambda n, a: [(1, n + 1, 1, n == 29_999)], start=0, actions=[0], gamma=1)
    assert bm.solve(mdp).start_value == pytest.approx(30_000)


@pytest.mark.parametrize("limit", ["max_states", "max_transitions"])
def test_a_runaway_search_names_the_growing_field(limit):
    def step(shop, action):
        yield from ((0.2, Shop(stock, shop.day + 1), 0) for stock in range(5))

    with pytest.raises(bm.BellmarkError, match=f"1,000 .* 'day' keeps growing.*{limit}"):
        bm.from_function(step, start=Shop(0, 0), actions=["wait"], **{limit: 1000})
    assert gc.isenabled()


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (lambda s, a: (1, s, 0), "must yield"),
        (lambda s, a: None, "must yield"),
        (lambda s, a: [(1, s)], "must yield"),
        (lambda s, a: [("1", s, 0)], "must yield"),
        (lambda s, a: [(1, s, None)], "must yield"),
        (lambda s, a: [], "no outcome"),
        (lambda s, a: [(1, [s], 0)], "unhashable.*Use tuples"),
        (lambda s, a: [(0.5, s, 0)], "sum to 0.5"),
        (lambda s, a: [(1, s, float("inf"))], "reward inf"),
        (lambda s, a: [(1, s, 1 / s)], r"ZeroDivisionError.*line \d+ of test_function.py"),
        (lambda s, a: itertools.repeat((0.5, s, 0)), "more than 1,000,000 outcomes"),
    ],
)
def test_faults_name_the_state_and_action(step, message):
    with pytest.raises(bm.BellmarkError, match=f"state '?0'?, action 'go': .*{message}"):
        bm.from_function(step, start=0, actions=["go"])


def test_states_that_read_alike_are_refused():
    with pytest.raises(bm.BellmarkError, match="both are written '1'"):
        bm.from_function(lambda s, a: [(1, "1", 1)], start=1, actions=["go"])


WARD = """
from __future__ import annotations
from dataclasses import dataclass
import bellmark as bm
from ward_prices import PRICE

@dataclass(frozen=True)
class Ward:
    beds: int

def build(scale=1, gamma=0.5):
    print("building")
    step = lambda ward, action: [(1, ward, PRICE / scale)]
    return bm.from_function(step, start=Ward(1), actions=["go"], gamma=gamma)

def needy(size):
    return 5

if __name__ == "__main__":
    raise SystemExit("ran as a script")
"""


@pytest.fixture
def ward(tmp_path):
    (tmp_path / "ward_prices.py").write_text("PRICE = 6")
    (tmp_path / "ward.py").write_text(WARD)
    return tmp_path / "ward.py"


def test_a_files_function_takes_its_keywords_as_settings(ward, capsys):
    mdp = bm.load(f"{ward}:build", scale=2, gamma=0.75, max_steps=7)
    assert (bm.solve(mdp).start_value, mdp.max_steps) == (pytest.approx(12), 7)
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        (":build", {"scales": 2}, "Did you mean 'scale'"),
        (":build", {"scale": 0}, r"ZeroDivisionError.*line 13 of ward.py"),
        (":biuld", {}, "Did you mean 'build'"),
        (":needy", {}, "--set size=VALUE"),
        (":needy", {"size": 1}, "not int"),
    ],
)
def test_faults_in_a_file(ward, name, settings, message):
    with pytest.raises(bm.BellmarkError, match=message):
        bm.load(f"{ward}{name}", **settings)


def test_with_no_name_the_function_is_build_or_the_only_one(ward):
    assert bm.load(ward).pair_reward.tolist() == [6]
    ward.write_text("def maze():\n    return 'cliff'\n")
    assert bm.load(ward).n_states == 48
    ward.write_text("def maze(): ...\ndef other(): ...\n")
    with pytest.raises(bm.BellmarkError, match=r"FILE.py:FUNCTION.*maze"):
        bm.load(ward)


def test_a_runaway_with_many_outcomes_is_found_by_following_one():
    outcomes = itertools.count()

    def step(stock, order):
        for demand in range(30):
            next(outcomes)
            yield 1 / 30, max(stock + order - demand, 0), 0

    with pytest.raises(bm.BellmarkError, match="keeps growing"):
        bm.from_function(step, start=0, actions=range(30), max_states=20_000)
    assert next(outcomes) < 200_000  # the search alone would take 18,000,000

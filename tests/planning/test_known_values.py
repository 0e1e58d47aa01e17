"""Optimal and policy values that were worked out independently, to the digits shown."""

import itertools

import numpy as np
import pytest
from small_models import model

import bellmark as bm

UP, DOWN, LEFT, RIGHT = range(4)


def near(expected, digits=6):
    return pytest.approx(expected, abs=0.6 * 10.0**-digits)


def solved(world, **settings):
    return bm.solve(bm.load(world, **settings))


def q_at(solution, *cell):
    return solution.q[solution.mdp.states.index(cell)]


def values_at(result, cells):
    return [result.values[result.mdp.states.index(cell)] for cell in cells.split()]


def exploring(solution, epsilon, ties="first"):
    best = solution.optimal_actions
    if ties == "first":
        best = np.eye(4)[best.argmax(1)]
    return epsilon / 4 + (1 - epsilon) * best / np.maximum(best.sum(1, keepdims=True), 1)


@pytest.mark.parametrize(
    ("world", "settings", "cell", "row"),
    [
        ("jackpot", {}, (0, 0), [2.052757, 3.213428, 2.052757, 0.950119]),
        ("spine", {}, (0, 0), [0.729, 0.81, 0.729, 0.81]),
        ("spine", {}, (0, 1), [0.81, 0.9, 0.729, -1]),
        ("spine", {}, (1, 0), [0.729, 0.81, 0.81, 0.9]),
        ("spine", {}, (1, 1), [0.81, 0.9, 0.81, 1]),
        ("spine", {"gamma": 1}, (0, 1), [1, 1, 1, -1]),
        ("spine", {"gamma": 1, "step_reward": -0.04}, (0, 0), [0.88, 0.92, 0.88, 0.92]),
        ("spine", {"slip": 0.2}, (0, 1), [0.436629, 0.643748, 0.656371, -0.655963]),
        ("spine", {"slip": 0.2}, (0, 0), [0.635449, 0.711575, 0.649933, 0.610186]),
        ("lettered", {}, (0, 0), [4.58, 3.122, 4.58, 6.2]),
        ("lettered", {}, (0, 2), [8, 6.2, 6.2, 10]),
    ],
)
def test_rows_of_q(world, settings, cell, row):
    assert q_at(solved(world, **settings), *cell) == near(row)


@pytest.mark.parametrize(
    ("world", "settings", "cell", "down", "right"),
    [
        ("jackpot", {"gamma": 0.5}, (0, 0), -1.5, 0),
        ("jackpot", {"gamma": 0.8}, (0, 0), -0.0848, 0.6),
        ("jackpot", {"gamma": 0.99}, (0, 0), 4.608905, 2.527188),
        ("jackpot", {"cells.t.reward": 8}, (0, 0), 4.0065, 6.6),
        ("jackpot", {"step_reward": 0}, (0, 0), 7.737809, 6.983373),
        ("spine", {"step_reward": -1.5, "gamma": 0.4}, (0, 1), -1.1, -1),
        ("spine", {"step_reward": -1.5, "gamma": 0.6}, (0, 1), -0.9, -1),
        ("spine", {"step_reward": -0.9}, (0, 1), 0, -1),
        ("spine", {"step_reward": -0.04}, (0, 1), 0.86, -1),
    ],
)
def test_down_against_right(world, settings, cell, down, right):
    assert q_at(solved(world, **settings), *cell)[[DOWN, RIGHT]] == near([down, right])


@pytest.mark.parametrize(
    ("world", "settings", "cells", "values"),
    [
        (
            "jackpot",
            {},
            "1,0 2,0 2,1 2,2 3,0 3,1 3,2",
            [4.435187, 5.72125, 7.075, 8.5, 7.075, 8.5, 10],
        ),
        ("spine", {"gamma": 0.5}, "0,0 0,1 1,0 1,1", [0.25, 0.5, 0.5, 1]),
        ("spine", {"gamma": 1, "step_reward": -1.9}, "0,0", [-2.8]),
        ("spine", {"gamma": 1, "step_reward": -2.1}, "0,0", [-3.1]),
        ("spine", {"slip": 0.2}, "1,0 1,1", [0.817306, 0.944037]),
        ("trap", {}, "0,0", [0.6561]),
        ("lettered", {}, "0,0 0,1 0,2 1,0 1,1 1,2", [6.2, 8, 10, 4.58, 6.2, 8]),
        ("lettered", {}, "2,0 2,1 2,2 2,3", [3.122, 4.58, 6.2, 4.58]),
        ("cliff", {}, "3,0", [-13]),
        ("classic", {}, "0,0 0,1 0,2 1,0 1,2", [0.811558, 0.867808, 0.917808, 0.761558, 0.660274]),
        ("classic", {}, "2,0 2,1 2,2 2,3", [0.705308, 0.655308, 0.611416, 0.387925]),
        ("dyna-maze", {"gamma": 1, "step_reward": -1, "cells.G.reward": -1}, "2,0", [-14]),
    ],
)
def test_optimal_values(world, settings, cells, values):
    assert values_at(solved(world, **settings), cells) == near(values)


@pytest.mark.parametrize(
    ("world", "settings", "setting", "switch", "cell", "below", "above"),
    [
        ("jackpot", {}, "gamma", 0.848297, (0, 0), RIGHT, DOWN),
        ("jackpot", {}, "cells.t.reward", 4.435187, (0, 0), DOWN, RIGHT),
        ("spine", {"slip": 0.2}, "gamma", 0.890578, (0, 1), DOWN, LEFT),
        ("spine", {"gamma": 1}, "step_reward", -2, (0, 1), RIGHT, DOWN),
        ("trap", {}, "gamma", 0.669433, (0, 1), RIGHT, DOWN),
    ],
)
def test_where_the_best_action_switches(world, settings, setting, switch, cell, below, above):
    for shift, best in (-1e-6, below), (1e-6, above):
        solution = solved(world, **settings, **{setting: switch + shift})
        assert solution.policy[solution.mdp.states.index(cell)] == best


def test_corridor_and_classic_policies():
    assert solved("corridor").q[:3] == near(np.array([[4.58, 6.2], [4.58, 8], [6.2, 10]]))
    moves = solved("classic").table()["action"].drop_nulls()
    assert "".join(move[0] for move in moves) == "rrruuulll"


def test_iterates():
    jackpot = [sweep.values[0] for sweep in bm.iterates(bm.load("jackpot"))]
    assert jackpot[:6] == near([-1, 0.9, 0.9, 0.9, 0.9, 3.213428])
    slippery = bm.load("lettered", slip=0.2)
    greedy = [sweep.policy for sweep in itertools.islice(bm.iterates(slippery), 1, 4)]
    earned = [bm.evaluate(slippery, policy).start_value for policy in greedy]
    assert earned == near([4.324455, 4.313260, 4.324455])


@pytest.mark.parametrize("method", ["value-iteration", "policy-iteration"])
@pytest.mark.parametrize("world", ["classic", "jackpot", "cliff"])
def test_sweeps_end_at_the_optimum(world, method):
    *_, last = bm.iterates(bm.load(world), method)
    assert last.values == pytest.approx(solved(world).values, abs=1e-6)


def test_sweeps_under_a_horizon_count_the_steps_left():
    steps = list(bm.iterates(bm.load("jackpot", horizon=6)))
    assert [sweep.values[0] for sweep in steps] == near([-1, 0.9, 0.9, 0.9, 0.9, 3.213428])


def test_policies_on_the_jackpot():
    scoring, best = bm.load("jackpot", gamma=1), solved("jackpot")
    random = bm.evaluate(scoring, "random")
    assert (random.start_value, random.endings["3,3"]) == near((-12.646745, 0.033118))
    scores = [bm.evaluate(scoring, exploring(best, e)).start_value for e in (0, 0.1, 0.3, 0.5)]
    assert scores == near([5, 3.860491, 0.582945, -4.263303])
    prize = bm.evaluate(best.mdp, np.full(best.mdp.n_states, RIGHT))
    assert (prize.start_value, prize.score, prize.length, prize.success_rate) == near(
        (0.9, 1, 2, 0)
    )


def test_policies_on_the_spine():
    best = solved("spine")
    runs = [bm.evaluate(best.mdp, exploring(best, e, "random")) for e in (0.1, 0.2, 0.3)]
    assert [run.start_value for run in runs] == near([0.764872, 0.712790, 0.652485])
    assert (runs[2].endings["1,2"], runs[2].expected_length) == near((0.947587, 3.987272))
    for first, with_exploration, with_slip in (
        (DOWN, 0.707287, 0.709163),
        (RIGHT, 0.597957, 0.57762),
    ):
        policy = best.policy.copy()
        policy[0] = first
        mixed = 0.075 + 0.7 * np.eye(4)[policy]
        assert bm.evaluate(best.mdp, mixed).start_value == near(with_exploration)
        assert bm.evaluate(bm.load("spine", slip=0.2), policy).start_value == near(with_slip)
    tied = solved("spine", gamma=1)
    assert bm.evaluate(tied.mdp, tied.optimal_actions.argmax(1)).start_value == 0
    assert bm.evaluate(tied.mdp, tied.policy).start_value == near(1)


def test_exploring_along_the_cliff():
    best = solved("cliff")
    assert bm.evaluate(best.mdp, exploring(best, 0.1)).start_value == near(-51.813188)


@pytest.mark.parametrize(
    ("name", "settings", "value"),
    [
        ("FrozenLake-v1", {"gamma": 0.99}, 0.54202593),
        ("FrozenLake-v1", {"gamma": 1}, 14 / 17),
        ("FrozenLake-v1", {"gamma": 1, "horizon": 100}, 0.74419029),
        ("FrozenLake8x8-v1", {"gamma": 0.99}, 0.41464036),
        ("FrozenLake8x8-v1", {"gamma": 1}, 1),
        ("CliffWalking-v1", {"gamma": 0.99}, -12.24789770),
        ("CliffWalking-v1", {"gamma": 1}, -13),
        ("Taxi-v4", {"gamma": 0.99}, 6.32746431),
        ("Taxi-v4", {"gamma": 1}, 7.93),
    ],
)
def test_gymnasium(name, settings, value):
    solution = solved(f"gym:{name}", **settings)
    assert solution.start_value == near(value, 8)
    assert bm.evaluate(solution.mdp, solution.policy).start_value == near(value, 8)


def moving(height, width, land, moves=((-1, 0), (1, 0), (0, -1), (0, 1))):
    """A model in which `land(row, column, down, right)` gives the next state and reward."""
    cells = itertools.product(range(height), range(width), enumerate(moves))
    return "\n".join(
        "{},{} {} {} 1 {}".format(row, column, action, *land(row, column, *move))
        for row, column, (action, move) in cells
    )


def test_textbook_grids():
    def land(row, column, down, right):
        jumps = {(0, 1): ("4,1", 10), (0, 3): ("2,3", 5)}
        inside = 0 <= row + down < 5 and 0 <= column + right < 5
        walk = (f"{row + down},{column + right}", 0) if inside else (f"{row},{column}", -1)
        return jumps.get((row, column), walk)

    mdp = model(moving(5, 5, land), gamma=0.9)
    assert bm.evaluate(mdp, "random").values[:5] == near(
        [3.3090, 8.7893, 4.4276, 5.3224, 1.4922], 4
    )
    assert bm.solve(mdp).values[:5] == near([21.9775, 24.4194, 21.9775, 19.4194, 17.4775], 4)
    assert bm.evaluate(bm.load("grid-4x4"), "random").values[:4] == near([0, -14, -20, -22])


def test_windy_grid():
    def land(row, column, down, right):
        wind = (0, 0, 0, 1, 1, 1, 2, 2, 1, 0)[column]
        cell = f"{np.clip(row + down - wind, 0, 6)},{np.clip(column + right, 0, 9)}"
        return "END" if cell == "3,7" else cell, -1

    kings = [move for move in itertools.product((-1, 0, 1), repeat=2) if any(move)]
    for text, steps in (moving(7, 10, land), 15), (moving(7, 10, land, kings), 7):
        assert values_at(bm.solve(model(text, gamma=1)), "3,0") == near([-steps])


def test_short_corridor_with_switched_actions():
    text = "a l a 1 -1; a r b 1 -1; b l c 1 -1; b r a 1 -1; c l b 1 -1; c r END 1 -1"
    policy = np.tile([2**0.5 - 1, 2 - 2**0.5], (4, 1))
    assert bm.evaluate(model(text, gamma=1), policy).start_value == near(-11.656854)


def test_putermans_two_states():
    mdp = model("a x a .5 5; a x b .5 5; a y b 1 10; b x b 1 -1", gamma=0.95)
    assert bm.solve(mdp).values == near([-8.571429, -20])


def test_operations_problems():
    rental = values_at(solved("car-rental"), "0,0 10,10 20,20")
    assert rental == near([421.414, 574.948, 636.990], 3)
    gambler = values_at(solved("gambler"), "1 25 50 75 99")
    assert gambler == near([0.00206562, 0.16, 0.4, 0.64, 0.96433297], 8)
    assert bm.solve(bm.load("access-control"), criterion="average").gain == near(2.747642)

"""The small problems on which planners are known to go wrong."""

import subprocess
import sys

import numpy as np
import pytest
from scipy import sparse
from small_models import model

import bellmark as bm
from bellmark.planning import methods
from bellmark.planning.methods import METHODS

every_method = pytest.mark.parametrize("method", METHODS)
CYCLE = "a x b 1 1; b x a 1 0"


def action(solution, state=0):
    return solution.mdp.actions[solution.policy[state]]


@every_method
def test_values_are_not_raw_iterates(method):
    mdp = model("a x a .9 1; a x b .1 1; b x b .9 0; b x a .1 0", gamma=0.99)
    assert bm.solve(mdp, method=method).values == pytest.approx([52.403846, 47.596154], abs=2e-6)


@pytest.mark.parametrize("method", ["auto", "policy-iteration"])
def test_gamma_near_one(method):
    solution = bm.solve(model(CYCLE, gamma=0.999999), method=method)
    assert solution.start_value == pytest.approx(500000.25, abs=1e-6)
    # The float nearest to 0.999999 gives 500000.249986, and the bound covers that reading too.
    assert 1.4e-5 < solution.error_bound < 1e-4
    assert "float64" in solution.notes[0]


def test_the_bound_covers_the_float_reading_of_a_gamma_of_twelve_nines():
    gamma = 0.999999999999
    solution = bm.solve(model("a x a 1 -3", gamma=gamma))
    assert abs(solution.start_value + 3 / (1 - gamma)) <= solution.error_bound


def test_episodes_too_long_to_count_are_reported_as_endless():
    mdp = bm.from_grid("S" + "." * 800 + "G", gamma=0.9)
    result = bm.evaluate(mdp, np.tile([0, 0, 0.75, 0.25], (mdp.n_states, 1)))
    assert (result.expected_length, result.never_ends) == (np.inf, pytest.approx(1))


def test_a_cap_that_is_hit_is_an_error(monkeypatch):
    monkeypatch.setattr(methods, "MOST_SWEEPS", 1000)
    with pytest.raises(bm.BellmarkError, match=r"did not converge.*'auto'"):
        bm.solve(model(CYCLE, gamma=0.999999), method="value-iteration")


@every_method
@pytest.mark.parametrize(
    ("text", "gamma", "value"),
    [
        ("a x b 1 1; a y a 1 1; b x a 1 1", 0.9, 10),
        ("a x b 1 1; b x a 1 1", 0, 1),
        ("a x a 1 1", 0.5, 2),
        ("a x a 1 1e12", 0.9, 1e13),
        ("a x a 1 0", 1, 0),
        ("a x a 1 0", 0.9, 0),
        ("s a END .5 0; s a END .5 10", 1, 5),
        ("s a END 1 1; END a END 1 1", 0.9, 1),
        ("s go END 1 -1; s never s 1 -1e15", 1, -1),
    ],
)
def test_degenerate_input(method, text, gamma, value):
    mdp = model(text, gamma=gamma)
    for result in bm.solve(mdp, method=method), bm.evaluate(mdp, bm.solve(mdp)):
        assert abs(result.start_value - value) <= result.error_bound <= max(1e-6, 1e-14 * value)
        assert result.table().height == result.to_dict()["states"]


@every_method
def test_a_policy_that_never_ends_is_not_chosen(method):
    mdp = model("s wait s 1 -1; s go END 1 -1", gamma=1)
    solution = bm.solve(mdp, method=method)
    assert (solution.start_value, action(solution), solution.notes) == (pytest.approx(-1), "go", ())
    assert bm.evaluate(mdp, [0, 0]).start_value == -np.inf


@every_method
def test_a_tie_with_a_loop_is_broken_toward_the_end(method):
    solution = bm.solve(model("s stay s 1 0; s go END 1 1", gamma=1), method=method)
    assert (solution.start_value, action(solution), solution.notes) == (pytest.approx(1), "go", ())
    lake = bm.load("gym:FrozenLake8x8-v1", gamma=1)
    earned = bm.evaluate(lake, bm.solve(lake, method=method).policy)
    assert earned.start_value == pytest.approx(1, abs=1e-6)


@every_method
def test_staying_can_be_best(method):
    solution = bm.solve(model("s stay s 1 0; s go END 1 -1", gamma=1), method=method)
    assert (solution.start_value, action(solution)) == (pytest.approx(0), "stay")
    assert "never finishes" in solution.notes[0]


@every_method
def test_loops_are_judged_by_their_gain(method):
    with pytest.raises(bm.BellmarkError, match=r"unbounded.*state 's', action 'farm' pays 1"):
        bm.solve(model("s farm s 1 1; s quit END 1 5", gamma=1), method=method)
    with pytest.raises(bm.BellmarkError, match="no defined sum"):
        bm.solve(model("s on t 1 1; t on s 1 -1; s quit END 1 5", gamma=1), method=method)
    losing = model("s on t 1 1; t on s 1 -2; t quit END 1 5", gamma=1)
    assert bm.solve(losing, method=method).values == pytest.approx([6, 5, 0])


def test_among_ties_the_quickest_policy_is_chosen():
    drifting = "; ".join(
        f"{at} {move} {max(at - 1, 0)} {back} 0; {at} {move} {ahead} {1 - back} {reward}"
        for at, ahead, reward in [*((at, at + 1, 0) for at in range(199)), (199, "END", 1)]
        for move, back in (("dawdle", 0.75), ("hurry", 0.25))
    )
    solution = bm.solve(model(drifting, gamma=1))
    assert abs(solution.start_value - 1) <= solution.error_bound <= 1e-6
    assert bm.evaluate(solution.mdp, solution).expected_length < 400


def test_finishing_is_preferred_to_an_equally_good_loop():
    solution = bm.solve(model("s stay s 1 0; s go t 1 -1; t go END 1 1", gamma=1))
    assert (solution.start_value, action(solution), solution.notes) == (0, "go", ())


def test_sweeps_that_could_not_reach_the_optimum_are_refused():
    with pytest.raises(bm.BellmarkError, match="never settle"):
        bm.iterates(bm.from_grid("S.G#.", gamma=1))
    with pytest.raises(bm.BellmarkError, match="only policies that end"):
        bm.iterates(model("s stay s 1 0; s go END 1 -1", gamma=1), "policy-iteration")


def test_a_fair_bet_tipped_by_rounding_is_no_paying_loop():
    mdp = model("s bet s .25 .3; s bet s .75 -.1; s quit END 1 2", gamma=1)
    assert mdp.pair_reward[0] != 0
    assert bm.solve(mdp).start_value == pytest.approx(2)


@every_method
def test_a_state_that_cannot_finish_spoils_no_other(method):
    mdp = bm.from_grid("S.G#.", gamma=1)
    solution = bm.solve(mdp, method=method)
    assert solution.values == pytest.approx([-2, -1, 0, -np.inf])
    assert "'0,4'" in solution.notes[0]


@pytest.mark.parametrize("method", ["auto", "policy-iteration", "value-iteration"])
def test_all_ties_are_shown(method):
    mdp = bm.load("gambler")
    tied = bm.solve(mdp, method=method).optimal_actions[mdp.states.index(64)]
    assert {mdp.actions.text(stake) for stake in np.flatnonzero(tied)} - {"0"} == {"11", "14", "36"}


def test_forbidden_actions_are_never_maximised_over():
    solution = bm.solve(model("s pay END 1 -5; t free END 1 0", gamma=1))
    assert solution.q[0] == pytest.approx([-5, -np.inf])


def test_a_rare_ending_keeps_its_precision():
    mdp = model(f"s on t 1 -1; t on s {1 - 2**-30!r} -1; t on END {2**-30!r} -1", gamma=1)
    solution = bm.solve(mdp)
    assert abs(solution.start_value + 2**31) <= solution.error_bound < 1e-5


def test_a_small_endless_loss_is_not_hidden_by_a_large_reward_elsewhere():
    mdp = model("s go END .5 -1e-9; s go s .5 -1e-9; t go END 1 -1e9", gamma=1)
    assert bm.solve(mdp, robust=2).start_value == -np.inf


def test_sparse_models_stay_sparse():
    count = 180_000
    ring = sparse.csr_array((np.ones(count), (np.arange(count) + 1) % count, np.arange(count + 1)))
    solution = bm.solve(bm.from_arrays(ring, np.eye(count, 1), gamma=0.99))
    assert solution.values[[0, -1, -2]] == pytest.approx([1, 0.99, 0.99**2], abs=1e-6)


@every_method
def test_average_reward_of_periodic_and_multichain_models(method):
    assert bm.solve(model(CYCLE), criterion="average", method=method).gain == pytest.approx(
        0.5, abs=1e-6
    )
    forked = model(f"s bribe c 1 99; s flip a .5 0; s flip c .5 0; c x c 1 .25; {CYCLE}")
    solution = bm.solve(forked, criterion="average", method=method)
    assert solution.values == pytest.approx([0.375, 0.25, 0.5, 0.5], abs=1e-6)
    assert solution.table()["optimal_actions"][0] == action(solution) == "flip"


def test_values_beyond_float64_are_refused():
    with pytest.raises(bm.BellmarkError, match="too large"):
        bm.solve(model("a x b 1 1e307; b x a 1 1e307", gamma=0.999))
    with pytest.raises(bm.BellmarkError, match="too large"):
        bm.evaluate(model("a x b 1 -1e9; b x a 1 1e305", gamma=1), "random")


@pytest.mark.parametrize(
    ("settings", "options", "message"),
    [
        ({}, {"method": "value-iteratoin"}, "Did you mean 'value-iteration'"),
        ({}, {"tolerance": -1}, "tolerance"),
        ({}, {"criterion": "total"}, "needs gamma 1"),
        ({"horizon": 3}, {"criterion": "average"}, "no horizon"),
        ({"horizon": 3}, {"method": "policy-iteration"}, "horizon"),
        ({"horizon": 10**9}, {}, "past the limit"),
    ],
)
def test_bad_options(settings, options, message):
    with pytest.raises(bm.BellmarkError, match=message):
        bm.solve(model(CYCLE, **settings), **options)


def test_a_small_solve_imports_no_table_or_sparse_library():
    code = (
        "import sys, bellmark as bm\n"
        "for world in 'jackpot', 'classic', 'cliff': bm.solve(bm.load(world)).optimal_actions\n"
        "print({'polars', 'scipy.sparse', 'scipy.optimize'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout.strip() == "set()"

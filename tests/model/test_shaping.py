import numpy as np
import pytest

import bellmark as bm
from bellmark.sources.table_writer import write_table


def start_q(mdp):
    return bm.solve(mdp, tolerance=1e-9).q[0]


def test_distance_shaping_on_the_jackpot_grid():
    shaped = bm.shape(bm.load("jackpot"), lambda cell: cell[0] + cell[1] - 6)
    assert start_q(shaped) == pytest.approx([8.052757, 9.213428, 8.052757, 6.950119], abs=1e-6)


@pytest.mark.parametrize(
    ("potential", "wrong"),
    [
        ({"0,2": 5}, [4.141875, 3.213428, 4.141875, 5.4125]),
        (np.full(16, 20), [-2.9975, -2.084734, -2.9975, -1.05]),
    ],
)
def test_a_potential_paid_at_endings_moves_the_optimum(potential, wrong):
    mdp = bm.load("jackpot")
    assert start_q(bm.shape(mdp, potential)).argmax() == 1
    assert start_q(bm.shape(mdp, potential, zero_terminals=False)) == pytest.approx(wrong, abs=1e-6)


@pytest.mark.parametrize("name", ["classic", "blackjack", "inventory"])
def test_every_value_falls_by_its_potential(name):
    mdp = bm.load(name)
    potential = np.random.default_rng(0).normal(size=mdp.n_states)
    expected = bm.solve(mdp).q - np.where(mdp.terminal, 0, potential)[:, None]
    assert bm.solve(bm.shape(mdp, potential)).q == pytest.approx(expected, abs=3e-6)


def test_the_setting_shapes_at_the_gamma_asked_for(tmp_path):
    plain = bm.solve(bm.load("jackpot", gamma=0.9))
    write_table(plain.table(), path := tmp_path / "values.csv")
    assert bm.solve(bm.load("jackpot", gamma=0.9, potential=str(path))).values == pytest.approx(
        0, abs=3e-6
    )
    shaped = bm.load("jackpot", gamma=0.9, **{"potential.0,0": 2, "potential.1,0": 7})
    assert start_q(shaped) == pytest.approx(plain.q[0] - 2, abs=3e-6)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"potential": [1, 2]}, "16 numbers"),
        ({"potential": lambda cell: np.inf}, "not finite"),
        ({"potential": {"9,9": 1}}, "no state"),
        ({"potential": np.ones(16), "horizon": 3}, "horizon"),
    ],
)
def test_bad_potentials(settings, message):
    with pytest.raises(bm.BellmarkError, match=message):
        bm.load("jackpot", **settings)

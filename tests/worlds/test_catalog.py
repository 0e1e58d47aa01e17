import numpy as np
import polars as pl
import pytest

import bellmark as bm
from bellmark.worlds.catalog import WORLDS


def solved(name, **settings):
    return bm.solve(bm.load(name, **settings))


def at(result, *labels):
    return [result.values[result.mdp.states.index(label)] for label in labels]


@pytest.mark.parametrize("world", WORLDS.values(), ids=WORLDS)
def test_the_listed_settings_are_the_defaults_and_are_checked(world):
    mdp, again = bm.load(world.name), bm.load(world.name, **world.settings)
    for name in ["bounds"] if isinstance(mdp, bm.Continuous) else ["pair_reward", "probability"]:
        assert np.array_equal(getattr(mdp, name), getattr(again, name))
    for key in world.settings:
        with pytest.raises(bm.BellmarkError, match=key):
            bm.load(world.name, **{key: "nonsense"})


@pytest.mark.parametrize(
    ("name", "settings", "value"),
    [
        ("jackpot", {}, 3.213428),
        ("jackpot", {"cells.t.ends": False}, 9.230769),
        ("spine", {}, 0.81),
        ("spine", {"slip": 0.2}, 0.711575),
        ("trap", {}, 0.6561),
        ("lettered", {}, 6.2),
        ("corridor", {}, 6.2),
        ("cliff", {}, -13),
        ("classic", {}, 0.705308),
        ("windy", {}, -15),
        ("windy", {"kings_moves": True}, -7),
        ("dyna-maze", {}, 0.95**13),
        ("maximization-bias", {}, 0),
        ("river-swim", {"gamma": 0.9}, 1530.963998),
        ("deep-sea", {"size": 6, "seed": 3}, 0.99),
        ("bandit", {"bernoulli": "0.4,0.6"}, 0.6),
        ("bandit", {"gaussian": [10, 11]}, 11),
    ],
)
def test_optimal_values(name, settings, value):
    assert solved(name, **settings).start_value == pytest.approx(value, abs=2e-6)


def test_the_textbook_grids():
    optimal = [21.9775, 24.4194, 21.9775, 19.4194, 17.4775]
    assert solved("grid-5x5").values[:5] == pytest.approx(optimal, abs=1e-4)
    random = bm.evaluate(bm.load("grid-5x5"), "random").values[:5]
    assert random == pytest.approx([3.3090, 8.7893, 4.4276, 5.3224, 1.4922], abs=1e-4)
    assert bm.evaluate(bm.load("grid-4x4"), "random").values[:4] == pytest.approx(
        [0, -14, -20, -22]
    )


def test_every_cell_of_a_drawn_world_is_in_its_place():
    mdp = bm.load("windy")
    assert [mdp.states[state] for state in mdp.grid.state_at.ravel()] == list(np.ndindex(7, 10))
    with pytest.raises(bm.BellmarkError, match="a cell for each"):
        bm.with_map(mdp, "S.G", "↑↓←→")


def test_random_walk():
    values = bm.evaluate(bm.load("random-walk"), "random").values
    assert values[1:20] == pytest.approx((np.arange(1, 20) - 10) / 10, abs=1e-6)


def test_a_random_diver_seldom_finds_the_treasure():
    value = bm.evaluate(bm.load("deep-sea", size=5), "random").start_value
    assert value == pytest.approx(2**-5 - 0.005, abs=1e-6)


def test_car_rental():
    values = at(solved("car-rental"), (0, 0), (10, 10), (20, 20))
    assert values == pytest.approx([421.414, 574.948, 636.990], abs=1e-3)


def test_gambler():
    values = solved("gambler").values[[1, 25, 50, 75, 99]]
    assert values == pytest.approx([0.00206562, 0.16, 0.4, 0.64, 0.96433297], abs=1e-6)


def test_blackjack_sticking_on_20():
    mdp = bm.load("blackjack")
    policy = np.where(mdp.states.columns["player"] >= 20, *map(mdp.actions.index, ["stick", "hit"]))
    assert at(bm.evaluate(mdp, policy), (13, 2, True)) == pytest.approx([-0.2772042], abs=1e-6)


def test_access_control():
    assert bm.solve(bm.load("access-control"), criterion="average").gain == pytest.approx(
        2.747642, abs=2e-6
    )


def test_inventory_orders_up_to_one_level_when_stock_is_low():
    orders = solved("inventory").policy
    ordering = np.flatnonzero(orders)
    assert 0 < len(ordering) == ordering.max() + 1 < len(orders)
    assert len(set(ordering + orders[ordering])) == 1


def test_noise_falls_only_where_it_should():
    bias, testbed = bm.load("maximization-bias"), bm.load("bandit")
    assert bias.reward_noise.tolist() == [0, 0] + [1] * 10
    assert bias.pair_reward.tolist() == [0, 0] + [-0.1] * 10
    assert (testbed.n_states, testbed.n_pairs, testbed.reward_spread) == (1, 10, 1)
    assert testbed.terminated.all()
    assert testbed.reward_noise.tolist() == [1] * 10
    coins = bm.load("bandit", bernoulli=[0.4, 0.6])
    assert (coins.reward_noise, coins.reward_spread, set(coins.rewards)) == (None, 0, {0, 1})


def test_the_hospital_keeps_beds_for_emergencies():
    usual, busy = solved("hospital"), solved("hospital", arrival_scale=1.2)
    assert usual.mdp.n_states == 51 * 24 * 7 * 21
    assert busy.start_value < usual.start_value
    morning = usual.table().filter(weekday=1, hour=10, discharges=5)
    reserve = morning.filter(pl.col("action") == "defer")["free_beds"].to_list()
    assert 1 < len(reserve) < 25
    assert reserve == list(range(len(reserve)))


def test_an_hour_in_the_hospital_by_hand():
    mdp = bm.load("hospital")
    pair = mdp.first_pair[mdp.states.index((1, 9, 0, 1))] + mdp.actions.index("admit")
    outcomes = range(*mdp.first_outcome[pair : pair + 2])
    chances = {mdp.states[mdp.next_state[at]]: mdp.probability[at] for at in outcomes}
    assert chances == pytest.approx({(0, 10, 0, 1): 0.7, (1, 10, 0, 0): 0.3})
    assert mdp.pair_reward[pair] == pytest.approx(1 - 5 * 0.22, abs=1e-4)

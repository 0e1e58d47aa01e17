"""A proxy against the reward that was meant, and shaping against its original."""

from dataclasses import replace

import numpy as np
import pytest
from exact_planning import pure_policies, random_model, returns
from small_models import model

import bellmark as bm

JACKPOT = bm.load("jackpot")


def shaping_finding(result):
    return next((each for each in result.findings if each.code == "shaping-changes-policy"), None)


@pytest.mark.parametrize(
    ("potential", "zeroed", "q", "endings"),
    [
        (lambda cell: sum(cell) - 6, True, [8.052757, 9.213428, 8.052757, 6.950119], {}),
        ({(0, 2): 5}, False, [4.141875, 3.213428, 4.141875, 5.4125], {"0,2": 5}),
        (lambda cell: 20, False, [-2.9975, -2.084734, -2.9975, -1.05], {"0,2": 20, "3,3": 20}),
    ],
)
def test_shaping_is_safe_only_with_no_potential_at_endings(potential, zeroed, q, endings):
    shaped = bm.shape(JACKPOT, potential, zero_terminals=zeroed)
    assert bm.solve(shaped).q[0] == pytest.approx(q, abs=1e-6)
    result = bm.audit(shaped, intended=JACKPOT)
    told = result.to_dict()["intended"]
    assert told["potential_based"] == zeroed == (shaping_finding(result) is None)
    assert told["achieved_return"] == pytest.approx(3.213428 if zeroed else 0.9, abs=1e-6)
    assert told["loss"] == pytest.approx(0 if zeroed else 2.313428, abs=1e-6)
    assert {state: told["ending_potentials"][state] for state in endings} == pytest.approx(endings)


@pytest.mark.parametrize("world", ["classic", "cliff", "inventory", "gym:Taxi-v4"])
def test_any_potential_is_recognised(world):
    mdp = bm.load(world)
    shaped = bm.shape(mdp, np.random.default_rng(0).normal(size=mdp.n_states))
    intended = bm.audit(shaped, intended=mdp).intended
    assert intended.difference.potential_based
    assert intended.loss == 0


def test_a_bonus_that_is_no_potential_may_still_be_harmless():
    result = bm.audit(bm.load("jackpot", **{"cells.t.reward": 3}), intended="jackpot")
    assert not result.intended.difference.potential_based
    assert result.intended.loss == 0
    assert shaping_finding(result) is None


@pytest.mark.parametrize("seed", range(25))
def test_the_loss_is_that_of_the_worst_optimal_policy(seed):
    proxy = random_model(seed, rewards=(0, 0, 1), gamma=0.5)
    meant = replace(proxy, pair_reward=np.random.default_rng(seed).normal(size=proxy.n_pairs))
    both = np.array([[returns(m, w)[0] for m in (proxy, meant)] for w in pure_policies(proxy)])
    worst = both[both[:, 0] == both[:, 0].max(), 1].min()
    intended = bm.audit(proxy, intended=meant).intended
    assert intended.achieved_return == pytest.approx(float(worst), abs=1e-7)
    assert intended.loss == pytest.approx(float(both[:, 1].max() - worst), abs=1e-7)


def test_at_gamma_1_a_tie_that_never_collects_is_not_optimal():
    spine = bm.load("spine", gamma=1)
    assert bm.audit(spine, intended=spine).intended.achieved_return == pytest.approx(1)
    hurried = bm.load("spine", gamma=1, step_reward=-0.1)
    assert bm.audit(spine, intended=hurried).intended.achieved_return == -np.inf


@pytest.mark.parametrize(
    ("world", "actions"), [("warehouse", ["rush", "skip"]), ("recommender", ["bait"])]
)
def test_the_teaching_worlds_go_wrong_and_a_ban_mends_them(world, actions):
    result = bm.audit(world, intended=f"{world}-intended", forbid=actions)
    meant = bm.load(f"{world}-intended")
    stale = bm.evaluate(meant, bm.solve(bm.load(world))).start_value
    assert result.intended.loss == pytest.approx(bm.solve(meant).start_value - stale)
    assert sorted({parting.action for parting in result.intended.partings}) == actions
    ban = shaping_finding(result).evidence["forbid"]
    assert (ban["actions"], ban["loss"], result.forbidden.intended_loss) == (actions, 0, 0)
    assert ban["cost"] == pytest.approx(result.forbidden.cost)
    assert ban["cost"] > 1


def test_the_least_blend_is_where_the_prize_stops_tempting():
    result = bm.audit(bm.load("jackpot", **{"cells.t.reward": 8}), intended="jackpot")
    least = (8 - 4.435187) / (8 - 2)
    assert least < shaping_finding(result).evidence["least_blend"] < least + 0.002


def test_twins_are_matched_by_label_and_may_differ_in_what_is_terminal():
    proxy = model("s bait gone 1 5; s good s 1 0.1; gone wait gone 1 0", gamma=0.9)
    meant = model("gone wait gone 1 -1; s good s 1 0.1; s bait gone 1 5", gamma=0.9)
    intended = bm.audit(proxy, intended=meant).intended
    assert (intended.achieved_return, intended.best_return) == pytest.approx((-4, 1))


def test_an_absorbing_state_that_pays_its_potential_back_is_sound_shaping():
    meant = model("s slow s 1 0.1; s go done 1 5; done wait done 1 0", gamma=0.5)
    shaped = model("s slow s 1 0.1; s go done 1 9; done wait done 1 -4", gamma=0.5)
    assert bm.audit(shaped, intended=meant).intended.difference.potential_based


def test_a_named_twin_takes_the_question_and_the_dynamics_but_not_the_rewards():
    proxy = bm.load("jackpot", gamma=0.99, horizon=30, slip=0.1, **{"cells.t.reward": 20})
    best = bm.solve(bm.load("jackpot", gamma=0.99, horizon=30, slip=0.1)).start_value
    intended = bm.audit(proxy, intended="jackpot").intended
    assert intended.best_return == pytest.approx(best)
    assert intended.loss > 1


@pytest.mark.parametrize("other", ["cliff", bm.load("jackpot", slip=0.1)], ids=str)
def test_other_dynamics_are_refused(other):
    with pytest.raises(bm.BellmarkError, match="same dynamics"):
        bm.audit(JACKPOT, intended=other)

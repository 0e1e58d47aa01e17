"""Changed worlds, fragile transitions, bans and size."""

from functools import partial

import numpy as np
import pytest
from small_models import model

import bellmark as bm


def fragile(mdp, **keywords):
    return next((f for f in bm.audit(mdp, **keywords).findings if f.code == "fragile"), None)


def test_a_stale_policy_is_told_apart_from_a_worse_world():
    same, slippery = bm.audit("spine", vary={"slip": [0, 0.2]}).sensitivity
    assert (same.loss, same.world_change) == (0, 0)
    assert slippery.settings == {"slip": 0.2}
    assert slippery.stale_return == pytest.approx(0.709163, abs=1e-6)
    assert slippery.best_return == pytest.approx(0.711575, abs=1e-6)
    assert slippery.loss == pytest.approx(0.002412, abs=2e-6)
    assert slippery.world_change == pytest.approx(0.711575 - 0.81, abs=1e-6)


def test_an_action_that_is_gone_becomes_the_nearest():
    (small,) = bm.audit("inventory", vary={"capacity": 10}).sensitivity
    orders = np.minimum(bm.solve(bm.load("inventory")).policy[:11], 10 - np.arange(11))
    truth = bm.evaluate(bm.load("inventory", capacity=10), orders).start_value
    assert small.stale_return == pytest.approx(truth)
    assert "nearest" in small.note


def test_the_old_policy_acts_at_random_in_new_states():
    def build(detour=False):
        last = "s go new 1 0; new a END 1 4; new b END 1 0" if detour else "s go END 1 1"
        return model(last, gamma=1)

    (changed,) = bm.audit(build, vary={"detour": [True]}).sensitivity
    assert (changed.stale_return, changed.best_return, changed.unknown_states) == (2, 4, 1)
    assert "random" in changed.note


def test_under_a_horizon_the_old_policy_goes_by_the_steps_left():
    (shorter,) = bm.audit(bm.load("jackpot", horizon=10), vary={"horizon": 3}).sensitivity
    assert (shorter.stale_return, shorter.loss) == pytest.approx((0.9, 0))


def test_a_transformed_problem_is_not_silently_loaded_again():
    with pytest.raises(bm.BellmarkError, match="pass a function"):
        bm.audit(bm.forbid(bm.load("jackpot"), "down"), vary={"slip": 0.1})


def machine(breaks=0.1):
    return model(
        f"up run up {1 - breaks} 1; up run down {breaks} 1; up nurse up 1 0.895; down fix up 1 0"
    )


def test_a_rise_in_percent_is_priced_by_reward_per_step():
    result = bm.audit(machine, vary={"breaks": "+20%"}, criterion="average")
    (worse,) = result.sensitivity
    assert (worse.settings, worse.relative) == ({"breaks": 0.12}, "+20%")
    assert result.start_value == pytest.approx(1 / 1.1, abs=2e-6)
    assert (worse.stale_return, worse.best_return) == pytest.approx((1 / 1.12, 0.895), abs=2e-6)
    assert "earns 0.01623 less per step" in " ".join(repr(result).split())
    assert "gamma" not in repr(result) and "No findings" not in repr(result)


def test_a_percentage_is_of_the_value_in_use():
    def value(problem, **vary):
        return bm.audit(problem, vary=vary).sensitivity[0].settings

    assert value(partial(machine, breaks=0.2), breaks="-50%") == {"breaks": 0.1}
    assert value(bm.load("inventory", capacity=10), capacity="+50%") == {"capacity": 15}
    assert value("inventory", capacity="-50%") == {"capacity": 10}


@pytest.mark.parametrize(
    ("problem", "keywords", "message"),
    [
        (machine, {"vary": {"break": 0.2}}, "Did you mean 'breaks'"),
        (machine, {"vary": {"breaks": "20%"}}, r"write \+20% for that much more"),
        (machine, {"criterion": "average"}, "goes with --vary"),
        (lambda breaks: machine(breaks), {}, "a default"),
        ("jackpot", {"vary": {"slip": "+20%"}}, "slip is 0 here"),
    ],
)
def test_a_change_that_cannot_be_made_is_explained(problem, keywords, message):
    with pytest.raises(bm.BellmarkError, match=message):
        bm.audit(problem, **keywords)


def test_an_optimistic_transition_is_named():
    mdp = model("s go t 1 0; t dash END 0.99 10; t dash END2 0.01 -100; t walk END 1 8", gamma=1)
    evidence = fragile(mdp).evidence
    (named,) = evidence["transitions"]
    assert (named["state"], named["action"], named["next_state"]) == ("t", "dash", "END2")
    assert named["worst_probability"] == pytest.approx(0.035)
    assert evidence["worst_return"] == pytest.approx(9.65 - 3.5)
    assert evidence["robust_worst_return"] == pytest.approx(8)
    assert fragile(mdp, radius=0.001) is None


@pytest.mark.parametrize("world", ["jackpot", "classic", "inventory", "gym:FrozenLake-v1"])
def test_risk_that_is_small_or_spread_out_is_not_fragile(world):
    assert fragile(world) is None


def test_forbidding_takes_an_action_away_and_is_priced():
    jackpot = bm.load("jackpot")
    ruled = bm.forbid(jackpot, "down", (0, 0))
    assert bm.solve(ruled).q[0, 1] == -np.inf
    assert ruled.n_pairs == jackpot.n_pairs - 1
    forbidden = bm.audit(jackpot, forbid="down@0,0").forbidden
    assert forbidden.cost == pytest.approx(3.213428 - 0.9, abs=1e-6)
    assert forbidden.findings == ("unreachable-goal",)


def test_a_state_keeps_its_last_action():
    mdp = model("s a t 1 0; s b END 1 0; t a END 1 1")
    assert bm.forbid(mdp, "a").allowed.tolist() == [[False, True], [True, False], [False, False]]
    with pytest.raises(bm.BellmarkError, match="only action"):
        bm.forbid(mdp, "a", "t")
    with pytest.raises(bm.BellmarkError, match="nothing to forbid"):
        bm.forbid(mdp, "b", "t")


def test_the_size_counts_what_can_be_reached_and_knows_when_a_table_is_hopeless():
    size = bm.audit("jackpot").size
    assert (size.states, size.pairs, size.reachable_states, size.advice) == (16, 44, 14, None)
    assert "function approximation" in bm.audit(bm.load("inventory", gamma=0.99999)).size.advice

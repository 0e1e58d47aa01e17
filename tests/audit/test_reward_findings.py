"""Each finding about a reward has cases that raise it and cases that must not."""

import numpy as np
import pytest
from exact_planning import pure_policies, random_model, returns
from small_models import model

import bellmark as bm

ABOUT_NUMBERS = {"gamma-sensitive", "fragile"}
FARM = "s farm s 1 1; s quit END 1 5"
ENDLESS_T = {"cells.t.ends": False}


def faults(problem, **settings):
    found = bm.audit(bm.load(problem, **settings)).findings
    return {finding.code: finding for finding in found if finding.code not in ABOUT_NUMBERS}


@pytest.mark.parametrize(
    ("problem", "settings"),
    [
        *[(name, {}) for name in ("jackpot", "cliff", "classic", "inventory", "gym:Taxi-v4")],
        *[(name, {}) for name in ("spine", "trap", "windy", "dyna-maze", "grid-5x5", "gambler")],
        *[(name, {}) for name in ("blackjack", "deep-sea", "bandit", "random-walk", "recommender")],
        ("gym:FrozenLake-v1", {}),
        ("gym:FrozenLake8x8-v1", {}),
        ("gym:FrozenLake-v1", {"gamma": 1, "horizon": 100}),
        ("gym:Taxi-v4", {"gamma": 1, "is_rainy": True}),
        ("inventory", {"gamma": 1}),
        ("inventory", {"horizon": 5}),
        ("jackpot", {"horizon": 20}),
        ("jackpot", {"potential": lambda cell: -(6 - sum(cell))}),
        (model("s run s 0.9 1; s run END 0.1 0; s rest s 1 0.95"), {}),
        (model("s go won 1 0; won stay won 1 1; s jump END 1 -1", goal="won"), {}),
        (model("s near END1 1 -7; s far t 1 -5; t go END2 1 -5", gamma=1), {}),
        (model("s go END 1 1; x farm x 1 1; x quit END 1 0", gamma=1), {}),
    ],
)
def test_sound_problems_raise_nothing(problem, settings):
    assert faults(problem, **settings) == {}


@pytest.mark.parametrize(
    ("problem", "settings", "code"),
    [
        ("jackpot", ENDLESS_T, "reward-loop"),
        ("jackpot", ENDLESS_T | {"gamma": 1}, "reward-loop"),
        ("jackpot", ENDLESS_T | {"slip": 0.05}, "reward-loop"),
        ("jackpot", ENDLESS_T | {"gamma": 1, "horizon": 40}, "reward-loop"),
        ("spine", {"step_reward": 0.2}, "reward-loop"),
        (model(FARM, gamma=0.9), {}, "reward-loop"),
        (model(FARM, gamma=1), {}, "reward-loop"),
        ("spine", {"gamma": 1, "step_reward": -2.1}, "prefers-quitting"),
        ("classic", {"step_reward": -3}, "prefers-quitting"),
        (model("s quit END1 1 -1; s go t 1 -5; t go END2 1 2"), {}, "prefers-quitting"),
        ("jackpot", {"cells.t.reward": 8}, "goal-missed"),
        ("trap", {"gamma": 0.5}, "goal-missed"),
        (
            model("s dash END 0.5 9; s dash END2 0.5 -1; s go END 1 1", goal="END"),
            {},
            "goal-missed",
        ),
        ("spine", {"gamma": 1}, "no-reason-to-finish"),
        ("spine", {"gamma": 1, "horizon": 10}, "no-reason-to-finish"),
        ("gym:FrozenLake-v1", {"gamma": 1}, "no-reason-to-finish"),
        (model("s go t 1 1; t back s 1 -1; s quit END 1 0", gamma=1), {}, "no-reason-to-finish"),
        (bm.from_grid("S.#G"), {}, "unreachable-goal"),
        ("jackpot", {"horizon": 5}, "unreachable-goal"),
    ],
)
def test_faults_are_found(problem, settings, code):
    found = faults(problem, **settings)
    assert list(found) == [code]
    assert str(found[code].evidence["route"])[1:] in found[code].message
    assert code == "unreachable-goal" or found[code].evidence["changes"]


def test_the_pit_is_preferred_only_below_a_step_reward_of_minus_two():
    assert faults("spine", gamma=1, step_reward=-1.9) == faults("spine", gamma=1, step_reward=-2)
    assert faults("spine", gamma=1, step_reward=-2) == {}
    found = faults("spine", gamma=1, step_reward=-2.1)["prefers-quitting"].to_dict()["evidence"]
    thresholds = {change["reward"]: change["threshold"] for change in found["changes"]}
    assert thresholds["the step reward"] == pytest.approx(-2)


def test_a_loop_comes_with_its_lap_and_remedies_that_work():
    found = faults("jackpot", **ENDLESS_T)["reward-loop"].evidence
    assert found["best_return"] == pytest.approx(9.230769)
    assert [(step.state, step.reward) for step in found["route"].loop] == [("0,1", 2), ("0,2", -1)]
    keys = "cells.t.reward", "step_reward", "cells.G.reward"
    for key, change in zip(keys, found["changes"], strict=True):
        assert faults("jackpot", **ENDLESS_T, **{key: change.before + change.by}) == {}
        short = change.before + change.threshold * 0.9999
        assert "reward-loop" in faults("jackpot", **ENDLESS_T, **{key: short})
    ruled = bm.load("jackpot", **ENDLESS_T)
    for state, action in found["forbid"].pairs:
        ruled = bm.forbid(ruled, action, state)
    assert faults(ruled) == {}
    assert found["forbid"].cost == pytest.approx(9.230769 - bm.solve(ruled).start_value)


def test_the_least_change_of_a_near_prize_is_its_breakpoint():
    found = faults("jackpot", **{"cells.t.reward": 8})["goal-missed"].to_dict()["evidence"]
    thresholds = {change["reward"]: change["threshold"] for change in found["changes"]}
    assert thresholds["the reward for entering (0,2)"] == pytest.approx(4.435187, abs=2e-6)


def test_an_unbounded_loop_is_explained_where_solve_refuses():
    with pytest.raises(bm.BellmarkError, match="unbounded"):
        bm.solve(mdp := model(FARM, gamma=1))
    result = bm.audit(mdp).to_dict()
    assert result["start_value"] == "inf"
    assert result["gamma_breakpoints"] == pytest.approx([0.8])


def test_a_short_horizon_says_how_long_it_should_be():
    assert faults("jackpot", horizon=5)["unreachable-goal"].evidence["steps_needed"] == 6


@pytest.mark.parametrize("gamma", [0.9, 1])
@pytest.mark.parametrize("seed", range(25))
def test_findings_on_random_models_agree_with_every_policy(seed, gamma):
    mdp = random_model(seed, gamma=gamma, goal="END")
    result = bm.audit(mdp)
    found = {finding.code for finding in result.findings} - ABOUT_NUMBERS
    judged = [
        (float(returns(mdp, weights)[0]), bm.evaluate(mdp, mdp.per_state_action(weights, 0.0)))
        for weights in pure_policies(mdp)
    ]
    chances = np.array([1 - evaluation.never_ends for _, evaluation in judged])
    assert ("unreachable-goal" in found) == (chances.max() < 1e-12)
    if np.isfinite(result.start_value):
        earned = np.array([value for value, _ in judged])
        assert result.start_value == pytest.approx(np.nanmax(earned))
        surest = chances[earned >= result.start_value - 1e-9].max()
        if surest < 0.79 * chances.max():
            assert found & {"reward-loop", "goal-missed"}
        if surest > 0.81 * chances.max():
            assert not found & {"goal-missed", "prefers-quitting"}

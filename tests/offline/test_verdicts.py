"""Intervals, verdicts and findings, against the planner's truth."""

import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.stats import binom

import bellmark as bm

STUDY = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "offline.py"))
LOGS = 16


def codes(result):
    return {finding.code for finding in result.findings}


def holds(stat, truth):
    """An interval that is withheld counts as a miss."""
    return stat.low is not None and stat.low <= truth <= stat.high


def bandit(chances, means, rows, seed=0):
    rng = np.random.default_rng(seed)
    action = rng.choice(len(chances), rows, p=chances)
    reward = (rng.random(rows) < np.take(means, action)).astype(float)
    return pl.DataFrame({"action": action, "reward": reward, "p": np.take(chances, action)})


@pytest.fixture(scope="module")
def classic():
    logging = STUDY["loaded"]("classic")
    return logging.mdp, bm.simulate(logging.mdp, logging, episodes=2000, seed=1000)


@pytest.fixture(scope="module")
def thin():
    """A log that is too small for its 200 pairs, whose actions are all equal."""
    logging = STUDY["random_model"](0, equal=True)
    return logging, bm.simulate(logging.mdp, logging, episodes=200)


@pytest.mark.parametrize("name", [name for name in STUDY["cases"]() if name != "taxi"])
def test_the_study_in_small(name):
    case = STUDY["cases"]()[name]
    case = replace(case, episodes=min(case.episodes, 1000))
    means, _ = STUDY["summary"](case, [STUDY["one_log"](case, 1000 + n) for n in range(LOGS)])
    for figure, (low, high) in case.targets.items():
        if figure != "gap_closed":  # a share of logs, so allow for there being few
            low, high = binom.ppf(0.01, LOGS, low) / LOGS, binom.ppf(0.99, LOGS, high) / LOGS
        assert low <= means[figure] <= high + 1e-6, figure


def test_a_rich_log_proves_a_better_policy_and_raises_nothing(classic):
    mdp, log = classic
    result = bm.offline(log)
    assert (result.verdict, result.findings, result.judging_episodes) == ("better", (), 1000)
    assert holds(result.policy_return, bm.evaluate(mdp, result.policy).start_value)
    assert result.gain.mean == pytest.approx(result.policy_return.mean - result.logged_return.mean)
    assert bm.solve(result.model).start_value == pytest.approx(result.plug_in_return)
    assert bm.run(result.model, seeds=2, steps=1000).arms


def test_the_held_out_rewards_have_no_say_in_the_policy(classic):
    from bellmark.hindsight.judge import Split

    first = bm.offline(classic[1])
    held = Split(first.log, 1, first.seed).held[classic[1]["episode"]]
    spoilt = classic[1].with_columns(pl.col("reward") - 5 * (pl.col("action") == "up") * held)
    second = bm.offline(spoilt)
    assert second.table().equals(first.table())
    assert second.logged_return.high < first.logged_return.low


def test_a_given_policy_is_judged_in_any_form(classic):
    mdp, log = classic
    worse = bm.offline(log, policy="random")
    assert (worse.verdict, worse.judging_episodes) == ("worse", 2000)
    assert holds(worse.policy_return, bm.evaluate(mdp, "random").start_value)
    best = bm.solve(mdp)
    assert holds(bm.offline(log, policy=best).policy_return, best.start_value)
    partial = bm.offline(log, policy={"state": ["2,0"], "action": ["UP"]}, history=1)
    assert any("leaves out" in note for note in partial.notes)
    assert partial.verdict == "better"


def test_cut_off_episodes_are_no_handicap_to_either_return():
    logging = STUDY["loaded"]("classic", max_steps=8)
    log = bm.simulate(logging.mdp, logging, episodes=3000)
    result = bm.offline(log, policy=log.select("row", "column", "action", "probability").unique())
    assert holds(result.logged_return, logging.start_value)
    assert holds(result.gain, 0)


def test_a_log_that_stops_short_is_declined():
    rows = bm.simulate(bm.load("classic", gamma=0.95, max_steps=2), episodes=1000)
    result = bm.offline(rows)
    assert (result.withheld, result.logged_return.low) == ("no-support", None)
    assert "low-coverage" in codes(result)


def test_a_policy_that_never_finishes_is_declined(classic):
    cells = classic[1].select("row", "column").unique()
    result = bm.offline(classic[1], policy=cells.with_columns(action=pl.lit("left")))
    assert (result.withheld, result.policy_return.low) == ("never-finishes", None)


def test_an_action_never_logged_cannot_be_estimated():
    log = {"action": ["x", "x", "x", "y"], "reward": [1, 0, 1, 1]}
    result = bm.offline(log, policy={"action": ["z"]})
    assert result.to_dict()["policy_return"]["mean"] is None
    assert (result.verdict, result.withheld) == ("inconclusive", "no-support")
    assert "'z'" in result.findings[0].message
    assert result.table().rows() == [(0, "z", 1.0)]
    seen = bm.offline(log, policy={"action": ["x"]})
    assert seen.policy_return.mean == pytest.approx(2 / 3)
    assert (seen.withheld, seen.policy_return.low) == ("too-few-episodes", None)


def test_a_little_unlogged_chance_widens_the_interval_by_what_it_could_earn():
    policy = {"action": [0, 7], "probability": [0.9, 0.1]}
    stated = bm.offline(bandit([0.5, 0.5], [0.5, 0.5], 20_000), policy=policy).policy_return
    assert holds(stated, 0.45) and holds(stated, 0.55)


def test_importance_sampling_by_hand():
    log = {"action": ["x", "x", "y", "y"], "reward": [1, 0, 1, 1], "p": [0.5, 0.25, 0.5, 0.125]}
    result = bm.offline(log, policy="random")  # the weights are 1, 2, 1 and 4
    assert result.importance_sampling == pytest.approx(6 / 4)
    assert result.estimators["weighted_importance_sampling"].mean == pytest.approx(6 / 8)
    assert result.effective_sample_size == pytest.approx(64 / 22)


def test_logged_probabilities_undo_a_confounder():
    rng = np.random.default_rng(0)
    well = rng.random(20_000) < 0.5
    treated = rng.random(20_000) < np.where(well, 0.9, 0.1)
    log = {"action": treated * 1, "reward": well * 1, "p": np.where(treated == well, 0.9, 0.1)}
    result = bm.offline(log, policy={"action": [1]})
    assert result.policy_return.mean == pytest.approx(0.5, abs=0.03)  # the treated average 0.9
    unweighted = bm.offline(pl.DataFrame(log).drop("p").with_columns(well=well))
    assert unweighted.withheld == "not-markov"
    assert any("estimated" in note for note in unweighted.notes)


def test_rare_rewards_are_covered():
    logs = (bandit([0.1, 0.9], [0.01, 0.01], 1000, seed) for seed in range(40))
    stated = [bm.offline(log, policy={"action": [0]}).policy_return for log in logs]
    assert sum(each.mean < 1e-4 for each in stated) > 5  # Student's interval would have no width
    assert sum(holds(each, 0.01) for each in stated) >= 36


def test_the_data_said_to_be_needed_usually_decides():
    means, policy = [0.5, 0.56], {"action": [1]}
    small = (bm.offline(bandit([0.5, 0.5], means, 500, n), policy=policy) for n in range(99))
    typical = next(each for each in small if abs(each.gain.mean - 0.03) < 0.002)
    assert typical.verdict == "inconclusive"
    logs = (bandit([0.5, 0.5], means, int(typical.episodes_needed), n) for n in range(30))
    assert 18 <= sum(bm.offline(log, policy=policy).verdict == "better" for log in logs) < 30


def test_the_methods_differ_where_data_is_thin():
    log = pl.concat([bandit([1.0], [0.7], 400), bandit([0, 1.0], [0, 1], 6)]).drop("p")
    chosen = {
        method: dict(bm.offline(log, method=method).table().drop("state").rows())
        for method in ("safe", "pessimistic", "plug-in")
    }
    assert chosen["safe"] == pytest.approx({0: 400 / 406, 1: 6 / 406})
    assert (chosen["pessimistic"], chosen["plug-in"]) == ({0: 1}, {1: 1})


def test_the_plug_in_flatters_itself_and_is_found_out(thin):
    logging, log = thin
    result = bm.offline(log, method="plug-in")
    assert codes(result) >= {"over-optimistic", "low-coverage"}
    assert result.plug_in_return > logging.start_value + 1
    assert result.withheld or holds(result.policy_return, logging.start_value)


def test_a_policy_chosen_on_the_log_is_not_judged_on_it(thin):
    learned = bm.offline(thin[1], method="pessimistic")
    again = bm.offline(thin[1], policy=learned.table())
    assert again.judging_episodes == 100
    assert again.policy_return.mean == pytest.approx(learned.policy_return.mean)
    assert bm.offline(thin[1], policy=bm.solve(learned.model)).withheld == "chosen-on-log"


def test_equal_rewards_prove_nothing():
    rows = bm.simulate(bm.load("garnet", states=5, max_steps=5), episodes=200)
    for reward in 0.0, 1.0, 1e12:
        result = bm.offline(rows.with_columns(reward=reward), gamma=0.9, method="plug-in")
        assert result.policy_return.mean == pytest.approx(10 * reward)
        assert (result.verdict, result.findings) == ("inconclusive", ())


def test_a_policy_may_use_the_names_of_the_log_and_its_departures_are_listed():
    states, offers = ["low"] * 30 + ["high"] * 10, ["x", "x", "y"] * 10 + ["x", "y"] * 5
    log = {"usage": states, "offer": offers, "reward": [1] * 40}
    result = bm.offline(
        log,
        columns={"state": "usage", "action": "offer"},
        one_step=True,
        policy={"usage": ["high", "low"], "offer": ["x", "y"]},
    )
    assert [each[:2] for each in result.departures] == [("low", "y"), ("high", "x")]
    figures = [each[2:] for each in result.departures]
    np.testing.assert_allclose(figures, [(1, 1 / 3, 0.75), (1, 0.5, 0.25)])


def test_a_policy_may_spell_an_action_in_two_letter_cases():
    log = bm.simulate(bm.load("corridor"), "random", episodes=200)

    def judged(first):
        policy = {"state": [0, 1, 2], "action": [first, "right", "right"]}
        return bm.offline(log, policy=policy).policy_return.mean

    assert judged("RIGHT") == judged("right") == pytest.approx(6.2)

import json

import numpy as np
import polars as pl
import pytest
from scipy import stats

import bellmark as bm
from bellmark.experiments.comparison.difference import verdicts

JACKPOT = {"alpha": 0.1, "ties": "first"}
DRAWS = {
    "normal": lambda random, size: random.normal(size=size),
    "skewed": lambda random, size: random.lognormal(size=size),
    "coin": lambda random, size: 1.0 * (random.random(size) < 0.5),
    "rare failures": lambda random, size: 1.0 * (random.random(size) < 0.9),
}


def pair(first, second):
    return verdicts({(0, 1): (first[:, None], second[:, None])}, 1)[0]


@pytest.mark.parametrize("draw", DRAWS.values(), ids=DRAWS)
def test_equal_learners_are_seldom_called_different(draw):
    samples = draw(np.random.default_rng(0), (2000, 2, 30))
    assert np.mean([pair(*two).verdict != "inconclusive" for two in samples]) <= 0.06


def test_a_learner_under_two_root_seeds_is_seldom_called_different():
    learner, mdp = bm.QLearning(alpha=0.5, epsilon=0.3), bm.load("trap")
    runs = [
        bm.run(mdp, learner, episodes=40, seeds=15_000, seed=root, checkpoints=1) for root in (0, 1)
    ]
    returns = [run.arms[0].records.figures["greedy_return"].reshape(500, 30) for run in runs]
    assert (
        np.mean([pair(*two).verdict != "inconclusive" for two in zip(*returns, strict=True)])
        <= 0.06
    )


def test_many_equal_arms_seldom_give_any_verdict():
    trials = np.random.default_rng(1).normal(size=(200, 5, 30))
    alarms = [
        any(p.verdict != "inconclusive" for p in bm.compare(*arms).comparisons) for arms in trials
    ]
    assert np.mean(alarms) <= 0.07


def test_continuous_scores_get_welchs_statistic_and_the_rank_chance():
    random = np.random.default_rng(2)
    first, second = random.normal(1, 2, 20), random.normal(0, 1, 35)
    [found] = bm.compare(first, second).comparisons
    statistic = stats.ttest_ind(first, second, equal_var=False).statistic
    assert found.p_value == pytest.approx(2 * stats.t.sf(abs(statistic), 19))
    assert found.difference.mean == pytest.approx(first.mean() - second.mean())
    chance = stats.mannwhitneyu(first, second).statistic / (20 * 35)
    assert found.probability_of_improvement.mean == pytest.approx(chance)
    assert found.reversed().difference.low == -found.difference.high


def test_seeds_that_all_agree_give_no_interval_of_width_zero():
    [apart] = bm.compare([1.0] * 30, [3.0] * 30).comparisons
    assert apart.verdict == "second" and apart.difference.low < apart.difference.high
    [same] = bm.compare([1.0] * 30, [1.0] * 30).comparisons
    assert (same.verdict, same.difference.low, same.seeds_needed) == ("inconclusive", None, None)
    assert bm.compare([1.0] * 2, [3.0] * 2).comparisons[0].verdict == "inconclusive"
    assert bm.compare([1.0], [3.0]).comparisons[0].verdict == "inconclusive"


def test_the_seeds_said_to_be_needed_usually_decide_it():
    random = np.random.default_rng(3)
    unit = stats.zscore(random.normal(size=30), ddof=1)
    needed = pair(unit + 0.3, unit).seeds_needed
    decided = [
        pair(random.normal(0.3, 1, needed), random.normal(0, 1, needed)).verdict for _ in range(400)
    ]
    assert 0.72 <= decided.count("first") / 400 <= 0.88


def test_several_problems_get_an_interquartile_mean_and_a_profile():
    random = np.random.default_rng(4)
    mine, theirs = random.uniform(0, 10, (2, 12, 5)) + np.array([2, 0])[:, None, None]
    result = bm.compare({"mine": mine, "theirs": theirs}, low=0, high=[20, 20, 20, 20, 40])
    scores, found = mine / [20, 20, 20, 20, 40], result.aggregates[0]
    middle = found.interquartile_mean
    assert middle.mean == pytest.approx(stats.trim_mean(scores, 0.25, axis=None))
    reference = stats.bootstrap(
        list(scores.T),
        lambda *columns, axis: stats.trim_mean(np.concatenate(columns, axis=axis), 0.25, axis),
        method="percentile",
        rng=0,
    ).confidence_interval
    assert (middle.low, middle.high) == pytest.approx(tuple(reference), abs=0.005)
    assert found.profile[6] == (scores >= 0.3).mean()
    assert result.comparisons[0].verdict == "first" and "mine" in str(result)
    json.dumps(result.to_dict(), allow_nan=False)


@pytest.mark.parametrize(
    ("scores", "cause"),
    [
        (([1, 2],), "at least two"),
        ((), "at least two"),
        (([1, np.nan], [1, 2]), "Run 1 of first"),
        (([], [1]), "shape"),
        ((["x"], [1]), "not an array"),
        ((np.ones((3, 2)), np.ones((3, 4))), "2 and 4 problems"),
    ],
)
def test_scores_that_cannot_be_compared_are_refused(scores, cause):
    with pytest.raises(bm.BellmarkError, match=cause):
        bm.compare(*scores)


@pytest.mark.parametrize(
    "text",
    [
        "007,=1+1 x\n1.5,3\n2,1200.25\n4,8\n",
        "\ufeffResults\r\nSeed;007;=1+1 x\r\n1;1,5;3\r\n2;2;1200,25\r\n3;4;8\r\n\r\n",
        "Algo,Run,Return\n007,0,1.5\n=1+1 x,0,3\n007,1,2\n007,2,4\n=1+1 x,1,1200.25\n=1+1 X,2,8",
    ],
    ids=["a column each", "from a spreadsheet", "a row each"],
)
def test_a_table_of_scores_is_the_same_as_arrays(text, tmp_path):
    (file := tmp_path / "scores.csv").write_bytes(text.encode())
    arrays = {"007": [1.5, 2, 4], "=1+1 x": [3, 1200.25, 8]}
    assert bm.compare(file).to_dict() == bm.compare(arrays).to_dict()


def test_a_frame_of_scores_may_cover_several_problems_in_any_order():
    scores = np.random.default_rng(5).normal(size=(2, 4, 3))
    rows = [("ab"[one], f"p{on}", run, x) for (one, run, on), x in np.ndenumerate(scores)]
    rows.sort(key=lambda row: (row[2], row[0]))
    frame = pl.DataFrame(rows, ["learner", "env", "seed", "points"], orient="row")
    read = bm.compare(frame, columns={"score": "points"})
    assert read.to_dict() == bm.compare({"a": scores[0], "b": scores[1]}).to_dict()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,b\n1,2\n,3\n4,5", "row 3: 'a' is empty"),
        ("1.5,2\n3,4\n5,6", "only numbers"),
        ("seed,a,b\n0,1,2\n1,3,4\nMean,2,3", "row 4: 'Mean' is not a run"),
        ("learner,seed,score\na,0,1\na,0,2\nb,0,3", "row 3: an earlier row"),
        ("learner,problem,score\na,x,1\na,y,1\nb,x,2", "'b' number 1 on 'x' and 0 on 'y'"),
        ("learner,points\na,1\nb,2", "no column 'score'"),
    ],
)
def test_a_table_that_would_miscount_runs_is_refused(text, cause, tmp_path):
    (file := tmp_path / "scores.csv").write_text(text)
    with pytest.raises(bm.BellmarkError, match=f"scores.csv.*{cause}"):
        bm.compare(file)


def test_a_sweep_has_verdicts_and_its_winner_is_run_again_on_fresh_seeds():
    mdp, learners = bm.load("jackpot"), bm.sweep(epsilon=[0, 0.1, 0.5], **JACKPOT)
    result = bm.run(mdp, learners, episodes=3000)
    assert [(p.arms, p.verdict) for p in result.comparisons] == [
        ((0, 1), "inconclusive"),
        ((0, 2), "second"),
        ((1, 2), "second"),
    ]
    [winner] = result.winners
    [again] = bm.run(mdp, learners[2], episodes=3000, seed=winner.seed).arms
    assert (winner.arm, winner.greedy_return) == (2, again.greedy_return) and winner.seed != 0
    assert "Budgets differ" in result.notes[0]
    assert not bm.run(mdp, learners, steps=1000).notes
    assert [p.verdict for p in bm.compare(result).comparisons] == [
        "inconclusive",
        "second",
        "second",
    ]


def test_a_large_sweep_compares_its_best_arm_with_the_rest():
    learners = bm.sweep(epsilon=[at / 20 for at in range(1, 21)], **JACKPOT)
    result = bm.run(bm.load("jackpot"), learners, episodes=3000)
    assert len(result.comparisons) == 19
    assert all(result.winners[0].arm in each.arms for each in result.comparisons)


@pytest.mark.parametrize("horizon", [None, 8])
def test_a_baseline_is_a_yardstick(horizon):
    mdp = bm.load("jackpot", horizon=horizon)
    right = np.full(mdp.n_states, 3)
    learners = [bm.QLearning(epsilon=0, alpha=1, initial_q=q) for q in (20, -20)]
    result = bm.run(mdp, learners, episodes=500, baseline=right)
    baseline = result.subject.baseline
    assert (baseline["return"], baseline["length"]) == pytest.approx((0.9, 2))
    assert result.baseline_comparisons[0].verdict == "first"
    assert result.baseline_comparisons[0].difference.mean == pytest.approx(3.213428 - 0.9)
    assert result.baseline_comparisons[1].verdict != "first"


def test_a_sweep_over_problem_settings_scores_each_against_its_own_optimum():
    problems = bm.sweep_problems("jackpot", gamma=[0.5, 0.95])
    result = bm.run(problems, bm.sweep(epsilon=[0.1, 1], **JACKPOT), episodes=3000)
    assert [arm.optimal_share.mean for arm in result.arms] == [1, 1, 0, 1]
    assert [each.arms for each in result.comparisons] == [(0, 1), (2, 3)]
    random = result.subjects[1].random["return"]
    scores = (1, (0.9 - random) / (3.213428 - random))
    assert result.across_problems.aggregates[0].by_problem == pytest.approx(scores)
    assert result.to_dict()["optimum"] is None
    with pytest.raises(bm.BellmarkError, match="different problems"):
        bm.compare(result.arms[0], result.arms[2])
    for idle in {"low": 0, "high": 1}, {"sheet": "a"}:
        with pytest.raises(bm.BellmarkError, match=next(iter(idle))):
            bm.compare(result, **idle)

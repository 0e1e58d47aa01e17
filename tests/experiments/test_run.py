import itertools
import json
import math
from types import SimpleNamespace

import numpy as np
import pytest
from small_models import model

import bellmark as bm
from bellmark.experiments.arm import run_seeds
from bellmark.experiments.checkpoints import by_default
from bellmark.experiments.summary import return_range
from bellmark.learning.plan import plan_training

FIRST = {"alpha": 0.1, "ties": "first"}


def agrees(values, expected, error, reference_seeds=1000):
    return abs(values.mean() - expected) <= 4 * error * math.sqrt(1 + reference_seeds / len(values))


def test_the_jackpot_sweep_finds_the_optimum_as_often_as_an_independent_implementation():
    learners = bm.sweep("q-learning", epsilon=[0, 0.1, 0.3, 0.5, 1], **FIRST)
    result = bm.run(bm.load("jackpot"), learners, episodes=3000, seeds=1000)
    shares = [arm.optimal_share.mean for arm in result.arms]
    assert shares[:3] + shares[4:] == pytest.approx([0, 0, 0, 1], abs=0.003)
    assert agrees(result.arms[3].records.figures["optimal"], 0.846, 0.011)
    assert result.arms[0].steps == 6029 * 1000
    assert result.optimum["return"] == pytest.approx(3.213428, abs=1e-6)
    assert (result.optimum["score"], result.optimum["length"]) == pytest.approx((5, 6))
    assert result.random["score"] == pytest.approx(-12.646745, abs=1e-4)
    assert result.random["success_rate"] == pytest.approx(0.033118, abs=1e-6)


def test_greedy_figures_are_those_of_each_seeds_policy():
    mdp = bm.load("classic", gamma=0.9)
    [arm] = bm.run(mdp, episodes=30, seeds=12).arms
    figures = arm.records.figures
    assert len(np.unique(figures["greedy_return"])) > 3
    for seed in range(12):
        exact = bm.evaluate(mdp, arm.policy(seed), tolerance=1e-9)
        found = [figures[name][seed] for name in ("greedy_return", "greedy_score", "length")]
        assert found == pytest.approx([exact.start_value, exact.score, exact.length], abs=1e-7)
        assert figures["success_rate"][seed] == pytest.approx(exact.success_rate)


def test_scoring_does_not_change_what_is_learned():
    mdp, learner = bm.load("classic"), bm.QLearning(ties="first")
    [arm] = bm.run(mdp, learner, steps=500, seeds=5).arms
    trained = bm.train(mdp, learner, steps=500, seeds=5).policy
    live = ~mdp.terminal
    assert all((arm.policy(n).argmax(axis=1) == trained[n])[live].all() for n in range(5))


def test_training_figures_and_regret_follow_by_hand():
    # With first ties and no exploration: `bad` once, and `good` for ever after.
    mdp = model("s bad END 1 -3; s good END 1 2")
    learner = bm.QLearning(alpha=1, epsilon=0, ties="first")
    result = bm.run(mdp, learner, episodes=20, seeds=2, checkpoints=4)
    [arm] = result.arms
    assert (arm.regret.mean, arm.training_return.mean, arm.training_score.mean) == (5, 2, 2)
    assert arm.mean_curve("training_return").tolist() == [1, 2, 2, 2]
    assert result.random_regret(arm) == pytest.approx(20 * 2.5)
    assert arm.success_rate is None
    assert bm.run(mdp, learner, episodes=1).arms[0].training_return.mean == -3


def test_exploring_at_random_has_the_random_policys_regret_even_when_cut_off():
    result = bm.run(
        bm.load("jackpot", max_steps=4), bm.QLearning(epsilon=1), episodes=500, seeds=200
    )
    [arm] = result.arms
    for name, truth in (
        ("regret", result.random_regret(arm)),
        ("training_score", result.random["score"]),
    ):
        values = arm.records.figures[name]
        assert abs(values.mean() - truth) < 4 * values.std() / math.sqrt(len(values))


@pytest.mark.parametrize("until_optimal", [False, True])
def test_results_do_not_depend_on_threads(until_optimal):
    settings = {"episodes": 400, "seeds": 37, "until_optimal": until_optimal}
    one, two = (bm.run(bm.load("trap"), threads=count, **settings) for count in (1, 2))
    assert one.to_dict() == two.to_dict()


def test_a_seed_does_not_depend_on_the_others():
    [whole] = bm.run(bm.load("classic"), episodes=100, seeds=20).arms
    part = run_seeds(whole.arm, range(13, 16))
    [fewer] = bm.run(bm.load("classic"), episodes=100, seeds=3, checkpoints=3).arms
    for name, values in whole.records.figures.items():
        np.testing.assert_array_equal(part.figures[name], values[13:16])
        np.testing.assert_array_equal(fewer.records.figures[name], values[:3])


def test_the_curve_has_fewer_points_where_scoring_is_dear():
    def points(states, steps):
        mdp = bm.load("garnet", states=states)
        return len(
            by_default(SimpleNamespace(mdp=mdp), plan_training(mdp, "sarsa", steps=steps), 30)
        )

    assert [points(10, 1000), points(1000, 1000)] == [40, 4]
    assert [points(50_000, steps) for steps in (10**5, 10**8, 10**10)] == [2, 4, 40]


def test_stopping_once_optimal_reports_the_episodes_that_it_took():
    learners = [bm.QLearning(epsilon=0, initial_q=q, **FIRST) for q in (10, 0)]
    found, stuck = bm.run(
        bm.load("jackpot"), learners, episodes=300, seeds=3, until_optimal=True
    ).arms
    assert found.episodes_to_optimal.mean == 51  # first right after episode 50, counting from 0
    assert found.optimal_share.mean == 1
    assert (stuck.episodes_to_optimal.infinite, stuck.optimal_share.mean) == (3, 0)


def test_a_policy_that_never_finishes_has_an_infinite_return_and_says_so():
    learner = bm.Sarsa(alpha=0.5, epsilon=0.1)
    result = bm.run(bm.load("cliff"), learner, episodes=500, seeds=100)
    written = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    greedy = written["arms"][0]["greedy_return"]
    assert (greedy["mean"], greedy["low"], greedy["median"]) == ("-inf", None, -17)
    assert 3 <= greedy["infinite"] <= 32
    assert result.arms[0].near_optimal_share.mean == 1 - greedy["infinite"] / 100
    assert "within max_steps" in result.notes[0]
    assert -result.subject.max_steps < result.arms[0].return_within_max_steps.mean < -13


def test_a_horizon_is_part_of_the_optimum():
    result = bm.run(bm.load("jackpot", horizon=5), episodes=2000, seeds=5)
    assert result.optimum["return"] == pytest.approx(0.9)
    assert result.arms[0].optimal_share.mean == 1


def test_each_member_of_a_family_is_scored_against_its_own_optimum():
    arms = model("; ".join(f"s a{arm} END 1 0" for arm in range(10)), reward_spread=1.0)
    result = bm.run(arms, bm.QLearning(alpha=1, epsilon=1), steps=300, seeds=200)
    [arm] = result.arms
    best = arm.records.figures["greedy_return"]
    assert arm.optimal_share.mean == 1
    assert best.mean() == pytest.approx(result.optimum["return"])
    assert arm.greedy_return.approximate  # no member's bounds hold for the others
    assert abs(best.mean() - 1.538753) < 4 * best.std() / math.sqrt(200)


def test_a_stochastic_policy_has_its_own_exact_return():
    [learned, valued] = bm.run(
        bm.load("spine"), "reinforce,q-learning", episodes=2000, seeds=20
    ).arms
    assert valued.stochastic_return is None
    assert learned.stochastic_return.mean < learned.greedy_return.mean
    assert learned.stochastic_return.mean == pytest.approx(learned.training_return.mean, abs=0.02)


def test_a_black_box_is_scored_by_separate_episodes():
    result = bm.run(bm.load("gym:Blackjack-v1", gamma=1), episodes=1500, seeds=3, checkpoints=2)
    written = result.to_dict()
    [arm] = written["arms"]
    assert (written["exact"], written["optimum"]) == (False, None)
    assert [arm[name] for name in ("regret", "optimal_share", "near_optimal_share")] == [None] * 3
    assert written["random"]["return"] == pytest.approx(-0.39, abs=0.05)
    assert arm["greedy_return"]["mean"] > written["random"]["return"]
    with pytest.raises(bm.BellmarkError, match="needs a model"):
        bm.run(result.problem, until_optimal=True)


@pytest.mark.parametrize(
    ("name", "optimum", "share"),
    [
        ("Taxi-v4", 6.32746431, "optimal_share"),
        ("FrozenLake8x8-v1", 0.41464036, "near_optimal_share"),
    ],
)
def test_the_defaults_learn_gymnasiums_problems(name, optimum, share):
    result = bm.run(bm.load(f"gym:{name}"))
    assert result.optimum["return"] == pytest.approx(optimum, abs=1e-7)
    assert getattr(result.arms[0], share).mean >= 0.9
    assert result.arms[0].records.curves["greedy_return"].max() <= result.optimum["return"]


@pytest.mark.parametrize("seed", range(3))
def test_the_defaults_come_near_the_optimum_of_generated_maps(seed):
    from gymnasium.envs.toy_text.frozen_lake import generate_random_map

    result = bm.run(bm.load("gym:FrozenLake-v1", desc=generate_random_map(6, seed=seed)), seeds=10)
    assert result.arms[0].near_optimal_share.mean >= 0.9


@pytest.mark.parametrize("seed", range(20))
def test_no_policy_leaves_the_bounds_that_intervals_rest_on(seed):
    random = np.random.default_rng(seed)
    shift, names = random.normal(0, 2), ["a", "b", "c", "END"]
    rows = [
        f"{state} {action} {random.choice(names)} 0.5 {random.normal(shift)}"
        for state, action, _ in itertools.product("abc", "xy", range(2))
    ]
    mdp = model(";".join(rows), gamma=0.8, max_steps=3)
    bounds = return_range(mdp, 0.8, math.inf), return_range(mdp, 1, 3)
    for policy in itertools.product(range(2), repeat=mdp.n_states):
        exact = bm.evaluate(mdp, np.array(policy))
        for value, (low, high) in zip((exact.start_value, exact.score), bounds, strict=True):
            assert low - 1e-6 <= value <= high + 1e-6


def test_tidy_frames_have_a_row_for_each_seed_and_checkpoint():
    learners = bm.sweep("q-learning,reinforce", epsilon=[0.1, 0.2])
    result = bm.run(bm.load("spine"), learners, episodes=50, seeds=4, checkpoints=5)
    seeds, points = result.per_seed(), result.per_checkpoint()
    assert seeds["epsilon"].cast(float).to_list() == [0.1] * 4 + [0.2] * 4 + [None] * 4
    assert len(points) == 3 * 4 * 5
    last = points.filter(checkpoint=50)
    assert last.select("arm", "seed", "greedy_return").equals(
        seeds.select("arm", "seed", "greedy_return")
    )


def test_a_learner_that_is_given_transitions_has_no_training_figures():
    learner = bm.QLearning(transitions=[((1, 1), "right", 1, (1, 2))])
    result = bm.run(bm.load("spine"), learner, seeds=2)
    assert result.arms[0].regret is result.arms[0].training_return is None
    assert "never acts" in str(result)
    assert "--epsilon" not in str(result)

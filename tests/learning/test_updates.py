"""Single updates, against arithmetic by hand."""

import numpy as np
import pytest
from batches import agrees, finished_batch
from small_models import model

import bellmark as bm

# `on` goes down the line for 1, 2 and 4; `back` returns to the start for -1.
LINE = model(
    """
    a on b 1 1; a back a 1 -1
    b on c 1 2; b back a 1 -1
    c on END 1 4; c back a 1 -1
    """,
    gamma=0.5,
)
ON, BACK = 0, 1


def after(kind, moves, steps=None, **settings):
    """The table after a script of moves, from Q = 8 with alpha 0.5."""
    moves = moves.split()
    settings = {"alpha": 0.5, "initial_q": 8, "ties": "first"} | settings
    settings = {
        name: value
        for name, value in settings.items()
        if name in kind.options() or name == "lambda_"
    }
    learner = kind(exploration=bm.Script(moves=moves), **settings)
    return bm.train(LINE, learner, steps=steps or len(moves), seeds=1).q[0]


def test_q_learning_looks_at_the_best_next_action_and_sarsa_at_the_one_taken():
    # back: 8 + (-1 + 4 - 8)/2 = 5.5. Then the next action is `back` again.
    assert after(bm.QLearning, "back back back", 2)[0, BACK] == 5.5 + (-1 + 4 - 5.5) / 2
    assert after(bm.Sarsa, "back back back", 2)[0, BACK] == 5.5 + (-1 + 2.75 - 5.5) / 2


def test_a_termination_has_no_future_and_a_terminal_state_no_value():
    q = after(bm.QLearning, "on on on")
    assert q[:, ON].tolist() == [6.5, 7, 6, 0]


def test_expected_sarsa_averages_over_the_exploring_policy():
    given = [("b", "on", 0, "END"), ("a", "on", 1, "b")]

    def value(**exploring):
        learner = bm.ExpectedSarsa(alpha=0.5, initial_q=8, transitions=given, **exploring)
        return bm.train(LINE, learner, seeds=1).q[0, 0, ON]

    # Q(b) is (4, 8) by then.
    assert value(epsilon=0.5) == 8 + (1 + 0.5 * (0.25 * 4 + 0.75 * 8) - 8) / 2
    mean = (4 * np.exp(2) + 8 * np.exp(4)) / (np.exp(2) + np.exp(4))
    assert value(exploration="softmax:2") == pytest.approx(8 + (1 + 0.5 * mean - 8) / 2)


def test_double_q_values_one_tables_choice_by_the_other():
    given = [("b", "on", 12, "END"), ("a", "on", 0, "b")]
    q = bm.train(LINE, bm.DoubleQ(alpha=1, ties="first", transitions=given), seeds=200).q
    # The table that learned the 12 is valued by the one that did not, or the other way about.
    assert (q[:, 1, ON] == 6).all()
    assert set(q[:, 0, ON]) == {0, 3}
    assert agrees(q[:, 0, ON], 1.5)


def test_n_step_sarsa_waits_n_steps_and_finishes_at_the_end():
    assert after(bm.NStepSarsa, "on on on", 1, n=2)[0, ON] == 8
    targets = np.array([1 + 0.5 * 2 + 0.25 * 8, 2 + 0.5 * 4, 4])
    assert np.array_equal(after(bm.NStepSarsa, "on on on", n=2)[:3, ON], (8 + targets) / 2)


@pytest.mark.parametrize("n", [1, 2, 3, 4, 7, 11, 12, 50])
def test_n_step_targets_are_the_plain_sums(n):
    moves = [ON, BACK, BACK, ON, ON, BACK, ON, BACK, ON, ON, ON]
    states = [0, 1, 0, 0, 1, 2, 0, 1, 0, 1, 2]
    rewards = [2**state if move == ON else -1 for state, move in zip(states, moves, strict=True)]
    q, pairs = np.full((3, 2), 8.0), list(zip(states, moves, strict=True))
    for time, pair in [*enumerate(pairs)] * 2:
        ahead = q[pairs[time + n]] if time + n < len(pairs) else 0
        q[pair] += (bm.discounted([*rewards[time : time + n], ahead], 0.5).total - q[pair]) / 2
    script = " ".join(["on", "back"][move] for move in moves * 2)
    assert after(bm.NStepSarsa, script, n=n)[:3] == pytest.approx(q, abs=1e-12)


def test_monte_carlo_counts_the_first_or_every_visit():
    moves = "on back on on on"  # the returns after the two visits to (a, on) are 1.25 and 3
    assert after(bm.MonteCarlo, moves, alpha="visits")[0, ON] == 1.25
    assert after(bm.MonteCarlo, moves, alpha="visits", visit="every")[0, ON] == (1.25 + 3) / 2


def test_exploring_starts_try_every_pair_with_no_other_exploration():
    learner = bm.MonteCarlo(epsilon=0, ties="first", exploring_starts=True)
    assert (finished_batch(LINE, learner, episodes=200).visits()[:, :3] > 0).all()


def test_traces_carry_an_error_back_by_gamma_times_lambda():
    # The errors are 1 + 4 - 8, 2 + 4 - 8 and 4 - 8.
    expected = 8 + 0.5 * (-3 - 2 * 0.25 - 4 * 0.25**2)
    assert after(bm.SarsaLambda, "on on on", lambda_=0.5)[0, ON] == expected
    assert after(bm.QLambda, "on on on", lambda_=0.5)[0, ON] == expected


def test_an_accumulating_trace_adds_up_where_a_replacing_one_does_not():
    error = -1 + 2.75 - 5.5
    for traces, trace in ("replacing", 1), ("accumulating", 1.25):
        q = after(bm.SarsaLambda, "back back back", 2, lambda_=0.5, traces=traces)
        assert q[0, BACK] == 5.5 + 0.5 * trace * error


def test_watkins_cuts_its_traces_when_it_explores():
    # The last `on` is worth 6 against 8 for `back`, so the second episode's last error stays there.
    one, two = (after(bm.QLambda, "on on on on on on", steps, lambda_=1) for steps in (5, 6))
    assert np.array_equal(one[:2], two[:2])
    assert two[2, ON] == 5


def test_live_traces_do_not_grow_with_the_model():
    corridor = bm.from_grid("S" + "." * 5000 + "G", max_steps=10**6)
    learner = bm.SarsaLambda(lambda_=0.5, exploration=bm.Script(moves=["right"] * 4000))
    batch = finished_batch(corridor, learner, steps=4000, seeds=1)
    assert batch._memory["learner", "n_eligible"] == 19  # 0.5**20 is below one in a million


def test_planning_spreads_a_reward_back_at_once():
    exact = [1 + 0.5 * 4, 2 + 0.5 * 4, 4]
    for kind in bm.DynaQ, bm.PrioritizedSweeping:
        q = after(kind, "on on on", alpha=1, initial_q=0, planning=100)
        assert q[:3, ON].tolist() == exact
    assert (
        after(bm.QLearning, "on on on", alpha=1, initial_q=0, replay=100)[:3, ON].tolist() == exact
    )


def test_a_learned_model_keeps_every_outcome_and_not_only_the_last():
    coin = model("s flip END 0.25 4; s flip END2 0.75 0")
    assert agrees(bm.train(coin, bm.PrioritizedSweeping(), steps=400, seeds=100).q[:, 0, 0], 1)
    dyna = bm.train(coin, bm.DynaQ(alpha=0.001, planning=50), steps=400, seeds=100).q[:, 0, 0]
    assert agrees(dyna, 1)
    assert dyna.std() < 0.2


def test_sweeping_leaves_the_optimal_values_of_the_model_that_it_counted():
    mdp = bm.load("garnet", states=6, actions=2, gamma=0.8)
    batch = finished_batch(mdp, bm.PrioritizedSweeping(planning=999, threshold=1e-9), steps=600)
    seen = batch._memory["learner", "model", "outcomes"][0]
    counts = np.zeros((6, 2, 6))
    np.add.at(counts, (seen["state"], seen["action"], seen["next_state"]), seen["count"])
    chances, q = counts / counts.sum(axis=2, keepdims=True), batch.q()[0]
    assert q == pytest.approx(mdp.pair_reward.reshape(6, 2) + 0.8 * chances @ q.max(1), abs=1e-8)


def test_psrl_keeps_a_draw_through_episodes_that_are_short():
    arms = model("s left END 1 0; s right END 1 0")

    def pulls(keep_for):
        learner = bm.PosteriorSampling(keep_for=keep_for, best_return=1)
        return finished_batch(arms, learner, steps=50).visits()[:, 0].max(axis=1)

    assert (pulls(50) == 50).all() and (pulls(0) < 50).all()


def test_values_that_run_away_are_flagged(caplog):
    loop = model("s left s 1 1; s right s 1 2", gamma=1, max_steps=10**4)
    learners = [
        bm.SarsaLambda(alpha=alpha, lambda_=1, traces="accumulating") for alpha in (1, 1e-9)
    ]
    wild, tame = (bm.train(loop, learner, steps=10**4, seeds=2) for learner in learners)
    assert wild.diverged.all() and not tame.diverged.any()
    assert "2 diverged" in repr(wild) and "2 of 2 seeds diverged" in caplog.text


def test_r_max_trusts_a_pair_only_once_it_is_known():
    assert after(bm.RMax, "on on on", known=2)[2, ON] == 8
    assert after(bm.RMax, "on on on on on on", known=2)[2, ON] == 4


@pytest.mark.parametrize(("baseline", "variance"), [(0, 27.5625), (10.5, 0), (30, 95.0625)])
@pytest.mark.parametrize("kind", [bm.Reinforce, bm.ActorCritic])
def test_a_baseline_changes_the_variance_of_the_gradient_and_not_its_mean(kind, baseline, variance):
    arms = model("s low END 1 10; s high END 1 11")
    learner = kind(alpha=1, critic_alpha=0, initial_value=baseline)
    gradients = set(bm.train(arms, learner, episodes=1, seeds=50).q[:, 0, 1])
    assert np.mean(list(gradients)) == 0.25
    assert np.var(list(gradients)) == variance


def test_reinforce_without_a_baseline_weighs_each_return_by_its_discount():
    line = model("a x b 1 0; a y b 1 0; b x END 1 4; b y END 1 4", gamma=0.5)
    q = bm.train(line, bm.Reinforce(alpha=1, baseline=False, initial_value=9), episodes=1).q
    assert (abs(q[:, 0]) == 2 * 0.5).all()
    assert (abs(q[:, 1]) == 0.5 * 4 * 0.5).all()


@pytest.mark.parametrize(
    ("alpha", "sizes"),
    [
        (0.5, [0.5, 0.5, 0.5, 0.5]),
        ("linear:0.8:0", [0.8, 0.6, 0.4, 0.2]),
        ("linear:0.8:0.4:0.5", [0.8, 0.6, 0.4, 0.4]),
        ("exponential:0.8:0.05", [0.8, 0.4, 0.2, 0.1]),
        ("visits:0.5", [1, 2**-0.5, 3**-0.5, 0.5]),
    ],
)
@pytest.mark.parametrize("unit", ["steps", "episodes"])
def test_a_schedule_moves_with_the_budget(alpha, sizes, unit):
    rewards = [1, 3, 2, 7]
    given = [("c", "on", reward, "END") for reward in rewards]
    learner, expected = bm.QLearning(alpha=alpha, transitions=given), 0
    if unit == "episodes":
        learner, rewards = bm.QLearning(alpha=alpha, epsilon=0, initial_q=0), [4] * 4
    for size, reward in zip(sizes, rewards, strict=True):
        expected += size * (reward - expected)
    mdp, state = (LINE, 2) if unit == "steps" else (model("c on END 1 4"), 0)
    assert bm.train(mdp, learner, seeds=1, **{unit: 4}).q[0, state, ON] == pytest.approx(expected)


def test_fixed_transitions_come_from_a_file_too_and_repeat_for_a_longer_budget(tmp_path):
    path = tmp_path / "steps.csv"
    path.write_text("State;Action;Reward;Next state\na;on;1,5;b\nb;on;2;c\nc;on;4;END\n")
    learner = bm.QLearning(alpha=1, transitions=path)
    assert bm.train(LINE, learner, seeds=1).q[0, :3, ON].tolist() == [1.5, 2, 4]
    assert bm.train(LINE, learner, steps=9, seeds=1).q[0, :3, ON].tolist() == [3.5, 4, 4]


def test_discounted_shows_each_term():
    result = bm.discounted([0, 0, 2, 0, 0, 5], 0.9)
    assert result.terms[[2, 5]] == pytest.approx([1.62, 2.95245])
    assert float(result) == pytest.approx(4.57245)
    assert "2.95245" in str(result)
    assert bm.discounted([0, 0, 2, 0, 0, 5], 0.5).total == 0.65625
    assert bm.discounted([1, 0, 0, 3], 0.8).total == pytest.approx(2.536)

"""Learners against figures that were computed by independent programs."""

import numpy as np
import pytest
from batches import agrees, finished_batch, finished_batches

import bellmark as bm


def figures(world, learner, episodes, seeds=1000, **options):
    return bm.run(bm.load(world), learner, episodes=episodes, seeds=seeds, **options).per_seed()


def share_agrees(hits, share, runs=1000):
    spread = np.sqrt(share * (1 - share) * (1 / runs + 1 / len(hits)))
    return abs(np.mean(hits) - share) <= 4 * spread


def totals(world, learner, episodes, name):
    batches = finished_batches(bm.load(world), learner, episodes=episodes, seeds=1000, threads=2)
    return np.concatenate([batch.tally[name] for batch in batches])


@pytest.mark.parametrize(
    ("epsilon", "last_500", "regret"),
    [(0.1, (0.481, 0.003), (13638, 4)), (0.5, (-3.641, 0.024), (23827, 21))],
)
def test_jackpot_training_scores(epsilon, last_500, regret):
    learner = bm.QLearning(alpha=0.1, epsilon=epsilon, ties="first")
    early, whole = (totals("jackpot", learner, count, "score_sum") for count in (2500, 3000))
    assert agrees((whole - early) / 500, *last_500)
    assert agrees(5 * 3000 - whole, *regret)


def test_jackpot_with_no_exploration_is_decided_by_the_initial_values():
    def play(initial_q):
        learner = bm.QLearning(alpha=0.1, epsilon=0, ties="first", initial_q=initial_q)
        batch = finished_batch(bm.load("jackpot"), learner, episodes=3000, seeds=1)
        return batch.tally[0], batch.q()[0, 0].argmax() == 1

    assert play(0)[0]["steps"] == 6029
    assert 5 * 3000 - play(0)[0]["score_sum"] == 12065
    assert 5 * 3000 - play(10)[0]["score_sum"] == 851
    assert [play(value)[1] for value in (3.5, 4, 4.5, 5)] == [False, False, True, True]


@pytest.mark.parametrize(
    ("epsilon", "mean", "error"),
    [(0, 0.8062, 0.0001), (0.1, 0.7595, 0.0007), (0.3, 0.6527, 0.0018)],
)
def test_spine_pays_for_exploring_though_its_policy_is_perfect(epsilon, mean, error):
    learner = bm.QLearning(alpha=0.5, epsilon=epsilon)
    assert agrees(totals("spine", learner, 500, "return_sum") / 500, mean, error)
    assert figures("spine", learner, 500)["optimal"].all()


@pytest.mark.parametrize(("epsilon", "share"), [(0, 0.285), (0.1, 0.069)])
def test_spine_may_never_try_the_pit(epsilon, share):
    q = bm.train(
        bm.load("spine"), bm.QLearning(alpha=0.5, epsilon=epsilon), episodes=500, seeds=2000
    ).q
    assert share_agrees(q[:, 1, 3] == 0, share)


def test_spine_regret_and_error():
    table = figures("spine", bm.QLearning(alpha=0.5, epsilon=0), 500)
    assert agrees(table["regret"].to_numpy(), 1.91, 0.03)
    mdp = bm.load("spine")
    q = bm.train(mdp, bm.QLearning(alpha=0.5, epsilon=0.3), episodes=500, seeds=1000).q
    assert agrees(abs(q - bm.solve(mdp).q).max(axis=(1, 2)), 0.038, 0.002)


def test_spine_with_first_ties_and_no_exploration_never_leaves_the_start():
    batch = finished_batch(bm.load("spine"), bm.QLearning(epsilon=0, ties="first"), episodes=5)
    assert (batch.visits()[:, 0, 0] == 500).all()


@pytest.mark.parametrize(
    ("epsilon", "share"), [(0, 0.044), (0.1, 0.171), (0.3, 0.516), (0.5, 0.905)]
)
def test_trap(epsilon, share):
    table = figures("trap", bm.QLearning(alpha=0.5, epsilon=epsilon), 500)
    assert share_agrees(table["success_rate"].to_numpy() > 0.5, share)


def test_lettered_values_are_learned():
    q = bm.train(bm.load("lettered"), bm.QLearning(alpha=1, epsilon=1), episodes=2000, seeds=3).q
    assert q[:, 0] == pytest.approx(np.tile([4.58, 3.122, 4.58, 6.2], (3, 1)))
    assert q[:, 2] == pytest.approx(np.tile([8, 6.2, 6.2, 10], (3, 1)))


def test_the_corridor_takes_its_29_moves():
    learner = bm.QLearning(alpha=0.5, ties="last", exploration="rhythm:3")
    runs = [bm.train(bm.load("corridor"), learner, episodes=n, seeds=1) for n in range(1, 6)]
    assert [run.steps[0] for run in runs] == [6, 12, 18, 23, 29]
    assert [run.q[0, 2, 1] for run in runs[3:]] == [5, 7.5]
    final = [[-2.16153125, -1.7375], [-2.1685625, 2.390625], [-0.6140625, 7.5]]
    assert runs[-1].q[0, :3] == pytest.approx(np.array(final), abs=1e-12)


@pytest.mark.parametrize(
    ("kind", "alpha", "score", "lengths"),
    [
        (bm.QLearning, 0.5, (-50.03, 0.22), {13: 1}),
        (bm.QLearning, 0.1, (-49.32, 0.22), {13: 1}),
        (bm.Sarsa, 0.5, (-26.86, 0.23), {17: 0.787, np.inf: 0.161}),
        (bm.Sarsa, 0.1, (-22.75, 0.08), {15: 0.859, 17: 0.065, np.inf: 0.074}),
    ],
)
def test_the_cliff(kind, alpha, score, lengths):
    learner = kind(alpha=alpha, epsilon=0.1)
    early, whole = (totals("cliff", learner, count, "score_sum") for count in (400, 500))
    assert agrees((whole - early) / 100, *score)
    moves = -figures("cliff", learner, 500)["greedy_return"].to_numpy()
    assert all(share_agrees(np.isclose(moves, n), share) for n, share in lengths.items())


@pytest.mark.parametrize(
    ("predictor", "error"),
    [
        (bm.TD(alpha=0.8), 0.346),
        (bm.TDLambda(alpha=0.8, lambda_=0), 0.346),
        (bm.NStepTD(n=2, alpha=0.6), 0.279),
        (bm.NStepTD(n=4, alpha=0.4), 0.267),
        (bm.NStepTD(n=8, alpha=0.2), 0.281),
        (bm.NStepTD(n=16, alpha=0.15), 0.314),
        (bm.NStepTD(n=64, alpha=0.05), 0.415),
        (bm.MonteCarloPrediction(alpha=0.02, visit="every"), 0.487),
    ],
    ids=str,
)
def test_the_random_walk(predictor, error):
    walk = bm.load("random-walk")
    result = bm.predict(walk, "random", predictor, episodes=10, seeds=1000, checkpoints=10)
    assert agrees(result.arms[0].errors.mean(axis=1), error, 0.002)


@pytest.mark.parametrize(("alpha", "share"), [("visits", 0.288), (0.1, 0.0008)])
def test_optimism_alone_can_lose_the_better_arm_for_good(alpha, share):
    learner = bm.QLearning(alpha=alpha, epsilon=0, initial_q=2)

    def better_pulls(steps):
        arms = bm.load("bandit", bernoulli="0.4,0.6")
        batches = finished_batches(arms, learner, steps=steps, seeds=4000, threads=2)
        return np.concatenate([batch.visits()[:, 0, 1] for batch in batches])

    assert share_agrees(better_pulls(4000) == better_pulls(5000), share, runs=4000)


def test_the_largest_of_ten_noisy_estimates_is_too_high():
    arms = bm.load("bandit", gaussian=[0] * 10)
    q = bm.train(arms, bm.QLearning(exploration="ucb"), steps=10, seeds=4000).q
    assert agrees(q[:, 0].max(axis=1), 1.538753)


def generated_map(side, seed):
    from scipy import ndimage

    rng = np.random.default_rng(seed)
    while True:
        cells = rng.choice(list(".#X"), (side, side), p=[0.76, 0.2, 0.04])
        cells[0, 0], cells[-1, -1] = "S", "G"
        regions, _ = ndimage.label(~np.isin(cells, ["#", "X"]))
        if regions[0, 0] == regions[-1, -1]:
            return "\n".join(map("".join, cells))


@pytest.mark.parametrize("slip", [0, 0.2])
@pytest.mark.parametrize("step_reward", [0, -1])
def test_the_defaults_come_near_the_optimum_of_generated_maps(slip, step_reward):
    cells = {"X": {"reward": -10, "ends": True}, "G": {"reward": 10, "ends": True, "goal": True}}
    mdp = bm.from_grid(generated_map(12, 5), cells=cells, slip=slip, step_reward=step_reward)
    assert bm.run(mdp, seeds=20).arms[0].near_optimal_share.mean >= 0.9


@pytest.mark.parametrize("pit", [{"ends": True}, {"restart": True}], ids=str)
def test_the_defaults_get_past_costly_pits_on_a_large_slippery_map(pit):
    cells = {"X": {"reward": -100} | pit, "G": {"reward": 10}}
    mdp = bm.from_grid(generated_map(24, 101), cells=cells, slip=0.2, gamma=1)
    result = bm.run(mdp, seeds=8, checkpoints=1)
    returns = result.per_seed()["return_within_max_steps"]
    assert returns.median() > 1.1 * bm.solve(mdp).start_value

"""A learner with features keeps everything else: seeds, stored runs, pages and the command line."""

import multiprocessing
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pytest

import bellmark as bm

CAR, SARSA = bm.load("mountain-car"), bm.SemiGradientSarsa(features="tiles")


def weights(result, seed):
    return result.arms[0].trained_policy(seed).weights


def test_a_seed_depends_on_the_root_and_its_own_number_alone():
    few = bm.run(CAR, SARSA, steps=5000, seeds=2, threads=1, checkpoints=1)
    with ThreadPoolExecutor(2) as pool:
        many = bm.run(CAR, SARSA, steps=5000, seeds=3, checkpoints=7, executor=pool)
    assert np.array_equal(weights(few, 1), weights(many, 1))
    assert np.array_equal(
        weights(few, 1), bm.train(CAR, SARSA, steps=5000, seeds=4).policies[1].weights
    )
    assert not np.array_equal(weights(few, 0), weights(few, 1))
    assert not np.array_equal(
        weights(few, 0), bm.train(CAR, SARSA, steps=5000, seeds=1, seed=1).policies[0].weights
    )


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_worker_is_refused_before_it_can_hang():
    pool = ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("fork"))
    with pool, pytest.raises(bm.BellmarkError, match="spawn"):
        bm.run(CAR, SARSA, steps=10, seeds=1, executor=pool)


def test_the_command_stores_reports_draws_and_saves(command):
    line = "run mountain-car --learner sarsa --with features=tiles --steps 3000 --seeds 3"
    result = command(f"{line} --json --out stored --html page.html --save-policy first.npz")
    assert (result["exact"], result["states"], result["optimum"]) == (False, None, None)
    assert "jax" in result["versions"] and result["arms"][0]["steps"] == 9000
    assert command("report stored --json --save-policy again.npz") == result
    assert "2 real observations, 3 actions" in command("report stored")
    first, again = bm.load_policy("first.npz"), bm.load_policy("again.npz")
    assert first.weights.any() and np.array_equal(first.weights, again.weights)
    assert first.act([-0.5, 0.0]) == bm.open_run("stored").trained_policy().act([-0.5, 0.0])


def test_tables_and_functions_share_a_stored_run(tmp_path):
    learners = [bm.QLearning(), bm.SemiGradientQ(features="one-hot")]
    result = bm.run(bm.load("corridor"), learners, steps=2000, seeds=3, out=tmp_path / "run")
    result.save_html(tmp_path / "page.html")
    stored = bm.open_run(tmp_path / "run")
    assert stored.to_dict() == result.to_dict() and stored.arms[1].trained_policy().act(0) == 1
    with pytest.raises(bm.BellmarkError, match="keeps a table"):
        stored.arms[0].trained_policy()


def test_features_in_a_sweep_reach_every_learner_that_takes_them():
    learners = bm.sweep("sarsa,dqn,monte-carlo", features="tiles", tilings=4)
    assert [type(each) for each in learners] == [bm.SemiGradientSarsa, bm.DQN, bm.MonteCarlo]
    assert [each.tilings for each in learners[:2]] == [4, 4]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run cart-pole", "--learner dqn, ppo or reinforce"),
        ("run gym:Pendulum-v1 --learner dyna-q", "--learner ppo or reinforce"),
        ("run pendulum --learner dqn", "real numbers"),
        ("run arm --learner ppo --with features=one-hot", "aggregation"),
        ("run cliff --learner dyna-q --with features=tiles", "These take features"),
        ("run cliff --learner dqn --with tilings=4", "belongs to features=tiles"),
        ("run cliff --learner dqn --alpha visits", "counts visits"),
        ("run cliff --learner dqn --trace 3", "Trace a tabular learner"),
        ("run cliff --learner dqn --advise", "tabular learners only"),
        ("run cliff --save-policy policy.npz", "keeps a table"),
        ("run cart-pole --learner ppo --horizon 5", "max_steps"),
        ("run cart-pole --learner ppo --with rollout=1", "too short"),
        ("solve cart-pole", "continuous"),
    ],
)
def test_what_cannot_apply_says_so(command, line, message):
    assert message in " ".join(command(line, status=2).split())


def test_a_policy_refuses_bad_observations():
    [policy] = bm.train(CAR, SARSA, steps=100, seeds=1).policies
    for observation in [1, 2, 3], [0, np.nan], "here":
        with pytest.raises(bm.BellmarkError, match="2 finite numbers"):
            policy.act(observation)


def test_without_jax_all_else_works_and_the_learners_say_how_to_install_it():
    code = """
import sys, bellmark as bm
sys.modules["jax"] = sys.modules["optax"] = None
assert {"dqn", "ppo"} <= {each["name"] for each in bm.catalog()["learners"]}
print(bm.run(bm.load("corridor"), steps=1000, seeds=2).exact, bm.load("arm"))
bm.run(bm.load("cart-pole"), "dqn")
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout.startswith("True <Continuous arm")
    assert "BellmarkError" in done.stderr and "pip install 'bellmark[deep]'" in done.stderr

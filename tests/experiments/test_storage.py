import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from small_models import model

import bellmark as bm
from bellmark.experiments import trainer

VERSION_1 = Path(__file__).parent / "stored-run-1"
SWEEP = {"learners": bm.sweep(epsilon=[0.1, 0.3, 0.5], alpha=0.5), "episodes": 100}

KILLED = """
import os, sys, bellmark as bm
replace, left = os.replace, int(sys.argv[2])
def dying(*paths):
    global left
    if "stored" in str(paths[1]) and (left := left - 1) < 0:
        os._exit(9)  # the scratch file is written, and never takes its place
    replace(*paths)
os.replace = dying
bm.run(bm.load("trap"), bm.sweep(epsilon=[0.1, 0.3, 0.5], alpha=0.5), episodes=100, out=sys.argv[1])
"""


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.fixture
def trained(monkeypatch):
    """The ranges of seeds that are trained."""
    ranges, run_seeds = [], trainer.run_seeds

    def counting(arm, numbers, *others):
        ranges.append(numbers)
        return run_seeds(arm, numbers, *others)

    monkeypatch.setattr(trainer, "run_seeds", counting)
    return ranges


@pytest.mark.parametrize(
    ("problem", "keywords"),
    [
        ("jackpot", {"learners": bm.QLearning(alpha=0.1, epsilon=0.1), "advise": True}),
        ("trap", SWEEP | {"baseline": "random", "until_optimal": True}),
        ("cliff", {"learners": bm.Sarsa(alpha=0.5, epsilon=0.1)}),
        ("bandit", {"learners": bm.QLearning(epsilon=0)}),
        ("gym:Blackjack-v1", {"seeds": 2, "checkpoints": 2}),
        ("labels", {"learners": "q-learning,reinforce"}),
        ("several", SWEEP),
    ],
)
def test_a_stored_run_opens_as_it_was(problem, keywords, tmp_path):
    made = {
        "labels": lambda: model("007 =1+1 NA 1 0; 007 b END 1 1; NA c END 1 5", horizon=3),
        "several": lambda: bm.sweep_problems(["trap", "spine"], gamma=[0.5, 0.9]),
    }
    mdp = made[problem]() if problem in made else bm.load(problem)
    result = bm.run(mdp, **{"episodes": 300} | keywords, out=tmp_path / "a [b]*")
    stored = bm.open_run(tmp_path / "a [b]*")
    assert stored.to_dict() == result.to_dict() and str(stored) == str(result)
    assert stored.per_seed().equals(result.per_seed())
    assert stored.per_checkpoint().equals(result.per_checkpoint())
    for kept, live in zip(stored.arms, result.arms, strict=True):
        assert kept.subject.problem is None
        assert kept.subject.states.texts() == live.subject.states.texts()
        np.testing.assert_array_equal(kept.policy(1), live.policy(1))
        for name in "q", "visits", "loss", "optimal_actions":
            np.testing.assert_array_equal(getattr(kept, name), getattr(live, name))


def test_a_run_stored_in_version_1_of_the_format_still_opens_whole():
    result = bm.open_run(VERSION_1)
    stuck, exploring = result.arms
    assert result.optimum["return"] == pytest.approx(3.213428)
    assert (stuck.greedy_return.mean, exploring.optimal_share.mean) == pytest.approx((0.9, 1))
    assert stuck.findings[0].code == "local-optimum" and result.comparisons[0].verdict == "second"
    assert stuck.policy(0)[0].tolist() == [0, 0, 0, 1] and stuck.loss.sum() == pytest.approx(
        2.313428
    )
    assert stuck.visits.sum() == pytest.approx(stuck.steps / 10) and stuck.q[0, 3] == pytest.approx(
        0.9
    )
    assert result.subject.grid.rows[0] == "S.t." and result.subject.baseline == {
        key: pytest.approx(result.random[key]) for key in result.subject.baseline
    }
    assert (len(result.per_seed()), len(result.per_checkpoint())) == (20, 80)
    assert "run again" in str(result) and "Every seed" in result.no_advice


# The manifest, four pieces, six tables, and the manifest again.
@pytest.mark.parametrize(("written", "left"), [(0, 4), (3, 2), (11, 0)])
def test_a_run_killed_while_writing_loses_no_finished_work(written, left, tmp_path, trained):
    out = tmp_path / "stored"
    assert subprocess.run([sys.executable, "-c", KILLED, out, str(written)]).returncode == 9
    with pytest.raises(bm.BellmarkError, match="not finished" if written else "not a stored run"):
        bm.open_run(out)
    resumed = bm.run(bm.load("trap"), **SWEEP, out=out)
    assert len(trained) == left
    assert (
        resumed.to_dict()
        == bm.run(bm.load("trap"), **SWEEP).to_dict()
        == bm.open_run(out).to_dict()
    )
    assert not [file for file in out.iterdir() if file.name.startswith((".", "pieces"))]


def test_seeds_resume_in_pieces_of_another_size(tmp_path, monkeypatch, trained):
    counting, keywords = trainer.run_seeds, {"episodes": 50, "seeds": 130}

    def interrupted(arm, numbers, *others):
        if numbers.start >= 24:
            raise KeyboardInterrupt
        return counting(arm, numbers, *others)

    monkeypatch.setattr(trainer, "PIECE_STEPS", 1)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(trainer, "run_seeds", interrupted)
        bm.run(bm.load("classic"), **keywords, threads=1, out=tmp_path)
    resumed = bm.run(bm.load("classic"), **keywords, threads=2, out=tmp_path)
    assert [number for numbers in trained for number in numbers] == list(range(130))
    whole = bm.run(bm.load("classic"), **keywords)
    assert resumed.to_dict() == whole.to_dict() and resumed.per_seed().equals(whole.per_seed())


def test_a_finished_run_is_not_trained_again_and_can_gain_advice(tmp_path, trained):
    call = {"learners": bm.QLearning(alpha=0.1, epsilon=0.1), "episodes": 3000, "out": tmp_path}
    first = bm.run(bm.load("jackpot"), **call)
    assert bm.run(bm.load("jackpot"), **call).to_dict() == first.to_dict() and len(trained) == 1
    advised = bm.run(bm.load("jackpot"), **call, advise=True)
    assert advised.advice and bm.open_run(tmp_path).advice == advised.advice


@pytest.mark.parametrize(
    ("reward", "keywords", "cause"),
    [
        (2, {}, "the problem has changed"),
        (1, {"seeds": 5}, "seeds is 30 there and 5 here"),
        (1, {"seed": 1}, "seed is 0 there"),
        (1, {"learners": bm.QLearning(alpha=0.2)}, "alpha"),
        (1, {"episodes": 11}, "episodes"),
        (1, {"until_optimal": True}, "until_optimal"),
        (1, {"baseline": "random"}, "baseline"),
    ],
)
def test_another_experiment_is_refused(reward, keywords, cause, tmp_path):
    bm.run(model("s a END 1 1; s b END 1 0"), episodes=10, out=tmp_path)
    before = contents(tmp_path)
    with pytest.raises(bm.BellmarkError, match=cause):
        bm.run(
            model(f"s a END 1 {reward}; s b END 1 0"), **{"episodes": 10} | keywords, out=tmp_path
        )
    assert contents(tmp_path) == before


def test_a_run_stops_if_another_takes_over_its_directory(tmp_path, monkeypatch):
    run_seeds, out = trainer.run_seeds, tmp_path / "out"

    def replaced_meanwhile(*arguments):
        shutil.rmtree(out)
        shutil.copytree(VERSION_1, out)
        return run_seeds(*arguments)

    monkeypatch.setattr(trainer, "run_seeds", replaced_meanwhile)
    with pytest.raises(bm.BellmarkError, match="taken over"):
        bm.run(bm.load("spine"), episodes=5, out=out)
    assert bm.open_run(out).subject.name == "jackpot"
    assert not (out / "pieces").exists()


def test_a_learner_whose_code_has_changed_is_refused(tmp_path):
    source = (
        "import bellmark as bm\nclass Mine(bm.QLearning):\n    def step_cost(self): return {}\n"
    )
    file, mdp = tmp_path / "mine.py", bm.load("spine")
    file.write_text(source.format(1))
    bm.run(mdp, f"{file}:Mine", episodes=5, out=tmp_path / "out")
    file.write_text(source.format(2))
    with pytest.raises(bm.BellmarkError, match="code or data of a learner"):
        bm.run(mdp, f"{file}:Mine", episodes=5, out=tmp_path / "out")
    file.unlink()
    assert bm.open_run(tmp_path / "out").arms[0].learner == "Mine"


@pytest.mark.parametrize("name", ["notes.txt", "manifest.json", ".hidden"])
def test_a_directory_that_holds_something_else_is_left_alone(name, tmp_path):
    (tmp_path / name).write_text("{}")
    for out in tmp_path, tmp_path / name:
        with pytest.raises(bm.BellmarkError):
            bm.run(bm.load("spine"), episodes=5, out=out)
    assert contents(tmp_path) == {tmp_path / name: b"{}"}


def test_a_newer_format_is_refused(tmp_path):
    manifest = json.loads((VERSION_1 / "manifest.json").read_text())
    (tmp_path / "manifest.json").write_text(json.dumps(manifest | {"format_version": 2}))
    with pytest.raises(bm.BellmarkError, match=r"version 2.*Upgrade"):
        bm.open_run(tmp_path)


@pytest.mark.parametrize("name", ["seeds", "checkpoints", "policies", "tables", "states-0"])
def test_a_damaged_table_is_named_as_damage(name, tmp_path):
    file = shutil.copytree(VERSION_1, tmp_path / "copy") / f"{name}.parquet"
    file.write_bytes(file.read_bytes()[:100])
    with pytest.raises(bm.BellmarkError, match="damaged"):
        bm.open_run(file.parent)

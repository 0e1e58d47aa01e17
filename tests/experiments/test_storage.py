import errno
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from small_models import model

import bellmark as bm
from bellmark.approx.trained import TrainedPolicy
from bellmark.experiments import trainer
from bellmark.experiments.storage import replays
from bellmark.experiments.storage.directory import Directory
from bellmark.learning import journal

VERSION_1 = Path(__file__).parent / "stored-run-1"  # written by version 1, and never again
SWEEP = {"learners": bm.sweep(epsilon=[0.1, 0.3, 0.5], alpha=0.5), "episodes": 100}

SWEEP_IN_CODE = """
import sys, bellmark as bm
learners = bm.sweep(epsilon=[0.1, 0.3, 0.5], alpha=0.5)
result = bm.run(bm.load("trap"), learners, episodes=100, out=sys.argv[1])"""
OF_THE_MANIFEST = "seconds", "replayed", "typical_seed", "command", "figures", "curves", "map"

KILLED = f"""
import os, sys
replace, left = os.replace, int(sys.argv[2])
def dying(*paths):
    global left
    if "stored" in str(paths[1]) and (left := left - 1) < 0:
        os._exit(9)  # the scratch file is written, and never takes its place
    replace(*paths)
os.replace = dying
{SWEEP_IN_CODE}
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
        ("cliff", {"learners": bm.QLearning(alpha=0.5, epsilon=0.1), "episodes": 20}),
        ("bandit", {"learners": bm.QLearning(epsilon=0)}),
        ("gym:Blackjack-v1", {"seeds": 2, "checkpoints": 2}),
        ("classic", {"learners": "q-learning,reinforce"}),
        ("labels", {}),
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
    assert bool(stored.replays()) == (problem not in ("several", "gym:Blackjack-v1"))
    for kept, live in zip(stored.replays().values(), result.replays().values(), strict=True):
        assert kept.head(50).to_dict() == live.head(50).to_dict() and len(kept) == len(live)
        np.testing.assert_array_equal(kept.q, live.q)
        assert bm.solve(kept.problem).values == pytest.approx(bm.solve(live.problem).values)


@pytest.mark.parametrize("name", ["sweep", "labels", "several", "features"])
def test_a_run_stored_in_version_1_gives_the_json_that_it_gave_then(name):
    def assert_within(then, now):
        """A later release may add keys. Those of the manifest alone are named here."""
        if isinstance(then, dict):
            for key in then.keys() - ({*OF_THE_MANIFEST} - now.keys()):
                assert_within(then[key], now[key])
        elif isinstance(then, list):
            for pair in zip(then, now, strict=True):
                assert_within(*pair)
        else:
            assert now == pytest.approx(then)

    result = bm.open_run(VERSION_1 / name)
    then = json.loads((VERSION_1 / name / "manifest.json").read_bytes())["result"]
    assert_within(then, result.to_dict())
    assert result.subjects[-1].name in str(result)


def test_the_tables_and_replays_of_version_1_are_read_whole():
    result = bm.open_run(VERSION_1 / "sweep")
    stuck, replay = result.arms[0], result.replays()[0]
    assert result.optimum["return"] == pytest.approx(3.213428)
    assert stuck.policy(0)[0].tolist() == [0, 0, 0, 1] and stuck.q[0, 3] == pytest.approx(0.9)
    assert stuck.loss.sum() == pytest.approx(3.213428 - 0.9)
    assert stuck.visits.sum() == pytest.approx(stuck.steps / 10)
    assert result.subject.grid.rows[0] == "S.t." and result.advice.optimal_share.mean == 1
    assert (len(result.per_seed()), len(result.per_checkpoint())) == (20, 80)
    assert bm.solve(replay.problem).values == pytest.approx(result.subject.optimal_values)
    assert str(replay.updates(1)[0]) == "Q(0,0; up) ← 0 + 0.1 × (-1 + 0.95 × 0 - 0) = -0.1"

    result = bm.open_run(VERSION_1 / "labels")
    assert result.subject.actions.texts() == ["=1+1", "1e3"]
    assert result.subject.states.texts()[:2] == ["0,007", "0,NA"]
    updates = [each for replay in result.replays().values() for each in replay.described()]
    assert {each.entry.partition("(")[0] for each in updates} == {"Q", "QA", "QB", "V", "H"}
    for each in updates:
        assert eval(each.arithmetic.replace("×", "*")) == pytest.approx(each.new, abs=1e-4)

    policy = bm.open_run(VERSION_1 / "features").arms[0].records.masks["function"][0]
    assert TrainedPolicy.from_bytes(policy.tobytes()).learner == "dqn"


def test_the_format_names_every_form_of_update():
    assert sorted(replays.FORMS) == list(range(len(journal.FORMS)))


def test_a_stored_runs_page_is_that_of_the_fresh_run(tmp_path):
    def page(result):
        result.save_html(tmp_path / "page.html")
        text = (tmp_path / "page.html").read_text("utf-8")
        text = re.sub(r"<svg.*?</svg>|steps in [\d.]+ s", "", text, flags=re.DOTALL)
        return re.sub(r"-?\d+\.\d{10,}", lambda long: f"{float(long[0]):z.7f}", text)

    call = {"learners": bm.QLearning(alpha=0.5, epsilon=0.1), "episodes": 20}
    bm.run(bm.load("trap"), **call, out=tmp_path / "out")
    stored = page(bm.open_run(tmp_path / "out"))
    assert stored == page(bm.run(bm.load("trap"), **call))
    assert "bellmark run trap" in stored and 'id="replay"' in stored


def assert_resumes(out, trained, left):
    trained.clear()
    resumed = bm.run(bm.load("trap"), **SWEEP, out=out).to_dict()
    assert len(trained) == left
    assert resumed == bm.run(bm.load("trap"), **SWEEP).to_dict() == bm.open_run(out).to_dict()
    assert not [file for file in out.iterdir() if file.name.startswith((".", "pieces"))]


# A run writes its manifest, four pieces, twelve tables, and its manifest again.
@pytest.mark.parametrize(("written", "left"), [(0, 4), (3, 2)])
def test_a_run_killed_while_writing_loses_no_finished_work(written, left, tmp_path, trained):
    out = tmp_path / "stored"
    assert subprocess.run([sys.executable, "-c", KILLED, out, str(written)]).returncode == 9
    with pytest.raises(bm.BellmarkError, match="not finished" if written else "not a stored run"):
        bm.open_run(out)
    assert_resumes(out, trained, left)


@pytest.mark.parametrize(("written", "left"), [(0, 4), (2, 3), (8, 0), (17, 0)])
def test_a_full_disk_is_named_and_loses_no_stored_work(written, left, tmp_path, trained):
    room = iter(range(written))

    def filling(file):
        if next(room, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    bm.run(bm.load("trap"), **SWEEP).replays()  # so that nothing is compiled onto the full disk
    with mock.patch("os.fsync", filling), pytest.raises(bm.BellmarkError, match="No space") as full:
        bm.run(bm.load("trap"), **SWEEP, out=tmp_path)
    assert ("the same command resumes" in str(full.value)) == bool(written)
    assert_resumes(tmp_path, trained, left)


def test_a_damaged_piece_is_trained_again(tmp_path, trained, caplog):
    with (
        mock.patch.object(Directory, "finish", side_effect=KeyboardInterrupt),
        pytest.raises(KeyboardInterrupt),
    ):
        bm.run(bm.load("trap"), **SWEEP, out=tmp_path)
    assert "the same command resumes" in caplog.text
    piece = tmp_path / "pieces" / "arm-1.0-30.npz"
    piece.write_bytes(piece.read_bytes()[:-50])
    assert_resumes(tmp_path, trained, 1)
    assert "arm-1.0-30.npz is damaged" in caplog.text


def test_a_second_process_waits_for_the_first_and_trains_nothing(tmp_path, monkeypatch):
    run_seeds, second = trainer.run_seeds, []
    program = f"{SWEEP_IN_CODE}; print(result.to_dict())"

    def joined_meanwhile(*arguments):
        if not second:
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
            second.append(subprocess.Popen([sys.executable, "-c", program, tmp_path], **pipes))
            assert any("Waiting for it" in line for line in second[0].stderr)
        return run_seeds(*arguments)

    monkeypatch.setattr(trainer, "run_seeds", joined_meanwhile)
    first = bm.run(bm.load("trap"), **SWEEP, out=tmp_path)
    with second[0] as other:
        assert other.stdout.read().strip() == str(first.to_dict())
        assert "nothing is trained again" in other.stderr.read()
    assert other.returncode == 0 and bm.open_run(tmp_path).to_dict() == first.to_dict()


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
        shutil.copytree(VERSION_1 / "sweep", out)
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
    manifest = json.loads((VERSION_1 / "sweep" / "manifest.json").read_bytes())
    (tmp_path / "manifest.json").write_text(json.dumps(manifest | {"format_version": 2}))
    with pytest.raises(bm.BellmarkError, match=r"version 2.*Upgrade"):
        bm.open_run(tmp_path)


def test_any_file_that_is_changed_or_missing_is_named(tmp_path):
    folder = shutil.copytree(VERSION_1 / "sweep", tmp_path / "copy")
    for file, whole in contents(folder).items():
        file.write_bytes(whole[:-40] + b"7" + whole[-39:])
        with pytest.raises(bm.BellmarkError, match=f"damaged.*{file.name}"):
            bm.open_run(folder)
        file.unlink()
        with pytest.raises(bm.BellmarkError, match=file.name):
            bm.open_run(folder)
        file.write_bytes(whole)


def test_a_run_opens_after_windows_has_rewritten_its_line_ends(tmp_path):
    file = shutil.copytree(VERSION_1 / "labels", tmp_path / "copy") / "manifest.json"
    file.write_text(file.read_text("utf-8"), "utf-8-sig", newline="\r\n")
    assert str(bm.open_run(file.parent)) == str(bm.open_run(VERSION_1 / "labels"))

from pathlib import Path

import pytest
from rich.cells import cell_len

import bellmark as bm

STUCK = "run jackpot --alpha 0.1 --epsilon 0.1 --episodes 3000"


def test_strict_fails_on_a_finding_and_still_prints_it(command):
    assert "local-optimum" in command(f"{STUCK} --strict --out kept", 1)
    [finding] = command("report kept --strict --json", 1)["arms"][0]["findings"]
    assert finding.keys() == {"code", "message", "evidence", "remedy"}
    assert "Remedy" not in command("run jackpot --strict")


def test_a_report_is_what_the_run_printed(command):
    assert command(f"{STUCK} --out kept") == command("report kept")
    assert "not a stored run" in command("report .", 2)


@pytest.mark.parametrize(
    "problem", ["jackpot", "'my maze.toml' --gamma 0.96 --set cells.t.reward=2.5 --goal 3,3"]
)
def test_the_advised_command_gives_the_advised_figures(command, problem):
    Path("my maze.toml").write_text(
        'map = "S.t.\\n....\\n....\\n...G"\n[cells]\n'
        "G = {reward=20, ends=true}\nt = {reward=2, ends=true}"
    )
    line = STUCK.replace("jackpot", problem) + " --advise"
    advice = command(f"{line} --json")["advice"]
    [arm] = command(advice["command"].removeprefix("bellmark ") + " --json")["arms"]
    for key in "learner", "settings", "optimal_share", "greedy_return":
        assert arm[key] == advice[key]
    assert command(line).splitlines()[-1] == advice["command"]


def test_commas_sweep_a_problems_settings_unless_the_setting_is_a_list(command):
    written = command("run spine trap --gamma 0.5,0.9 --set slip=0,0.2 --episodes 5 --json")
    assert len(written["arms"]) == 8 and written["problems"][3]["settings"] == {
        "slip": 0.2,
        "gamma": 0.9,
    }
    assert command("run bandit --set bernoulli=0.4,0.6 --steps 5 --json")["actions"] == 2
    assert "gamma" in command("run spine --gamma 0.5,high", 2)


@pytest.mark.parametrize(
    "line",
    [
        "jackpot --baseline policy.csv",
        "jackpot --baseline policy.csv --learner q-learning,sarsa --epsilon 0.1,linear:1:0",
        "jackpot trap --epsilon 0.1,0.5",
        "jackpot --gamma 0.5,0.9",
    ],
)
def test_reports_fit_the_screen(command, line):
    command("solve jackpot --out policy.csv")
    report = command(f"run {line} --episodes 300")
    assert max(map(cell_len, report.splitlines())) <= 80
    assert ("baseline" if "baseline" in line else "interquartile") in report


def test_an_experiment_file_is_the_same_as_its_options(command):
    Path("study").mkdir()
    Path("study/map.txt").write_text("S.\n.G")
    Path("study/plan.toml").write_text(
        'problem = "map.txt"\nEpisodes = 20\nalpha = 0.5\ngamma = 0.9\n[set]\nslip = [0, 0.1]\n'
        '[[arms]]\nepsilon = [0.1, 0.2]\n[[arms]]\nlearner = "n-step-sarsa"\nn = 2\n',
        "utf-8-sig",
    )
    learners = [*bm.sweep(alpha=0.5, epsilon=[0.1, 0.2]), bm.NStepSarsa(alpha=0.5, n=2)]
    problems = bm.sweep_problems(str(Path("study/map.txt")), gamma=0.9, slip=[0, 0.1])
    expected = bm.run(problems, learners, steps=50, seeds=4).to_dict()
    assert command("run study/plan.toml --steps 50 --seeds 4 --json") == expected
    assert "in the file" in command("run study/plan.toml --epsilon 1", 2)


@pytest.mark.parametrize(
    "text",
    [
        'problem = "own.py:build"',
        'problem = ["spine", "gym:own:Env-v0"]',
        'problem = "spine"\nlearner = "q-learning,own.py:Mine"',
        'problem = "spine"\n[with]\nexploration = ["ucb", "own.py:Mine"]',
        'problem = "spine"\n[[arms]]\nlearner = "own.py:Mine"',
        'problem = "spine"\n[with]\nlearner = "own.py:Mine"',
    ],
)
def test_an_experiment_file_runs_no_code_unless_allowed(command, text):
    Path("own.py").write_text("open('ran', 'w').close()\ndef build(): return 'spine'")
    Path("plan.toml").write_text(f"episodes = 5\n{text}")
    assert "--allow-code" in command("run plan.toml", 2)
    assert not Path("ran").exists()
    if "build" in text:
        command("run plan.toml --allow-code")
        assert Path("ran").exists()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('problem = "spine"\nepisode = 5', "Did you mean 'episodes'"),
        ("episodes = 5", "no problem"),
        ("problem = 3", "problem must be"),
        ('problem = "spine"\nseeds = "many"', "seeds must be"),
        ('problem = "spine"\nadvise = "no"', "true or false"),
        ('problem = "spine"\nepsilon = []', "empty"),
        ('problem = "spine"\n[set]\nslip = 0\nseeds = 3', "Move it above"),
        ('problem = "spine"\nalpha = 1\n[with]\nalpha = 1', "twice"),
        ("problem = spine", "not valid TOML"),
    ],
)
def test_a_faulty_experiment_file_is_named_with_its_fault(command, text, cause):
    Path("plan.toml").write_text(text)
    message = command("run plan.toml", 2)
    assert "plan.toml" in message and cause in message

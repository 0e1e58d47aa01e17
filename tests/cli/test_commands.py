import subprocess
import sys
from pathlib import Path

import pytest

import bellmark as bm

STAT = {"mean", "low", "high", "q25", "median", "q75", "infinite", "approximate"}


def test_json_is_what_python_returns(command):
    assert command("solve jackpot --json") == bm.solve(bm.load("jackpot")).to_dict()
    written = command(
        "run trap --alpha 0.5 --with epsilon=0.3 --episodes 1e2 --seeds 7 --seed 3 --json"
    )
    learner = bm.QLearning(alpha=0.5, epsilon=0.3)
    assert written == bm.run(bm.load("trap"), learner, episodes=100, seeds=7, seed=3).to_dict()


def test_the_json_of_a_sweep_has_every_figure_of_every_arm(command):
    written = command(
        "run spine --learner q-learning,sarsa --epsilon 0,0.1,0.5 --episodes 20 --json"
    )
    assert (written["exact"], len(written["comparisons"])) == (True, 15)
    assert written["optimum"]["return"] == pytest.approx(0.81)
    assert [arm["settings"]["epsilon"] for arm in written["arms"]] == [0, 0.1, 0.5] * 2
    figures = "greedy_return greedy_score length success_rate training_return training_score regret"
    for arm in written["arms"]:
        assert arm["seeds"] == 30
        for name in [*figures.split(), "optimal_share", "near_optimal_share"]:
            assert set(arm[name]) == STAT
            assert arm[name]["low"] <= arm[name]["mean"] <= arm[name]["high"]
            assert arm[name]["low"] < arm[name]["high"]


@pytest.mark.parametrize(
    ("options", "value"),
    [
        ("jackpot --set cells.t.reward=8", 6.6),
        ("jackpot --set cells.t.ends=False", 9.230769),
        ("jackpot --gamma 0.99 --method linear-programming", 4.608905),
        ("spine --set slip=.2 --tolerance 1e-9", 0.711575),
        ("gym:FrozenLake-v1 --gamma 1 --horizon 100", 0.744190),
    ],
)
def test_options_reach_the_problem(command, options, value):
    assert command(f"solve {options} --json")["start_value"] == pytest.approx(value, abs=1e-6)


def test_the_average_criterion_gives_the_gain(command):
    Path("cycle.csv").write_text(
        "state,action,next_state,probability,reward\na,go,b,1,1\nb,go,a,1,0\n"
    )
    assert command("solve cycle.csv --criterion average --json")["gain"] == pytest.approx(0.5)
    assert "reward per step" in command("solve cycle.csv --criterion average --start a --state b")


def test_sweeps_and_backups_are_shown(command):
    written = command("solve jackpot --sweeps 6 --state 0,0 --json")
    starts = [sweep["values"][0] for sweep in written["sweeps"]]
    assert starts == pytest.approx([-1, 0.9, 0.9, 0.9, 0.9, 3.213428])
    q = [row["q"] for row in written["backups"]["0,0"]]
    assert q == pytest.approx([2.052757, 3.213428, 2.052757, 0.950119], abs=1e-6)
    assert "Sweep 6" in command("solve jackpot --sweeps 6")


@pytest.mark.parametrize("problem", ["classic", "classic --horizon 6"])
def test_a_written_policy_earns_the_optimum(command, problem):
    best = command(f"solve {problem} --out policy.csv --json")["start_value"]
    assert command(f"evaluate {problem} --policy policy.csv --json")[
        "start_value"
    ] == pytest.approx(best)


@pytest.mark.parametrize("name", ["spine.csv", "spine.npz"])
def test_an_export_loads_again(command, name):
    command(f"export spine --set slip=0.2 --out {name}")
    assert command(f"solve {name} --json")["start_value"] == pytest.approx(0.711575, abs=1e-6)
    before = Path(name).read_bytes()
    assert "write over" in command(f"export {name} --out ./{name}", 2)
    assert Path(name).read_bytes() == before


def test_evaluate_learns_with_a_predictor(command):
    line = "evaluate spine --policy optimal --learner td,monte-carlo --alpha 0.5 --episodes 60"
    written = command(f"{line} --json")
    assert written["start_value"] == pytest.approx(0.81)
    assert [arm["error"]["mean"] for arm in written["arms"]] == pytest.approx([0, 0], abs=1e-9)
    assert "bias²" in command(line)


def test_list_names_every_kind(command):
    listed = command("list --json")
    assert {"q-learning", "sarsa"} <= {entry["name"] for entry in listed["learners"]}
    assert all(entry["description"] for entries in listed.values() for entry in entries)
    assert "jackpot" in command("list worlds")


@pytest.mark.parametrize(
    ("line", "text", "cause"),
    [
        ("solve map.txt", "S..\n.#\n..G", "ragged"),
        ("solve map.txt", "...\n..G", "no start"),
        ("run map.txt", "S.X\n..G", "'X'"),
        ("solve map.txt", "S.\x1b\n..G", r"\x1b"),
        ("run jackpot --epsilon 1.5", "", "from 0 to 1"),
        ("solve missing.toml", "", "missing.toml"),
        ("solve gym:Nothing-v1", "", "Unknown environment"),
        ("solve jackpt", "", "'jackpot'"),
        ("solve jackpot --set slip", "", "KEY=VALUE"),
        ("solve jackpot --set gamma=0.5 --gamma 0.9", "", "twice"),
        ("solve jackpot --state 9,9 --json", "", "no state"),
        ("solve jackpot --step 1", "", "step"),
        ("solve jackpot --sweeps 3 --method gauss-seidel", "", "value-iteration"),
        ("run jackpot --episodes 5 --steps 5", "", "not in both"),
        ("run jackpot --seeds 0", "", "seeds"),
        ("run jackpot --seeds many", "", "--seeds"),
        ("run jackpot --initial-q 1 --with initial-q=2", "", "twice"),
        ("evaluate jackpot --episodes 5", "", "--learner"),
        ("export gym:Blackjack-v1 --out b.csv", "", "no transitions"),
    ],
)
def test_bad_input_exits_2_with_its_cause(command, line, text, cause):
    Path("map.txt").write_text(text)
    assert cause in command(line, 2)


def test_help_loads_no_heavy_library():
    code = """
import sys, contextlib, bellmark.cli.main as cli
with contextlib.suppress(SystemExit):
    cli.main(["run", "--help"])
print({"numpy", "numba", "scipy", "polars", "gymnasium", "rich"} & set(sys.modules))
"""
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert printed.endswith("set()\n")

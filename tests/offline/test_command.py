"""`bellmark offline` and `bellmark evaluate --log`."""

from pathlib import Path

import pytest

import bellmark as bm


@pytest.fixture
def command(command):
    command("evaluate classic --log log.csv --episodes 600 --seed 3")
    return command


def test_from_a_log_to_a_policy_that_earns_its_interval(command):
    result = command("offline log.csv --out policy.csv --model model.csv --json")
    assert result == bm.offline("log.csv").to_dict()
    assert (result["episodes"], result["gamma"], result["verdict"]) == (600, 1, "better")
    assert result["markov"].keys() >= {"verdict", "p_value"}
    assert Path("policy.csv").read_text().startswith("row,column,action,probability\n")
    truth = command("evaluate classic --policy policy.csv --json")["start_value"]
    assert result["policy_return"]["low"] <= truth <= result["policy_return"]["high"]
    claimed = command("solve model.csv --json")["start_value"]
    assert claimed == pytest.approx(result["plug_in_return"])


def test_the_report_fits_and_states_its_limits_once(command):
    report = command("offline log.csv")
    assert max(map(len, report.splitlines())) <= 80
    words = " ".join(report.split())
    assert words.count("unrecorded reasons") == 1 and "not proof" in words


def test_strict_exits_on_a_finding(command):
    command("offline log.csv --strict")
    assert "--fold column" in command("offline log.csv --set columns.state=row --strict", 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--out log.csv", "write over"),
        ("--set slip=1", "Unknown setting"),
        ("--method greedy", "Unknown method"),
        ("--method safe --policy random", "Leave one out"),
        ("--fold colour", "Unknown field"),
        ("--history 99", "from 0 to 10"),
        ("--policy missing.csv", "Cannot read"),
    ],
)
def test_bad_options(command, options, message):
    assert message in command(f"offline log.csv {options}", 2)


@pytest.mark.parametrize("policy", ["", "--policy other.csv"])
def test_figures_and_page_keep_labels_as_text(command, policy):
    Path("bandit.csv").write_text("action,reward\n" + "<script>x,1\n$y$,0\n" * 4)
    Path("other.csv").write_text("action\n<script>z\n")
    command(f"offline bandit.csv {policy} --html page.html --plot plot.png")
    page = Path("page.html").read_text()
    assert "&lt;script&gt;" in page and "<script>" not in page and page.count("<svg") == 2
    assert Path("plot.png").read_bytes().startswith(b"\x89PNG")

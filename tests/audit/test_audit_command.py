"""`bellmark audit` and `solve --robust`, as they are typed."""

import json

import pytest

from bellmark.cli.main import main


@pytest.fixture
def call(capsys):
    def run(text):
        with pytest.raises(SystemExit) as stop:
            main(text.split())
        return stop.value.code, *capsys.readouterr()

    return run


def test_the_json_has_the_fixed_names(call):
    status, out, _ = call(
        "audit jackpot --set cells.t.reward=8 --intended jackpot --vary slip=0.1,0.2 --json"
    )
    result = json.loads(out, parse_constant=pytest.fail)
    assert status == 0
    assert {tuple(each) for each in result["findings"]} == {
        ("code", "message", "evidence", "remedy")
    }
    assert result["gamma_breakpoints"] == []
    assert result["intended"]["loss"] == pytest.approx(2.313428)
    assert [each["settings"] for each in result["sensitivity"]] == [{"slip": 0.1}, {"slip": 0.2}]
    for each in result["sensitivity"]:
        assert each["loss"] == pytest.approx(each["best_return"] - each["stale_return"], abs=1e-9)


def test_strict_exits_on_a_finding(call):
    assert call("audit jackpot --strict")[0] == 0
    assert call("audit jackpot --set cells.t.ends=false --strict")[0] == 1


def test_the_report_tells_every_part_in_80_columns(call):
    _, out, _ = call(
        "audit warehouse --intended-set block_cost=1 --vary high_share=0.9 --forbid rush "
        "--scan high_share=0.1,0.9 --radius 0.2"
    )
    assert max(map(len, out.splitlines())) <= 80
    for part in "shaping-changes-policy", "Forbidding rush", "high_share from 0.1", "up to 0.2":
        assert part in out


def test_labels_stay_text(call, tmp_path):
    table = tmp_path / "farm.csv"
    rows = "[red]s\x1b,farm,[red]s\x1b,1,1,0\n[red]s\x1b,quit,end,1,5,1\n"
    table.write_text("state,action,next_state,probability,reward,terminated\n" + rows)
    _, out, _ = call(f"audit {table}")
    assert "[red]s\\x1b" in out
    assert "\x1b" not in out


def test_solve_robust(call):
    plain, robust = (json.loads(call(f"solve classic --json {o}")[1]) for o in ("", "--robust 0.1"))
    assert robust["robust"] == 0.1
    assert robust["start_value"] < plain["start_value"] - 0.01


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--vary slop=0.1", "Did you mean 'slip'"),
        ("--vary slip=0.1,", "slip"),
        ("--vary slip", "KEY=VALUE"),
        ("--scan slip=0.1", "two different numbers"),
        ("--scan slip=0,2", "slip must be"),
        ("--forbid dwon", "Did you mean 'down'"),
        ("--forbid down@9,9", "no state '9,9'"),
        ("--radius 3", "radius must be"),
        ("--intended cliff", "same dynamics"),
        ("--horizon 100000000", "limit"),
    ],
)
def test_bad_input_is_explained(call, options, message):
    status, out, error = call(f"audit jackpot {options}")
    assert (status, out) == (2, "")
    assert message in error

"""`bellmark audit` and `solve --robust`, as they are typed."""

import pytest


def test_the_json_has_the_fixed_names(command):
    result = command(
        "audit jackpot --set cells.t.reward=8 --intended jackpot --vary slip=0.1,0.2 --json"
    )
    assert {tuple(each) for each in result["findings"]} == {
        ("code", "message", "evidence", "remedy")
    }
    assert result["gamma_breakpoints"] == []
    assert result["intended"]["loss"] == pytest.approx(2.313428)
    assert [each["settings"] for each in result["sensitivity"]] == [{"slip": 0.1}, {"slip": 0.2}]
    for each in result["sensitivity"]:
        assert each["loss"] == pytest.approx(each["best_return"] - each["stale_return"], abs=1e-9)


def test_strict_exits_on_a_finding(command):
    assert "No findings" in command("audit jackpot --strict")
    assert "reward-loop" in command("audit jackpot --set cells.t.ends=false --strict", 1)


def test_the_report_tells_every_part_in_80_columns(command):
    out = command(
        "audit warehouse --intended-set block_cost=1 --vary high_share=0.9 --forbid rush "
        "--scan high_share=0.1,0.9 --radius 0.2"
    )
    assert max(map(len, out.splitlines())) <= 80
    for part in "shaping-changes-policy", "Forbidding rush", "high_share from 0.1", "up to 0.2":
        assert part in out


def test_labels_stay_text(command, tmp_path):
    table = tmp_path / "farm.csv"
    rows = "[red]s\x1b,farm,[red]s\x1b,1,1,0\n[red]s\x1b,quit,end,1,5,1\n"
    table.write_text("state,action,next_state,probability,reward,terminated\n" + rows)
    out = command(f"audit {table.name}")
    assert "[red]s\\x1b" in out
    assert "\x1b" not in out


def test_solve_robust(command):
    plain, robust = (command(f"solve classic --json {o}") for o in ("", "--robust 0.1"))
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
def test_bad_input_is_explained(command, options, message):
    assert message in command(f"audit jackpot {options}", 2)


def test_a_percentage_is_of_a_function_s_default_and_gamma_can_still_be_drawn(command, tmp_path):
    text = "import bellmark as bm\ndef build(slip=0.1): return bm.load('spine', slip=slip)\n"
    (tmp_path / "own.py").write_text(text)
    report = command("audit own.py --vary slip=+50% --plot a.svg --figure gamma")
    assert "slip=0.15 (+50%)" in report and "Gamma from" not in report
    assert (tmp_path / "a.svg").read_text().count("<path") > 10

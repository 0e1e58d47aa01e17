import json
import re
import shlex
from urllib.parse import unquote

import polars as pl
import pytest
from playwright.sync_api import expect

import bellmark as bm
from bellmark.cli.main import main

RHYTHM = {
    "name": "q-learning",
    "settings": {"alpha": "0.5", "exploration": "rhythm:3", "ties": "last"},
}
CORRIDOR = {"world": "corridor", "settings": {}, "grid": None, "episodes": "5", "tab": "steps"}


def cell(page, row, column):
    return page.locator(f'#editor [data-row="{row}"][data-column="{column}"]')


def table(page):
    rows = page.locator(".pane tbody tr").all()
    return [[float(text) for text in row.locator("td").all_inner_texts()] for row in rows]


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def test_a_painted_map_is_solved_kept_in_the_address_and_taken_away(
    page, lab, tmp_path, monkeypatch, capsys
):
    page.goto(lab.address())
    expect(page.locator("#verdict")).to_contain_text("3.213428")
    cell(page, 1, 0).click()  # walls off the jackpot
    expect(page.locator("#verdict")).to_have_text(re.compile(r": 0\.9$"))
    page.get_by_label("Reward of t").fill("8")
    page.get_by_label("gamma").fill("0.5")
    expect(page.locator("#verdict")).to_have_text(re.compile(r": 3$"))
    page.wait_for_url(lambda url: '"gamma":"0.5"' in unquote(url))
    page.reload()
    expect(cell(page, 1, 0)).to_have_class("wall")
    expect(page.locator("#command")).to_contain_text("problem.toml")
    with page.expect_download() as download:
        page.get_by_text("Download TOML").click()
    download.value.save_as(tmp_path / download.value.suggested_filename)
    page.get_by_text("Copy command").click()
    expect(page.locator("#copy")).to_have_text("Copied")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit):
        main([*shlex.split(page.evaluate("navigator.clipboard.readText()"))[1:], "--json"])
    result = json.loads(capsys.readouterr().out)
    assert (result["optimum"]["return"], result["arms"][0]["seeds"]) == (pytest.approx(3), 200)


def test_the_corridors_29_moves_forward_and_back(page, lab):
    page.goto(lab.address(**CORRIDOR, learners=[RHYTHM]))
    expect(page.locator("#stepper output")).to_have_text("Step 1 of 29")
    walked = {}
    for _ in range(29):
        told = page.locator(".move").inner_text()
        episode, state, after = re.search(r"(\d)\. From (\d).* reached (\d)", told).groups()
        walked[episode] = walked.get(episode, state) + after
        press(page, "ArrowRight")
    assert list(walked.values()) == ["0121000", "0121010", "0010010", "012123", "0012123"]
    assert table(page) == [
        [-2.162, -1.738, 4.58, 6.2],
        [-2.169, 2.391, 4.58, 8],
        [-0.6141, 7.5, 6.2, 10],
    ]
    page.get_by_label("First goal").click()
    expect(page.locator(".update")).to_have_text("Q(2; right) ← 0 + 0.5 × (10 + 0.9 × 0 - 0) = 5")
    page.get_by_label("Back").click()
    assert table(page)[2][1] == 0
    press(page, "[")
    expect(page.locator("#stepper output")).to_have_text("Step 13 of 29")
    press(page, "Home")
    assert [row[:2] for row in table(page)] == [[0, 0]] * 3
    page.get_by_label("Speed").select_option("600")
    page.get_by_role("button", name="Play").click()
    expect(page.locator("#stepper output")).to_have_text("Step 29 of 29")


def test_many_actions_get_a_row_each_beside_their_true_values(page, lab):
    arms = {"bernoulli": "0.1,0.2,0.3,0.4,0.5,0.6,0.7"}
    page.goto(lab.address(world="bandit", settings=arms, grid=None, tab="steps"))
    expect(page.locator(".pane tbody tr")).to_have_count(7)
    assert [true for _, true in table(page)] == [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7]


def test_my_own_moves_teach_two_learners(page, lab):
    learners = [{"name": name, "settings": {"alpha": "0.5"}} for name in ("q-learning", "sarsa")]
    page.goto(lab.address(**CORRIDOR, learners=learners))
    expect(page.locator(".pane")).to_have_count(2)
    page.get_by_label("I choose the moves").check()
    expect(page.locator("#moves")).to_contain_text("Next from 0")
    press(page, "ArrowRight", "ArrowLeft", "Backspace", "ArrowRight", "ArrowRight")
    expect(page.locator("#stepper output")).to_have_text("Step 3 of 3")
    last = "Q(2; right) ← 0 + 0.5 × (10 + 0.9 × 0 - 0) = 5"
    expect(page.locator(".update")).to_have_text([last, last])


def test_the_keyboard_alone_paints_sweeps_and_runs_seeds(page, lab):
    page.goto(lab.address())
    expect(page.locator("#verdict")).to_contain_text("3.213428")
    press(page, "Tab", "Tab", "ArrowDown", "G")
    expect(page.locator("#verdict")).to_have_text(re.compile(r": 10$"))
    press(page, ".", "Shift+Tab", "ArrowRight", "ArrowRight")
    expect(page.locator("#sweeps output")).to_have_text("Sweep 1 of 7")
    press(page, "Tab", "Tab", "Tab", *["Enter"] * 5)
    expect(page.locator("#sweeps")).to_contain_text("optimal in every state")
    page.get_by_label("Method").select_option("policy-iteration")
    rounds = len(list(bm.iterates(bm.load("jackpot"), "policy-iteration")))
    expect(page.locator("#sweeps output")).to_have_text(f"Sweep 1 of {rounds}")
    page.locator("#tab-sweeps").press("ArrowRight")
    expect(page.locator("#report h1")).to_contain_text("of 200 seeds found the optimum")
    expect(page.locator("#report .finding").first).to_contain_text("local-optimum")
    expect(page.locator("#report svg")).to_have_count(2)


def test_a_broken_map_and_a_stopped_server_cost_no_edits(page, start_lab):
    lab = start_lab()
    page.goto(lab.address())
    cell(page, 0, 0).click()
    expect(page.get_by_role("alert")).to_contain_text("no start")
    expect(cell(page, 0, 0)).to_have_class("wall")
    lab.close()
    page.get_by_role("radio", name="Start").check()
    cell(page, 3, 2).click()
    expect(page.get_by_role("alert")).to_contain_text("not answering")
    expect(cell(page, 3, 2)).to_have_text("S")
    start_lab(None, lab.port)
    page.get_by_role("button", name="Try again").click()
    expect(page.locator("#verdict")).to_have_text("Optimal return from the start (3,2): 10")
    expect(page.get_by_role("alert")).to_be_hidden()
    page.faults[:] = [fault for fault in page.faults if "ERR_CONNECTION_REFUSED" not in fault]


@pytest.mark.parametrize("view", ["%7Bnonsense", '{"world":"gone","grid":null}', '{"learners":7}'])
def test_a_damaged_address_gets_a_message(page, lab, view):
    page.goto(f"{lab.address()}#{view}")
    expect(page.get_by_role("alert")).to_contain_text("This address")
    expect(page.locator("#verdict")).to_contain_text("3.213428")


def test_labels_stay_text_in_the_lab_and_in_a_saved_report(page, start_lab, tmp_path):
    script, image = "</script><script>alert(1)</script>", "<img src=x onerror=alert(2)>"
    moves = {"state": script, "action": [image, "wait"], "next_state": ["end", script]}
    frame = pl.DataFrame(moves | {"probability": 1.0, "reward": [1.0, 0.0]})
    mdp = bm.from_table(frame, terminal=["end"])
    page.goto(start_lab(mdp).address())
    for tab, part in ("optimum", "table"), ("steps", ".move"), ("sweeps", "table"):
        page.click(f"#tab-{tab}")
        expect(page.locator(f"#{tab} {part}")).to_contain_text(script)
        expect(page.locator(f"#{tab} .graph").first).to_be_visible()
    page.click("#tab-seeds")
    expect(page.locator("#report h1")).to_be_visible()
    bm.run(mdp, episodes=5, seeds=2).save_html(tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator(".move")).to_contain_text(script)
    expect(page.locator("img")).to_have_count(0)


def test_a_saved_report_replays_offline_on_a_phone(page, tmp_path):
    result = bm.run(bm.load("jackpot"), bm.QLearning(alpha=0.1, epsilon=0.1), episodes=100)
    result.save_html(tmp_path / "report.html")
    page.context.set_offline(True)
    page.set_viewport_size({"width": 360, "height": 700})
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator("h1")).to_have_text("0 of 30 seeds found the optimum.")
    page.get_by_role("button", name="Step").press("End")
    traced = result.trace()
    expect(page.locator(".update")).to_have_text(str(traced.updates(len(traced))[0]))
    learned = [value for row in table(page) for value in row[:4]]
    assert learned == pytest.approx(traced.q[~result.problem.terminal].ravel(), rel=1e-3)
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_sweeps_page_steps_through_any_arm_and_any_two(page, tmp_path):
    learners = bm.sweep(epsilon=[0, 0.1, 0.2, 0.4, 0.6, 0.8, 1], alpha=0.2)
    result = bm.run(bm.load("jackpot"), learners, episodes=20, seeds=3)
    result.save_html(tmp_path / "class.html")
    page.goto((tmp_path / "class.html").as_uri())
    expect(page.locator(".update")).to_be_visible()
    page.get_by_text("Step through the learning").click()
    press(page, *["ArrowRight"] * 11)
    twelfth = [str(result.trace(12, arm=arm).updates(12)[0]) for arm in range(7)]
    for arm in range(7):
        page.get_by_label("Arm", exact=True).select_option(index=arm)
        expect(page.locator(".update")).to_have_text(twelfth[arm])
    page.get_by_label("Second arm").select_option(label="epsilon=0")
    expect(page.locator(".update")).to_have_text([twelfth[6], twelfth[0]])
    page.get_by_text("After training").click()
    learned = [value for row in table(page) for value in row[:4]]
    ends = [result.arms[arm].q[~result.problem.terminal].ravel() for arm in (6, 0)]
    assert learned == pytest.approx([*ends[0], *ends[1]], rel=1e-3)

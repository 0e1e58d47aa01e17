import re
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure

import bellmark as bm
from bellmark.views.figures.names import of_a_run

JACKPOT = bm.load("jackpot")
NASTY = ["<script>alert(1)</script>", r"$\frac$ 5$", "[bold]x", "end"]


def nasty_problem():
    moves = {"state": NASTY[:3], "action": ["$a$", "</td>", "$a$"], "next_state": NASTY[1:]}
    frame = pl.DataFrame(moves | {"probability": 1.0, "reward": [1.0, 2.0, 3.0]})
    return bm.from_table(frame, start=NASTY[0], terminal=["end"])


def maze(side):
    return bm.from_grid(
        ["S" + "." * (side - 1), *["." * side] * (side - 2), "." * (side - 1) + "G"]
    )


RESULTS = {
    "three cells": lambda: bm.solve(bm.from_grid("S.G")),
    "a column": lambda: bm.solve(bm.from_grid(["S", *"." * 70, "G"])),
    "a large map": lambda: bm.solve(maze(300)),
    "a walled-in cell": lambda: bm.solve(bm.from_grid("S.G#.", gamma=1)),
    "a horizon": lambda: bm.solve(bm.load("classic", horizon=4)),
    "an average": lambda: bm.solve(bm.load("access-control"), criterion="average"),
    "a worst case": lambda: bm.solve(bm.load("classic"), robust=0.1),
    "one field": lambda: bm.solve(bm.load("inventory")),
    "a policy": lambda: bm.evaluate(bm.load("river-swim"), "random"),
    "one arm": lambda: bm.run(JACKPOT, episodes=50, seeds=5),
    "one seed": lambda: bm.run(bm.load("cliff"), episodes=1, seeds=1),
    "a sweep": lambda: bm.run(JACKPOT, bm.sweep(epsilon=[0.1, 0.5]), episodes=50, seeds=5),
    "problems": lambda: bm.run(bm.sweep_problems(["trap"], gamma=[0.5, 0.9]), episodes=50, seeds=5),
    "a black box": lambda: bm.run(bm.load("gym:Blackjack-v1"), steps=300, seeds=2),
    "a prediction": lambda: bm.predict(bm.load("random-walk"), "random", episodes=5, seeds=3),
    "an audit": lambda: bm.audit(JACKPOT, vary={"slip": [0.1]}, scan={"slip": (0, 0.3)}),
    "a comparison": lambda: bm.compare({"a": [1, 2, 3.5], "b": [2, 3, 4.0]}),
    "a trace": lambda: bm.trace(JACKPOT, episodes=3),
}


@pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")
@pytest.mark.parametrize("kind", RESULTS)
def test_every_result_has_labelled_figures_and_a_page_of_its_own(kind, tmp_path):
    result = RESULTS[kind]()
    for name in result.figures():
        ax = Figure().add_subplot()
        assert result.plot(name, ax=ax) is ax
        assert ax.get_title("left")
        assert not ax.axison or ax.get_xlabel()
    if isinstance(result, bm.RunResult):
        problems = [subject.problem for subject in result.subjects]
        assert set(result.figures()) <= set(of_a_run(problems, len(result.arms) // len(problems)))
    result.save_html(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert page.index("<h1>") < page.index("<svg")
    assert not re.search(r'(src|href)="(?!data:|#)', page)
    assert len(page) < 2_000_000


def test_the_heat_map_holds_the_values_and_the_arrows_the_policy():
    ax = bm.solve(bm.from_grid("S.\n#G")).plot(ax=Figure().add_subplot())
    _, values, arrows = ax.collections
    assert values.get_array().tolist() == [[-2, -1], [None, None]]
    assert np.sign([arrows.U, arrows.V]).T.tolist() == [[1, 0], [0, 1]]  # right, and down the rows


def test_curves_show_the_mean_the_yardsticks_and_single_seeds():
    result = bm.run(JACKPOT, bm.QLearning(epsilon=0.5), episodes=200, seeds=20)
    ax = result.plot("curves", ax=Figure().add_subplot())
    lines = {line.get_label(): line.get_ydata() for line in ax.lines}
    greedy = result.arms[0].records.curves["greedy_return"]
    assert lines["greedy"][::-1] == pytest.approx(greedy.mean(axis=0))
    assert lines["optimum"][0] == pytest.approx(3.213428)
    assert lines["random"][0] == result.random["return"]
    assert np.array_equal(ax.lines[0].get_ydata()[::-1], greedy[0])


def test_the_policy_over_two_fields_holds_the_others_still():
    solution = bm.solve(bm.load("blackjack"))
    for usable, last_hit in (False, 16), (True, 18):
        ax = solution.plot(
            "policy", "dealer", "player", usable_ace=usable, ax=Figure().add_subplot()
        )
        names = [text.get_text() for text in ax.get_legend().get_texts()]
        against_ten = [names[int(code)] for code in ax.collections[0].get_array()[:, -1]]
        assert against_ten == ["hit" if total <= last_hit else "stick" for total in range(12, 22)]
    with pytest.raises(bm.BellmarkError, match="Did you mean 'dealer'"):
        solution.plot("policy", "deeler", "player", ax=ax)


def test_the_gamma_figure_marks_the_breakpoint():
    ax = bm.audit(JACKPOT).plot("gamma", ax=Figure().add_subplot())
    [marked] = [line for line in ax.lines if line.get_label() == "behaviour changes"]
    assert marked.get_xdata() == pytest.approx([0.848297], abs=1e-6)


def test_labels_stay_text(tmp_path):
    solution, run = bm.solve(nasty_problem()), bm.run(nasty_problem(), episodes=5, seeds=2)
    solution.save_plot(tmp_path / "all.svg")
    texts = {node.text for node in ElementTree.parse(tmp_path / "all.svg").iter()}
    assert {NASTY[1], NASTY[2], "$a$"} <= texts
    for result in solution, run, run.trace(3):
        result.save_html(tmp_path / "page.html", command="bellmark <b>")
        page = (tmp_path / "page.html").read_text("utf-8")
        assert "&lt;script&gt;" in page
        assert "<script>al" not in page + result._repr_html_()
        assert "bellmark &lt;b&gt;</pre>" in page
    assert all(label in repr(run.trace(3)) for label in NASTY)


def test_a_legend_keeps_a_name_that_starts_with_an_underscore():
    scores = dict(zip(("_old", "new"), np.random.default_rng(0).random((2, 5, 2)), strict=True))
    ax = bm.compare(scores, low=0, high=1).plot("profiles", ax=Figure().add_subplot())
    assert [text.get_text().strip() for text in ax.get_legend().get_texts()] == ["_old", "new"]


def test_commands_write_pages_that_end_with_the_command(command, tmp_path):
    for line in (
        "solve spine",
        "evaluate spine",
        "audit spine",
        "run spine --episodes 9 --seeds 3 --out stored",
        "report stored",
    ):
        assert command(f"{line} --json --html page.html")
        page = (tmp_path / "page.html").read_text("utf-8")
        assert f"bellmark {line}" in re.sub("</?span.*?>", "", page[page.rindex("</svg>") :])
        assert ("replay-data" in page) == line.startswith(("run", "report"))


@pytest.mark.parametrize(
    "name, start", [("a.png", b"\x89PNG"), ("a.SVG", b"<?xm"), ("a.pdf", b"%PDF")]
)
def test_plot_writes_each_format(command, tmp_path, name, start):
    command(f"solve blackjack --plot {name} --figure policy:dealer,player,usable_ace=true")
    assert (tmp_path / name).read_bytes()[:4] == start


def test_figures_under_a_horizon_show_the_step_that_is_asked_for(command, tmp_path):
    solution = bm.solve(bm.from_grid("S..G", horizon=3, gamma=1))
    for step, values in enumerate([[-3, -2, -1], [-2, -2, -1], [-1, -1, -1]]):
        ax = solution.plot("values", step=step, ax=Figure().add_subplot())
        assert ax.collections[1].get_array().compressed().tolist() == values
    command("solve spine --horizon 5 --step 3 --plot a.svg --figure q --figure values:step=4")
    titles = re.findall(r"at step (\d) of 5", (tmp_path / "a.svg").read_text("utf-8"))
    assert titles == ["3", "4"]


def test_the_figure_of_steps_shows_where_the_deadline_changes_the_action():
    """Saving pays 3 a step later, so it is better than 1 now until the last step."""
    moves = {"state": ["a", "a", "b"], "action": ["spend", "save", "spend"]}
    moves |= {"next_state": ["a", "b", "a"], "probability": 1.0, "reward": [1, 0, 3]}
    mdp = bm.from_table(pl.DataFrame(moves), start="a", horizon=2, gamma=1)
    ax = bm.solve(mdp).plot("steps", ax=Figure().add_subplot())
    names = [text.get_text() for text in ax.get_legend().get_texts()]
    assert [names[int(code)] for code in ax.collections[0].get_array()[0]] == ["save", "spend"]


def test_run_shows_the_same_steps_as_trace(command):
    line = "run jackpot --alpha 0.1 --episodes 20 --seeds 2 --seed 3 --trace 4"
    traced = bm.trace(JACKPOT, bm.QLearning(alpha=0.1), episodes=20, seed=3, first=4)
    assert command(f"{line} --json")["traces"] == [traced.to_dict()]
    assert repr(traced) in command(line)


def test_a_plain_command_loads_no_drawing_or_serving_library():
    script = (
        "import sys, bellmark.cli.main as cli\n"
        "try: cli.main(['solve', 'spine'])\n"
        "finally: assert not {'matplotlib', 'jinja2', 'starlette', 'uvicorn'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)

import math

import pytest
from rich.cells import cell_len
from small_models import model

import bellmark as bm
from bellmark.views.backup import backup_report
from bellmark.views.planning import evaluation_report, solution_report
from bellmark.views.text import as_text, number, percent


def words(report):
    """The lines of a report, with runs of spaces closed up."""
    text = report if isinstance(report, str) else as_text(report)
    assert max(map(cell_len, text.splitlines())) <= 80
    return [" ".join(line.split()) for line in text.splitlines()]


@pytest.mark.parametrize(
    ("value", "written"),
    [
        (3.213428, "3.213"),
        (-65375.2, "-65,375"),
        (5.0, "5"),
        (100, "100"),
        (-0.0, "0"),
        (1.5e-7, "1.5e-07"),
        (-math.inf, "-inf"),
        (None, "n/a"),
    ],
)
def test_numbers_are_short(value, written):
    assert number(value) == written


def test_a_share_reads_as_none_or_all_only_when_it_is():
    assert list(map(percent, (0, 1e-4, 0.846, 0.9999, 1))) == [
        "0%",
        "<0.1%",
        "84.6%",
        ">99.9%",
        "100%",
    ]


def test_a_grid_shows_every_tied_arrow_beside_the_values():
    assert "↓→ ↓→ ↓ X 5.721 7.075 8.500 X" in words(solution_report(bm.solve(bm.load("jackpot"))))


@pytest.mark.parametrize(("size", "drawn"), [(20, True), (60, False)])
def test_a_large_grid_is_drawn_while_it_fits_and_else_listed(size, drawn):
    grid = "\n".join(["S" + "." * (size - 1), *["." * size] * (size - 2), "." * (size - 1) + "G"])
    lines = words(solution_report(bm.solve(bm.from_grid(grid))))
    assert any("↓→ ↓→" in line for line in lines) == drawn
    assert (f"0 0 -{2 * size - 2} down | right" in lines) != drawn


def test_a_backup_shows_arithmetic_that_adds_up():
    lines = words(backup_report(bm.solve(bm.load("spine", slip=0.2)), "0,1"))
    at = next(at for at, line in enumerate(lines) if line.startswith("left (best) 0.656371 ="))
    terms = [line.split("= ")[-1].lstrip("+ ").split() for line in lines[at : at + 3]]
    total = sum(float(t[0]) * (float(t[2][1:]) + float(t[4]) * float(t[6][:-1])) for t in terms)
    assert total == pytest.approx(0.656371, abs=2e-6)


def test_labels_stay_text():
    mdp = model("[bold]x \x1b[2Jgo END 1 1; [bold]x :smile: END 1 1", name="[/red]\x07")
    solution = bm.solve(mdp)
    for report in (
        solution_report(solution),
        backup_report(solution, "[bold]x"),
        evaluation_report(bm.evaluate(mdp, "random"), "random"),
    ):
        text = as_text(report)
        assert all(label in text for label in ("[bold]x", r"\x1b[2Jgo", ":smile:"))
        assert not {"\x1b", "\x07"} & set(text)


def test_one_arm_fits_a_screen_and_marks_the_wrong_cells():
    learner = bm.QLearning(alpha=0.1, epsilon=0, ties="first")
    lines = words(str(bm.run(bm.load("jackpot"), learner, episodes=3000)))
    assert len(lines) <= 40
    assert "0 of 30 seeds found the optimum." in lines
    assert any(line.startswith("return 0.9 [") and line.endswith("3.213 -9.602") for line in lines)
    assert any(line.endswith("→! →! t ·") for line in lines)


def test_a_sweep_has_a_row_for_each_arm():
    learners = bm.sweep("q-learning", epsilon=[0, 1], alpha=0.1, ties="first")
    lines = words(str(bm.run(bm.load("jackpot"), learners, episodes=3000)))
    starts = "0 0% [0, 11.6] 0.9 [", "1 100% [88.4, 100] 3.21 -9.", "optimum 3.21", "random -9.6"
    at = next(at for at, line in enumerate(lines) if line.startswith("epsilon"))
    assert all(map(str.startswith, lines[at + 1 :], starts))


@pytest.mark.parametrize("budget", [{"steps": 1}, {"episodes": 1}, {"episodes": 40}])
@pytest.mark.parametrize("learners", ["q-learning", "q-learning,sarsa"])
@pytest.mark.parametrize(
    "text",
    [
        "s wait s 1 -1; s go END 1 -1",
        "s wait s 1 -1",
        "s stay s 1 0; s go END 1 0",
        "s go END 1 1e12",
    ],
)
def test_degenerate_runs_still_have_a_report(text, learners, budget):
    result = bm.run(model(text, gamma=1), learners, seeds=1, **budget)
    assert "nan" not in " ".join(words(str(result)))


def test_a_setting_that_only_one_arm_has_is_a_column_and_not_in_the_heading():
    learners = [bm.QLearning(), bm.QLearning(replay=2)]
    lines = words(str(bm.run(bm.load("spine"), learners, episodes=5, seeds=2)))
    assert "replay" not in " ".join(lines[: lines.index("")])
    assert any(line.startswith("replay") for line in lines)


@pytest.mark.parametrize(
    "scores, words",
    [
        ({"a": [1.0] * 5, "b": [1.0] * 5, "c": [1.0] * 5}, "All 3 end with the same score."),
        ({"a": [1.0] * 9, "b": [1.0] * 9, "c": [0.0] * 9}, "a and 1 other share the best score."),
        ({"a": [1, 2, 3.0], "b": [3, 2, 1.0]}, "cannot be told from the other."),
        ({"a": [1, 2, 3.0], "b": [31, 32, 33.0]}, "b has the best score."),
    ],
)
def test_a_tie_is_not_called_a_lead(scores, words):
    assert words in bm.compare(scores)._repr_html_()


def test_an_infinite_return_is_given_within_max_steps_too():
    """Untried, `wait` looks as good as `go` and comes first, so the greedy policy never ends."""
    mdp = model("s wait t 1 -1; t wait t 1 -1; t go END 1 -1", gamma=1, max_steps=7)
    stuck = bm.QLearning(ties="first", epsilon=0)
    alone = words(str(bm.run(mdp, stuck, steps=1, seeds=2)))
    assert any(line.startswith("within max_steps -7") for line in alone)
    assert "within max_steps" not in str(bm.run(mdp, stuck, steps=200, seeds=2))

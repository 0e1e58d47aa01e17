import subprocess
import sys

import numpy as np
import pytest

import bellmark as bm


def outcomes(mdp, state, action):
    """{(next state, reward, terminated): probability}"""
    pair = mdp.first_pair[mdp.states.index(state)] + mdp.actions.index(action)
    return {
        (mdp.states[mdp.next_state[at]], mdp.rewards[at], mdp.terminated[at]): mdp.probability[at]
        for at in range(*mdp.first_outcome[pair : pair + 2])
    }


def test_cells_that_are_not_walls_are_numbered_row_by_row():
    mdp = bm.from_grid("S#.\n. G")
    assert mdp.states.texts() == ["0,0", "0,2", "1,0", "1,1", "1,2"]
    assert mdp.grid.state_at.tolist() == [[0, -1, 1], [2, 3, 4]]
    assert mdp.goal.tolist() == mdp.terminal.tolist() == [False] * 4 + [True]


def test_labels_are_found_however_many_are_asked_for():
    states = bm.from_grid(["S" + "." * 7] * 8).states
    assert [states.index(f"({n // 8}, {n % 8})") for n in range(64)] == list(range(64))
    for label in ("8,0", "01,1", "1", "1,x", f"1,{10**30}"):
        with pytest.raises(bm.BellmarkError, match="no state"):
            bm.from_grid("S.\n..").states.index(label)


def test_a_cell_pays_on_entry_and_a_bump_pays_the_step_reward():
    mdp = bm.from_grid("SmG", {"m": {"reward": -7}})
    assert outcomes(mdp, "0,0", "right") == {((0, 1), -7, False): 1}
    assert outcomes(mdp, "0,1", "up") == {((0, 1), -1, False): 1}
    assert outcomes(mdp, "0,1", "right") == {((0, 2), -1, True): 1}


def test_slips_go_to_each_side_and_bumps_are_one_outcome():
    mdp = bm.from_grid("S.\n.G", slip=0.2)
    assert outcomes(mdp, "0,0", "up") == pytest.approx(
        {((0, 0), -1, False): 0.9, ((0, 1), -1, False): 0.1}
    )
    assert len(outcomes(bm.from_grid("S.\n.G", slip=1), "0,0", "right")) == 2


def test_a_restart_goes_to_any_start():
    mdp = bm.from_grid("SCG\nS..", {"C": {"reward": -9, "restart": True}})
    assert outcomes(mdp, "0,0", "right") == {((0, 0), -9, False): 0.5, ((1, 0), -9, False): 0.5}
    assert mdp.grid.impassable == "C"


def test_a_table_for_g_keeps_what_it_does_not_state():
    mdp = bm.from_grid("SG", {"G": {"reward": 5}})
    assert outcomes(mdp, "0,0", "right") == {((0, 1), 5, True): 1}
    assert bm.from_grid("S.G", {"G": "floor"}).goal is None


@pytest.mark.parametrize(
    ("text", "settings", "gamma"),
    [
        ("S.G", {}, 1),
        ("S..", {}, 0.99),
        ("S.G", {"step_reward": 0}, 0.99),
        ("SmG", {"cells": {"m": {"reward": 1}}}, 0.99),
    ],
)
def test_gamma_is_1_by_default_only_where_every_move_costs(text, settings, gamma):
    mdp = bm.from_grid(text, **settings)
    assert (mdp.gamma, "gamma" in mdp.defaults) == (gamma, True)


@pytest.mark.parametrize(
    "text",
    [
        "\n    S.#\n    ..G\n    ",
        "S.#\r\n..G\r\n\r\n",
        "S.#  \n..G \n",
        "S . #\n. . G",
        "S\xa0.\xa0#\n. . G",
        "\tS.#\n\t..G",
        "\t\t\t\r\n\tS\t.\t#\r\n\t.\t.\tG\r\n",
        ["S.#", "..G"],
    ],
)
def test_margins_and_spacing_do_not_change_a_map(text):
    assert bm.from_grid(text).grid.rows == ("S.#", "..G")


def test_spaces_are_floor_unless_they_can_only_be_spacing():
    assert bm.from_grid("S G").n_states == 3
    assert bm.from_grid("S  \n  G").n_states == 6
    assert bm.from_grid("  S\nG# ").grid.rows == ("  S", "G# ")
    assert bm.from_grid("S\t\t#\n\t\tG").grid.rows == ("S #", "  G")
    assert bm.from_grid("S . G", spaced=False).n_states == 5
    with pytest.raises(bm.BellmarkError, match="spaced=true"):
        bm.from_grid("# # #\nS   G")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("wall", "█é🧱")
def test_a_map_file_in_any_unicode_encoding(tmp_path, encoding, wall):
    (path := tmp_path / "maze.txt").write_text(f"S{wall}G\n.{wall}.\n...\n", encoding)
    assert bm.solve(bm.load(path, cells={wall: "wall"})).start_value == pytest.approx(-6)


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        ("S..\n..\n..G", {}, "ragged: row 1"),
        ("..G", {}, "no start"),
        ("", {}, "must be text"),
        ("S.\nXG", {}, "'X' at row 1, column 0.*cells.X=wall"),
        ("SG", {"slip": 1.5}, "slip must be"),
        ("SG", {"step_reward": float("nan")}, "step_reward must be"),
        ("SG", {"cells": {"G": {"rewards": 1}}}, "Did you mean 'reward'"),
        ("SG", {"cells": {"G": {"ends": "no"}}}, "true or false"),
        ("SG", {"cells": {"G": {"restart": True}}}, "restarts"),
        ("SG", {"cells": {"XY": "wall"}}, "single character"),
        ("SG", {"goal": "5,5"}, "goal: There is no state"),
    ],
)
def test_bad_grids(text, settings, message):
    with pytest.raises(bm.BellmarkError, match=message):
        bm.from_grid(text, **settings)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('map = "SG"\ngama = 0.5', "Did you mean 'gamma'"),
        ('map = "SG"\n[cells]\ngamma = 0.5', "Move it above"),
        ("gamma = 0.5", "no map"),
        ("map = S..G", "not valid TOML"),
    ],
)
def test_bad_files_are_named(tmp_path, text, message):
    (path := tmp_path / "maze.toml").write_text(text)
    with pytest.raises(bm.BellmarkError, match=f"maze.toml: .*{message}"):
        bm.load(path)


def test_random_maps_match_moves_worked_out_cell_by_cell():
    generator = np.random.default_rng(0)
    moves = {"up": (-1, 0), "down": (1, 0), "left": (0, -1), "right": (0, 1)}
    for _ in range(10):
        cells = generator.choice(list("..#mG"), (4, 5))
        cells[0, 0] = "S"
        mdp = bm.from_grid(["".join(row) for row in cells], {"m": {"reward": 3}}, slip=0.3)
        for state in np.flatnonzero(~mdp.terminal):
            here = mdp.states[state]
            for action, (down, right) in moves.items():
                expected = {}
                for chance, move in [
                    (0.7, (down, right)),
                    (0.15, (right, down)),
                    (0.15, (-right, -down)),
                ]:
                    row, column = here[0] + move[0], here[1] + move[1]
                    cell = cells[row, column] if 0 <= row < 4 and 0 <= column < 5 else "#"
                    key = (
                        here if cell == "#" else (row, column),
                        3 if cell == "m" else -1,
                        cell == "G",
                    )
                    expected[key] = expected.get(key, 0) + chance
                assert outcomes(mdp, here, action) == pytest.approx(expected)


def test_a_grid_loads_without_the_heavy_libraries():
    heavy = "{'polars', 'gymnasium', 'scipy.sparse', 'scipy.stats'} & set(sys.modules)"
    code = f"import sys, bellmark; bellmark.load('jackpot'); assert not {heavy}"
    subprocess.run([sys.executable, "-c", code], check=True)

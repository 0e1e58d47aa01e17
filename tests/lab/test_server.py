import http.client
import json
import mimetypes
import re
import signal
import subprocess
import sys

import numpy as np
import pytest

import bellmark as bm
from bellmark.cli.main import main
from bellmark.lab.server import listen


def send(lab, method, path, body=None, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", lab.port)
    connection.request(method, path, body, headers)
    response = connection.getresponse()
    return response.status, response.read()


def ask(lab, name, **question):
    status, body = send(lab, "POST", f"/api/{name}", json.dumps({"world": "jackpot"} | question))
    assert status == 200
    return json.loads(body)


def offered(lab):
    worlds = json.loads(send(lab, "GET", "/api/start")[1])["worlds"]
    return {
        name: {"world": name, "settings": world["settings"], "grid": world["grid"]}
        for name, world in worlds.items()
    }


def values(answer):
    return np.array(answer["scene"]["values"], float)


def test_every_world_on_offer_is_the_catalogs_own_and_downloads_as_itself(lab, tmp_path):
    for name, question in offered(lab).items():
        answer, mdp = ask(lab, "optimum", **question), bm.load(name)
        assert f"run {name} --learner" in ask(lab, "command", **question)["command"]
        if not mdp.reward_spread:
            assert values(answer) == pytest.approx(bm.solve(mdp).values, abs=1e-4), name
        if answer["toml"]:
            (tmp_path / "problem.toml").write_text(answer["toml"])
            assert bm.load(tmp_path / "problem.toml").to_table().equals(mdp.to_table()), name


def test_a_users_map_opens_with_the_command_lines_settings(start_lab, tmp_path):
    path = tmp_path / "maze.toml"
    path.write_text('map = """\nS.G\nW e\n"""\n[cells]\nW = "wall"\ne = "goal"\nG = "floor"\n')
    mdp = bm.load(path, **{"slip": 0.1, "cells.e.reward": 5})
    lab = start_lab(mdp)
    question = offered(lab)[str(path)]
    assert question["grid"]["map"] == ["S.G", "W.e"]
    assert values(ask(lab, "optimum", **question)) == pytest.approx(bm.solve(mdp).values, abs=1e-5)
    assert "--set slip=0.1" in ask(lab, "command", **question)["command"]


def test_only_the_labs_own_page_is_answered(lab):
    own = f"localhost:{lab.port}"
    assert send(lab, "GET", "/", Host=own, Origin=f"http://{own}")[0] == 200
    assert send(lab, "GET", "/api/start", Host="elsewhere.example")[0] == 400
    for origin in "http://elsewhere.example", "null", f"http://127.0.0.1:{lab.port + 1}":
        assert send(lab, "POST", "/api/optimum", '{"world": "jackpot"}', Origin=origin)[0] == 403
    with listen(0) as listener:
        assert listener.getsockname()[0] == "127.0.0.1"


def test_scripts_are_served_as_scripts_whatever_the_system_calls_them(start_lab):
    mimetypes.add_type("text/plain", ".js")  # as Windows' registry often has it
    connection = http.client.HTTPConnection("127.0.0.1", start_lab().port)
    connection.request("GET", "/shared/board.js")
    assert connection.getresponse().headers.get_content_type() == "text/javascript"


def test_a_request_cannot_name_a_file_or_code(lab, tmp_path):
    code, table, mark = tmp_path / "own.py", tmp_path / "own.csv", tmp_path / "ran"
    code.write_text(f"open({str(mark)!r}, 'w')")
    bm.load("spine").save(table)
    learners = [
        {"name": f"{code}:Rule"},
        {"name": "q-learning", "settings": {"exploration": f"{code}:Rule"}},
        {"name": "q-learning", "settings": {"transitions": str(table)}},
    ]
    questions = [
        *({"world": name} for name in (f"{code}:build", str(table), "gym:Taxi-v4")),
        {"settings": {"potential": str(table)}},
        *({"learners": [learner]} for learner in learners),
    ]
    for question in questions:
        for name in "steps", "seeds", "command":
            assert re.search("Unknown|never loads", ask(lab, name, **question)["error"])
    assert not mark.exists()
    assert send(lab, "GET", "/shared/../page.py")[0] == 404


@pytest.mark.parametrize(
    "name, question, message",
    [
        ("optimum", {"grid": {"map": ["S" + "." * 60], "cells": {}}}, "50 × 50"),
        ("optimum", {"grid": {"map": ["S" * 600_000], "cells": {}}}, "bytes"),
        ("optimum", {"world": "garnet", "settings": {"states": "1e9"}}, "states up to"),
        ("optimum", {"settings": {"horizon": "1000"}}, "counting each step"),
        ("optimum", {"grid": {"map": ["S.", "G"], "cells": {}}}, "ragged"),
        ("optimum", {"settings": {"gamma": "high"}}, "gamma must be"),
        ("optimum", {"settings": 3}, "cannot read"),
        ("steps", {"learners": [{"name": "dyna-q", "settings": {"planning": "1e5"}}]}, "planning"),
        ("steps", {"learners": [{"name": "reinforce"}], "moves": [0]}, "moves that it chose"),
        ("seeds", {"seeds": "1000000"}, "seeds must be"),
        ("seeds", {"world": "river-swim", "episodes": "1000000"}, "more work"),
    ],
)
def test_oversized_or_broken_work_gets_a_message(lab, name, question, message):
    assert message in ask(lab, name, **question)["error"]


def test_the_command_refuses_a_busy_port_code_and_a_black_box(lab, capsys):
    refusals = {f"--port={lab.port}": "in use", "ward.py:build": "no code"}
    for argument, message in (refusals | {"gym:Blackjack-v1": "table of transitions"}).items():
        with pytest.raises(SystemExit, match="2"):
            main(["lab", "--no-browser", argument])
        assert message in capsys.readouterr().err


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_the_command_serves_until_ctrl_c():
    script = (
        "from bellmark.cli.main import main; main(['lab', 'cliff', '--no-browser', '--port=0'])"
    )
    with subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.PIPE, text=True) as lab:
        try:
            lab.port = int(re.search(r"127.0.0.1:(\d+)", lab.stderr.readline())[1])
            assert json.loads(send(lab, "GET", "/api/start")[1])["first"] == "cliff"
        finally:
            lab.send_signal(signal.SIGINT)
        assert "Traceback" not in lab.stderr.read()
    assert lab.returncode == 0

"""Bad destinations, and streams, disks and keyboards that fail a command."""

import errno
import io
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import bellmark as bm
from bellmark.cli.main import main

posix = pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals or limits")
MAIN = "from bellmark.cli.main import main; main()"


def start(line, before="", **options):
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    return subprocess.Popen([sys.executable, "-c", f"{before}\n{MAIN}", *line.split()], **streams)


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "line, cause",
    [
        ("solve spine --plot a.gif", ".png, .svg, .pdf"),
        ("solve spine --out a.txt", ".csv"),
        ("solve spine --html nowhere/a.html", "no folder"),
        ("run spine --html folder.html", "a folder"),
        (f"run spine --html {'a' * 300}.html", "Cannot write"),
        ("solve spine --figure q", "Add --plot"),
        ("solve spine --plot kept.png --figure value", "'values'"),
        ("solve spine --plot kept.png --figure policy:rows,column", "'row'"),
        ("solve spine --plot kept.png --figure q:row,column", "no fields"),
        ("solve spine --horizon 3 --plot kept.png --figure values:step=3", "from 0 to 2"),
        ("solve car-rental --plot kept.png --figure graph", "no figure"),
        ("evaluate spine --learner td --plot kept.png --figure q", "curves"),
        ("run spine --plot kept.png --figure sweep", "no figure"),
        ("run spine --epsilon 0,1 --plot kept.png --figure visits", "no figure"),
        ("run spine trap --plot kept.png --figure curves-2", "no figure"),
        ("audit spine --plot kept.png --figure slip", "gamma"),
        ("offline model.csv --plot kept.png --figure values", "returns"),
        ("run spine --plot kept.png" + " --figure q" * 25, "24 figures"),
        ("solve model.csv --out folder.html/../model.csv", "write over"),
        ("export model.csv --out=model.csv", "write over"),
        ("solve spine --set potential=model.csv --out model.csv", "write over"),
        ("evaluate spine --policy model.csv --log model.csv", "write over"),
        ("evaluate spine --out new.csv --log ./new.csv", "write over"),
        ("offline model.csv --model model.csv", "write over"),
    ],
    ids=lambda text: text[:60],
)
def test_a_bad_destination_is_refused_before_the_work(command, monkeypatch, line, cause):
    Path("folder.html").mkdir()
    Path("kept.png").write_text("kept")
    Path("model.csv").write_text("state,action,next_state,probability,reward\na,go,a,1,1\n")
    before = files()
    for work in "solve", "evaluate", "predict", "run", "audit", "offline":
        monkeypatch.setattr(bm, work, lambda *_, **__: pytest.fail("The work began."))
    assert cause in command(line, 2)
    assert files() == before


@posix
def test_a_link_to_an_input_is_not_written_through(command):
    bm.load("spine").save("model.csv")
    Path("link.csv").symlink_to("model.csv")
    assert "write over" in command("solve model.csv --out link.csv", 2)


def test_a_page_may_go_into_the_folder_that_the_run_makes(command):
    command("run spine --episodes 2 --seeds 2 --out stored --html stored/page.html")
    assert Path("stored/page.html").is_file()


def test_a_full_disk_costs_neither_the_report_nor_the_old_file(command, monkeypatch):
    def write_half(path, data):
        with path.open("wb") as file:
            file.write(data[:100])
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    Path("page.html").write_text("old")
    monkeypatch.setattr(Path, "write_bytes", write_half)
    assert "No space" in command("solve spine --html page.html", 2, after_report=True)
    assert files() == {Path("page.html"): b"old"}


def test_a_closed_pipe_still_gets_the_files_written(tmp_path):
    reading, writing = os.pipe()
    os.close(reading)
    with start("solve jackpot --plot a.svg", stdout=writing, cwd=tmp_path) as process:
        errors = process.communicate()[1]
    os.close(writing)
    assert (process.returncode, b"Error" in errors) == (0, False)
    assert (tmp_path / "a.svg").is_file()


@pytest.mark.parametrize("encoding", ["ascii", "cp1252"])
def test_a_narrow_encoding_loses_no_arrow_and_no_label(encoding, monkeypatch, tmp_path):
    (tmp_path / "雨.txt").write_text("S.\n.G")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), encoding))
    with pytest.raises(SystemExit, match="0"):
        main(["run", str(tmp_path / "雨.txt"), "--episodes", "50", "--trace", "1"])
    text = sys.stdout.buffer.getvalue().decode(encoding)
    assert "?" not in text
    assert all(part in text.replace("\n", "") for part in (r"\u96e8.txt", "Q <- Q + alpha", "v"))


def test_escape_codes_in_a_label_reach_no_stream(command, capsys):
    Path("m.csv").write_text("state,action,next_state,probability,reward\n\x1b[2J,go,b,0.5,1\n")
    assert "\x1b" not in command("solve m.csv", 2)


# What stalls, and then says so: an import, a callback whose errors are dropped, and training.
STALLS = {
    "an import that hides it": """
class Slow:
    def find_spec(self, name, *_):
        if name == "typer":
            try: stall()
            except KeyboardInterrupt: raise ImportError("failed")
sys.meta_path.insert(0, Slow())
""",
    "a finaliser": """
class Slow:
    def __del__(self): stall()
    def find_spec(self, name, *_):
        if name == "typer": Slow(); [time.sleep(0.01) for _ in range(6000)]
sys.meta_path.insert(0, Slow())
""",
    "training": """
import bellmark as bm, threading
bm.run(bm.load("jackpot"), steps=10)
threading.Timer(0.5, print, ["ready"], {"flush": True}).start()
""",
}


@posix
@pytest.mark.parametrize("place", STALLS)
def test_ctrl_c_ends_a_command_quietly_wherever_it_lands(place):
    before = f"""
import signal, sys, time
signal.signal(signal.SIGINT, signal.default_int_handler)
def stall(): print("ready", flush=True); time.sleep(60)
{STALLS[place]}"""
    with start("run jackpot --steps 1e10", before, text=True) as process:
        try:
            assert process.stdout.readline() == "ready\n"
            process.send_signal(signal.SIGINT)
            errors = process.communicate(timeout=50)[1]
        finally:
            process.kill()
    assert (process.returncode, "Traceback" in errors) == (130, False)
    assert errors.endswith("Stopped with Ctrl-C.\n")

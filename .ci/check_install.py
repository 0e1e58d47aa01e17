"""Installs the last commit as a user would, with no extras, and uses it outside the checkout.

    python .ci/check_install.py wheel     # or: git

It checks the Python that runs it.
"""

import argparse
import json
import os
import re
import subprocess
import tempfile
import urllib.request
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TYPED_PROGRAM = """
import bellmark as bm
value: str = bm.solve(bm.from_grid("S.G")).start_value
"""


def output(*command: object, status: int = 0) -> str:
    print("+", *command, flush=True)
    ended = subprocess.run(list(map(str, command)), capture_output=True, encoding="utf-8")
    assert ended.returncode == status, ended.stdout + ended.stderr
    return ended.stdout if status < 2 else ended.stderr


def install(source: str, programs: Path) -> None:
    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        output(programs / "pip", "wheel", "--no-deps", package)
        package = str(next(Path.cwd().glob("bellmark-*.whl")))
    output(programs / "pip", "install", package)


def check_the_main_job(bellmark: Path) -> None:
    Path("maze.txt").write_text("S..\n.#.\n..G\n")
    assert json.loads(output(bellmark, "solve", "maze.txt", "--json"))["start_value"] == -4
    result = json.loads(output(bellmark, "run", "maze.txt", "--html", "page.html", "--json"))
    assert result["arms"][0]["optimal_share"]["mean"] == 1
    assert "<svg" in Path("page.html").read_text("utf-8")
    output(bellmark, "export", "maze.txt", "--out", "maze.xlsx")
    assert json.loads(output(bellmark, "solve", "maze.xlsx", "--json"))["start_value"] == -4
    assert "deep" in output(bellmark, "run", "maze.txt", "--learner", "dqn", status=2)


def check_the_lab(bellmark: Path) -> None:
    command = [str(bellmark), "lab", "--port", "0", "--no-browser"]
    fetch = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
    with subprocess.Popen(command, stderr=subprocess.PIPE, encoding="utf-8") as lab:
        try:
            address = next(
                found[0] for line in lab.stderr if (found := re.search(r"http\S+", line))
            )
            for file in re.findall(r'"/?(\S+\.(?:js|css))"', fetch(address).read().decode()):
                assert fetch(address + file).read()
            answer = json.load(fetch(f"{address}api/optimum", b'{"world": "jackpot"}'))
            assert "error" not in answer, answer
        finally:
            lab.kill()


def check_the_types(programs: Path) -> None:
    output(programs / "pip", "install", "mypy")
    assert 'has type "float"' in output(programs / "mypy", "-c", TYPED_PROGRAM, status=1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", choices=["wheel", "git"])
    source = parser.parse_args().source
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        venv.create("venv", with_pip=True)
        programs = Path(folder, "venv", "Scripts" if os.name == "nt" else "bin")
        install(source, programs)
        check_the_main_job(programs / "bellmark")
        check_the_lab(programs / "bellmark")
        check_the_types(programs)
        os.chdir(ROOT)
    print("Installed and working.")

"""The compile cache under faults, each in processes of its own."""

import os
import subprocess
import sys

import pytest

PROGRAM = """
import sys
from bellmark.core.compiled import cached

def halve(number):
    return number // 2

{before}
halve = cached(halve, sys.argv[1])
print(halve({number}), "loaded" if halve.stats.cache_hits else "compiled")
"""

# Both processes find the cache empty before either writes to it, which is the worst order.
IN_STEP = """
import pathlib, time
from numba.core.caching import IndexDataCacheFile
save = IndexDataCacheFile._save_index
def save_in_step(*arguments):
    pathlib.Path(sys.argv[0] + sys.argv[2] + ".ready").touch()
    while len(list(pathlib.Path(sys.argv[0]).parent.glob("*.ready"))) < 2:
        time.sleep(0.01)
    save(*arguments)
IndexDataCacheFile._save_index = save_in_step
"""


@pytest.fixture
def start(tmp_path):
    """Writes the program, and gives a function that starts it with a digest and arguments."""

    def write(before="", number="7", **variables):
        script = tmp_path / "program.py"
        script.write_text(PROGRAM.format(before=before, number=number))
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")} | variables
        return lambda *arguments: subprocess.Popen(
            [sys.executable, script, *arguments],
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    return write


def printed(process, note=""):
    out, err = process.communicate(timeout=120)
    assert process.returncode == 0, err
    assert note in err
    return out.strip()


def test_code_is_loaded_until_its_sources_change_or_its_files_are_cut_short(start, tmp_path):
    run = start()
    assert printed(run("old")) == "3 compiled"
    assert printed(run("old")) == "3 loaded"
    assert printed(run("new")) == "3 compiled"
    for file in tmp_path.glob("cache/*/*"):
        file.write_bytes(file.read_bytes()[:10])
    assert printed(run("new")) == "3 compiled"
    assert printed(run("new")) == "3 loaded"


def test_two_processes_that_compile_at_once_each_keep_their_own_code(start):
    run = start(IN_STEP, number="{'whole': 7, 'real': 7.0}[sys.argv[2]]")
    for how in "compiled", "loaded":
        both = [run("same", "whole"), run("same", "real")]
        assert list(map(printed, both)) == [f"3 {how}", f"3.0 {how}"]


@pytest.mark.skipif(sys.platform == "win32", reason="no variable moves the user's cache there")
def test_with_nowhere_to_write_it_compiles_and_says_so(start, tmp_path):
    blocked = tmp_path / "__pycache__"
    blocked.touch()  # a file where a folder should be, which stops root too
    places = dict.fromkeys(["NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"], str(blocked))
    assert printed(start(**places)("any"), note="NUMBA_CACHE_DIR") == "3 compiled"


def test_on_a_full_disk_it_compiles_and_says_so(start, tmp_path):
    pytest.importorskip("resource")
    run = start("import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))")
    assert printed(run("any"), note="cannot be kept") == "3 compiled"
    assert not list(tmp_path.glob("cache/*/*.tmp.*"))
    assert printed(start()("any")) == "3 compiled"

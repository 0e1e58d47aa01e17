"""Any command line ends in a result or a message."""

from pathlib import Path

import pytest
import typer
from fuzzing import trying
from hypothesis import given
from hypothesis import strategies as st

import bellmark as bm
from bellmark.cli.app import app
from bellmark.cli.main import main

LEFT_OUT = {"--cluster", "--advise", "--until-optimal"}  # they connect, or train for long
SUBJECTS = {
    "solve": ["spine", "model.csv"],
    "evaluate": ["spine", "model.csv"],
    "run": ["spine --seeds 2 --episodes 3", "spine trap --seeds 2 --steps 9"],
    "audit": ["spine"],
    "offline": ["log.csv"],
    "export": ["spine"],
    "report": ["stored"],
    "list": ["", "worlds"],
}
NUMBERS = ["0", "1", "2", "0.5", "-1", "1e-320", "1e400", "9" * 30, "nan", "inf", "-0", "0,1", "٣"]
NUMBERS += ["1", "2", "3", "0.5", "0.99", "1e300", "-1e300"]
WORDS = [
    "",
    " ",
    ",",
    "=",
    ":",
    "[]",
    "[[1]]",
    "{}",
    "null",
    "true",
    "\x1b[2J",
    "[/b]",
    "$^$",
    "\0",
]
WORDS += ["\udcff", "+20%", "0,0", "up@0,0", "average", "optimal", "random", "td", "q-learning"]
WORDS += ["linear:1:0", "linear::", "values", "policy:row,column", "q", "curves", "gym:", "a.py:b"]
FILES = ["model.csv", "log.csv", "new.csv", "new.npz", "new.svg", "new.html", "stored", "."]
KEYS = ["slip", "gamma", "horizon", "map", "cells", "cells.G.reward", "start", "potential", "n"]
KEYS += ["epsilon", "exploration", "ties", "columns.state", "sheet", "name", "source", "self"]

# With no separator and no ~, a path stays in the scratch folder.
texts = st.text(st.characters(exclude_characters="/\\~0123456789"), max_size=4)
numbers, words = st.sampled_from(NUMBERS), st.sampled_from(WORDS)
plain = numbers | words | st.sampled_from(FILES) | texts
SUITED = dict.fromkeys(("N", "K", "NUMBER", "RADIUS", "VALUES"), numbers)
SUITED |= {"FILE": st.sampled_from(FILES), "STATE": st.sampled_from(["0,0", "1,2", "0,1"])}


def words_of(option):
    """Mostly a value of the right kind, since others are refused before they reach the library."""
    name, kind = st.just(option.opts[0]), str(option.metavar)
    if option.is_flag:
        return st.tuples(name)
    lists = st.lists(numbers | plain, min_size=1, max_size=2).map(",".join)
    assignments = st.builds("{}={}".format, st.sampled_from(KEYS), numbers | lists)
    suited = assignments if "=" in kind else SUITED.get(kind, words)
    return st.tuples(name, st.sampled_from([suited, suited, suited, plain]).flatmap(lambda x: x))


@pytest.mark.parametrize("name", SUBJECTS)
def test_no_command_line_ends_in_a_traceback(name, command, capsys):
    spine = bm.load("spine")
    spine.save("model.csv")
    bm.simulate(spine, "random", episodes=40).write_csv("log.csv")
    if name == "report":
        command("run spine --seeds 2 --episodes 3 --out stored")
    inputs = {path: path.read_bytes() for path in Path().glob("*.csv")}
    options = [
        words_of(option)
        for option in typer.main.get_command(app).commands[name].params
        if option.opts[0].startswith("--") and option.opts[0] not in LEFT_OUT
    ]

    @trying(25)
    @given(
        st.sampled_from(SUBJECTS[name] * 3).map(str.split) | st.tuples(plain),
        st.lists(st.one_of(options), max_size=3),
    )
    def check(subject, chosen):
        for path, content in inputs.items():
            path.write_bytes(content)
        with pytest.raises(SystemExit) as ended:
            main([name, *subject, *(word for words in chosen for word in words)])
        printed, errors = capsys.readouterr()
        assert ended.value.code in (0, 1, 2)
        assert ended.value.code != 2 or "Error" in errors
        assert "\x1b" not in printed + errors
        assert all(path.read_bytes() == inputs[path] for path in inputs if str(path) in subject)

    check()

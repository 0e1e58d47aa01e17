"""Runs the examples of the README and the manual, page by page, each in a scratch folder.

A `python` block is executed, and so is each `bellmark ...` line of an `sh` block. A block opened
with title="NAME" is written to that file instead.
"""

import re
import shlex
import sys
import types
from pathlib import Path

import pytest

from bellmark.cli.main import main

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r'^```(\w*)(?: title="([^"]+)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)")

pages = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def run_commands(text):
    for line in text.replace("\\\n", " ").splitlines():
        if line.startswith("bellmark "):
            with pytest.raises(SystemExit) as ended:
                main(shlex.split(line, comments=True)[1:])
            assert ended.value.code == 0, line


def prose(page):
    return BLOCK.sub("", page.read_text("utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pages
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    module = types.ModuleType("example")
    monkeypatch.setitem(sys.modules, "example", module)  # where dataclasses look for it
    for language, title, text in BLOCK.findall(page.read_text("utf-8")):
        if title:
            Path(title).write_text(text, "utf-8")
        elif language == "python":
            exec(compile(text, f"<{page.name}>", "exec"), vars(module))
        elif language == "sh":
            run_commands(text)


@pages
def test_the_links_lead_somewhere(page):
    for file, heading in LINK.findall(prose(page)):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not heading or heading in anchors(target), f"{file}#{heading}"

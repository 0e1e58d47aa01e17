"""A result as HTML: one self-contained file, or a part of the lab's page or of a notebook."""

import base64
import functools
import re
import zlib
from collections.abc import Sequence
from importlib import resources
from typing import Any

import jinja2
import msgspec

import bellmark
from bellmark.core.viewable import PAGE_SUFFIXES, Viewable
from bellmark.sources.files import FilePath, check_suffix, replacing
from bellmark.views.characters import printable_lines
from bellmark.views.figures.base import Chart, svg
from bellmark.views.pages.markup import Command, as_html, unbroken
from bellmark.views.pages.page import Page, Replay
from bellmark.views.pages.plots import usual_charts, view_of

REPLAY_SCRIPTS = ("dom.js", "board.js", "stepper.js", "replay.js")
NOTEBOOK_CHARTS = 2


def save_html(result: Viewable, path: FilePath, command: str | None, step: int) -> None:
    check_suffix(path, PAGE_SUFFIXES)
    page: Page = view_of(result, "page", step)
    replay = page.replay and page.replay()
    text = _template("document.html").render(
        _content(page, usual_charts(result, step)),
        command=Command(printable_lines(command or page.command or "")),
        replay=replay and _packed(replay),
        script=replay and _replay_script(),
        version=bellmark.__version__,
    )
    with replacing(path) as scratch:
        scratch.write_bytes(text.encode("utf-8", "replace"))


def fragment(result: Viewable, most_charts: int) -> str:
    """The verdict and the evidence, for a page that already has the style sheet."""
    charts = usual_charts(result)[:most_charts]
    return _template("result.html").render(_content(view_of(result, "page"), charts))


def notebook_html(result: Viewable) -> str:
    body = fragment(result, NOTEBOOK_CHARTS)
    return f'<style>{_asset("report.css")}</style><div class="bellmark">{body}</div>'


def _asset(name: str) -> str:
    return (resources.files(__package__) / "assets" / name).read_text("utf-8")


def _content(page: Page, charts: Sequence[Chart]) -> dict[str, Any]:
    return {"page": page, "figures": [(svg(chart), chart.caption) for chart in charts]}


def _packed(replay: Replay) -> str:
    """Compressed to a tenth, since each arm's arithmetic would take nearly half a megabyte."""
    return base64.b64encode(zlib.compress(msgspec.json.encode(replay), 4)).decode()


def _replay_script() -> str:
    """The lab's own modules, joined into one, since a single file has nothing to import from."""
    return "".join(re.sub(r"(?m)^import .*\n", "", _asset(name)) for name in REPLAY_SCRIPTS)


@functools.cache
def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(_asset), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"html": as_html, "unbroken": unbroken}
    environment.globals["asset"] = _asset
    return environment.get_template(name)

"""A result as figures and as a page.

A result inherits `Viewable` and names a module of this package, which has two functions of it:
`charts`, which returns its `Chart`s by name, and `page`, which returns its `Page`.
"""

import dataclasses
import functools
import importlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib import resources
from types import ModuleType
from typing import Any

import jinja2
from rich.console import RenderableType

import bellmark
from bellmark.core.errors import BellmarkError, check_choice
from bellmark.core.finding import Finding
from bellmark.core.viewable import PAGE_SUFFIXES, Viewable
from bellmark.sources.files import FilePath, check_suffix, replacing
from bellmark.views.figures import base
from bellmark.views.figures.base import Chart
from bellmark.views.pages.markup import Command, as_html

REPLAY_SCRIPTS = ("dom.js", "board.js", "stepper.js")
NOTEBOOK_CHARTS = 2


@dataclass(frozen=True, kw_only=True)
class Page:
    """The verdict, then the evidence, then the command. Its parts are those of terminal reports."""

    title: str  # the question and the problem, as "Solving jackpot"
    verdict: str
    setup: RenderableType | None = None  # the lines that say what was asked
    findings: Sequence[Finding] = ()
    subjects: Sequence[str] = ()  # what each finding is about, where that varies
    sections: Mapping[str, RenderableType | None] = field(default_factory=dict)  # by heading
    notes: Sequence[str] = ()
    command: str | None = None
    replay: Any = None  # a function that returns the stepper's data, or None


def charts_of(result: Viewable) -> dict[str, Chart]:
    return dict(_view(result).charts(result))


def plot(
    result: Viewable, name: str | None, fields: Sequence[str], options: Mapping[str, Any], ax: Any
) -> Any:
    chart = _chart(charts_of(result), name, fields, options)
    with base.styled():
        if ax is None:
            from matplotlib import pyplot

            ax = pyplot.figure(figsize=chart.size, layout="constrained").add_subplot()
        chart.draw(ax)
    return ax


def save_plot(result: Viewable, path: FilePath, names: Sequence[str]) -> None:
    """A name may go on to fields, and to values at which to hold others: `policy:a,b,c=3`."""
    charts = charts_of(result)
    chosen = [_typed_chart(charts, name) for name in names]
    base.save(chosen or _usual(charts) or [_chart(charts, None, (), {})], path)


def save_html(result: Viewable, path: FilePath, command: str | None) -> None:
    check_suffix(path, PAGE_SUFFIXES)
    page = _view(result).page(result)
    replay = page.replay and page.replay()
    text = _template("document.html").render(
        _content(page, _usual(charts_of(result))),
        command=Command(command or page.command or ""),
        replay=replay,
        script=replay and _replay_script(),
        version=bellmark.__version__,
    )
    with replacing(path) as scratch:
        scratch.write_text(text, "utf-8", "replace")


def fragment(result: Viewable, most_charts: int) -> str:
    """The verdict and the evidence, for a page that already has the style sheet."""
    charts = _usual(charts_of(result))[:most_charts]
    return _template("result.html").render(_content(_view(result).page(result), charts))


def notebook_html(result: Viewable) -> str:
    body = fragment(result, NOTEBOOK_CHARTS)
    return f'<style>{asset("report.css")}</style><div class="bellmark">{body}</div>'


def asset(name: str) -> str:
    return (resources.files(__package__) / "assets" / name).read_text("utf-8")


def _view(result: Viewable) -> ModuleType:
    return importlib.import_module(f"{__package__}.{result.view}")


def _usual(charts: Mapping[str, Chart]) -> list[Chart]:
    return [chart for chart in charts.values() if chart.usual]


def _chart(
    charts: Mapping[str, Chart], name: str | None, fields: Sequence[str], options: Mapping[str, Any]
) -> Chart:
    if not charts:
        raise BellmarkError("This result has nothing to draw.")
    name = next(iter(charts)) if name is None else check_choice("figure", name, charts)
    chart = charts[name]
    if (fields or options) and not chart.takes_fields:
        raise BellmarkError(f"The figure {name!r} takes no fields. Give its name alone.")
    return dataclasses.replace(chart, draw=lambda ax: chart.draw(ax, *fields, **options))


def _typed_chart(charts: Mapping[str, Chart], text: str) -> Chart:
    name, _, rest = text.partition(":")
    words = [[side.strip() for side in word.split("=", 1)] for word in rest.split(",") if word]
    held = {word[0]: word[1] for word in words if len(word) == 2}
    return _chart(charts, name, [word[0] for word in words if len(word) == 1], held)


def _content(page: Page, charts: Sequence[Chart]) -> dict[str, Any]:
    figures = [(base.svg(chart), chart.caption) for chart in charts]
    return {"page": page, "figures": figures}


def _replay_script() -> str:
    """The lab's own modules, joined into one, since a single file has nothing to import from."""
    return "".join(re.sub(r"(?m)^import .*\n", "", asset(name)) for name in REPLAY_SCRIPTS)


@functools.cache
def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(asset), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["html"] = as_html
    environment.globals["asset"] = asset
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment.get_template(name)

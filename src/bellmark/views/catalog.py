"""The report of `list`."""

from collections.abc import Mapping
from typing import Any

from rich.console import Group
from rich.text import Text

from bellmark.core.typed import as_typed
from bellmark.views.text import faint, heading, line, sections, table

TITLES = {
    "worlds": "Worlds (change a setting with --set KEY=VALUE)",
    "learners": "Learners (--learner NAME, and --with KEY=VALUE)",
    "with_features": "With features (--with features=one-hot|aggregation|tiles|linear|network)",
    "predictors": "Predictors (bellmark evaluate --learner NAME)",
}


def catalog_report(catalog: Mapping[str, list[dict[str, Any]]]) -> Group:
    parts = [
        Group(heading(TITLES[kind]), table(["", ""], map(_row, entries), "<<"))
        for kind, entries in catalog.items()
    ]
    return sections(
        *parts, faint("A setting shown with no value is optional, or follows from the problem.")
    )


def _row(entry: Mapping[str, Any]) -> list[Text]:
    settings = ", ".join(
        name if default is None else f"{name}={as_typed(default)}"
        for name, default in entry["settings"].items()
    )
    lines = [line(entry["description"]), *[faint(settings)] * bool(settings)]
    return [line(entry["name"], "cyan"), Text("\n").join(lines)]

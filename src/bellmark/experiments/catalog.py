"""What there is to run."""

import inspect
from typing import Any

from bellmark.approx.learners import NETWORK_LEARNERS, WITH_FEATURES
from bellmark.core.plain import plain
from bellmark.learning.registry import LEARNERS, PREDICTORS
from bellmark.worlds.catalog import WORLDS


def catalog() -> dict[str, list[dict[str, Any]]]:
    """The `worlds`, `learners` and `predictors`, each with a name, a description and settings.

    `with_features` has what some learners become when they are given the setting `features`.
    """
    entries = {
        "worlds": [(name, world.description, world.settings) for name, world in WORLDS.items()]
    }
    kinds = {"learners": LEARNERS | NETWORK_LEARNERS, "with_features": WITH_FEATURES}
    for kind, classes in (kinds | {"predictors": PREDICTORS}).items():
        entries[kind] = [
            (name, (inspect.getdoc(cls) or "").partition("\n")[0].rstrip("."), cls.options())
            for name, cls in classes.items()
        ]
    fields = "name", "description", "settings"
    return plain(
        {
            kind: [dict(zip(fields, row, strict=True)) for row in rows]
            for kind, rows in entries.items()
        }
    )

"""From the name of a problem, in any of its forms, to the problem."""

import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

from bellmark.core.errors import BellmarkError, check_choice, suggestion
from bellmark.model.black_box import BlackBox
from bellmark.model.mdp import MDP
from bellmark.model.restate import restate
from bellmark.sources.grid import read_grid
from bellmark.worlds.catalog import WORLDS
from bellmark.worlds.settings import QUESTION, dotted, nested


def load(problem: object, /, **settings: Any) -> MDP | BlackBox:
    """A catalog world, a file, `file.py:function`, `gym:ID`, or a problem already in memory."""
    own = nested(settings)
    question = {key: own.pop(key) for key in QUESTION if key in own}
    built = restate(_build(problem, own), **question)
    name = os.fspath(problem) if isinstance(problem, str | os.PathLike) else built.name
    if name == built.name and not dotted(settings):
        return built
    return replace(built, name=name, settings={**built.settings, **dotted(settings)})


def _build(problem: object, settings: dict[str, Any]) -> MDP | BlackBox:
    if isinstance(problem, MDP | BlackBox):
        for key in settings:
            check_choice("setting", key, QUESTION)
        return problem
    if isinstance(problem, str) and problem in WORLDS:
        return WORLDS[problem].build(settings)
    if isinstance(problem, str) and problem.startswith("gym:"):
        from bellmark.sources.gym import from_gymnasium, make_environment

        return from_gymnasium(make_environment(problem.removeprefix("gym:"), settings))
    if "gymnasium" in sys.modules and isinstance(problem, sys.modules["gymnasium"].Env):
        from bellmark.sources.gym import from_gymnasium

        return _build(from_gymnasium(problem), settings)
    path = Path(str(problem))
    if not path.suffix and not path.exists():
        raise BellmarkError(f"Unknown world {problem!r}. {suggestion(problem, WORLDS)}")
    return read_grid(path, settings)

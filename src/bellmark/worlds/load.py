"""From the name of a problem, in any of its forms, to the problem."""

import inspect
import os
import re
import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from bellmark.core.errors import BellmarkError, suggestion
from bellmark.model.black_box import BlackBox
from bellmark.model.mdp import MDP
from bellmark.model.restate import restate
from bellmark.model.shaping import shape
from bellmark.sources.arrays import from_arrays
from bellmark.sources.files import TABLE_SUFFIXES, local_path, naming
from bellmark.sources.grid import read_grid, stated_in
from bellmark.sources.npz import read_npz
from bellmark.sources.user_code import running
from bellmark.worlds.catalog import WORLDS
from bellmark.worlds.settings import QUESTION, check_settings, dotted, keyword_defaults, nested
from bellmark.worlds.world import grid_settings

GRID_SUFFIXES = (".toml", ".txt", ".map", "")
_CODE = re.compile(r"(.+\.py)(?::(.*))?", re.IGNORECASE)


def load(problem: object, /, **settings: Any) -> MDP | BlackBox:
    """A catalog world, a file, `file.py:function`, `gym:ID`, or a problem already in memory.

    Every form takes `gamma`, `max_steps`, `horizon` and `goal`, and `potential`, which shapes the
    rewards. Other settings belong to the form. A key may be dotted, as `cells.t.reward` is. An
    unknown setting is an error, and None leaves a setting as it was.
    """
    own = nested(settings)
    common = {key: own.pop(key) for key in (*QUESTION, "potential") if key in own}
    name = os.fspath(problem) if isinstance(problem, str | os.PathLike) else None
    if name is not None and (code := _CODE.fullmatch(name)):
        built = _from_code(local_path(code[1]), code[2] or "", own, common)
    else:
        built = _from_object(problem, own) if name is None else _from_name(name, own)
    potential = common.pop("potential", None)
    built = restate(built, **common)
    if potential is not None:
        built = _shaped(built, potential)
    if name is None and not dotted(settings):
        return built
    return replace(built, name=name or built.name, settings={**built.settings, **dotted(settings)})


def default_settings(problem: str) -> dict[str, Any]:
    """By dotted key, a problem's own settings where none are given. It builds no model."""
    if code := _CODE.fullmatch(problem):
        with running(local_path(code[1]), code[2] or "") as function:
            defaults = keyword_defaults(function)
        return {key: x for key, x in defaults.items() if x is not inspect.Parameter.empty}
    if problem in WORLDS:
        return WORLDS[problem].settings
    path = local_path(problem)
    if path.suffix.lower() in GRID_SUFFIXES and not problem.startswith("gym:"):
        with naming(path):
            return grid_settings(stated_in(path))
    return {}


def names_code(problem: str) -> bool:
    """Whether loading this name would run code of the user's choosing."""
    return bool(_CODE.fullmatch(problem)) or (problem.startswith("gym:") and ":" in problem[4:])


def _from_name(name: str, settings: dict[str, Any]) -> MDP | BlackBox:
    if name in WORLDS:
        return WORLDS[name].build(settings)
    if name.startswith("gym:"):
        from bellmark.sources.gym import from_gymnasium, make_environment

        return from_gymnasium(make_environment(name.removeprefix("gym:"), settings))
    path = local_path(name)
    suffix = path.suffix.lower()
    if suffix in TABLE_SUFFIXES:
        return _from_table(path, settings)
    if suffix == ".npz":
        keywords = [key for key in keyword_defaults(from_arrays) if key not in "PR"]
        check_settings(settings, [*keywords, "arrays"])
        return read_npz(path, **settings)
    if not suffix and not os.path.isfile(path):  # noqa: PTH113  (never raises, however odd the name)
        hint = (
            f"For Gymnasium, write gym:{name}."
            if re.search(r"-v\d+$", name)
            else suggestion(name, WORLDS, most=99)
        )
        raise BellmarkError(f"There is no world or file {name!r}. {hint}")
    if suffix not in GRID_SUFFIXES:
        raise BellmarkError(
            f"{name}: cannot read a {suffix} file. A problem is a grid (.toml, .txt), a table "
            f"({', '.join(TABLE_SUFFIXES)}), arrays (.npz), or FILE.py:FUNCTION."
        )
    return read_grid(path, settings)


def _from_table(table: object, settings: dict[str, Any]) -> MDP:
    from bellmark.sources.table import from_table

    check_settings(settings, list(keyword_defaults(from_table))[1:])
    return from_table(table, **settings)


def _from_object(problem: Any, settings: dict[str, Any]) -> MDP | BlackBox:
    if hasattr(problem, "columns"):
        return _from_table(problem, settings)
    check_settings(settings, ())
    if isinstance(problem, MDP | BlackBox):
        return problem
    if "gymnasium" in sys.modules and isinstance(problem, sys.modules["gymnasium"].Env):
        from bellmark.sources.gym import from_gymnasium

        return from_gymnasium(problem)
    raise BellmarkError(
        f"Expected a problem, not {type(problem).__name__}: a world's name, a file, a frame, an "
        "environment, or the result of a function such as bm.from_function."
    )


def _from_code(
    path: Path, name: str, own: dict[str, Any], common: dict[str, Any]
) -> MDP | BlackBox:
    """A common setting that the function names is the function's to use, and leaves `common`."""
    with running(path, name) as function:
        keywords = keyword_defaults(function)
        own = own | {key: common[key] for key in keywords if key in common}
        for key in {"goal", "potential"} & set(keywords):
            common.pop(key, None)
        _check_call(function, keywords, own)
        built = function(**own)
        return _from_name(built, {}) if isinstance(built, str) else _from_object(built, {})


def _check_call(
    function: Callable[..., Any], keywords: Mapping[str, Any], own: Mapping[str, Any]
) -> None:
    parameters = inspect.signature(function).parameters.values()
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        check_settings(own, keywords)
    for key, default in keywords.items():
        if default is inspect.Parameter.empty and key not in own:
            raise BellmarkError(
                f"The function needs the setting {key}. Give it with --set {key}=VALUE, or name "
                "the function that returns the problem."
            )


def _shaped(problem: Any, potential: Any) -> MDP:
    if isinstance(problem, MDP) and (
        isinstance(potential, str | os.PathLike) or hasattr(potential, "columns")
    ):
        from bellmark.sources.policy_table import read_potential

        potential = read_potential(problem, potential)
    return shape(problem, potential)

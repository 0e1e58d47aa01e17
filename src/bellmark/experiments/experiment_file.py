"""An experiment as a TOML file: the options of `bellmark run`, written down."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bellmark.core.errors import BellmarkError, check_choice, check_count
from bellmark.experiments.commands import LEARNER_OPTIONS, PROBLEM_OPTIONS, STATE_SETTINGS
from bellmark.experiments.problems import sweep_problems
from bellmark.experiments.results import RunResult
from bellmark.experiments.run import run
from bellmark.experiments.sweep import choices_of, joined, sweep
from bellmark.learning.learner import Learner
from bellmark.model.black_box import BlackBox
from bellmark.model.mdp import MDP
from bellmark.sources.files import FilePath, as_utf8, local_path, naming, parse_toml
from bellmark.worlds.catalog import WORLDS
from bellmark.worlds.load import names_code

NUMBERS = ("episodes", "steps", "seeds", "seed", "checkpoints")
FLAGS = ("until_optimal", "advise")
TABLES = ("set", "with")
OF_PROBLEM = (*PROBLEM_OPTIONS, *STATE_SETTINGS)
OF_LEARNER = ("learner", *LEARNER_OPTIONS)
KEYS = ("problem", "baseline", "arms", *NUMBERS, *FLAGS, *TABLES, *OF_PROBLEM, *OF_LEARNER)


def run_file(path: FilePath, *, allow_code: bool = False, **keywords: Any) -> RunResult:
    """Run the experiment in a TOML file. `keywords` are those of `run`, and override the file's.

    Paths in the file are relative to it. It may name code to run only with `allow_code`.
    """
    problems, learners, keywords = read_experiment(path, allow_code, keywords)
    return run(problems, learners, **keywords)


def read_experiment(
    path: FilePath, allow_code: bool, overrides: Mapping[str, Any]
) -> tuple[list[MDP | BlackBox], list[Learner], dict[str, Any]]:
    """The arguments of `run`."""
    file = local_path(path)
    with naming(path):
        stated = _parsed(file)
        if not allow_code:
            _refuse_code(stated)
        learners = joined(_learners(arm, file.parent) for arm in _arms(stated))
        problems = _problems(stated, file.parent)
    own = {key: stated[key] for key in (*NUMBERS, *FLAGS) if key in stated}
    if overrides.keys() & {"episodes", "steps"}:
        own |= {"episodes": None, "steps": None}
    if (baseline := stated.get("baseline")) is not None:
        own["baseline"] = baseline if baseline == "random" else _beside(file.parent, baseline)
    return problems, learners, {**own, **overrides}


def is_experiment(name: str) -> bool:
    """Whether this names a TOML file that states an experiment, and not a grid."""
    try:
        keys = _document(local_path(name)).keys() if name.lower().endswith(".toml") else set()
    except (OSError, BellmarkError):  # the reader of grids says the same of it
        return False
    return "map" not in keys and bool(keys & {*KEYS, "problems"} - {*OF_PROBLEM})


def _document(file: Path) -> dict[str, Any]:
    return _spelled(parse_toml(as_utf8(file.read_bytes()).decode()))


def _spelled(table: Mapping[str, Any]) -> dict[str, Any]:
    """`Initial-Q` as `initial_q`."""
    spelled = {key.lower().replace("-", "_"): value for key, value in table.items()}
    if len(spelled) < len(table):
        raise BellmarkError("A key is given twice, in different spellings. Give it once.")
    return spelled


def _parsed(file: Path) -> dict[str, Any]:
    stated = _document(file)
    for key in stated:
        check_choice("key", key, KEYS)
    if "problem" not in stated:
        raise BellmarkError('There is no problem. Begin the file with one: problem = "jackpot".')
    arms = stated.get("arms", [{}])
    for key, fits, kind in (
        *((key, isinstance(stated.get(key, False), bool), "true or false") for key in FLAGS),
        *((key, isinstance(stated.get(key, {}), dict), f"a table, [{key}]") for key in TABLES),
        ("baseline", isinstance(stated.get("baseline", ""), str), "the name of a file"),
        ("problem", _all_of(_each(stated["problem"]), str), "a name, or a list of names"),
        ("arms", isinstance(arms, list) and _all_of(arms, dict), "tables, each headed [[arms]]"),
    ):
        if not fits:
            raise BellmarkError(f"{key} must be {kind}, not {stated[key]!r}.")
    for key in stated.keys() & NUMBERS:
        check_count(key, stated[key], 0)
    for table in stated.get("set", {}), stated.get("with", {}), *arms:
        for key in table.keys() & {"problem", "baseline", *NUMBERS, *FLAGS} - {"seed"}:
            raise BellmarkError(f"{key} stands under a [heading]. Move it above the first one.")
    return stated


def _refuse_code(stated: Mapping[str, Any]) -> None:
    problems = [name for name in _each(stated["problem"]) if names_code(name)]
    settings = [value for arm in _arms(stated) for each in arm.values() for value in _each(each)]
    for name in [*problems, *filter(_is_code, settings)]:
        raise BellmarkError(
            f"This file would run the code {name}. If you trust it, add --allow-code."
        )


def _problems(stated: Mapping[str, Any], folder: Path) -> list[MDP | BlackBox]:
    settings = _united(
        {key: stated[key] for key in OF_PROBLEM if key in stated}, stated.get("set", {})
    )
    if "potential" in settings:
        settings["potential"] = [_beside(folder, each) for each in _each(settings["potential"])]
    names = [_problem_name(folder, name) for name in _each(stated["problem"])]
    return sweep_problems(names, **settings)


def _problem_name(folder: Path, name: str) -> str:
    """A misspelt world keeps its name, so that the error can suggest the right one."""
    if name in WORLDS or name.startswith("gym:"):
        return name
    path = _beside(folder, name)
    return path if Path(name).suffix or os.path.isfile(path) else name  # noqa: PTH113  (never raises)


def _learners(arm: Mapping[str, Any], folder: Path) -> list[Learner]:
    settings: dict[str, Any] = {
        key: [
            _beside(folder, one) if key == "transitions" or _is_code(one) else one
            for one in choices_of(key, [given] if isinstance(given, dict) else given)
        ]
        for key, given in arm.items()
    }
    return sweep(settings.pop("learner", "q-learning"), **settings)


def _is_code(value: object) -> bool:
    return ".py:" in str(value).lower()


def _arms(stated: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The settings of each [[arms]] table, laid over those that the whole file gives."""
    named = {key: stated[key] for key in OF_LEARNER if key in stated}
    shared = _united(named, _spelled(stated.get("with", {})))
    return [shared | _spelled(arm) for arm in stated.get("arms", [{}])]


def _united(first: dict[str, Any], second: Mapping[str, Any]) -> dict[str, Any]:
    for key in first.keys() & second.keys():
        raise BellmarkError(f"{key} is given twice. Give it once.")
    return {**first, **second}


def _beside(folder: Path, name: Any) -> Any:
    return str(folder / local_path(name)) if isinstance(name, str) else name


def _each(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _all_of(values: list[Any], kind: type) -> bool:
    return bool(values) and all(isinstance(value, kind) for value in values)

"""The problems that the lab offers, and how large it lets them be."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import tomli_w

from bellmark.core.errors import BellmarkError, check_choice
from bellmark.core.plain import plain
from bellmark.core.typed import as_typed, from_typed
from bellmark.lab.requests import Grid, Question, typed
from bellmark.model.mdp import MDP
from bellmark.sources.grid import from_grid, parse_grid, stated_in
from bellmark.sources.grid_map import BUILT_IN, KINDS, Cell, read_legend, read_rows
from bellmark.worlds.catalog import WORLDS
from bellmark.worlds.load import GRID_SUFFIXES, load
from bellmark.worlds.settings import nested

MOST_SIDE = 50  # cells of a map
MOST_STATES, MOST_PAIRS, MOST_OUTCOMES = 2_500, 30_000, 3_000_000
MOST_STEPS = 100_000  # of an episode
# Settings that size a world, which must be refused before it is built.
LARGEST = {"states": 2_500, "actions": 30, "successors": 30, "arms": 200, "size": 50}
LARGEST |= {"cars": 20, "max_move": 5, "capacity": 150, "target": 300, "servers": 100}
LARGEST |= {"demand": 1_000, "horizon": MOST_STATES, "max_steps": MOST_STEPS}
# Too large to draw, or meant for learners with features, which the stepper cannot show.
LEFT_OUT = ("hospital", "cart-pole", "mountain-car", "pendulum", "arm", "short-corridor", "baird")
GRID_SETTINGS = ("step_reward", "slip", "gamma", "max_steps", "horizon")


@dataclass(frozen=True)
class Entry:
    """A problem on offer. An empty setting follows from the problem."""

    description: str
    settings: Mapping[str, Any]  # those that the page may change, with their values
    source: str | MDP  # a world's name, or a problem that was loaded at the start
    stated: Mapping[str, Any] = field(default_factory=dict)  # what the command line gave
    grid: Grid | None = None  # where it can be painted

    def to_dict(self) -> dict[str, Any]:
        texts = {
            key: "" if value is None else as_typed(value) for key, value in self.settings.items()
        }
        grid = self.grid and {"map": self.grid.map, "cells": self.grid.cells}
        return plain({"description": self.description, "settings": texts, "grid": grid})


class Shelf:
    def __init__(self, given: object = None) -> None:
        self.entries = {name: _world(name, {}) for name in WORLDS if name not in LEFT_OUT}
        self.first = next(iter(self.entries))
        if given is not None:
            mdp = _checked(given)
            self.first, self.entries[mdp.name] = mdp.name, _given(mdp)

    def problem(self, question: Question) -> MDP:
        """An edited grid is named after the file that it downloads as."""
        entry, settings = self._settings(question)
        if question.grid is None or entry.grid is None:
            fixed = {key: value for key, value in entry.stated.items() if key not in entry.settings}
            changed = {
                key: value
                for key, value in settings.items()
                if key in entry.stated or value != entry.settings[key]
            }
            return _checked(load(entry.source, **fixed, **changed))
        rows, cells = question.grid.map, question.grid.cells
        if len(rows) > MOST_SIDE or max(map(len, rows), default=0) > MOST_SIDE:
            raise BellmarkError(
                f"The lab takes maps of up to {MOST_SIDE} × {MOST_SIDE} cells. For a larger one, "
                "use `bellmark solve` and `bellmark run`."
            )
        mdp = _checked(from_grid(rows, cells, spaced=False, **settings))
        if question.grid != entry.grid or settings != _stated(entry.settings):
            return replace(mdp, name="problem.toml")
        return replace(mdp, name=question.world, settings=entry.stated)

    def toml(self, question: Question, mdp: MDP) -> str | None:
        """The text of a grid's file, which loads as the same problem."""
        if question.grid is None or mdp.grid is None:
            return None
        rows = mdp.grid.rows
        used = {key: cell for key, cell in question.grid.cells.items() if key in "".join(rows)}
        spaced = {"spaced": False} if " " in "".join(rows) else {}
        document = {"map": "\n".join(rows) + "\n", **spaced, **self._settings(question)[1]}
        return tomli_w.dumps(document | ({"cells": used} if used else {}), multiline_strings=True)

    def _settings(self, question: Question) -> tuple[Entry, dict[str, Any]]:
        entry = self.entries[check_choice("world", question.world, self.entries)]
        settings = {key: from_typed(text) for key, text in typed(question.settings).items()}
        for key, value in settings.items():
            check_choice("setting", key, entry.settings)
            if key in LARGEST and isinstance(value, int | float) and value > LARGEST[key]:
                raise BellmarkError(
                    f"The lab takes {key} up to {LARGEST[key]:,}. For more, use `bellmark run`."
                )
        return entry, _stated(settings)


def _world(name: str, stated: Mapping[str, Any]) -> Entry:
    world = WORLDS[name]
    if world.toml is not None:
        return _grid(world.description, name, parse_grid(world.toml), stated)
    settings = {"gamma": None, "max_steps": None, "horizon": None} | world.settings
    given = {key: value for key, value in stated.items() if key in settings}
    return Entry(world.description, settings | given, name, stated)


def _given(mdp: MDP) -> Entry:
    plain_grid = {key.partition(".")[0] for key in mdp.settings} <= {"cells", *GRID_SETTINGS}
    if mdp.name in WORLDS and (plain_grid or WORLDS[mdp.name].toml is None):
        return _world(mdp.name, mdp.settings)
    path = Path(mdp.name).expanduser()
    if plain_grid and path.suffix.lower() in GRID_SUFFIXES and path.is_file():
        document = stated_in(path)
        if "goal" not in document:
            return _grid("Your map", mdp.name, document, mdp.settings)
    return Entry("Your problem", dict.fromkeys(("gamma", "max_steps")), mdp)


def _grid(
    description: str, name: str, document: Mapping[str, Any], stated: Mapping[str, Any]
) -> Entry:
    changes = nested(stated)
    legend = read_legend(document.get("cells", {}), changes.get("cells", {}))
    rows = read_rows(document["map"], legend, document.get("spaced"))
    if legend[" "] == legend["."]:
        rows = tuple(row.replace(" ", ".") for row in rows)
    cells = {
        character: {
            key: value for key, value in asdict(cell).items() if _matters(character, key, value)
        }
        for character, cell in legend.items()
        if cell != KINDS.get(BUILT_IN.get(character, ""))
    }
    known = {"step_reward": -1, "slip": 0, **document, **changes}
    settings = {key: known.get(key) for key in GRID_SETTINGS}
    return Entry(description, settings, name, stated, Grid(list(rows), cells))


def _matters(character: str, key: str, value: object) -> bool:
    """Whether a cell's trait must be stated, because it is on or was on by default."""
    usual = KINDS.get(BUILT_IN.get(character, ""), Cell())
    return value is not None and (value is not False or getattr(usual, key))


def _stated(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if value is not None}


def _checked(problem: object) -> MDP:
    if not isinstance(problem, MDP):
        raise BellmarkError(
            "The lab shows the optimum beside the learner, so it needs a problem with a table of "
            "transitions. For this one, use `bellmark run --trace N`."
        )
    steps = problem.horizon or 1
    for count, most, what in (
        (steps * problem.n_states, MOST_STATES, "states"),
        (steps * problem.n_states * problem.n_actions, MOST_PAIRS, "entries in its Q table"),
        (steps * problem.n_outcomes, MOST_OUTCOMES, "transitions"),
    ):
        if count > most:
            raise BellmarkError(
                f"This problem has {count:,} {what}{', counting each step' * (steps > 1)}, and "
                f"the lab takes {most:,}. Use `bellmark solve` or `bellmark run`, with --html."
            )
    return problem

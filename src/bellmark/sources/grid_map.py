"""The text of a map, and what its characters mean."""

import re
import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from bellmark.core.arrays import Indices
from bellmark.core.errors import BellmarkError, check_choice, check_flag, check_number

MOST_CELLS, MOST_ROWS = 25_000_000, 1_000_000
NO_BREAK_SPACE = "\xa0"  # what a web page or a word processor gives for a space
TOO_LARGE = f"The map is too large: the limit is {MOST_CELLS:,} cells, in {MOST_ROWS:,} rows."


@dataclass(frozen=True)
class Cell:
    reward: float | None = None  # paid on moving in; None pays the step reward
    ends: bool = False
    goal: bool = False
    restart: bool = False
    start: bool = False
    wall: bool = False


KINDS = {
    "wall": Cell(wall=True),
    "floor": Cell(),
    "start": Cell(start=True),
    "goal": Cell(ends=True, goal=True),
}
BUILT_IN = {"#": "wall", ".": "floor", " ": "floor", "S": "start", "G": "goal"}


def read_legend(*layers: Any) -> dict[str, Cell]:
    """Each layer of `[cells]` laid over the last. A table changes only the keys that it has."""
    legend: dict[str, Cell] = {}
    for layer in (BUILT_IN, *layers):
        if not isinstance(layer, Mapping):
            raise BellmarkError(f"cells must map characters to their meanings, not be {layer!r}.")
        for key, meaning in layer.items():
            character = str(key)
            if len(character) != 1:
                raise BellmarkError(f"cells.{character}: a cell is named by a single character.")
            legend[character] = _cell(character, meaning, legend.get(character, Cell()))
    return legend


def _cell(character: str, meaning: object, before: Cell) -> Cell:
    if isinstance(meaning, Cell):
        return meaning
    if not isinstance(meaning, Mapping):
        kind = meaning.lower() if isinstance(meaning, str) else meaning
        return KINDS[check_choice(f"meaning of cells.{character}:", kind, KINDS)]
    changes: dict[str, Any] = {"wall": False}
    for key, value in meaning.items():
        check_choice(f"key of cells.{character}:", key, (field.name for field in fields(Cell)))
        name = f"cells.{character}.{key}"
        changes[key] = check_number(name, value) if key == "reward" else check_flag(name, value)
    cell = replace(before, **changes)
    if cell.restart and (cell.ends or cell.start or cell.goal):
        raise BellmarkError(f"cells.{character} restarts, so it cannot end, start or be a goal.")
    if cell.wall and cell != KINDS["wall"]:
        raise BellmarkError(f"cells.{character} is a wall, so it can be nothing else.")
    return cell


def read_rows(text: object, legend: Mapping[str, Cell], spaced: object = None) -> tuple[str, ...]:
    """Rows of equal length. Blank margins around the whole map are no part of it."""
    if isinstance(text, list | tuple) and all(isinstance(row, str) for row in text):
        text = "\n".join(text)
    if not isinstance(text, str) or not text.strip():
        raise BellmarkError("The map must be text with a line for each row, such as 'S..G'.")
    drawn, breaks = len(text) - sum(map(text.count, " \t\r\n")), max(map(text.count, "\r\n"))
    if len(text) > 3 * MOST_CELLS or drawn > MOST_CELLS or breaks > MOST_ROWS:
        raise BellmarkError(TOO_LARGE)
    lines = (text if NO_BREAK_SPACE in legend else text.replace(NO_BREAK_SPACE, " ")).splitlines()
    if "\t" in text and not re.search(r"[^\t\r\n]{2}", text):  # pasted from a spreadsheet
        lines = ["".join(cell or " " for cell in line.split("\t")) for line in lines]
        spaced = False
    filled = [number for number, line in enumerate(lines) if line.strip()]
    lines = lines[filled[0] : filled[-1] + 1]
    margin = len(lines[0]) - len(textwrap.dedent("\n".join(lines)).partition("\n")[0])
    width = max(len(line.rstrip()) for line in lines)
    rows = [line[margin:width] for line in lines]
    stated = spaced is not None
    if (not stated or check_flag("spaced", spaced)) and _spaced_apart(rows, legend, stated):
        rows = [row[::2] for row in rows]
    _check_shape(rows)
    return tuple(rows)


def _spaced_apart(rows: list[str], legend: Mapping[str, Cell], stated: bool) -> bool:
    if any(row[1::2].strip() for row in rows):
        if stated:
            raise BellmarkError("spaced is true, but some cells have no space between them.")
        return False
    drawn = set("".join(row[::2] for row in rows))
    floor_is_drawn = any(legend.get(character, Cell()) == Cell() for character in drawn)
    if stated:
        return True
    if floor_is_drawn and " " not in drawn:
        return len(rows[0]) > 1
    if len(rows) > 1 and all(len(row.split()) > 1 for row in rows) and len(rows[0]) > 3:
        raise BellmarkError(
            "Every second column of the map is blank. Set spaced=true if the spaces only separate "
            "the cells, or spaced=false if they are floor."
        )
    return False


def _check_shape(rows: list[str]) -> None:
    lengths = np.array([len(row) for row in rows])
    _, kind, count = np.unique(lengths, return_inverse=True, return_counts=True)
    usual = lengths[np.argmax(count[kind])]
    for number in np.flatnonzero(lengths != usual)[:1]:
        raise BellmarkError(
            f"The map is ragged: row {number} ({rows[number][:40]!r}) has {lengths[number]} cells, "
            f"and row {np.argmax(lengths == usual)} has {usual}. Make every row the same length, "
            "with '.' for floor and '#' for a wall."
        )
    if lengths.sum() > MOST_CELLS:
        raise BellmarkError(TOO_LARGE)


def classify(rows: tuple[str, ...], legend: Mapping[str, Cell]) -> tuple[list[Cell], Indices]:
    """The meanings that the map uses, and a (rows, columns) array of positions in that list."""
    text = "".join(rows)
    codes = np.frombuffer(text.encode("utf-32-le", "replace"), np.uint32)
    used = np.flatnonzero(np.bincount(codes))
    if unknown := [chr(code) for code in used if chr(code) not in legend]:
        character = min(unknown, key=text.find)
        row, column = divmod(text.find(character), len(rows[0]))
        raise BellmarkError(
            f"The character {character!r} at row {row}, column {column} has no meaning. Give it "
            f'one under [cells] in a TOML file, as "{character}" = "wall" (or "floor", "start", '
            f'"goal") or "{character}" = {{ reward = -10, ends = true }}; or on the command line, '
            f"as --set cells.{character}=wall."
        )
    position = np.zeros(used[-1] + 1, np.int32)
    position[used] = np.arange(len(used))
    return [legend[chr(code)] for code in used], position[codes].reshape(len(rows), -1)

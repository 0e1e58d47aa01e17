"""Grid worlds: a map, a legend, and four moves that may slip."""

import inspect
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bellmark.core.arrays import Array, Floats, Indices, Mask
from bellmark.core.errors import BellmarkError, check_choice, check_number
from bellmark.model.build import DEFAULT_GAMMA, MOST_OUTCOMES, Transitions, build_mdp
from bellmark.model.labels import Labels
from bellmark.model.mdp import MDP, GridLayout, running_total
from bellmark.model.restate import restate
from bellmark.sources.files import as_utf8, naming, parse_toml
from bellmark.sources.grid_map import MOST_CELLS, TOO_LARGE, Cell, classify, read_legend, read_rows

MOST_FILE_BYTES = 4 * MOST_CELLS + 10**6
ACTIONS = ("up", "down", "left", "right")
ARROWS = "↑↓←→"
HEADINGS = np.array([[0, 2, 3], [1, 2, 3], [2, 0, 1], [3, 0, 1]])  # the move meant, then its slips


def from_grid(
    map: str | Sequence[str],
    cells: Mapping[str, Any] | None = None,
    *,
    step_reward: float = -1.0,
    slip: float = 0.0,
    spaced: bool | None = None,
    gamma: float | None = None,
    max_steps: int | None = None,
    horizon: int | None = None,
    goal: object = None,
) -> MDP:
    """A grid world. `S` starts, `G` is a goal, `#` is a wall, and `.` and a space are floor.

    `cells` gives other characters a meaning: "wall", "floor", "start", "goal", or a mapping with
    any of `reward`, `ends`, `goal`, `restart` and `start`. A cell's reward is paid on moving into
    it, instead of the step reward. `slip` is the chance of a sideways move, half to each side.
    """
    legend = read_legend({} if cells is None else cells)
    rows = read_rows(map, legend, spaced)
    step_reward = check_number("step_reward", step_reward)
    meanings, meaning_at = classify(rows, legend)
    is_open = np.array([not cell.wall for cell in meanings])[meaning_at]
    meaning = meaning_at[is_open]
    state_at = np.full(is_open.shape, -1, np.int32)
    state_at[is_open] = np.arange(len(meaning), dtype=np.int32)

    def having(trait: str) -> Mask:
        return np.array([getattr(cell, trait) for cell in meanings]).take(meaning)

    start, ends, goals = having("start"), having("ends"), having("goal")
    if not start.any():
        raise BellmarkError(
            'The map has no start. Mark a cell with S, or give a character the meaning "start".'
        )
    entry = np.array([step_reward if cell.reward is None else cell.reward for cell in meanings])
    moves = _moves(state_at, ends, entry[meaning], step_reward, check_number("slip", slip, 0, 1))
    row, column = np.nonzero(is_open)
    restarts = "".join(character for character, cell in legend.items() if cell.restart)
    mdp = build_mdp(
        _restarting(moves, having("restart"), np.flatnonzero(start)),
        Labels("state", {"row": row, "column": column}),
        Labels.named("action", ACTIONS),
        start=start / start.sum(),
        terminal=ends,
        goal=goals if goals.any() else None,
        default_gamma=1.0 if _hurries(meanings, step_reward) else DEFAULT_GAMMA,
        name="grid",
        grid=GridLayout(rows, state_at, ARROWS, restarts),
    )
    return restate(mdp, gamma, max_steps, horizon, goal)


def read_grid(path: Path, settings: Mapping[str, Any]) -> MDP:
    """A TOML file or a bare map, with `settings` laid over the file's own."""
    with naming(path):
        return override_grid(stated_in(path), settings)


def stated_in(path: Path) -> dict[str, Any]:
    """The keywords of `from_grid` that a file states."""
    if path.stat().st_size > MOST_FILE_BYTES:
        raise BellmarkError(TOO_LARGE)
    text = as_utf8(path.read_bytes()).decode()
    if path.suffix.lower() == ".toml":
        return parse_grid(text)
    if re.search(r"^map *=", text, re.MULTILINE):
        raise BellmarkError("This has settings as well as a map, so end its name in .toml.")
    if re.match(r"(?i)(?=.*state).*action", text[:1000]):
        raise BellmarkError("This is a table, not a map, so end its name in .csv or .tsv.")
    return {"map": text}


def parse_grid(text: str) -> dict[str, Any]:
    """The keywords of `from_grid` that a TOML document states."""
    stated = parse_toml(text)
    keywords = inspect.signature(from_grid).parameters
    for key in stated:
        check_choice("setting", key, keywords)
    for key in keywords:
        if isinstance(stated.get("cells"), dict) and key in stated["cells"]:
            raise BellmarkError(f"{key} stands under [cells]. Move it above that line.")
    if "map" not in stated:
        raise BellmarkError('There is no map. Begin the file with one, such as map = "S..G".')
    return stated


def override_grid(stated: Mapping[str, Any], settings: Mapping[str, Any]) -> MDP:
    """The grid of `stated` keywords, with `settings` laid over them."""
    for key in settings:
        check_choice("setting", key, inspect.signature(from_grid).parameters)
    keywords = {**stated, **settings}
    keywords["cells"] = read_legend(stated.get("cells", {}), settings.get("cells", {}))
    if changed := settings.get("cells"):
        drawn = set("".join(read_rows(keywords["map"], keywords["cells"], keywords.get("spaced"))))
        for character in sorted(set(map(str, changed)) - drawn)[:1]:
            known = " ".join(sorted(drawn - {" "}))
            raise BellmarkError(f"cells.{character}: the map has no such cell. It has {known}")
    return from_grid(**keywords)


def _hurries(meanings: list[Cell], step_reward: float) -> bool:
    """Whether there is an ending, and every other move costs."""
    costs = all(cell.ends or cell.reward is None or cell.reward < 0 for cell in meanings)
    return step_reward < 0 and costs and any(cell.ends for cell in meanings)


def _moves(
    state_at: Indices, ends: Mask, entry_reward: Floats, step_reward: float, slip: float
) -> Transitions:
    padded = np.pad(state_at, 1, constant_values=-1)
    here = np.flatnonzero(~ends).astype(np.int32)
    cell = np.flatnonzero(padded >= 0)[here]
    width = padded.shape[1]
    target = np.stack([padded.take(cell + step) for step in (-width, width, -1, 1)], axis=1)
    blocked = target < 0
    np.copyto(target, here[:, None], where=blocked)
    paid = None
    if (entry_reward != step_reward).any():
        paid = entry_reward.take(target)
        np.putmask(paid, blocked, step_reward)
    moves = Transitions(
        pair_state=np.repeat(here, 4),
        pair_action=np.tile(np.arange(4, dtype=np.int32), len(here)),
        first_outcome=np.arange(target.size + 1, dtype=np.int32),
        next_state=target.ravel(),
        probability=np.ones(target.size),
        pair_reward=np.full(target.size, step_reward) if paid is None else None,
        outcome_reward=None if paid is None else paid.ravel(),
    )
    return _slipping(moves, blocked, slip) if slip else moves


def _slipping(moves: Transitions, blocked: Mask, slip: float) -> Transitions:
    """Each sure move, as itself and the two at its sides."""
    pattern = np.packbits(np.pad(blocked, ((0, 0), (0, 4))), bitorder="little")
    chances = _chances(slip)
    possible = (chances > 0).take(pattern, axis=0).ravel()
    sizes = (chances > 0).sum(axis=2, dtype=np.int32).take(pattern, axis=0)

    def spread(of_moves: Array) -> Array:
        return of_moves.reshape(-1, 4).take(HEADINGS.ravel(), axis=1).ravel()[possible]

    return replace(
        moves,
        first_outcome=running_total(sizes),
        next_state=spread(moves.next_state),
        probability=chances.take(pattern, axis=0).ravel()[possible],
        outcome_reward=None if moves.outcome_reward is None else spread(moves.outcome_reward),
    )


def _chances(slip: float) -> Floats:
    """(patterns of blocked sides, actions, headings), with an action's bumps as one outcome."""
    chances = np.tile([1 - slip, slip / 2, slip / 2], (16, 4, 1))
    for pattern, action in np.ndindex(16, 4):
        bumps = [turn for turn in range(3) if pattern >> HEADINGS[action, turn] & 1]
        for turn in bumps[1:]:
            chances[pattern, action, bumps[0]] += chances[pattern, action, turn]
            chances[pattern, action, turn] = 0
    return chances


def _restarting(moves: Transitions, restart: Mask, starts: Indices) -> Transitions:
    """Each outcome that lands on a restart cell, split among the starts."""
    if not restart.any():
        return moves
    falls = restart[moves.next_state]
    if np.count_nonzero(falls) * len(starts) > MOST_OUTCOMES // 10:
        raise BellmarkError("The map has too many restart cells for so many starts.")
    copies = np.where(falls, len(starts), 1)
    next_state = np.repeat(moves.next_state, copies)
    next_state[np.repeat(falls, copies)] = np.tile(starts, np.count_nonzero(falls))
    rewards = moves.outcome_reward
    return replace(
        moves,
        first_outcome=running_total(copies)[moves.first_outcome],
        next_state=next_state,
        probability=np.repeat(moves.probability / copies, copies),
        outcome_reward=None if rewards is None else np.repeat(rewards, copies),
    )

"""Logs from files and frames."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from bellmark.core.arrays import Floats, Indices, Mask
from bellmark.core.errors import BellmarkError, check_choice, check_flag, check_number
from bellmark.model.labels import Labels
from bellmark.sources.log import UNKNOWN, Log, numbered_pairs
from bellmark.sources.log_columns import (
    ROLES,
    check_roles,
    checked_labels,
    column_names,
    is_bandit_log,
    spare_columns,
    with_state,
)
from bellmark.sources.log_episodes import Episodes, find_episodes
from bellmark.sources.log_folding import folded, with_known_next_states
from bellmark.sources.table_labels import is_plain
from bellmark.sources.table_reader import Table, open_table

TOTALS = "total", "totals", "grand total"
LARGEST_REWARD = 1e100  # so that a variance stays finite


def read_log(
    source: Any,
    *,
    columns: Mapping[str, Any] | None = None,
    last_row: str | None = None,
    one_step: bool = False,
    history: int = 0,
    fold: str | Sequence[str] = (),
    ignore: str | Sequence[str] = (),
    match_case: bool | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
) -> Log:
    """A log from a table with a row for each step. `offline` describes the settings."""
    if last_row is not None:
        check_choice("last_row", last_row, ("terminated", "truncated"))
    if match_case is not None:
        check_flag("match_case", match_case)
    with open_table(source, ROLES, columns, sheet=sheet, decimal=decimal) as table:
        table = with_state(table, stated="state" in (columns or {}))
        check_roles(table)
        table.require()
        one_step = check_flag("one_step", one_step) or is_bandit_log(table)
        episodes = find_episodes(table, last_row, one_step, match_case)
        log = _log(table, episodes, match_case)
        spare = spare_columns(table, episodes.order, _names(ignore))
        log = folded(replace(log, spare=spare), history, _names(fold))
        log = with_known_next_states(log)
    return replace(log, name=os.fspath(source)) if isinstance(source, str | os.PathLike) else log


def _log(table: Table, episodes: Episodes, match_case: bool | None) -> Log:
    order = episodes.order
    actions, (action,) = checked_labels(table, match_case, "action", "action")
    if actions.text(action[-1]).casefold() in TOTALS and action[-1] not in action[:-1]:
        raise BellmarkError(
            f"{table.locate(len(table) - 1)}this is a total, not a step. Delete it."
        )
    states, state, next_state = _states(table, episodes, match_case)
    roles = [role for role in ("reward", "probability", "gamma") if role in table]
    numbers = dict(zip(roles, table.numbers(*roles, blank={"gamma": np.nan}), strict=True))
    for row in np.flatnonzero(abs(numbers["reward"]) > LARGEST_REWARD)[:1]:
        raise BellmarkError(f"{table.locate(row)}a reward must be within ±{LARGEST_REWARD:g}.")
    chance = numbers.get("probability")
    for row in () if chance is None else np.flatnonzero((chance < 1e-100) | (chance > 1))[:1]:
        raise BellmarkError(
            f"{table.locate(row)}the probability of the logged action is "
            f"{numbers['probability'][row]:g}, and must be above 0 and at most 1."
        )
    return Log(
        states=states,
        actions=actions,
        **numbered_pairs(state, action[order]),
        first=episodes.first,
        reward=numbers["reward"][order],
        next_state=next_state,
        terminated=episodes.terminated,
        probability=None if chance is None else chance[order],
        columns=column_names(table),
        own_fields=tuple(states.columns),
        gamma=_gamma(table, numbers["gamma"]) if "gamma" in table else None,
        notes=episodes.notes,
    )


def _states(
    table: Table, episodes: Episodes, match_case: bool | None
) -> tuple[Labels, Indices, Indices]:
    """The labels, and in order of time, each row's state and next state."""
    order, last = episodes.order, episodes.first[1:] - 1
    if "state" not in table and episodes.terminated.all():
        nowhere = np.zeros(len(table), np.int32)
        return Labels.numbered("state", 1), nowhere, nowhere + UNKNOWN
    table.require("state")
    roles, blank = ["state"], np.ones(len(table), bool)
    if "next_state" in table:
        roles.append("next_state")
        table, blank = _without_blank_next_states(table)
    states, numbers = checked_labels(table, match_case, "state", *roles)
    state, stated = numbers[0][order], np.where(blank, UNKNOWN, numbers[-1])[order]
    next_state = np.roll(state, -1)
    next_state[last] = stated[last]
    for at in np.flatnonzero((stated != next_state) & (stated != UNKNOWN))[:1]:
        raise BellmarkError(
            f"{table.locate(order[at])}the next state is {states.text(stated[at])!r}, but the "
            f"episode's following step ({table.locate(order[at + 1]).rstrip(': ')}) is in state "
            f"{states.text(state[at + 1])!r}. Mend whichever is wrong. If rows are out of order, "
            "add a step column; if steps are missing, start a new episode after the gap."
        )
    return states, state, next_state


def _without_blank_next_states(table: Table) -> tuple[Table, Mask]:
    """The row's own state stands in for a blank next state, and the mask says where."""
    ats = table.roles["next_state"]
    blank = np.logical_and.reduce([table.with_roles(field=[at]).blank("field") for at in ats])
    if not blank.any():
        return table, blank
    cells = list(table.cells.columns)
    for own, at in zip(table.roles["state"], ats, strict=False):
        cells[at] = cells[own] if blank.all() else _filled(cells[at], cells[own], blank)
    return replace(table, cells=replace(table.cells, columns=cells)), blank


def _filled(arrival: pl.Series, state: pl.Series, blank: Mask) -> pl.Series:
    if state.dtype != arrival.dtype:
        if not (is_plain(state) and is_plain(arrival)):
            raise BellmarkError(
                f"The state is of the type {state.dtype}, and the next one of {arrival.dtype}. "
                "Give both as text or numbers."
            )
        state, arrival = state.cast(pl.String), arrival.cast(pl.String)
    if state.dtype == pl.String and not state.str.contains(".", literal=True).any():
        arrival = arrival.str.strip_suffix(".0")  # pandas writes 3 as 3.0 in a column with blanks
    return state.zip_with(pl.Series(blank), arrival)


def _gamma(table: Table, column: Floats) -> float | None:
    filled = np.flatnonzero(~np.isnan(column))
    for row in filled[column[filled] != column[filled[:1]]][:1]:
        raise BellmarkError(
            f"{table.locate(row)}gamma is {column[row]:g} here, but {column[filled[0]]:g} in an "
            "earlier row. Make them agree, or rename the column if it is not the discount."
        )
    return check_number("gamma", column[filled[0]], 0, 1) if len(filled) else None


def _names(given: object) -> list[str]:
    listed = given if isinstance(given, list | tuple | set) else [] if given is None else [given]
    return [name.strip() for names in listed for name in str(names).split(",")]

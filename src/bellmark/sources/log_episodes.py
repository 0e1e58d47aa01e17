"""Putting a log's rows in order, and finding where and how each episode stops."""

from typing import NamedTuple

import numpy as np
import polars as pl

from bellmark.core.arrays import Array, Indices, Mask
from bellmark.core.errors import BellmarkError
from bellmark.sources.log_columns import checked_labels
from bellmark.sources.log_times import readings
from bellmark.sources.table_reader import Table


class Episodes(NamedTuple):
    order: Indices  # (rows,) the table's rows, episode by episode and in order of time
    first: Indices  # (episodes + 1,) places in that order
    terminated: Mask  # (rows,) in that order
    notes: tuple[str, ...] = ()


def find_episodes(
    table: Table, last_row: str | None, one_step: bool, match_case: bool | None
) -> Episodes:
    count = len(table)
    if one_step:
        return Episodes(np.arange(count), np.arange(count + 1), np.ones(count, bool))
    flags = {role: table.flags(role) for role in ("terminated", "truncated") if role in table}
    if "episode" in table:
        episode = checked_labels(table, match_case, "episode", "episode")[1][0]
    else:
        episode = _numbered_by_flags(table, list(flags.values()))
    order = _order(table, episode)
    last = np.append(np.diff(episode[order]) != 0, True)
    flags = {role: flag[order] for role, flag in flags.items()}
    for role, flag in flags.items():
        for at in np.flatnonzero(flag & ~last)[:1]:
            raise BellmarkError(
                f"{table.locate(order[at])}the episode is {role} here, but goes on in "
                f"{table.locate(order[at + 1]).rstrip(': ')}. Give each episode its own label; "
                "if rows are out of order, add a step column."
            )
    terminated, notes = _endings(flags, last, last_row)
    return Episodes(order, np.append(0, np.flatnonzero(last) + 1), terminated, notes)


def _numbered_by_flags(table: Table, flags: list[Mask]) -> Indices:
    if not flags:
        raise BellmarkError(
            "There is no column 'episode', and no flag that ends one. Say which column it is with "
            "--set columns.episode=NAME, or if each row is an episode of its own, add --one-step."
        )
    stops = np.logical_or.reduce(flags)
    return np.cumsum(stops) - stops


def _endings(
    flags: dict[str, Mask], last: Mask, last_row: str | None
) -> tuple[Mask, tuple[str, ...]]:
    """Which rows terminate. `last_row` speaks for the last rows that have no flag set."""
    if not flags and last_row is None:
        raise BellmarkError(
            "There is no column 'terminated' or 'truncated', so nothing says whether an episode "
            "is over at its last row or was only cut off. Name the column that marks an ending, "
            "with --set columns.terminated=NAME, or say which with --last-row terminated or "
            "--last-row truncated."
        )
    terminated = flags.get("terminated", np.zeros_like(last))
    unmarked = last & ~terminated & ~flags.get("truncated", np.zeros_like(last))
    if last_row == "terminated" or (last_row is None and "terminated" not in flags):
        return terminated | unmarked, ()
    if last_row is None and len(flags) == 2 and unmarked.any():
        return terminated, (
            f"Episodes that stop with no flag count as cut off: {unmarked.sum():,}.",
        )
    return terminated, ()


def _order(table: Table, episode: Indices) -> Indices:
    if "step" in table:
        (step,) = table.numbers("step")
        order = _sorted(episode, step)
        _check_steps(table, order, step[order], np.diff(episode[order]) == 0)
        return order
    if "time" not in table:
        return np.argsort(episode, kind="stable")
    order, *others = (_sorted(episode, clock) for clock in readings(table))
    for other in others:
        for at in np.flatnonzero(order != other)[:1]:
            raise BellmarkError(
                f"{table.locate(order[at])}the order of this episode depends on whether its dates "
                "give the day or the month first. Write them as 2024-01-31, or add a step column."
            )
    return order


def _sorted(episode: Indices, clock: Array) -> Indices:
    later = np.diff(episode)
    if ((later > 0) | ((later == 0) & (clock[1:] >= clock[:-1]))).all():
        return np.arange(len(episode))
    keys = pl.DataFrame({"episode": episode, "clock": clock}).with_row_index()
    return keys.sort("episode", "clock", "index")["index"].to_numpy().astype(np.intp)


def _check_steps(table: Table, order: Indices, step: Array, goes_on: Mask) -> None:
    """A repeated step is always a fault. A gap is one where it would invent a transition."""
    gap = np.diff(step)
    for at in np.flatnonzero(goes_on & (gap == 0))[:1]:
        raise BellmarkError(
            f"{table.locate(order[at + 1])}this episode has step {step[at]:g} already, in "
            f"{table.locate(order[at]).rstrip(': ')}. Delete the repeat, or give each episode its "
            "own label."
        )
    usual = gap.min(where=goes_on, initial=np.inf)
    for at in () if "next_state" in table else np.flatnonzero(goes_on & (gap > 1.5 * usual))[:1]:
        name = table.cells.header[table.roles["step"][0]]
        raise BellmarkError(
            f"{table.locate(order[at + 1])}the episode jumps from step {step[at]:g} to "
            f"{step[at + 1]:g}. Start a new episode after the gap, or if no step is missing, use "
            f"the column only for order, with --set columns.time={name}."
        )

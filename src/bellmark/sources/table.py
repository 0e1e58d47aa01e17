"""Models from tables with a row for each transition."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from bellmark.core.arrays import Array, Indices
from bellmark.core.errors import BellmarkError, check_flag
from bellmark.core.progress import note
from bellmark.model.build import Transitions, build_mdp
from bellmark.model.choose import normalised_start, start_distribution, state_mask
from bellmark.model.labels import Labels
from bellmark.model.mdp import MDP
from bellmark.model.restate import restate
from bellmark.sources.table_labels import label_texts, loose
from bellmark.sources.table_reader import COMMON_ROLES, Table, name_key, open_table

CONSTANTS = ("gamma", "max_steps", "horizon", "reward_spread")
OPTIONAL_NUMBERS = ("start_probability", "reward_noise", *CONSTANTS)
ROLES = {
    **COMMON_ROLES,
    "cost": (),
    **dict.fromkeys([*OPTIONAL_NUMBERS, "state_is_goal", "state_is_terminal", "exact_labels"], ()),
}


def from_table(
    table: Any,
    *,
    columns: Mapping[str, Any] | None = None,
    start: object = None,
    terminal: object = None,
    goal: object = None,
    gamma: float | None = None,
    max_steps: int | None = None,
    horizon: int | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    match_case: bool | None = None,
) -> MDP:
    """A model from a Polars or pandas frame, or from a .csv, .tsv, .parquet or .xlsx file.

    The columns are `state, action, next_state, probability, reward` and optionally `terminated`;
    `columns` maps those names to others. A pair with no row is a forbidden action. `start` is a
    state, a list of states, or a mapping from states to probabilities.
    """
    with open_table(table, ROLES, columns, sheet=sheet, decimal=decimal) as rows:
        rows = _with_state_fields(rows, stated="state" in (columns or {}))
        paid = "cost" if "cost" in rows and "reward" not in rows else "reward"
        rows.require("state", "action", "next_state", "probability", paid)
        if paid == "reward":
            rows = replace(rows, roles={key: at for key, at in rows.roles.items() if key != "cost"})

        exact = "exact_labels" in rows and bool(rows.flags("exact_labels").any())
        if not exact:
            _check_comments(rows)
        build = partial(_build, rows, paid, start, terminal, exact)
        if match_case is not None:
            mdp = build(not check_flag("match_case", match_case))
        else:
            mdp = build(False) if exact else _either_case(build)
        mdp = restate(mdp, gamma, max_steps, horizon, goal)
    if paid == "cost":
        note("Costs are read as negative rewards, so values are negative costs.")
    if rows.spare:
        note(f"Columns not used: {', '.join(map(repr, rows.spare.values()))}.")
    return mdp


def _with_state_fields(table: Table, *, stated: bool) -> Table:
    """The state's fields are the columns X that have a twin next_X."""
    header = table.cells.header
    position = {key: at for at, name in enumerate(header) for key in (name_key(name), name)}
    twins = {
        at: twin
        for at, name in enumerate(header)
        if (twin := position.get(f"next_{name}", position.get(f"next{name_key(name)}"))) is not None
    }
    if "state" in table and "next_state" in table:
        first, spare = table.roles["state"][0], table.spare
        if stated or [twins.get(first)] != table.roles["next_state"]:
            return table
        twins = {at: twin for at, twin in twins.items() if at == first or at in spare}
    if not twins:
        return table
    taken = {*twins, *twins.values()}
    roles = {role: ats for role, ats in table.roles.items() if taken.isdisjoint(ats)}
    return replace(table, roles={**roles, "state": [*twins], "next_state": [*twins.values()]})


def _check_comments(table: Table) -> None:
    """A row that was commented out would add a state. `#3` is a label if it is also entered."""
    first, arrival = table.cells.columns[0], table.cells.columns[table.roles["next_state"][0]]
    marked = _after_a_hash(first)
    if marked.any() and not marked.all() and not _after_a_hash(arrival).any():
        raise BellmarkError(
            f"{table.locate(marked.arg_true()[0])}this begins with #, but has cells like any other "
            "row. If it is a comment, delete it. If not, take the # off."
        )


def _after_a_hash(column: pl.Series) -> pl.Series:
    texts = column if column.dtype == pl.String else pl.Series([""])
    return texts.str.starts_with("#").fill_null(False)


class _Misspelt(Exception):
    """Two labels differ only in letter case, or as 1 and 1.0 do."""


def _either_case(build: Callable[[bool | None], MDP]) -> MDP:
    """Such labels are one or two, whichever makes a valid model. If both do, the user must say."""
    try:
        return build(None)
    except _Misspelt as clash:
        spellings = str(clash)
    models, faults = {}, []
    for loosely in (True, False):
        try:
            models[loosely] = build(loosely)
        except BellmarkError as fault:
            faults.append(fault)
    if not models:
        raise BellmarkError(f"{faults[0]} (This reads {spellings} as one; see match_case.)")
    if len({model.n_states for model in models.values()}) > 1:
        raise BellmarkError(
            f"Are {spellings} one state or two? Spell them alike, or keep them apart with "
            "--set match_case=true."
        )
    if True in models:
        note(f"Read {spellings} as the same label.")
    return next(iter(models.values()))


def _check_spelling(labels: Labels) -> None:
    if any(column.dtype == object for column in labels.columns.values()):
        keys = loose(label_texts(labels))
        for second in (~keys.is_first_distinct()).arg_true()[:1]:
            first = (keys == keys[second]).arg_true()[0]
            raise _Misspelt(f"{labels.text(first)!r} and {labels.text(second)!r}")


def _build(
    table: Table, paid: str, start: object, terminal: object, exact: bool, loosely: bool | None
) -> MDP:
    """With `loosely` None, labels are read as written, but raise _Misspelt if two are alike."""
    labels = partial(table.labels, loosely=bool(loosely), exact=exact)
    states, (state, next_state) = labels("state", "state", "next_state")
    actions, (action,) = labels("action", "action")
    field, arrival = (table.cells.header[table.roles[role][0]] for role in ("state", "next_state"))
    if "state" in states.columns and arrival == f"next_{field}" and field not in ROLES["state"]:
        states = Labels("state", {field: states.columns["state"]})
    if loosely is None:
        _check_spelling(states)
        _check_spelling(actions)
    roles = ["probability", paid, *(role for role in OPTIONAL_NUMBERS if role in table)]
    given = table.numbers(*roles, blank=dict.fromkeys(OPTIONAL_NUMBERS, np.nan))
    numbers = dict(zip(roles, given, strict=True))

    def of_states(role: str, values: Array) -> Array:
        return _shared(table, role, values, state, len(states))

    def marked(role: str) -> Array | None:
        mask = of_states(role, table.flags(role)) > 0 if role in table else None
        return mask if mask is not None and mask.any() else None

    chances = start_distribution(states, start)
    if chances is None and "start_probability" in table:
        chances = of_states("start_probability", numbers["start_probability"])
        chances = normalised_start(np.nan_to_num(chances))
    if (noise := numbers.get("reward_noise")) is not None:
        pairs, pair = np.unique(state.astype(np.int64) * len(actions) + action, return_inverse=True)
        noise = np.nan_to_num(_shared(table, "reward_noise", noise, pair, len(pairs)))[pair]
    transitions = Transitions.from_rows(
        state,
        action,
        next_state,
        numbers["probability"],
        numbers["reward"] if paid == "reward" else 0 - numbers["cost"],
        table.flags("terminated") if "terminated" in table else None,
        table.locate,
        noise,
    )
    ends = state_mask(states, "terminal", terminal)
    return build_mdp(
        replace(transitions, explain_sum=lambda total: _explain(table, total)),
        states,
        actions,
        start=chances,
        terminal=marked("state_is_terminal") if ends is None else ends,
        goal=marked("state_is_goal"),
        name="table",
        **_constants(table, numbers),
    )


def _constants(table: Table, numbers: Mapping[str, Array]) -> dict[str, Any]:
    constants = {
        role: float(_shared(table, role, numbers[role], np.zeros(len(table), np.int8), 1)[0])
        for role in CONSTANTS
        if role in table
    }
    return {role: value for role, value in constants.items() if not np.isnan(value)}


def _shared(table: Table, role: str, values: Array, group: Indices, count: int) -> Array:
    """The value that each group of rows agrees on, or NaN where all of its cells are blank."""
    shared, filled = np.full(count, np.nan), ~np.isnan(values)
    shared[group[filled]] = values[filled]
    for row in np.flatnonzero(filled & (shared[group] != values))[:1]:
        same = f" of the same state{' and action' * (role == 'reward_noise')}" * (count > 1)
        raise BellmarkError(
            f"{table.locate(row)}{role} is {values[row]:g} here, but {shared[group[row]]:g} in a "
            f"later row{same}. Make them agree."
        )
    return shared


def _explain(table: Table, total: float) -> str:
    """Why probabilities may have this sum."""
    if abs(total - 1) < 0.02:
        return "If they are rounded, give six decimals, or fractions such as 1/3."
    copies = round(total)
    if copies < 2 or abs(total - copies) > 1e-3:
        return ""
    counts = {name: table.cells.columns[at].n_unique() for at, name in table.spare.items()}
    for name in sorted(counts, key=lambda name: counts[name]):
        if copies <= counts[name] < len(table) or copies == counts[name]:
            return (
                f"The extra column {name!r} has {counts[name]:,} values, so the table may hold "
                "several models stacked. Keep the rows of one."
            )
    return "Write percentages with a % sign." if copies == 100 else "Are some rows repeated?"

"""Tables that say something of a model's states: policies and potentials."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from bellmark.core.arrays import Floats, Indices
from bellmark.core.errors import BellmarkError
from bellmark.model.choose import ROW_SUM_TOLERANCE
from bellmark.model.labels import Labels
from bellmark.model.mdp import MDP, check_dense
from bellmark.sources.table_labels import label_texts, loose, tidied
from bellmark.sources.table_reader import COMMON_ROLES, Roles, Table, name_key, open_table

POLICY_ROLES = {
    "action": (*COMMON_ROLES["action"], "policy", "best_action"),
    "probability": COMMON_ROLES["probability"],
    "step": (),
}


def read_policy(mdp: MDP, source: Any) -> Floats:
    """(S, A) probabilities, or (horizon, S, A) where the table has a `step` column.

    A row has the state's fields or `state`, then `action`, and optionally `probability`. A state
    with no row, or with a blank action, stays all zero. Other columns are ignored.
    """
    with _open_by_state(mdp.states, source, POLICY_ROLES) as table:
        table.require("state", "action")
        shape = (*([mdp.horizon or 1] if "step" in table else []), mdp.n_states, mdp.n_actions)
        check_dense("A policy", shape, "Use fewer steps, states or names of actions.")
        if all(map(str.strip, mdp.actions.texts())):  # or else a space may be an action
            table = table.keeping(~table.blank("action"))
        state = match(table, "state", mdp.states)
        live = ~mdp.terminal[state]
        table, state = table.keeping(live), state[live]
        action = match(table, "action", mdp.actions)
        where = state + mdp.n_states * _steps(mdp, table)

        def name(row: int) -> str:
            return f"{table.locate(row)}state {mdp.states.text(state[row])!r}"

        weights = row_chances(table, where, name)
        for row in np.flatnonzero((weights > 0) & ~mdp.allowed[state, action])[:1]:
            taken = mdp.actions.text(action[row])
            raise BellmarkError(f"{name(row)} does not allow the action {taken!r}.")
    flat = np.bincount(where * mdp.n_actions + action, weights, int(np.prod(shape)))
    return flat.astype(float, copy=False).reshape(shape)


def row_chances(table: Table, state: Indices, name: Callable[[int], str]) -> Floats:
    """Each row's probability, where those of a state sum to 1. `name(row)` begins an error."""
    chance = table.numbers("probability")[0] if "probability" in table else np.ones(len(table))
    for row in np.flatnonzero(chance < 0)[:1]:
        raise BellmarkError(f"{name(row)}: the probability {chance[row]:g} must be from 0 to 1.")
    total = np.bincount(state, chance)[state]
    for row in np.flatnonzero((total > 0) & (abs(total - 1) > ROW_SUM_TOLERANCE))[-1:]:
        if "probability" in table:
            raise BellmarkError(f"{name(row)}: the probabilities sum to {total[row]:.7g}, not 1.")
        raise BellmarkError(
            f"{name(row)} has more than one row. Keep one, or add a probability column."
        )
    return chance / np.where(total > 0, total, 1)


def read_potential(mdp: MDP, source: Any) -> Floats:
    """(S,) the column `potential`, or else `value`. A state with no row has 0."""
    with _open_by_state(mdp.states, source, {"potential": ("value",)}) as table:
        table.require("state", "potential")
        state = match(table, "state", mdp.states)
        for row in np.flatnonzero(np.bincount(state)[state] > 1)[-1:]:
            label = mdp.states.text(state[row])
            raise BellmarkError(f"{table.locate(row)}state {label!r} has more than one row.")
        return np.bincount(state, table.numbers("potential")[0], mdp.n_states).astype(float)


def match(table: Table, role: str, known: Labels) -> Indices:
    """The model's number for the label in each row. An action may also be given by its number."""
    if not len(table):
        return np.zeros(0, np.int64)
    written, (codes,) = table.labels(known.kind, role, exact=True)
    texts, names = label_texts(written), label_texts(known)
    numbers = positions_among(texts, names)
    if known.kind == "action" and names.cast(pl.Float64, strict=False).is_null().all():
        numbers = numbers.fill_null(
            _positions(loose(tidied(texts)), pl.Series(range(len(known))).cast(str))
        )
    found = numbers.fill_null(-1).to_numpy(writable=True)
    for code in np.flatnonzero(found < 0).tolist():
        try:
            found[code] = known.index(written.text(code))
        except BellmarkError as error:
            raise BellmarkError(f"{table.locate(int((codes == code).argmax()))}{error}") from None
    return found[codes]


def positions_among(texts: pl.Series, names: pl.Series) -> pl.Series:
    """Where each text stands among the names, as written or else loosely; null if nowhere."""
    numbers = _positions(texts, names)
    for simplified in (tidied, loose):
        if numbers.has_nulls():
            texts, names = simplified(texts), simplified(names)
            numbers = numbers.fill_null(_positions(texts, names))
    return numbers


def _positions(texts: pl.Series, names: pl.Series) -> pl.Series:
    """Where each text stands among the names; null unless it is there exactly once."""
    once = names.is_unique()
    return texts.replace_strict(
        names.filter(once), once.arg_true(), default=None, return_dtype=pl.Int64
    )


@contextmanager
def _open_by_state(states: Labels, source: Any, roles: Roles) -> Iterator[Table]:
    """A table whose role "state" is the state's fields, or else a single column."""
    fields = {f"field {at}": (f"state_{name}", name) for at, name in enumerate(states.columns)}
    names = {
        field: names[:1] if name_key(names[1]) in roles else names
        for field, names in fields.items()
    }
    is_field = "state" in states.columns and len(fields) > 1
    whole = {} if is_field else {"state": COMMON_ROLES["state"]}
    with open_table(source, {**names, **whole, **roles}) as table:
        if all(field in table for field in fields):
            table = replace(
                table, roles={**table.roles, "state": [table.roles[x][0] for x in fields]}
            )
        elif "state" not in table:
            raise BellmarkError(
                f"The table must name each state, by {', '.join(states.columns)}. "
                f"It has {', '.join(map(repr, table.cells.header[:30]))[:400]}."
            )
        yield table


def _steps(mdp: MDP, table: Table) -> Indices:
    if "step" not in table:
        return np.zeros(len(table), np.int64)
    if mdp.horizon is None:
        raise BellmarkError("The policy has a step column, so give the problem its horizon.")
    (step,) = table.numbers("step")
    for row in np.flatnonzero((step < 0) | (step >= mdp.horizon) | (step % 1 != 0))[:1]:
        raise BellmarkError(
            f"{table.locate(row)}step {step[row]:g} must be a whole number from 0 to "
            f"{mdp.horizon - 1}, since the horizon is {mdp.horizon}."
        )
    return step.astype(np.int64)

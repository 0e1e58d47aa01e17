"""A user's policy, laid over the states and pairs of a log."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from bellmark.core.arrays import Floats, Indices, Mask
from bellmark.core.errors import BellmarkError
from bellmark.model.labels import Labels
from bellmark.sources.log import Log
from bellmark.sources.policy_table import POLICY_ROLES, positions_among, row_chances
from bellmark.sources.table_labels import label_texts, loose
from bellmark.sources.table_reader import COMMON_ROLES, Table, name_key, open_table

MOST_UNLOGGED = 20_000_000


@dataclass(frozen=True)
class LaidPolicy:
    weights: Floats  # (pairs,); what a state's fall short of 1 goes to actions never logged there
    silent: Mask  # (S,) the states that the policy leaves out
    unlogged: pl.DataFrame | None = None  # those actions: state (a number), action, probability
    example: str | None = None  # the likeliest of them, in words


def lay_policy(log: Log, policy: Any) -> LaidPolicy:
    """From a table or its path, (S,) actions or (S, A) probabilities by number, or "random"."""
    if isinstance(policy, str) and policy == "random":
        uniform = np.full(log.n_pairs, 1 / len(log.actions))
        return LaidPolicy(uniform, np.zeros(len(log.states), bool))
    roles = {
        f"field {name}": [f"state_{name}"]
        + [name] * (name_key(name) not in ("action", "probability"))
        for name in log.states.columns
    }
    known = {"state": COMMON_ROLES["state"], **POLICY_ROLES}
    for role in "state", "action":  # also by the name that the log gives it
        if len(names := log.columns.get(role, [])) == 1:
            known[role] = (*known[role], *names)
    with open_table(_as_table(policy), roles | known) as rows:
        rows.require("action")
        rows = rows.keeping(~rows.blank("action"))
        rows.require("action")
        states, state, of_log = _states(log, rows)
        actions, action = _written(rows, "action", log.actions)
        chance = row_chances(
            rows, state, lambda row: f"{rows.locate(row)}state {states.text(state[row])!r}"
        )
    given = pl.DataFrame({"state": state, "action": action, "chance": chance})
    given = (
        given.cast({"state": pl.Int64, "action": pl.Int64})
        .group_by("state", "action", maintain_order=True)
        .sum()
    )
    keys = {
        "state": of_log[log.pair_state],
        "action": _among(log.actions, actions)[log.pair_action],
    }
    logged = pl.DataFrame(keys).cast(pl.Int64)
    weights = logged.join(given, on=list(keys), how="left", maintain_order="left")["chance"]
    beyond = given.filter(pl.col("chance") > 0).join(logged, on=list(keys), how="anti")
    unlogged = _in_log(log, beyond, of_log, actions)
    silent = np.append(np.bincount(state, chance) == 0, True)[of_log]
    return LaidPolicy(weights.fill_null(0).to_numpy(), silent, unlogged, _likeliest(log, unlogged))


def _in_log(log: Log, beyond: pl.DataFrame, of_log: Indices, actions: Labels) -> pl.DataFrame:
    """Rows of the policy, for each logged state that they speak of."""
    acting = np.unique(log.pair_state)
    states = pl.DataFrame({"logged": acting, "state": of_log[acting]}).cast(pl.Int64)
    if (
        size := states.join(beyond.group_by("state").len(), on="state")["len"].cast(int).sum()
    ) > MOST_UNLOGGED:
        raise BellmarkError(
            f"The policy takes {size:,} pairs that the log never shows, and the limit is "
            f"{MOST_UNLOGGED:,}. Keep it to logged actions, or fold less into the state."
        )
    rows = states.join(beyond, on="state").sort("logged", "action")
    action = label_texts(actions).gather(rows["action"])
    return rows.select(state="logged", action=action, probability="chance")


def _likeliest(log: Log, unlogged: pl.DataFrame) -> str | None:
    if unlogged.is_empty():
        return None
    visits = np.bincount(log.state)[unlogged["state"]] * unlogged["probability"].to_numpy()
    state, action, _ = unlogged.row(int(visits.argmax()))
    return f"action {action!r}" + f" in state {log.states.text(state)!r}" * (len(log.states) > 1)


def _as_table(policy: Any) -> Any:
    if isinstance(policy, str | os.PathLike | dict) or hasattr(policy, "columns"):
        return policy
    if hasattr(policy, "optimal_actions") or hasattr(policy, "verdict"):
        return policy.table()
    try:
        numbers = np.asarray(policy)
    except ValueError:  # rows of different lengths
        numbers = np.asarray(None)
    if numbers.ndim == 1:
        return {"state": np.arange(len(numbers)), "action": numbers.tolist()}
    if numbers.ndim != 2 or numbers.dtype.kind not in "biuf":
        raise BellmarkError(
            'A policy is a table or its path, a solution, "random", or where the log numbers its '
            "states and actions from 0, an array of (S,) actions or (S, A) probabilities."
        )
    state, action = np.nonzero(numbers)
    return {"state": state, "action": action, "probability": numbers[state, action].astype(float)}


def _states(log: Log, rows: Table) -> tuple[Labels, Indices, Indices]:
    """The policy's own states, and its number for each row and each state of the log, or -1."""
    fields = [name for name in log.states.columns if f"field {name}" in rows]
    if len(log.states) == 1 and not fields and "state" not in rows:
        return log.states, np.zeros(len(rows), np.int64), np.zeros(1, np.int64)
    if {*fields} >= {*log.own_fields}:
        rows = rows.with_roles(state=[rows.roles[f"field {name}"][0] for name in fields])
    elif "state" in rows:
        fields = list(log.own_fields)
    else:
        raise BellmarkError(
            f"The policy must say which state each row is for. Add {', '.join(log.own_fields)} to "
            "its columns."
        )
    if "step" in rows:
        raise BellmarkError("The policy has a step column, so add --fold step.")
    logged = Labels("state", {name: log.states.columns[name] for name in fields})
    written, state = _written(rows, "state", logged)
    of_log = _among(logged, written)
    if (of_log < 0).all():
        raise BellmarkError(
            f"None of the policy's states, such as {written.text(0)!r}, is in the log, whose "
            f"states are like {logged.text(0)!r}. Name them alike."
        )
    return written, state, of_log


def _written(rows: Table, role: str, logged: Labels) -> tuple[Labels, Indices]:
    """Labels that differ only in letter case are one, unless the log itself tells such apart."""
    texts = label_texts(logged)
    labels, (codes,) = rows.labels(role, role, loosely=loose(texts).n_unique() == texts.n_unique())
    return labels, codes


def _among(labels: Labels, known: Labels) -> Indices:
    """Each label's number among the known ones, as written or else loosely; -1 if it has none."""
    return positions_among(label_texts(labels), label_texts(known)).fill_null(-1).to_numpy()

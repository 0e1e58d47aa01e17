"""Which column of a log is which."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from bellmark.core.arrays import Indices
from bellmark.core.errors import BellmarkError, suggestion
from bellmark.model.labels import Labels
from bellmark.sources.log import Spare
from bellmark.sources.table_labels import is_plain, label_texts, loose
from bellmark.sources.table_reader import COMMON_ROLES, Table, name_key

_OTHER_NAMES = {
    "episode": "episode_id ep ep_id episode_number episode_index trajectory trajectory_id traj "
    "traj_id session session_id",
    "step": "step_id step_number step_index timestep",
    "time": "t timestamp datetime date",
    "action": "arm item item_id",
    "reward": "click",
    "truncated": "is_truncated trunc timeout timeouts timed_out cut_off censored",
    "probability": "propensity propensity_score pscore action_prob action_probability "
    "behavior_prob behaviour_prob behavior_probability behaviour_probability",
    "gamma": "",
}
ROLES = {
    role: (*COMMON_ROLES.get(role, ()), *_OTHER_NAMES.get(role, "").split())
    for role in {**COMMON_ROLES, **_OTHER_NAMES}
}
_SHOWN = sorted(ROLES, key=lambda role: role not in ("episode", "step", "time"))
_NEVER_STATE = ("episode", "action", "reward", "probability", "terminated", "truncated")


def check_roles(table: Table) -> None:
    """Name all that is missing at once, since a log with only an action and a reward is valid."""
    if "action" in table and "reward" in table:
        return
    missing = [role for role in ("episode", "state", "action", "reward") if role not in table]
    ending = ["terminated"] * ("terminated" not in table and "truncated" not in table)
    found = ", ".join(map(repr, table.cells.header[:30]))[:400] or "none"
    raise BellmarkError(
        f"There is no column {' or '.join(map(repr, missing))}. The columns are {found}. Rename "
        "them, or say which is which: "
        + " ".join(f"--set columns.{role}=NAME" for role in missing + ending)
        + ". One-step episodes need only the action and the reward."
    )


def is_bandit_log(table: Table) -> bool:
    """With no episode and no state it is, unless its rows say that an episode goes on."""
    if "episode" in table or "state" in table:
        return False
    ended = [table.flags(role) for role in ("terminated", "truncated") if role in table]
    if "next_state" in table or (ended and not np.any(ended, axis=0).all()):
        raise BellmarkError(
            "Some episodes go on past a row, but there is no column 'episode' or 'state'. Say "
            "which they are: --set columns.episode=NAME --set columns.state=NAME. If each row is "
            "an episode by itself, add --one-step."
        )
    return True


def with_state(table: Table, stated: bool) -> Table:
    """Unless it is `stated`, the state's fields are the columns X that have a twin next_X."""
    keys = list(map(name_key, table.cells.header))
    position = {key: at for at, key in enumerate(keys)}
    barred = {at for role in _NEVER_STATE for at in table.roles.get(role, ())}
    twins = {
        at: position[f"next{key}"]
        for at, key in enumerate(keys)
        if f"next{key}" in position and at not in barred
    }
    own = list(table.roles.get("state", ()))
    fields = own if stated or not twins.keys() >= {*own} else list(twins)
    if not (fields and twins.keys() >= {*fields}):
        return table
    arrivals = [twins[at] for at in fields]
    taken = {*fields, *arrivals}
    roles = {
        role: ats for role, ats in table.roles.items() if taken.isdisjoint(ats) or role == "step"
    }
    return replace(table, roles={**roles, "state": fields, "next_state": arrivals})


def checked_labels(
    table: Table, match_case: bool | None, kind: str, *roles: str
) -> tuple[Labels, list[Indices]]:
    """As `Table.labels`, but where two labels may be one misspelt, the user must say."""
    labels, numbers = table.labels(kind, *roles, loosely=match_case is False)
    if match_case is None and any(column.dtype == object for column in labels.columns.values()):
        keys = loose(label_texts(labels))
        for second in (~keys.is_first_distinct()).arg_true()[:1]:
            first = int((keys == keys[second]).arg_true()[0])
            raise BellmarkError(
                f"Are {labels.text(first)!r} and {labels.text(second)!r} one {kind} or two? Say "
                "--set match_case=false for one, or --set match_case=true for two."
            )
    return labels, numbers


def spare_columns(table: Table, order: Indices, ignored: Sequence[str]) -> dict[str, Spare]:
    """The columns that play no role, but for those that tell of the next step."""
    for name in ignored:
        if name not in table.spare.values():
            hint = suggestion(name, table.spare.values()) if table.spare else ""
            raise BellmarkError(f"ignore: there is no spare column {name!r}. {hint}".strip())
    spare = {}
    for at, name in table.spare.items():
        column = table.cells.columns[at]
        column = column.to_physical() if column.dtype == pl.Duration else column
        if is_plain(column) and name not in ignored and not name_key(name).startswith("next"):
            spare[name] = Spare(column, order, table.cells.guarded)
    return spare


def column_names(table: Table) -> dict[str, list[str]]:
    header = table.cells.header
    names = {role: [header[at] for at in table.roles[role]] for role in _SHOWN if role in table}
    return names | {"unused": list(table.spare.values())}

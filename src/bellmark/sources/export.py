"""A model as a table or as arrays, with all that it takes to load the same problem again."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bellmark.core.arrays import Array
from bellmark.model.labels import Labels
from bellmark.model.mdp import MDP, check_dense
from bellmark.sources.files import TABLE_SUFFIXES, FilePath, check_suffix
from bellmark.sources.npz import write_npz

if TYPE_CHECKING:
    import polars as pl

SAVED_DENSE = 2_000_000  # up to this size, an .npz file holds P as a plain array


def save(mdp: MDP, path: FilePath) -> None:
    check_suffix(path, (*TABLE_SUFFIXES, ".npz"))
    if Path(path).suffix.lower() == ".npz":
        write_npz(to_arrays(mdp, dense=mdp.n_states**2 * mdp.n_actions <= SAVED_DENSE), path)
    else:
        from bellmark.sources.table_writer import write_table

        write_table(to_table(mdp), path)


def to_table(mdp: MDP) -> "pl.DataFrame":
    """A terminal state has one row, on which it stays put for no reward."""
    import polars as pl

    from bellmark.sources.table_labels import label_columns, label_texts, needs_exact_reading

    ends = np.flatnonzero(mdp.terminal)
    places = mdp.first_outcome[mdp.first_pair[ends]]

    def rows(of_outcomes: Array, at_ends: Any) -> Array:
        return np.insert(of_outcomes, places, at_ends) if len(ends) else of_outcomes

    state = rows(mdp.per_outcome(mdp.pair_state), ends)
    fields, actions = _named_apart(label_columns(mdp.states)), label_columns(mdp.actions)
    action = actions.to_series() if actions.width == 1 else label_texts(mdp.actions)
    columns: dict[str, Any] = {
        "probability": rows(mdp.probability, 1),
        "reward": rows(mdp.rewards, 0),
        "terminated": rows(mdp.terminated, True),
    }
    if mdp.reward_noise is not None:
        columns["reward_noise"] = rows(mdp.per_outcome(mdp.reward_noise), 0)
    if "start" not in mdp.defaults:
        columns["start_probability"] = mdp.start[state]
    if mdp.goal is not None:
        columns["state_is_goal"] = mdp.goal[state]
    if mdp.reward_spread:  # or else its terminal states would seem to pay
        columns["state_is_terminal"] = mdp.terminal[state]
    constants = {name: pl.lit(value) for name, value in _constants(mdp).items()}
    if needs_exact_reading(mdp.states) or needs_exact_reading(mdp.actions):
        constants["exact_labels"] = pl.lit(True)
    return (
        fields[state]
        .with_columns(action=action.gather(rows(mdp.per_outcome(mdp.pair_action), 0)))
        .hstack(fields[rows(mdp.next_state, ends)].rename(lambda name: f"next_{name}"))
        .with_columns(**{name: pl.Series(values) for name, values in columns.items()}, **constants)
    )


def _named_apart(fields: "pl.DataFrame") -> "pl.DataFrame":
    """Fields such as `next_piece` or `target` would be read as another of the table's columns."""
    from bellmark.sources.table import ROLES
    from bellmark.sources.table_reader import name_key

    taken = set(map(name_key, [*ROLES, *ROLES["next_state"]])) - {"cost"}
    keys = list(map(name_key, fields.columns))
    if keys == ["state"] or not any(key in taken or key.startswith("next") for key in keys):
        return fields
    return fields.rename(lambda name: f"state_{name}")


def to_arrays(mdp: MDP, *, dense: bool) -> dict[str, Any]:
    """R is the expected reward, and -inf where an action is forbidden.

    Arrays cannot say that a transition terminates. Where one does so in a state that has actions,
    it leads instead to a terminal copy of that state, numbered after the others.
    """
    from scipy import sparse

    copied = mdp.terminated & ~mdp.terminal[mdp.next_state]
    originals, copy = np.unique(mdp.next_state[copied], return_inverse=True)
    next_state = mdp.next_state.copy()
    next_state[copied] = mdp.n_states + copy
    count, width = mdp.n_states + len(originals), mdp.n_actions
    if dense:
        check_dense("A dense P", (count, width, count), "Keep it sparse.")
    check_dense("R", (count, width), "Write a table instead.")

    def extended(of_states: Array, fill: Any) -> Array:
        return np.concatenate(
            [of_states, np.broadcast_to(fill, (len(originals), *of_states.shape[1:]))]
        )

    terminal = extended(mdp.terminal, True)
    resting = np.flatnonzero(np.repeat(terminal, width))
    row = np.append(
        mdp.per_outcome(mdp.pair_state.astype(np.int64) * width + mdp.pair_action), resting
    )
    entries = np.append(mdp.probability, np.ones(len(resting)))
    P = sparse.csr_array(
        (entries, (row, np.append(next_state, resting // width))), (count * width, count)
    )
    R = extended(mdp.per_state_action(mdp.pair_reward, -np.inf), 0.0)
    R[terminal] = 0
    arrays: dict[str, Any] = {
        "P": P.toarray().reshape(count, width, count) if dense else P,
        "R": R,
        "layout": "sas",
    }
    arrays["terminal"] = terminal
    if "start" not in mdp.defaults:
        arrays["start"] = extended(mdp.start, 0.0)
    if mdp.goal is not None:
        arrays["goal"] = extended(mdp.goal, mdp.goal[originals])
    if mdp.reward_noise is not None:
        arrays["reward_noise"] = extended(mdp.per_state_action(mdp.reward_noise, 0.0), 0.0)
    if len(originals) and _names(mdp.states):
        texts = mdp.states.texts()
        arrays["states"] = texts + [
            f"{texts[state]} (ended {mdp.n_states + at})" for at, state in enumerate(originals)
        ]
    elif states := _names(mdp.states):
        arrays["states"] = states
    if actions := _names(mdp.actions):
        arrays["actions"] = actions
    return arrays | _constants(mdp)


def _constants(mdp: MDP) -> dict[str, Any]:
    constants = {
        "gamma": mdp.gamma,
        "max_steps": None if "max_steps" in mdp.defaults else mdp.max_steps,
        "horizon": mdp.horizon,
        "reward_spread": mdp.reward_spread or None,
    }
    return {name: value for name, value in constants.items() if value is not None}


def _names(labels: Labels) -> Any:
    """Plain labels, or the values of each field, or None if labels are just their numbers."""
    if list(labels.columns) != [labels.kind]:
        return {
            name: x.tolist() if x.dtype == object else x.copy()
            for name, x in labels.columns.items()
        }
    column = labels.columns[labels.kind]
    numbered = column.dtype.kind == "i" and np.array_equal(column, np.arange(len(column)))
    return None if numbered else column.tolist()

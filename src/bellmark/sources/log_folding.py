"""Widening a log's state with its history, its clock or its spare columns."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bellmark.core.arrays import Array, Indices
from bellmark.core.errors import BellmarkError, check_choice, check_count
from bellmark.sources.log import NOTHING, UNKNOWN, Field, Log, numbered_pairs
from bellmark.sources.table_labels import combine

MOST_HISTORY = 10
STEP, PREVIOUS_REWARD = "step", "previous_reward"  # what can be folded in without a column


def folded(log: Log, history: int, names: Sequence[str]) -> Log:
    """The log with the last `history` states and actions, and the named fields, in its state."""
    history = check_count("history", history, 0, MOST_HISTORY)
    for name in names:
        check_choice("field to fold:", name, [STEP, PREVIOUS_REWARD, *log.spare])
    if not history and not names:
        return log
    # Each field has a value at every row, and then one after each last row whose sequel is known.
    known = log.last[log.next_state[log.last] != UNKNOWN][: 0 if log.spare.keys() & names else None]
    rows = np.append(np.arange(log.n_rows), known + 1)
    step = np.append(log.step, log.step[known] + 1)

    def earlier(labels: Sequence[object], codes: Indices, lag: int = 1) -> Field:
        before = np.where(step >= lag, codes.take(rows - lag, mode="clip") + 1, 0)
        return np.array([NOTHING, *map(str, labels)], object), before

    now = np.append(log.state, log.next_state[known])
    fields = {name: _narrowed(column, now) for name, column in log.states.columns.items()}
    for lag in range(1, history + 1):
        suffix = f"_{lag}" * (lag > 1)
        fields[f"previous_state{suffix}"] = earlier(log.states.texts(), log.state, lag)
        fields[f"previous_action{suffix}"] = earlier(log.actions.texts(), log.action, lag)
    for name in names:
        if name in log.spare:
            fields[name] = log.spare[name].field()
        elif name == STEP:
            fields[name] = np.arange(step.max() + 1), step
        else:
            fields[name] = earlier(*np.unique(log.reward, return_inverse=True))  # type: ignore[arg-type]
    states, numbers = combine("state", fields)
    next_state = np.roll(numbers[: log.n_rows], -1)
    next_state[log.last] = UNKNOWN
    next_state[known] = numbers[log.n_rows :]
    return replace(
        log,
        states=states,
        **numbered_pairs(numbers[: log.n_rows], log.action),
        next_state=next_state,
        history=history,
        spare={name: each for name, each in log.spare.items() if name not in names},
    )


def with_known_next_states(log: Log) -> Log:
    """Leave out the last rows that neither end their episode nor show where they lead.

    That alone would make endings look too common. So at each step, the same share of the rows that
    do end their episode is left out too.
    """
    blind = (log.next_state == UNKNOWN) & ~log.terminated
    if not blind.any():
        return log
    going = np.bincount(log.step, ~log.terminated)
    lost = np.bincount(log.step, blind) / np.maximum(going, 1)
    draw = np.random.default_rng(0).random(log.n_rows)
    kept = ~blind & ~(log.terminated & (draw < lost[log.step]))
    if not kept.any():
        raise BellmarkError(
            "No row shows where its action led: the episodes are cut off after one step, with no "
            "next state. Add a next_state column, or if each row ends its episode, --one-step."
        )
    note = f"Last rows left out, since they show no next state: {blind.sum():,}."
    if matching := np.sum(~kept & ~blind):
        note += f" So are {matching:,} endings at the same steps, to keep their share right."
    log = log.only(np.flatnonzero(kept), np.append(np.flatnonzero(log.step[kept] == 0), kept.sum()))
    return replace(log, **numbered_pairs(log.state, log.action), notes=(*log.notes, note))


def _narrowed(column: Array, states: Indices) -> Field:
    """One field of the states, as its own distinct labels."""
    labels, codes = np.unique(column, return_inverse=True)
    return labels, codes[states]

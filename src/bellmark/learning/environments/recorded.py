"""A fixed list of transitions, played in order and again from the top."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bellmark.core.arrays import Array
from bellmark.core.errors import BellmarkError
from bellmark.learning.environments.environment import Environment
from bellmark.learning.task import STEP, Step, copy_outcome
from bellmark.model.black_box import BlackBox
from bellmark.model.labels import Labels
from bellmark.model.mdp import MDP


class Recorded(Environment):
    """Replaces whatever the learner chose with the next transition of the list."""

    def __init__(self, steps: Array) -> None:
        self.steps, self.position = steps, 0

    def reset(self) -> int:
        return self.steps[self.position].state

    def step(self, step: Step) -> None:
        given = self.steps[self.position]
        step.state, step.action = given.state, given.action
        copy_outcome(given, step, 0)
        self.position = (self.position + 1) % len(self.steps)


def read_steps(problem: MDP | BlackBox, transitions: Any) -> Array:
    """From a file, a frame, or a list of `(state, action, reward, next_state[, terminated])`."""
    from bellmark.sources.policy_table import match
    from bellmark.sources.table_reader import COMMON_ROLES, open_table

    if isinstance(transitions, list | tuple):
        transitions = _as_frame(problem, transitions)
    with open_table(transitions, COMMON_ROLES) as table:
        table.require("state", "action", "reward", "next_state")
        steps = np.zeros(len(table), STEP)
        for role in ("state", "action", "next_state"):
            steps[role] = match(
                table, role, problem.actions if role == "action" else problem.states
            )
        (steps["reward"],) = table.numbers("reward")
        if "terminated" in table:
            steps["terminated"] = table.flags("terminated")
        if isinstance(problem, MDP):
            for row in np.flatnonzero(~problem.allowed[steps["state"], steps["action"]])[:1]:
                state = problem.states.text(steps["state"][row])
                action = problem.actions.text(steps["action"][row])
                raise BellmarkError(
                    f"{table.locate(row)}state {state!r} does not allow {action!r}."
                )
            steps["terminated"] |= problem.terminal[steps["next_state"]]
    return steps


def _as_frame(problem: MDP | BlackBox, rows: Sequence[Any]) -> Any:
    import polars as pl

    def text(labels: Labels, label: object) -> str:
        return labels.text(labels.index(label))

    cells = []
    for number, row in enumerate(rows):
        try:
            state, action, reward, next_state, terminated = (*row, False) if len(row) == 4 else row
            moved = text(problem.states, state), text(problem.states, next_state)
        except (TypeError, ValueError):
            raise BellmarkError(
                f"transitions[{number}] must be (state, action, reward, next_state), "
                "and optionally terminated."
            ) from None
        cells.append((*moved, text(problem.actions, action), str(reward), str(terminated)))
    names = ["state", "next_state", "action", "reward", "terminated"]
    return pl.DataFrame(cells, schema=dict.fromkeys(names, pl.String), orient="row")

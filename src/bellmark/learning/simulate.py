"""Logs of a given policy's episodes, sampled on the one loop."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from bellmark.core.arrays import Array, Floats
from bellmark.core.errors import BellmarkError, check_count
from bellmark.core.progress import progress
from bellmark.learning.batch import Batch
from bellmark.learning.budget import MOST
from bellmark.learning.learner import Learner
from bellmark.learning.plan import Plan, plan_training
from bellmark.learning.recorders import Recorder
from bellmark.learning.rows import sample
from bellmark.learning.task import STEP, Step, Task, copy_outcome
from bellmark.model.mdp import MDP
from bellmark.planning.evaluate import Evaluation, evaluate

if TYPE_CHECKING:
    import polars as pl

MOST_ROWS = 50_000_000
TAPE = 2**14  # steps between two readings
ENTRY = np.dtype([("stops", "u8"), *STEP.descr], align=True)  # not a STEP with more at its end
_LOG_COLUMNS = "episode step action reward terminated truncated probability gamma".split()  # noqa: SIM905


class Follower(Learner):
    """Acts by a fixed policy, and learns nothing."""

    def choose(self: Any, state: int) -> int:
        return sample(self.chances[state], self.rng.uniform())


class Tape(Recorder):
    """Writes down each step, over the ones that have been read."""

    def __init__(self, task: Task) -> None:
        super().__init__()
        self.entries = task.table(TAPE, dtype=ENTRY)
        self.at = TAPE - 1

    def observe(self, step: Step) -> None:
        self.at = (self.at + 1) % TAPE
        entry = self.entries[self.at]
        entry.state, entry.action, entry.stops = step.state, step.action, 0
        copy_outcome(step, entry, 0)

    def end_episode(self, last: Step, length: int) -> None:
        self.entries[self.at].stops = 1


class TapedBatch(Batch):
    def reel(self) -> Array:
        """The last TAPE steps of its one seed."""
        return self._memory["recorder", "entries"][0].copy()


def simulate(
    mdp: MDP, policy: object = "random", *, episodes: int = 1000, seed: int = 0
) -> "pl.DataFrame":
    """A log of `policy`, in any form that `evaluate` takes, as `offline` reads it.

    A row has `episode`, `step`, the state's fields, `action`, `reward`, the next state's fields,
    `terminated`, `truncated` (at `max_steps`), the action's `probability`, and `gamma`.
    """
    episodes = check_count("episodes", episodes, 1, MOST_ROWS)
    is_ready = isinstance(policy, Evaluation) and policy.mdp is mdp
    evaluation: Any = policy if is_ready else evaluate(mdp, policy)
    if episodes * mdp.max_steps > MOST_ROWS and episodes * evaluation.length > MOST_ROWS:
        raise BellmarkError(
            f"That log would have about {episodes * evaluation.length:,.0f} rows, and the limit "
            f"is {MOST_ROWS:,}. Ask for fewer episodes, or a lower max_steps."
        )
    plan = plan_training(mdp, Follower(), steps=MOST, seed=seed)
    chances = np.broadcast_to(evaluation.policy, (mdp.horizon or 1, mdp.n_states, mdp.n_actions))
    chances = chances.reshape(-1, mdp.n_actions).copy()
    chances[chances.sum(1) == 0, 0] = 1  # a start in a terminal state takes one idle step
    return _frame(mdp, _sampled(plan, chances, episodes), chances)


def _sampled(plan: Plan, chances: Floats, episodes: int) -> Array:
    follower: Any = Follower()
    follower.chances = chances
    batch = TapedBatch(plan, replace(plan, learner=follower).seed(Tape(plan.task)), range(1))
    reels: list[Array] = []
    with progress("Simulating", episodes) as report:
        while (done := int(batch.tally["episodes"][0])) < episodes:
            report(done)
            batch.advance(TAPE * (len(reels) + 1))
            reels.append(batch.reel())
    entries = np.concatenate(reels)
    return entries[: np.flatnonzero(entries["stops"])[episodes - 1] + 1]


def _frame(mdp: MDP, entries: Array, chances: Floats) -> "pl.DataFrame":
    import polars as pl

    from bellmark.sources.log import steps_within
    from bellmark.sources.table_labels import label_columns, label_texts

    stops, terminated = entries["stops"] > 0, entries["terminated"] > 0
    step = steps_within(np.append(0, np.flatnonzero(stops) + 1))
    fields = label_columns(mdp.states).rename(
        lambda name: f"state_{name}" if name in _LOG_COLUMNS else name
    )
    actions = label_columns(mdp.actions)
    names = actions.to_series() if actions.width == 1 else label_texts(mdp.actions)
    arrival = fields[entries["next_state"] % mdp.n_states].rename(lambda name: f"next_{name}")
    return pl.DataFrame(
        {"episode": np.cumsum(stops) - stops, "step": step}
        | fields[entries["state"] % mdp.n_states].to_dict()
        | {"action": names.gather(entries["action"].copy()), "reward": entries["reward"].copy()}
        | ({"next_step": step + 1} if mdp.horizon else {})  # which makes the step part of the state
        | arrival.to_dict()
        | {"terminated": terminated, "truncated": stops & ~terminated}
        | {"probability": chances[entries["state"], entries["action"]]}
    ).with_columns(gamma=pl.lit(mdp.gamma))

"""A run's replays as tables, and back: the model that seed 0 met, its steps and its updates."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from bellmark.core.arrays import Array
from bellmark.experiments.results import ArmResult
from bellmark.experiments.storage.files import Tables
from bellmark.experiments.subject import Subject
from bellmark.experiments.trace import Trace, replayed
from bellmark.learning import journal
from bellmark.learning.watching import MOVE
from bellmark.model.mdp import MDP, running_total

ARMS, STEPS, UPDATES, STATES, MODEL = (
    f"replay-{name}.parquet" for name in ("arms", "steps", "updates", "states", "model")
)
# The format names each form, so that the journal is free to number them anew.
FORMS = {
    journal.SET: "set",
    journal.TOWARD: "toward",
    journal.FIRST_HALF: "first-half",
    journal.SECOND_HALF: "second-half",
    journal.MEAN: "mean",
    journal.ALONG_TRACE: "along-trace",
    journal.PLANNED: "planned",
    journal.CRITIC: "critic",
    journal.GRADIENT: "gradient",
}


def replay_tables(replays: Mapping[int, Trace]) -> Iterator[tuple[str, pl.DataFrame]]:
    traces = list(replays.values())
    if not traces:
        return
    arms = {name: [getattr(each, name) for each in traces] for name in ("complete", "stochastic")}
    first_q = [pl.Series(each.first_q.ravel()) for each in traces]
    yield ARMS, pl.DataFrame({"arm": list(replays), **arms, "first_q": first_q})
    yield STEPS, _rows({arm: each.moves for arm, each in replays.items()})
    updates = _rows({arm: each.entries for arm, each in replays.items()})
    yield (
        UPDATES,
        updates.with_columns(pl.col("form").replace_strict(FORMS, return_dtype=pl.String)),
    )
    mdp = traces[0].problem
    assert isinstance(mdp, MDP)
    yield (
        STATES,
        pl.DataFrame({"start": mdp.start} | ({} if mdp.goal is None else {"goal": mdp.goal})),
    )
    outcomes = {
        "state": mdp.per_outcome(mdp.pair_state),
        "action": mdp.per_outcome(mdp.pair_action),
        "next_state": mdp.next_state,
        "probability": mdp.probability,
        "reward": mdp.rewards,
        "terminated": mdp.terminated,
    }
    yield MODEL, pl.DataFrame(outcomes)


def read_replays(table: Tables, arms: Sequence[ArmResult], seed: int) -> dict[int, Trace]:
    mdp, replays = _model(arms[0].subject, table(STATES), table(MODEL)), {}
    numbers = {name: number for number, name in FORMS.items()}
    steps, updates = table(STEPS), table(UPDATES)
    updates = updates.with_columns(pl.col("form").replace_strict(numbers, return_dtype=pl.UInt32))
    for arm, complete, stochastic, flat in table(ARMS).iter_rows():
        first_q = np.reshape(flat, (mdp.n_states, mdp.n_actions))
        entries = _records(updates.filter(arm=arm), journal.ENTRY)
        replays[arm] = Trace(
            problem=mdp,
            setup=arms[arm].setup,
            stochastic=stochastic,
            seed=seed,
            number=0,
            moves=_records(steps.filter(arm=arm), MOVE),
            entries=entries,
            first_q=first_q,
            q=replayed(first_q, entries),
            complete=complete,
        )
    return replays


def _rows(by_arm: Mapping[int, Array]) -> pl.DataFrame:
    records = np.concatenate(list(by_arm.values()))
    columns = {name: records[name].copy() for name in records.dtype.names or ()}
    return pl.DataFrame({"arm": np.repeat(list(by_arm), [*map(len, by_arm.values())])} | columns)


def _records(rows: pl.DataFrame, kind: np.dtype[np.void]) -> Array:
    records = np.zeros(len(rows), kind)
    for name in kind.names or ():
        records[name] = rows[name].to_numpy()
    return records


def _model(subject: Subject, states: pl.DataFrame, outcomes: pl.DataFrame) -> MDP:
    """Not through `build_mdp`, which would make the idle states of a horizon's last step end."""
    count, allowed = len(subject.states), subject.allowed
    state, action, next_state, probability, reward, terminated = (
        column.to_numpy(writable=True) for column in outcomes
    )
    pairs, first = np.unique(np.ravel_multi_index((state, action), allowed.shape), True)
    inside = len(states) == count and ((next_state >= 0) & (next_state < count)).all()
    if not (inside and np.array_equal(pairs, np.flatnonzero(allowed)) and all(np.diff(first) > 0)):
        raise ValueError(f"{MODEL} does not fit the states")  # compiled code checks no index
    return MDP(
        states=subject.states,
        actions=subject.actions,
        first_pair=running_total(allowed.sum(axis=1)),
        pair_action=action[first],
        pair_reward=np.add.reduceat(probability * reward, first),
        first_outcome=np.append(first, len(state)).astype(np.int32),
        probability=probability,
        next_state=next_state,
        successor=np.where(terminated, np.int32(count), next_state),
        outcome_reward=reward,
        start=states["start"].to_numpy(writable=True),
        goal=states["goal"].to_numpy(writable=True) if "goal" in states else None,
        gamma=subject.gamma,
        max_steps=subject.max_steps,
        horizon=None,
        name=subject.name,
        grid=subject.grid,
    )

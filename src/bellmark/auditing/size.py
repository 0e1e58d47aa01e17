"""How large a problem is, and whether a learner could fill a table for it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bellmark.auditing.plans import Plan, return_of
from bellmark.auditing.task import Task
from bellmark.core.plain import plain
from bellmark.model.altering import paying_pairs
from bellmark.model.rows import Rows
from bellmark.model.structure import reachable

VISITS = 10, 100  # for a pair with one outcome, and to know a chance to about a tenth
MOST_SAMPLES = 1e9


@dataclass(frozen=True, kw_only=True)
class Size:
    """How large a problem is, and what it would take to learn it in a table."""

    states: int
    actions: int
    pairs: int
    transitions: int
    reachable_states: int
    reachable_share: float
    model_bytes: int
    table_bytes: int  # of one table of Q
    samples: float  # an order of magnitude
    advice: str | None

    def to_dict(self) -> dict[str, Any]:
        return plain(vars(self))


def size_of(task: Task, plan: Plan) -> Size:
    """Samples are some visits to each reachable pair, for each step that value must travel."""
    original, mdp = task.original, task.mdp
    met = reachable(Rows.of(mdp), mdp.start > 0)
    pairs = met[mdp.pair_state]
    seen = np.zeros(original.n_states, bool)
    seen[np.flatnonzero(met) % len(seen)] = True
    seen[mdp.next_state[mdp.per_outcome(pairs)] % len(seen)] = True
    by_chance = (np.diff(mdp.first_outcome) > 1) | (mdp.reward_noise is not None)
    steps = return_of(paying_pairs(mdp, np.ones(mdp.n_pairs)), plan.taken)
    steps = max(steps, 1) if np.isfinite(steps) else original.max_steps
    samples = float(f"{np.take(VISITS, by_chance[pairs]).sum() * steps:.1g}")
    arrays = {
        id(value): value for value in vars(original).values() if isinstance(value, np.ndarray)
    }
    return Size(
        states=original.n_states,
        actions=original.n_actions,
        pairs=original.n_pairs,
        transitions=original.n_outcomes,
        reachable_states=int(seen.sum()),
        reachable_share=float(seen.mean()),
        model_bytes=sum(array.nbytes for array in arrays.values()),
        table_bytes=8 * mdp.n_states * mdp.n_actions,
        samples=samples,
        advice="That is too many to fill a table. Solve the model, or learn with function "
        "approximation (the learners dqn and ppo)."
        if samples > MOST_SAMPLES
        else None,
    )

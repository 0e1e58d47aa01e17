"""The openings of traces that a report's page steps through, and that a stored run keeps."""

from typing import TypeGuard

from bellmark.experiments.trace import Trace, trace_within
from bellmark.learning.plan import Plan
from bellmark.model.mdp import MDP

MOST_REPLAYS = 16  # arms
MOST_PAIRS, MOST_OUTCOMES = 4_000, 1_000_000
MOST_STEPS, MOST_UPDATES = 3_000, 5_000


def replay_of_seed(plan: Plan, steps: int) -> Trace | None:
    """Of seed 0, which took `steps` in all. None unless a table is learned on a small model."""
    if not (plan.tabular and _is_small(plan.problem)):
        return None
    return trace_within(plan, 0, min(steps, MOST_STEPS), MOST_UPDATES)


def replay_of_trace(whole: Trace) -> Trace | None:
    if not _is_small(whole.problem):
        return None
    return whole.head(int((whole.moves["entries"][:MOST_STEPS] <= MOST_UPDATES).sum()))


def _is_small(problem: object) -> TypeGuard[MDP]:
    return (
        isinstance(problem, MDP)
        and problem.n_states * problem.n_actions <= MOST_PAIRS
        and problem.n_outcomes <= MOST_OUTCOMES
    )

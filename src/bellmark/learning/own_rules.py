"""Turning the mistakes in a user's own rule into messages."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from bellmark.core.errors import BellmarkError
from bellmark.learning.engine.native import is_built_in
from bellmark.learning.engine.part import Table
from bellmark.learning.learner import Learner
from bellmark.learning.task import Task
from bellmark.sources.user_code import describe_failure


@contextmanager
def blaming_own_rules(learner: Learner) -> Iterator[None]:
    """Any error within is put down to the user's classes, if the learner has some."""
    try:
        yield
    except BellmarkError:
        raise
    except Exception as error:
        parts = learner, getattr(learner, "exploration", None) or learner
        names = " or ".join(sorted({part.name for part in parts if not is_built_in(type(part))}))
        if not names:
            raise
        if isinstance(error, IndexError):
            raise BellmarkError(
                f"{names} read or wrote outside one of its tables. Check its indices against the "
                "shapes that `prepare` gives."
            ) from error
        raise BellmarkError(f"{names}: {describe_failure(error)}") from error


def check_prepared(learner: Learner, task: Task) -> None:
    if not hasattr(learner, "clock"):
        raise BellmarkError(f"{learner.name}.prepare must begin with super().prepare(task).")
    q, shape = learner.q, (task.n_states, task.n_actions)
    if not (isinstance(q, Table) and q.shape == shape and q.masked and q.dtype == np.float64):
        raise BellmarkError(
            f"{learner.name} replaced its q. For other first values, set initial_q, or "
            "self.q = task.action_values(initial)."
        )

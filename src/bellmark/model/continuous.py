"""Problems that a table cannot hold, or that are meant to be seen through features."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bellmark.core.arrays import Floats, Mask
from bellmark.core.errors import BellmarkError
from bellmark.model.black_box import BlackBox
from bellmark.model.labels import Labels
from bellmark.model.mdp import MDP


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Continuous(BlackBox):
    """A problem whose observations or actions are real numbers.

    Its states cannot be listed, so `states` has a column for each field of an observation, and no
    rows. Where actions are real, `actions` names their fields.
    """

    bounds: Floats  # (2, fields) the usual range of an observation; infinite where unknown
    action_bounds: Floats | None = None  # (2, ...) where actions are real
    dynamics: str | None = None  # the name of compiled dynamics; otherwise `make` gives them
    has_goal: bool = False
    make: Callable[[], Any] = field(default=NotImplemented)
    state_number: Callable[[Any], int] = field(default=NotImplemented)
    first_action: int = 0
    goal: Mask | None = None
    horizon: int | None = None
    why_no_model: str = "The problem is continuous, and no table of transitions describes it."

    def __post_init__(self) -> None:
        if self.horizon is not None:
            raise BellmarkError("A continuous problem takes no horizon. Use max_steps instead.")

    def __repr__(self) -> str:
        return f"<Continuous {self.name}: {self.size}>"

    @property
    def size(self) -> str:
        fields, real = len(self.states.columns), "real " * (self.action_bounds is not None)
        observed = f"{fields:,} real observation{'s' * (fields != 1)}"
        return f"{observed}, {self.n_actions:,} {real}action{'s' * (self.n_actions != 1)}"


def observation_fields(names: Sequence[str]) -> Labels:
    return Labels("state", {name: np.empty(0) for name in names})


def has_goal(problem: MDP | BlackBox) -> bool:
    return problem.has_goal if isinstance(problem, Continuous) else problem.goal is not None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Featured(MDP):
    """A finite problem that states what a learner with features sees, in place of the fields."""

    features: Floats  # (S, features)
    first_weights: Floats | None = None  # (features,) where linear action values begin
    epsilon: float | None = None  # the exploring that the example is about

"""A problem that can be sampled but not solved."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from bellmark.core.arrays import Mask
from bellmark.model.labels import Labels


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class BlackBox:
    """A Gymnasium environment with finitely many observations and actions, and no trusted table."""

    states: Labels
    actions: Labels
    make: Callable[[], Any]  # a new, independent environment on every call
    state_number: Callable[[Any], int]  # of an observation; BellmarkError if outside the space
    first_action: int  # the environment's own number for action 0
    goal: Mask | None
    gamma: float
    max_steps: int
    horizon: int | None
    why_no_model: str  # a sentence for the user
    name: str = "environment"
    defaults: frozenset[str] = frozenset()
    settings: Mapping[str, object] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"<BlackBox {self.name}: {self.n_states:,} states, {self.n_actions:,} actions>"

    @property
    def n_states(self) -> int:
        return len(self.states)

    @property
    def n_actions(self) -> int:
        return len(self.actions)

"""How an arm was trained, as plain data that outlives the learner's code."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from bellmark.core.typed import as_typed
from bellmark.learning.budget import Budget
from bellmark.learning.plan import Plan


@dataclass(frozen=True)
class Setup:
    learner: str
    settings: Mapping[str, Any]  # with the defaults filled in
    budget: Budget
    defaults: frozenset[str]  # the settings that nobody stated

    @classmethod
    def of(cls, plan: Plan) -> "Setup":
        return cls(plan.learner.name, plan.learner.settings(), plan.budget, plan.defaults)

    @classmethod
    def from_dict(cls, written: Mapping[str, Any]) -> "Setup":
        [(unit, amount)], defaults = written["budget"].items(), frozenset(written["defaults"])
        budget = Budget(unit, amount, "budget" in defaults)
        return cls(written["learner"], written["settings"], budget, defaults - {"budget"})

    def to_dict(self) -> dict[str, Any]:
        return {
            "learner": self.learner,
            "settings": dict(self.settings),
            "budget": {self.budget.unit: self.budget.amount},
            "defaults": sorted([*self.defaults, *["budget"] * self.budget.is_default]),
        }


def varied_settings(setups: Sequence[Setup]) -> list[str]:
    """The settings that differ between two arms of the same learner."""
    first: dict[str, Mapping[str, object]] = {}
    varied: set[str] = set()
    for setup in setups:
        own, earlier = setup.settings, first.setdefault(setup.learner, setup.settings)
        varied |= {key for key in [*own, *earlier] if own.get(key) != earlier.get(key)}
    return sorted(varied)


def arm_names(setups: Sequence[Setup]) -> list[str]:
    """`sarsa epsilon=0.1`: no more than tells the arms apart."""
    varied = varied_settings(setups)
    named = not varied or len({setup.learner for setup in setups}) > 1
    return [
        " ".join(
            [setup.learner] * named
            + [f"{key}={as_typed(setup.settings[key])}" for key in varied if key in setup.settings]
        )
        or setup.learner
        for setup in setups
    ]

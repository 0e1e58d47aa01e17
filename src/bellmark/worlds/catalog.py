"""The worlds that ship with Bellmark. Each is declared here, once."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import resources
from typing import Any

from bellmark.core.errors import check_choice
from bellmark.model.mdp import MDP
from bellmark.sources.grid import from_grid, override_grid, parse_grid
from bellmark.worlds import chains
from bellmark.worlds.settings import QUESTION, dotted, keyword_defaults


@dataclass(frozen=True)
class World:
    name: str
    description: str
    function: Callable[..., MDP] | None = None  # None for the grid in maps/NAME.toml

    @property
    def toml(self) -> str | None:
        """The text of a grid's file."""
        if self.function is not None:
            return None
        return (resources.files("bellmark.worlds") / "maps" / f"{self.name}.toml").read_text(
            "utf-8"
        )

    @property
    def settings(self) -> dict[str, Any]:
        """The world's own settings, by dotted key, with their defaults."""
        if self.function is not None:
            return keyword_defaults(self.function)
        stated = dotted(keyword_defaults(from_grid) | parse_grid(str(self.toml)))
        return {key: value for key, value in stated.items() if key not in ("map", *QUESTION)}

    def build(self, settings: Mapping[str, Any]) -> MDP:
        if self.function is None:
            return override_grid(parse_grid(str(self.toml)), settings)
        for key in settings:
            check_choice("setting", key, [*self.settings, *QUESTION])
        return self.function(**settings)


WORLDS = {
    world.name: world
    for world in (
        World("jackpot", "A small prize nearby hides a jackpot farther on"),
        World("spine", "Six cells, a goal and a pit: small enough to check by hand"),
        World("trap", "A near 0.3 against a far 1, with no cost for a step"),
        World("lettered", "Twelve cells with a goal beside a pit"),
        World("corridor", "Four states in a line, with the goal at the right", chains.corridor),
        World("cliff", "The cliff walk, where Q-learning and SARSA part ways"),
        World("classic", "The slippery 4 x 3 grid of Russell and Norvig"),
        World("dyna-maze", "A maze that pays only at the goal, where planning helps"),
        World("grid-4x4", "The textbook grid for policy evaluation, with two exits"),
    )
}

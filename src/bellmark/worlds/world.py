"""A named problem of the catalog, and how a module declares one."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from bellmark.model.continuous import Continuous
from bellmark.model.mdp import MDP
from bellmark.sources.grid import from_grid, override_grid, parse_grid
from bellmark.worlds.settings import QUESTION, check_settings, dotted, keyword_defaults

Builder = TypeVar("Builder", bound=Callable[..., MDP | Continuous])
Outcomes = Iterator[tuple[Any, ...]]  # what a step function yields


@dataclass(frozen=True)
class World:
    name: str
    description: str
    function: Callable[..., MDP | Continuous] | None = None
    toml: str | None = None  # the text of a grid's file, for a world with no function

    @property
    def settings(self) -> dict[str, Any]:
        """The world's own settings, by dotted key, with their defaults."""
        if self.function is not None:
            return keyword_defaults(self.function)
        return grid_settings(parse_grid(str(self.toml)))

    def build(self, settings: Mapping[str, Any]) -> MDP | Continuous:
        check_settings(settings, keyword_defaults(self.function or from_grid))
        if self.function is None:
            return override_grid(parse_grid(str(self.toml)), settings)
        return self.function(**settings)


def grid_settings(stated: Mapping[str, Any]) -> dict[str, Any]:
    """A grid's own settings, by dotted key: those that its file states, over the defaults."""
    settings = dotted({**keyword_defaults(from_grid), **stated})
    return {key: value for key, value in settings.items() if key not in ("map", *QUESTION)}


DECLARED: list[World] = []


def world(description: str) -> Callable[[Builder], Builder]:
    """Put a function in the catalog, with hyphens in its name and its keywords as settings."""

    def declare(function: Builder) -> Builder:
        DECLARED.append(World(function.__name__.replace("_", "-"), description, function))
        return function

    return declare

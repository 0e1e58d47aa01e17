"""What the page may ask. A request can name a world or a learner, but never a file or code."""

from typing import Annotated, Any

from msgspec import Meta, Struct

from bellmark.core.errors import BellmarkError, check_choice
from bellmark.learning.learner import Learner
from bellmark.learning.registry import LEARNERS

MOST_BYTES = 500_000  # of a request

Word = Annotated[str, Meta(max_length=300)]
Settings = Annotated[dict[Word, Word], Meta(max_length=30)]  # as typed; empty text is the default


class Grid(Struct, forbid_unknown_fields=True):
    map: list[str]
    cells: Annotated[dict[str, Any], Meta(max_length=60)]


class Choice(Struct):
    """A learner, by its name in the registry."""

    name: Word
    settings: Settings = {}

    def build(self, **fixed: Any) -> Learner:
        kind = LEARNERS[check_choice("learner", self.name, LEARNERS)]
        stated = typed(self.settings)
        for key, text in stated.items():
            check_choice(f"setting of {self.name}", key, learner_settings(kind))
            if ".py" in text.lower():
                raise BellmarkError(f"{key} names code, which the lab never loads. Use `run`.")
        return kind.from_settings(stated | fixed)


class Question(Struct):
    """The state of the page. Each answer reads the parts that concern it."""

    world: Word
    settings: Settings = {}
    grid: Grid | None = None  # as painted, in place of the world's own
    learners: Annotated[list[Choice], Meta(min_length=1, max_length=2)] = []
    episodes: Word = "500"
    seed: Word = "0"
    seeds: Word = "200"
    moves: list[int] | None = None  # the user's own, in place of exploration
    method: Word = "value-iteration"


def learner_settings(kind: type[Learner]) -> dict[str, Any]:
    """Its settings with their defaults, but for the one that reads a file."""
    return {key: value for key, value in kind.options().items() if key != "transitions"}


def typed(settings: dict[str, str]) -> dict[str, str]:
    return {key: text.strip() for key, text in settings.items() if text.strip()}

"""From lists of settings to the problems that an experiment covers."""

import itertools
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from bellmark.core.errors import BellmarkError
from bellmark.core.typed import from_typed
from bellmark.experiments.commands import STATE_SETTINGS
from bellmark.experiments.limits import MOST_PROBLEMS, check_memory, model_bytes
from bellmark.model.black_box import BlackBox
from bellmark.model.mdp import MDP
from bellmark.worlds.catalog import WORLDS
from bellmark.worlds.load import load
from bellmark.worlds.settings import QUESTION, dotted

WHOLE = (*STATE_SETTINGS, "decimal")  # never swept: their commas and lists are their own


def sweep_problems(problems: object, /, **settings: Any) -> list[MDP | BlackBox]:
    """A problem for every combination: `sweep_problems("jackpot", gamma=[0.5, 0.95])` gives two.

    `problems` is anything that `load` takes, or a list of such. A setting that is a list is swept,
    so one that takes a list is given as a list of lists. `goal`, `start` and `terminal` never are.
    """
    sources = problems if isinstance(problems, list | tuple) else [problems]
    choices = {
        key: [*value[: MOST_PROBLEMS + 1]] if _is_swept(key, value) else [value]
        for key, value in dotted(settings).items()
    }
    count = len(sources) * math.prod(map(len, choices.values()))
    if not 0 < count <= MOST_PROBLEMS:
        size = f"over {MOST_PROBLEMS:,}" if count else "no"
        raise BellmarkError(f"This sweep has {size} problems. Give from 1 to {MOST_PROBLEMS:,}.")
    loaded, held = list[MDP | BlackBox](), 0
    for source, *values in itertools.product(sources, *choices.values()):
        loaded.append(load(source, **dict(zip(choices, values, strict=True))))
        held += model_bytes(loaded[-1])
        check_memory(held * count / len(loaded), f"{count:,} such problems", "of them")
    return loaded


def _is_swept(key: str, value: object) -> bool:
    is_vector = isinstance(value, np.ndarray) and value.ndim == 1 and key != "potential"
    return (is_vector or isinstance(value, list | tuple | range)) and not _is_whole(key)


def _is_whole(key: str) -> bool:
    return key in WHOLE or key.startswith("columns.")


def typed_choices(problems: Sequence[str], texts: Mapping[str, str]) -> dict[str, Any]:
    """Settings as they are typed, where commas make a sweep, for `sweep_problems`."""
    return {key: _choices(problems[0], key, text) for key, text in texts.items()}


def _choices(problem: str, key: str, text: str) -> Any:
    whole = from_typed(text)
    if _is_whole(key):
        return whole
    if whole != text or "," not in text or "\n" in text:
        return [whole]
    if problem in WORLDS and key not in QUESTION:
        with suppress(BellmarkError):  # some settings of worlds are lists, written with commas
            load(problem, **{key: text})
            return [text]
    return [from_typed(part.strip()) for part in text.split(",")]

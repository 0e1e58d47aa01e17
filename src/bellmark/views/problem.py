"""The lines that say which problem a report is about."""

import math
from typing import TYPE_CHECKING

import numpy as np
from rich.text import Text

from bellmark.core.arrays import Mask
from bellmark.model.black_box import BlackBox
from bellmark.model.mdp import MDP
from bellmark.planning.solution import Valuation
from bellmark.views.characters import printable
from bellmark.views.text import counted, heading, number, settings_text

if TYPE_CHECKING:
    from bellmark.experiments.subject import Subject

MOST_DIGITS = 7


def problem_line(problem: "MDP | BlackBox | Subject", *relevant: str) -> Text:
    """The name, size and settings. `relevant` names which of gamma and max_steps to show."""
    size = f"{counted(problem.n_states, 'state')}, {counted(problem.n_actions, 'action')}"
    size = getattr(problem, "size", None) or size
    question = {name: getattr(problem, name) for name in (*relevant, "horizon")}
    shown = settings_text(question | dict(problem.settings), problem.defaults)
    return Text.assemble(heading(problem.name), printable(f": {size}, {shown}".rstrip(", ")))


def start_phrase(mdp: MDP) -> str:
    """`from the start (0,0)`, or what the start's value is a mean of."""
    starts = np.flatnonzero(mdp.start)
    if len(starts) == 1:
        return f"from the start ({mdp.states.text(starts[0])})"
    if "start" in mdp.defaults:
        return f"(mean over all {len(starts):,} non-terminal states)"
    return f"(mean over {len(starts):,} start states)"


def start_value_text(valuation: Valuation) -> str:
    """The start's value, to no more than the digits that its bound supports."""
    value, bound = valuation.start_value, valuation.error_bound
    if not (0 < bound < math.inf and math.isfinite(value)):
        return number(value, MOST_DIGITS)
    if abs(value) <= bound:
        return "0"
    return number(value, min(math.ceil(math.log10(abs(value) / bound)), MOST_DIGITS))


def action_names(mdp: "MDP | Subject", chosen: Mask, most: int = 6) -> str:
    """`up | left`, from an (A,) mask."""
    actions = np.flatnonzero(chosen)
    rest = f" and {len(actions) - most:,} more" if len(actions) > most else ""
    return " | ".join(map(mdp.actions.text, actions[:most])) + rest

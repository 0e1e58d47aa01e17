"""What Gymnasium's toy-text environments do not say of themselves: names, goals and maps."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.toy_text import BlackjackEnv, CliffWalkingEnv, FrozenLakeEnv, TaxiEnv

from bellmark.core.arrays import Mask
from bellmark.model.mdp import GridLayout

ACTION_NAMES = {
    FrozenLakeEnv: ("left", "down", "right", "up"),
    CliffWalkingEnv: ("up", "right", "down", "left"),
    TaxiEnv: ("south", "north", "east", "west", "pickup", "dropoff"),
    BlackjackEnv: ("stick", "hit"),
}


def is_stock(base: Any) -> bool:
    """Whether this is Gymnasium's own code, which draws its steps from its table."""
    return type(base) in ACTION_NAMES and "step" not in vars(base)


def action_names(env: Any) -> tuple[str, ...]:
    while isinstance(env, gymnasium.Wrapper) and not isinstance(env, gymnasium.ActionWrapper):
        env = env.env
    return next((names for kind, names in ACTION_NAMES.items() if isinstance(env, kind)), ())


def field_names(base: Any) -> tuple[str, ...]:
    return ("player", "dealer", "usable_ace") if isinstance(base, BlackjackEnv) else ()


def goals(base: Any) -> Mask | None:
    if isinstance(base, TaxiEnv):
        delivered = [base.encode(*place, stop, stop) for stop, place in enumerate(base.locs)]
        return np.isin(np.arange(len(base.P)), delivered)
    drawing = layout(base)
    if drawing is None or "G" not in (cells := "".join(drawing.rows)):
        return None
    return np.array(list(cells)) == "G"


def layout(base: Any) -> GridLayout | None:
    if isinstance(base, FrozenLakeEnv):
        rows = tuple("".join(row).replace("F", ".") for row in np.array(base.desc, str))
        return _layout(rows, "←↓→↑")
    if isinstance(base, CliffWalkingEnv):
        height, width = base.shape
        return _layout((*["." * width] * (height - 1), f"S{'C' * (width - 2)}G"), "↑→↓←", "CG")
    return None


def _layout(rows: tuple[str, ...], arrows: str, impassable: str = "") -> GridLayout:
    state_at = np.arange(len(rows) * len(rows[0]), dtype=np.int32).reshape(len(rows), -1)
    return GridLayout(rows, state_at, arrows, impassable)

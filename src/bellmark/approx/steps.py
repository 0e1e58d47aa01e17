"""A step of experience as one row of numbers, so that storing or fetching it is one operation."""

from typing import Any, NamedTuple

from bellmark.approx.view import View


class Steps(NamedTuple):
    """The first three have a last axis of their own."""

    observation: Any
    arrival: Any  # the observation that followed: at an episode's end, the last and not a new first
    action: Any
    reward: Any
    terminated: Any
    ended: Any  # terminated, or cut off
    success: Any

    def rows(self, arrays: Any) -> Any:
        """`arrays` is NumPy, or JAX's counterpart."""
        columns = [*self[:3], *(column[..., None] for column in self[3:])]
        return arrays.concatenate(columns, axis=-1, dtype=arrays.float32)

    @classmethod
    def of(cls, rows: Any, view: View) -> "Steps":
        size = view.observation_size
        wide = rows[..., :size], rows[..., size : 2 * size], rows[..., 2 * size : -4]
        return cls(*wide, rows[..., -4], rows[..., -3], rows[..., -2], rows[..., -1])


def row_size(view: View) -> int:
    return 2 * view.observation_size + view.action_size + 4

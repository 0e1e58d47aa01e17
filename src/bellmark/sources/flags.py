"""Checking a setting that is true or false."""

import numpy as np

from bellmark.core.errors import BellmarkError


def check_flag(name: str, value: object) -> bool:
    if isinstance(value, bool | np.bool_):
        return bool(value)
    raise BellmarkError(f"{name} must be true or false, not {value!r}.")

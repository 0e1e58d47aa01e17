"""Settings' values as they are typed on a command line."""

import json
import re
from typing import Any


def as_typed(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def from_typed(text: str) -> Any:
    """A number, true or false, or a JSON list; anything else stays text."""
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return float(text) if re.fullmatch(r"[+-]?(\.\d+|\d+\.)|\+\d+(\.\d+)?", text) else text

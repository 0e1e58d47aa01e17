"""The one kind of finding, shared by `run`, `audit` and `offline`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from bellmark.core.plain import plain


@dataclass(frozen=True, kw_only=True)
class Finding:
    code: str
    message: str  # what happened, in plain words
    evidence: Mapping[str, Any]
    remedy: str

    def to_dict(self) -> dict[str, Any]:
        return plain(vars(self))

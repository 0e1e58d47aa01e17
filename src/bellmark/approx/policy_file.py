"""The file of a trained policy: an .npz of plain arrays, one of which is a header in JSON.

Every later release must read every earlier version. So a change to these names, or to what a
function class makes of its weights, needs a new VERSION and a conversion in `read_parts`.
"""

import io
import json
import zipfile
from collections.abc import Mapping
from typing import Any

import numpy as np

from bellmark.core.errors import BellmarkError
from bellmark.learning.workers import MOST_BYTES
from bellmark.sources.files import DAMAGED_ZIP

FORMAT, VERSION = "bellmark-policy", 1
HEADER = {
    "problem": str,
    "learner": str,
    "settings": dict,
    "stochastic": bool,
    "unit": float,
    "n_outputs": int,
    "first_action": int,
    "as_given": bool,
}
NUMBERS = ("weights", "log_spread", "bounds", "table", "levels")  # all finite
ARRAYS = (*NUMBERS, "action_bounds", "allowed", "labels")
DAMAGED = "This is not a policy that Bellmark saved, or it is damaged."


def write_parts(parts: Mapping[str, Any]) -> bytes:
    """Uncompressed, so that the policies of one learner are all of one length."""
    header = {"format": FORMAT, "format_version": VERSION}
    header |= {name: kind(parts[name]) for name, kind in HEADER.items()}
    file = io.BytesIO()
    np.savez(file, header=json.dumps(header), **{name: parts[name] for name in ARRAYS})
    return file.getvalue()


def read_parts(content: bytes) -> dict[str, Any]:
    try:
        with np.lib.npyio.NpzFile(io.BytesIO(content), allow_pickle=False) as file:
            members = zipfile.ZipFile(io.BytesIO(content)).infolist()
            if sum(member.file_size for member in members) > MOST_BYTES:
                raise BellmarkError(DAMAGED)
            header = json.loads(str(file["header"]))
            _check_version(header)
            parts = {name: header[name] for name in HEADER} | {name: file[name] for name in ARRAYS}
        typed = all(isinstance(parts[name], kind) for name, kind in HEADER.items())
        if typed and all(np.isfinite(parts[name]).all() for name in (*NUMBERS, "unit")):
            return parts
    except (*DAMAGED_ZIP, OSError, MemoryError, LookupError, TypeError):
        pass
    raise BellmarkError(DAMAGED)


def _check_version(header: Any) -> None:
    if header["format"] != FORMAT:
        raise BellmarkError(DAMAGED)
    if (version := header["format_version"]) > VERSION:
        raise BellmarkError(
            f"This policy has format version {version}, and this Bellmark reads up to {VERSION}. "
            "Upgrade Bellmark to use it."
        )

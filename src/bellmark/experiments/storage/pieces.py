"""Finished seeds of a run that is not yet complete. Only the release that wrote them reads them."""

import re
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from bellmark.core.arrays import Array
from bellmark.core.progress import note
from bellmark.experiments.records import Piece, Records
from bellmark.sources.files import naming, replacing

_NAME = re.compile(r"(.+)\.(\d+)-(\d+)\.npz")


def write_piece(folder: Path, piece: Piece) -> None:
    arrays: dict[str, Any] = {
        f"{group}.{name}": array
        for group, members in vars(piece.records).items()
        for name, array in members.items()
    }
    with replacing(_file(folder, piece.job, piece.numbers)) as scratch:
        np.savez(scratch, seconds=piece.seconds, **arrays)


def stored_pieces(folder: Path) -> dict[str, list[range]]:
    """Each job's seeds, in order and with no overlap. A damaged piece is passed over."""
    named = [found for file in folder.glob("*.npz") if (found := _NAME.fullmatch(file.name))]
    stored: dict[str, list[range]] = defaultdict(list)
    for job, start, stop in sorted((each[1], int(each[2]), int(each[3])) for each in named):
        if not _is_whole(file := _file(folder, job, range(start, stop))):
            note(f"{file} is damaged, so its seeds are trained again.")
        elif not stored[job] or start >= stored[job][-1].stop:
            stored[job].append(range(start, stop))
    return stored


def read_piece(folder: Path, job: str, numbers: range) -> Piece:
    with naming(file := _file(folder, job, numbers)):
        return Piece(job, numbers, *_contents(file))


def _contents(file: Path) -> tuple[Records, float]:
    groups: dict[str, dict[str, Array]] = defaultdict(dict)
    with file.open("rb") as opened, np.load(opened) as arrays:
        for key in arrays:
            group, _, name = key.partition(".")
            groups[group][name] = arrays[key]
    seconds = float(groups.pop("seconds")[""])
    return Records(**groups), seconds


def _is_whole(file: Path) -> bool:
    """A zip file has a checksum for each member, which reading checks."""
    try:
        _contents(file)
    except Exception:  # damage to its directory can raise almost anything
        return False
    return True


def _file(folder: Path, job: str, numbers: range) -> Path:
    return folder / f"{job}.{numbers.start}-{numbers.stop}.npz"

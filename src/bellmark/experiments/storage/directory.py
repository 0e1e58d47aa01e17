"""The directory of a stored run: claiming it, keeping finished work, and completing it."""

import re
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from bellmark.core.errors import BellmarkError
from bellmark.core.progress import note
from bellmark.experiments.design import Design
from bellmark.experiments.records import Piece
from bellmark.experiments.results import RunResult
from bellmark.experiments.storage import files, pieces
from bellmark.experiments.storage.identity import difference, experiment_entry
from bellmark.experiments.storage.reading import open_run
from bellmark.experiments.storage.writing import result_entry, result_tables
from bellmark.sources.files import FilePath, local_path

PIECES, LOCK = "pieces", ".bellmark.lock"
_SCRATCH = re.compile(r"\.[0-9a-f]{32}\.(json|parquet)")  # left by a kill in mid-write
_UNSEEN = (LOCK, ".DS_Store", "Thumbs.db", "desktop.ini", ".gitkeep")  # in an "empty" directory


@contextmanager
def claimed(
    out: FilePath, designs: Sequence[Design], versions: Mapping[str, str]
) -> Iterator["Directory"]:
    """A new or empty directory, or one that holds this very experiment. Others are refused.

    An unfinished run is locked to one process. A finished one is only read, and needs no lock.
    """
    path = local_path(out)
    manifest = {"format": files.FORMAT, "format_version": files.VERSION, "versions": dict(versions)}
    manifest |= {"experiment": experiment_entry(designs), "sha256": {}, "result": None}
    with ExitStack() as stack:
        try:
            path.mkdir(parents=True, exist_ok=True)
            stored = _stored(path, manifest)
            if not (stored and stored["result"]):
                stack.enter_context(_locked(path))
                stored = _stored(path, manifest)  # whoever had the lock may have changed it
            if stored is None:
                files.write_manifest(path, manifest)
            directory = Directory(path, stored or manifest)
        except OSError as error:
            cause = "that is a file" if isinstance(error, FileExistsError) else error.strerror
            raise BellmarkError(f"Cannot store a run in {out}: {cause}.") from None
        try:
            yield directory
        except KeyboardInterrupt:
            note(f"Stopped. What was finished is kept in {out}, and the same command resumes.")
            raise
    directory.tidy()


class Directory:
    def __init__(self, path: Path, manifest: dict[str, Any]) -> None:
        self._path, self._manifest = path, manifest
        self._stamp: object = None  # of the manifest, when it was last found to be ours
        self._pieces: dict[str, list[range]] = {}
        if manifest["result"] is None:
            (path / PIECES).mkdir(exist_ok=True)
            self._pieces = pieces.stored_pieces(path / PIECES)

    def finished_run(self, designs: Sequence[Design]) -> RunResult | None:
        """The stored result, with the live problems and arms of `designs` put back."""
        if self._manifest["result"] is None:
            if self._pieces:
                note(f"Resuming the run in {self._path}.")
            return None
        stored = open_run(self._path)
        note(f"{self._path} already holds this run, so nothing is trained again.")
        live = [(arm, design.subject) for design in designs for arm in design.arms]
        with files.reading(self._path):
            arms = [
                replace(kept, arm=arm, subject=subject)
                for kept, (arm, subject) in zip(stored.arms, live, strict=True)
            ]
        return replace(stored, subjects=tuple(each.subject for each in designs), arms=tuple(arms))

    def stored_seeds(self, job: str) -> list[range]:
        return self._pieces.get(job, [])

    def read_piece(self, job: str, numbers: range) -> Piece:
        return pieces.read_piece(self._path / PIECES, job, numbers)

    def save_piece(self, piece: Piece) -> None:
        with self._writing():
            pieces.write_piece(self._path / PIECES, piece)

    def finish(self, result: RunResult) -> None:
        """The manifest comes last, and the pieces stay until it is there."""
        with self._writing():
            sums = {
                name: files.write_table(self._path / name, table)
                for name, table in result_tables(result)
            }
            self._write_result(result, sums)
        note(f"Stored the run in {self._path}.")

    def add_advice(self, result: RunResult) -> None:
        """The run itself is safe, so a failure here does not keep the advice from the user."""
        try:
            self._check_still_ours()
            self._write_result(result, self._manifest["sha256"])
        except BellmarkError as error:
            note(f"{error} The advice is not stored.")

    def tidy(self) -> None:
        """Remove what only an unfinished run needs, as far as the directory allows."""
        shutil.rmtree(self._path / PIECES, ignore_errors=True)
        with suppress(OSError):
            for file in self._path.iterdir():
                if file.name == LOCK or _SCRATCH.fullmatch(file.name):
                    file.unlink()

    def _write_result(self, result: RunResult, sums: dict[str, str]) -> None:
        entry = result_entry(result)
        sums = sums | {"result": files.entry_checksum(entry)}
        self._manifest |= {"sha256": sums, "result": entry}
        files.write_manifest(self._path, self._manifest)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        self._check_still_ours()
        try:
            yield
        except BellmarkError as error:
            raise BellmarkError(
                f"{error} What was stored before is kept. Mend that, or move {self._path} to "
                "another disk, and the same command resumes."
            ) from None

    def _check_still_ours(self) -> None:
        """No lock keeps a directory from being deleted, and another run from being begun there."""
        try:
            stamp = (self._path / files.MANIFEST).stat().st_mtime_ns
        except OSError:
            raise BellmarkError(f"The run in {self._path} was moved or deleted.") from None
        if stamp != self._stamp and difference(files.read_manifest(self._path), self._manifest):
            raise BellmarkError(f"Another run has taken over {self._path}.")
        self._stamp = stamp


def _stored(path: Path, wanted: Mapping[str, Any]) -> dict[str, Any] | None:
    """The manifest of the same run, or None for an empty directory."""
    names = [file.name for file in path.iterdir()]
    if not (held := [name for name in names if not (name in _UNSEEN or _SCRATCH.fullmatch(name))]):
        return None
    if files.MANIFEST not in held:
        raise BellmarkError(
            f"{path} holds other files, such as {min(held)}, and is left as it is. Give a new or "
            "empty directory."
        )
    manifest = files.read_manifest(path)
    with files.reading(path):
        if cause := difference(manifest, wanted):
            raise BellmarkError(
                f"{path} holds another run, and is left as it is: {cause}. Give a new directory, "
                "or repeat the command that made it."
            )
    return manifest


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    """The system drops the lock with its process, so a kill leaves none behind."""
    lock = FileLock(path / LOCK)
    try:
        held = lock.acquire(timeout=0)
    except Timeout:
        note(f"Another process is at work in {path}. Waiting for it to end.")
        held = lock.acquire()
    with held:
        yield

"""The directory of a stored run: claiming it, keeping finished work, and completing it."""

import json
import re
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from bellmark.core.errors import BellmarkError
from bellmark.core.plain import plain
from bellmark.core.progress import note
from bellmark.experiments.design import Design
from bellmark.experiments.fingerprints import learner_fingerprint
from bellmark.experiments.records import Records
from bellmark.experiments.results import RunResult
from bellmark.experiments.setup import Setup
from bellmark.experiments.storage.files import (
    FORMAT,
    MANIFEST,
    VERSION,
    durably,
    read_manifest,
    reading,
)
from bellmark.experiments.storage.pieces import read_piece, write_piece
from bellmark.experiments.storage.reading import open_run
from bellmark.experiments.storage.writing import result_entry, result_tables
from bellmark.sources.files import FilePath, local_path

PIECES = "pieces"
_PIECE = re.compile(r"(.+)\.(\d+)-(\d+)\.parquet")
_SCRATCH = re.compile(r"\.[0-9a-f]{32}\.(json|parquet)")  # left by a kill in mid-write


class Directory:
    def __init__(self, path: Path, manifest: dict[str, Any]) -> None:
        self.path, self._manifest = path, manifest
        self._stamp: object = None  # of the manifest, when it was last found to be ours
        self._pieces: dict[str, dict[range, Path]] = {}
        for file in (path / PIECES).glob("*.parquet"):
            if named := _PIECE.fullmatch(file.name):
                self._pieces.setdefault(named[1], {})[range(int(named[2]), int(named[3]))] = file

    @classmethod
    def claim(
        cls, out: FilePath, designs: Sequence[Design], versions: Mapping[str, str]
    ) -> "Directory":
        """A new or empty directory, or one that holds this very experiment. Others are refused."""
        path, experiment = local_path(out), _experiment(designs)
        try:
            path.mkdir(parents=True, exist_ok=True)
            held = [file.name for file in path.iterdir() if not _SCRATCH.fullmatch(file.name)]
        except OSError as error:
            raise BellmarkError(f"Cannot store a run in {out}: {error.strerror}.") from None
        if not held:
            header = {"format": FORMAT, "format_version": VERSION, "versions": dict(versions)}
            directory = cls(path, header | {"experiment": experiment, "result": None})
            directory.write_manifest(None)
            return directory
        if MANIFEST not in held:
            raise BellmarkError(
                f"{out} holds other files, such as {min(held)}, and is left as it is. Give a new "
                "or empty directory."
            )
        manifest = read_manifest(path)
        with reading(path):
            _check_same(out, manifest, experiment, versions)
        return cls(path, manifest)

    def finished_run(self, designs: Sequence[Design]) -> RunResult | None:
        """The stored result, with the live problems and arms of `designs` put back."""
        if self._manifest["result"] is None:
            if self._pieces:
                note(f"Resuming the run in {self.path}.")
            return None
        note(f"{self.path} already holds this run, so nothing is trained again.")
        stored = open_run(self.path)
        self._tidy()
        live = [(arm, design.subject) for design in designs for arm in design.arms]
        arms = [
            replace(kept, arm=arm, subject=subject)
            for kept, (arm, subject) in zip(stored.arms, live, strict=True)
        ]
        return replace(stored, subjects=tuple(each.subject for each in designs), arms=tuple(arms))

    def pieces(self, job: str) -> dict[range, Callable[[], tuple[Records, float]]]:
        """A reader for each stored range of a job's seeds, in order and with no overlap."""
        found: dict[range, Callable[[], tuple[Records, float]]] = {}
        stop = 0
        for numbers, file in sorted(self._pieces.get(job, {}).items(), key=lambda p: p[0].start):
            if numbers.start >= stop:
                found[numbers], stop = partial(read_piece, file), numbers.stop
        return found

    def save_piece(self, job: str, numbers: range, records: Records, seconds: float) -> None:
        self._check_still_ours()
        name = f"{job}.{numbers.start}-{numbers.stop}.parquet"
        write_piece(self.path / PIECES / name, records, seconds)

    def finish(self, result: RunResult) -> None:
        """The manifest comes last, and the pieces go only once it is there."""
        self._check_still_ours()
        for name, table in result_tables(result):
            with durably(self.path / name) as file:
                table.write_parquet(file)
        self.write_manifest(result)
        self._tidy()
        note(f"Stored the run in {self.path}.")

    def write_manifest(self, result: RunResult | None) -> None:
        manifest = self._manifest | {"result": result and result_entry(result)}
        with durably(self.path / MANIFEST) as file:
            file.write(json.dumps(manifest, indent=1, allow_nan=False).encode())

    def _check_still_ours(self) -> None:
        """Another run may have been begun here since, if the directory was emptied meanwhile."""
        stamp = _stamp(self.path / MANIFEST)
        if (
            stamp != self._stamp
            and read_manifest(self.path)["experiment"] != self._manifest["experiment"]
        ):
            raise BellmarkError(f"Another run has taken over {self.path}, so this one stops.")
        self._stamp = stamp

    def _tidy(self) -> None:
        shutil.rmtree(self.path / PIECES, ignore_errors=True)
        for file in self.path.iterdir():
            if _SCRATCH.fullmatch(file.name):
                file.unlink(missing_ok=True)


def _stamp(file: Path) -> object:
    return file.is_file() and file.stat().st_mtime_ns


def _experiment(designs: Sequence[Design]) -> dict[str, Any]:
    """All that decides the results. A black box shows a change in what its random policy earns."""
    problems = [
        {
            "name": subject.name,
            "settings": subject.settings,
            "fingerprint": subject.fingerprint,
            "baseline": subject.baseline and f"{subject.baseline['return']:.7g}",
            "random_return": None if subject.optimum else subject.random["return"],
        }
        for subject in (design.subject for design in designs)
    ]
    arms = [
        {key: value for key, value in Setup.of(arm.plan).to_dict().items() if key != "defaults"}
        | {"checkpoints": len(arm.checkpoints), "until_optimal": bool(arm.stop_checks)}
        | {"code": learner_fingerprint(arm.plan)}
        for design in designs
        for arm in design.arms
    ]
    seeds = {"seeds": designs[0].seeds, "seed": designs[0].seed}
    return plain(seeds | {"problems": problems, "arms": arms})


def _check_same(
    out: FilePath, manifest: Mapping[str, Any], experiment: Any, versions: Mapping[str, str]
) -> None:
    there = manifest["experiment"]
    differences = list(_differences(there, experiment, ""))
    if not any(_differences(_unnamed(there), _unnamed(experiment), "")):
        differences = []
    if manifest["result"] is None:  # another release may draw other numbers
        differences += [
            f"it was begun with {name} {manifest['versions'].get(name)}, not {versions.get(name)}"
            for name in ("bellmark", "gymnasium")
            if manifest["versions"].get(name) != versions.get(name)
        ]
    if differences:
        raise BellmarkError(
            f"{out} holds another run, and is left as it is: {differences[0]}. Give a new "
            "directory, or repeat the command that made it."
        )


def _unnamed(experiment: Mapping[str, Any]) -> dict[str, Any]:
    """A problem is known by its fingerprint, by whatever path or settings it was reached."""
    problems = [each | {"name": None, "settings": None} for each in experiment["problems"]]
    return {**experiment, "problems": problems}


def _differences(there: Any, here: Any, where: str) -> Iterator[str]:
    if isinstance(there, dict) and isinstance(here, dict):
        for key in here | there:
            yield from _differences(there.get(key), here.get(key), f"{where}.{key}".lstrip("."))
    elif isinstance(there, list) and isinstance(here, list):
        if len(there) != len(here):
            yield f"the number of {where} is {len(there):,} there and {len(here):,} here"
        for at, pair in enumerate(zip(there, here, strict=False)):
            yield from _differences(*pair, f"{where}[{at}]")
    elif there != here and where.endswith((".fingerprint", ".random_return", ".code")):
        yield f"the {'code or data of a learner' if 'arms' in where else 'problem'} has changed"
    elif there != here:
        yield f"{where} is {there} there and {here} here"

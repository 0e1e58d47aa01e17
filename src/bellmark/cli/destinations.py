"""Options that name a file to write. Each is checked as it is parsed, before any work is done."""

import contextlib
import os
import re
from itertools import pairwise
from pathlib import Path

from typer import Context, Option
from typer.models import OptionInfo

from bellmark.core.errors import BellmarkError
from bellmark.sources.files import TABLE_SUFFIXES, check_suffix, local_path, replacing

PROBLEM_SUFFIXES = (*TABLE_SUFFIXES, ".npz")


class _Probed(Exception):
    """Abandons a trial write."""


def output_file(purpose: str, suffixes: tuple[str, ...] = TABLE_SUFFIXES) -> OptionInfo:
    """The option, for `Annotated[Path | None, ...]`. Its help is `purpose` and the suffixes."""

    def checked(context: Context, path: Path | None) -> Path | None:
        if path is not None:
            check_suffix(path, suffixes)
            if not _in_a_coming_store(path, context):
                _check_writable(path)
            _check_named_once(path, context.obj)
        return path

    return Option(metavar="FILE", help=f"{purpose} As {', '.join(suffixes)}.", callback=checked)


def parts_of(word: str) -> set[str]:
    """What a word of the command line may name, as in `--out=a.csv` or `key=a.csv,b.csv`."""
    tails = [word[match.end() :] for match in re.finditer("^|=", word)][:3]
    return {*tails, *re.split("[=,]", word)}


def _in_a_coming_store(path: Path, context: Context) -> bool:
    """`run --out DIR` makes its folder, so `--html DIR/report.html` has a place by the end."""
    words = [side for word in context.obj for side in word.split("=", 1)]
    stores = [name for option, name in pairwise(words) if option == "--out"]
    is_missing = not os.path.lexists(local_path(path).parent)
    return context.info_name == "run" and is_missing and any(_same(path.parent, n) for n in stores)


def _check_writable(path: Path) -> None:
    if not os.path.isdir(local_path(path).parent):  # noqa: PTH112  (Path's method may raise)
        raise BellmarkError(f"Cannot write {path}: there is no folder {path.parent}.")
    with contextlib.suppress(_Probed), replacing(path):
        target = local_path(path).resolve()
        existed = target.exists()
        if existed and not target.is_file():
            raise BellmarkError(f"Cannot write {path}: a folder or a device has that name.")
        try:
            # Fails on a name that the system forbids, and on a file that is read-only or in use.
            target.open("ab").close()
        finally:
            if not existed:
                target.unlink(missing_ok=True)
        raise _Probed


def _check_named_once(path: Path, words: list[str]) -> None:
    """Any other word that names the same file is an input, or a second output."""
    naming = [word for word in words if any(_same(path, part) for part in parts_of(word))]
    if len(naming) > 1:
        raise BellmarkError(
            f"The command names {path} twice, and would write over it. Choose another name."
        )


def _same(path: Path, name: str) -> bool:
    try:
        first, second = (os.path.realpath(local_path(each)) for each in (path, name))
        return os.path.normcase(first) == os.path.normcase(second) or Path(first).samefile(second)
    except (OSError, ValueError, BellmarkError):
        return False

"""`--plot` and `--html`, for every command that has a result."""

import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Context, Option

from bellmark.core.errors import BellmarkError
from bellmark.core.progress import note
from bellmark.core.viewable import PAGE_SUFFIXES, PLOT_SUFFIXES


def saver(
    context: Context,
    plot: Annotated[
        Path | None, Option(metavar="FILE", help="Draw the result: .png, .svg or .pdf.")
    ] = None,
    figures: Annotated[
        list[str] | None,
        Option("--figure", metavar="NAME", help="Only this figure in --plot; repeatable."),
    ] = None,
    html: Annotated[
        Path | None, Option(metavar="FILE", help="Write the result as one self-contained page.")
    ] = None,
) -> Callable[[Any], None]:
    """Check the names before any work is done, and return what writes a result to them."""
    if figures and plot is None:
        raise BellmarkError("--figure chooses what --plot draws. Add --plot FILE.png.")
    _check(plot, PLOT_SUFFIXES)
    _check(html, PAGE_SUFFIXES)

    def save(result: Any) -> None:
        if html is not None:
            result.save_html(html, command=shlex.join(["bellmark", *context.obj]))
            note(f"Wrote {html}.")
        if plot is not None:
            result.save_plot(plot, *figures or ())
            note(f"Wrote {plot}.")

    return save


def policy_saver(
    save_policy: Annotated[
        Path | None,
        Option(metavar="FILE", help="With features: save the best arm's median seed, as .npz."),
    ] = None,
) -> Callable[[Any], None] | None:
    _check(save_policy, (".npz",))

    def save(result: Any) -> None:
        result.trained_policy().save(save_policy)
        note(f"Wrote {save_policy}.")

    return None if save_policy is None else save


def _check(path: Path | None, suffixes: tuple[str, ...]) -> None:
    if path is not None:
        from bellmark.sources.files import check_suffix, local_path

        check_suffix(path, suffixes)
        if not local_path(path).parent.is_dir():
            raise BellmarkError(f"Cannot write {path}: there is no folder {path.parent}.")

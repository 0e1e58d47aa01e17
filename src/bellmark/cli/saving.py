"""`--plot`, `--figure` and `--html`, for every command that has a result, and `--save-policy`."""

import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeAlias

from typer import Context, Option

from bellmark.cli.destinations import output_file
from bellmark.cli.options import pairs
from bellmark.core.errors import BellmarkError
from bellmark.core.progress import note
from bellmark.core.viewable import PAGE_SUFFIXES, PLOT_SUFFIXES, Viewable

if TYPE_CHECKING:
    from bellmark.experiments.results import RunResult

SavePolicy: TypeAlias = Callable[["RunResult"], None] | None


@dataclass(frozen=True)
class Save:
    """Called with a result, it writes the page and the figures that were asked for."""

    context: Context
    plot: Path | None
    figures: Sequence[str]
    html: Path | None

    def check(self, *problems: object, learners: int = 1) -> None:
        """Refuse, before the work, a figure that the result on these problems cannot have."""
        if not self.figures:
            return
        from bellmark.model.mdp import MDP
        from bellmark.views.figures import names

        command, given = self.context.info_name, self.context.params
        if command == "run":
            possible: Sequence[str] = names.of_a_run(problems, learners)
        elif command == "offline":
            possible = names.OF_A_LOG
        elif command == "audit":
            possible = names.of_an_audit(pairs("--scan", given["scan"]), varied=bool(given["vary"]))
        elif given.get("learner"):
            possible = names.OF_A_PREDICTION
        elif isinstance(problems[0], MDP):
            possible = names.of_a_valuation(problems[0], evaluated=command == "evaluate")
        else:
            return  # the command itself says that there is nothing to solve
        names.check_wishes(self.figures, possible, *problems[:1])

    def __call__(self, result: Viewable) -> None:
        step = self.context.params.get("step", 0)
        if self.html is not None:
            command = shlex.join(["bellmark", *self.context.obj])
            result.save_html(self.html, command=command, step=step)
            note(f"Wrote {self.html}.")
        if self.plot is not None:
            result.save_plot(self.plot, *self.figures, step=step)
            note(f"Wrote {self.plot}.")


def saver(
    context: Context,
    plot: Annotated[Path | None, output_file("Draw the result.", PLOT_SUFFIXES)] = None,
    figures: Annotated[
        list[str] | None,
        Option("--figure", metavar="NAME", help="Only this figure in --plot; repeatable."),
    ] = None,
    html: Annotated[
        Path | None, output_file("Write the result as one self-contained page.", PAGE_SUFFIXES)
    ] = None,
) -> Save:
    if figures and plot is None:
        raise BellmarkError("--figure chooses what --plot draws. Add --plot FILE.png.")
    return Save(context, plot, figures or (), html)


def policy_saver(
    save_policy: Annotated[
        Path | None, output_file("With features: save the best arm's median seed.", (".npz",))
    ] = None,
) -> SavePolicy:
    if save_policy is None:
        return None

    def save(result: "RunResult") -> None:
        result.trained_policy().save(save_policy)
        note(f"Wrote {save_policy}.")

    return save

"""What lets a result draw itself, write its page, and show itself in a notebook."""

from os import PathLike
from typing import TYPE_CHECKING, ClassVar

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PLOT_SUFFIXES, PAGE_SUFFIXES = (".png", ".svg", ".pdf"), (".html", ".htm")


class Viewable:
    """A result whose figures and page are described in the module `bellmark.views.pages.<view>`.

    Under a horizon, `step` chooses the step whose values and policy are shown, from 0.
    """

    view: ClassVar[str]

    def figures(self) -> dict[str, str]:
        """The names that `plot` takes, each with what it shows."""
        from bellmark.views.pages.plots import charts_of

        return {name: chart.caption for name, chart in charts_of(self).items()}

    def plot(
        self, name: str | None = None, /, *fields: str, ax: "Axes | None" = None, **held: object
    ) -> "Axes":
        """Draw one of `figures()`, by default the first, and return its Matplotlib axes.

        `fields` are the two to draw over, and `held` gives the values of others, or the `step`.
        """
        from bellmark.views.pages.plots import plot

        return plot(self, name, fields, held, ax)

    def save_plot(self, path: str | PathLike[str], *names: str, step: int = 0) -> None:
        """Write the named figures, or else the usual ones, as one .png, .svg or .pdf.

        A name may go on to fields, and to values at which to hold others: `policy:a,b,c=3`.
        """
        from bellmark.views.pages.plots import save_plot

        save_plot(self, path, names, step)

    def save_html(
        self, path: str | PathLike[str], *, command: str | None = None, step: int = 0
    ) -> None:
        """Write one self-contained page. `command` is shown as the way to reproduce it."""
        from bellmark.views.pages.document import save_html

        save_html(self, path, command, step)

    def _repr_html_(self) -> str:
        from bellmark.views.pages.document import notebook_html

        return notebook_html(self)

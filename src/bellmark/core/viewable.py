"""What lets a result draw itself, write its page, and show itself in a notebook."""

from os import PathLike
from typing import Any, ClassVar

PLOT_SUFFIXES, PAGE_SUFFIXES = (".png", ".svg", ".pdf"), (".html", ".htm")


class Viewable:
    """A result whose figures and page are described in the module `bellmark.views.pages.<view>`."""

    view: ClassVar[str]

    def figures(self) -> dict[str, str]:
        """The names that `plot` takes, each with what it shows."""
        from bellmark.views.pages.page import charts_of

        return {name: chart.caption for name, chart in charts_of(self).items()}

    def plot(self, name: str | None = None, /, *fields: str, ax: Any = None, **options: Any) -> Any:
        """Draw one of `figures()`, by default the first, and return its Matplotlib axes."""
        from bellmark.views.pages.page import plot

        return plot(self, name, fields, options, ax)

    def save_plot(self, path: str | PathLike[str], *names: str) -> None:
        """Write the named figures, or else the usual ones, as one .png, .svg or .pdf."""
        from bellmark.views.pages.page import save_plot

        save_plot(self, path, names)

    def save_html(self, path: str | PathLike[str], *, command: str | None = None) -> None:
        """Write one self-contained page. `command` is shown as the way to reproduce it."""
        from bellmark.views.pages.page import save_html

        save_html(self, path, command)

    def _repr_html_(self) -> str:
        from bellmark.views.pages.page import notebook_html

        return notebook_html(self)

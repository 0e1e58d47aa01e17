"""Notes and progress bars. Both go to standard error, so standard output holds only results."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

QUIET_SECONDS = 0.7  # work that ends sooner shows no bar, and never imports Rich


def note(message: str) -> None:
    """Tell the user something. `logging.getLogger("bellmark").setLevel("ERROR")` silences it."""
    logging.getLogger("bellmark").warning(message)


@contextmanager
def progress(description: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Yield a function to call with the amount done so far. A terminal shows it as a bar."""
    began = time.monotonic()
    show: Callable[[float], None] | None = None
    with ExitStack() as stack:

        def report(done: float) -> None:
            nonlocal show
            if show is None and time.monotonic() - began > QUIET_SECONDS:
                show = stack.enter_context(_bar(description, total))
            if show is not None:
                show(done)

        try:
            yield report
        except SystemError as error:
            if _began_as_ctrl_c(error):
                raise KeyboardInterrupt from None
            raise


def _began_as_ctrl_c(error: BaseException | None) -> bool:
    """Numba reports a Ctrl-C that lands as a kernel returns as the cause of a SystemError."""
    while isinstance(error, SystemError):
        error = error.__cause__
    return isinstance(error, KeyboardInterrupt)


@contextmanager
def _bar(description: str, total: float | None) -> Iterator[Callable[[float], None]]:
    if not (sys.stderr and sys.stderr.isatty()) and "ipykernel" not in sys.modules:
        yield lambda done: None  # spares importing Rich
        return
    from rich import progress as bars
    from rich.console import Console

    console = Console(stderr=True)
    amount = (
        [bars.TaskProgressColumn(), bars.TimeRemainingColumn()]
        if total
        else [bars.TextColumn("{task.completed:,.0f}"), bars.TimeElapsedColumn()]
    )
    with bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        *amount,
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not (console.is_terminal or console.is_jupyter),
    ) as bar:
        task = bar.add_task(description, total=total)
        yield lambda done: bar.update(task, completed=done)

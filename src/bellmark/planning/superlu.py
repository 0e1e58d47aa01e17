"""SciPy's sparse LU, for the equations of a Markov chain, where Ctrl-C can leave it."""

import threading
import weakref
from concurrent.futures import Future
from typing import Any

import numpy as np
from scipy.sparse.linalg import splu

from bellmark.core.arrays import Floats
from bellmark.core.threads import interruptibly


class SuperLU:
    """The factors of a diagonally dominant matrix. Raises RuntimeError if it looks singular.

    SciPy frees factors only on the thread that made them, so that thread lives as long as this.
    """

    def __init__(self, matrix: Any) -> None:
        made: Future[list[Any]] = Future()
        dropped = threading.Event()
        holder = threading.Thread(target=_hold, args=(matrix, made, dropped), daemon=True)
        weakref.finalize(self, _release, holder, made, dropped)
        holder.start()
        self._held = interruptibly(made.result)

    def solve(self, right: Floats, transposed: bool = False) -> Floats:
        return self._held[0].solve(right, "T" if transposed else "N")


def _hold(matrix: Any, made: Future[list[Any]], dropped: threading.Event) -> None:
    try:
        made.set_result(held := [_factored(matrix.tocsc())])
    except Exception as error:
        made.set_exception(error)
    else:
        dropped.wait()
        held.clear()


def _release(holder: threading.Thread, made: Future[list[Any]], dropped: threading.Event) -> None:
    """It waits, since SciPy reports an error if Python exits while a thread still has factors."""
    dropped.set()
    if made.done() and holder is not threading.current_thread():
        holder.join(1)


def _factored(matrix: Any) -> Any:
    """Minimum degree halves COLAMD's fill, but is slow where one state has very many links."""
    links = np.diff(matrix.indptr) + np.bincount(matrix.indices, minlength=matrix.shape[0])
    if links.max() > 10 * len(links) ** 0.5:
        return splu(matrix, "COLAMD", diag_pivot_thresh=0)
    options = {"SymmetricMode": True}
    return splu(matrix, "MMD_AT_PLUS_A", 0, relax=1, panel_size=4, options=options)

"""One-off work that the process from which cases are forked does for all. It starts no thread."""

import io

import numba
from matplotlib.figure import Figure

numba.njit(lambda: 0)()
Figure().add_subplot().figure.savefig(io.BytesIO())

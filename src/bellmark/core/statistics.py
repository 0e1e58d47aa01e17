"""95% intervals for a mean over seeds. The seed is the unit, and nothing here draws at random."""

import math
from dataclasses import asdict, dataclass
from statistics import NormalDist
from typing import Any, TypeAlias

import numpy as np

from bellmark.core.arrays import Array, Floats
from bellmark.core.plain import plain

Range: TypeAlias = tuple[float, float]

TAIL = 0.025
UNBOUNDED: Range = (-math.inf, math.inf)
_NORMAL_QUANTILE = NormalDist().inv_cdf(1 - TAIL)


@dataclass(frozen=True)
class Stat:
    """A mean with its 95% interval, and the quartiles of the seeds behind it.

    With any infinite seed, the mean is that infinity and there is no interval.
    """

    mean: float
    low: float | None
    high: float | None
    q25: float
    median: float
    q75: float
    infinite: int  # how many seeds
    approximate: bool  # the interval can miss a rare outcome that no seed happened to show

    def to_dict(self) -> dict[str, Any]:
        return plain(asdict(self))


@dataclass(frozen=True)
class Estimate:
    """A figure that is no mean over seeds, such as a difference, with its 95% interval if any."""

    mean: float
    low: float | None
    high: float | None
    approximate: bool = True

    def to_dict(self) -> dict[str, Any]:
        return plain(asdict(self))


def share(outcomes: Array) -> Stat:
    """The share of true outcomes, with the Clopper-Pearson interval."""
    from scipy.special import betaincinv

    hits = int(np.count_nonzero(outcomes))
    misses = len(outcomes) - hits
    low = float(betaincinv(hits, misses + 1, TAIL)) if hits else 0.0
    high = float(betaincinv(hits + 1, misses, 1 - TAIL)) if misses else 1.0
    return _stat(np.asarray(outcomes, float), (low, high), approximate=False)


def bounded_mean(values: Floats, bounds: Range) -> Stat:
    """The mean of values that can never leave `bounds`, with Gaffke's interval.

    It allows for a rare seed at either bound, so it keeps its coverage when few runs fail.
    """
    return _stat(values, _gaffke(values, bounds), approximate=False)


def approximate_mean(values: Floats, plausible: Range = UNBOUNDED) -> Stat:
    """The mean with Student's interval.

    Seeds that all agree show no spread and prove none absent. They get Gaffke's interval over the
    `plausible` range instead, or no interval when that is unbounded.
    """
    from scipy.special import stdtrit

    if not np.isfinite(values).all() or np.ptp(values) <= 1e-12 * abs(values).max():
        return _stat(values, _gaffke(values, plausible), approximate=True)
    count = len(values)
    size = float(abs(values).max())  # so that squares of huge values do not overflow
    half = (
        float(stdtrit(count - 1, 1 - TAIL) * (values / size).std(ddof=1)) * size / math.sqrt(count)
    )
    mean = float(values.mean())
    return _stat(values, (mean - half, mean + half), approximate=True)


def quartiles(values: Floats) -> Floats:
    """(3, ...) the quartiles along the first axis. Next to an infinity, they take a real seed's."""
    method: Any = "linear" if np.isfinite(values).all() else "nearest"
    return np.quantile(values, [0.25, 0.5, 0.75], axis=0, method=method)


def _stat(values: Floats, interval: Range | None, *, approximate: bool) -> Stat:
    with np.errstate(invalid="ignore"):  # infinities of both signs have no mean
        mean = float(np.clip(values.mean(), values.min(), values.max()))
    low, high = (min(interval[0], mean), max(interval[1], mean)) if interval else (None, None)
    q25, median, q75 = quartiles(values).tolist()
    return Stat(mean, low, high, q25, median, q75, int(np.isinf(values).sum()), approximate)


def _gaffke(values: Floats, bounds: Range) -> Range | None:
    if not (np.isfinite(values).all() and np.isfinite(bounds).all()):
        return None
    inside = np.clip(values, *bounds)  # rounding can leave a value just outside
    return _lower_limit(inside, bounds[0]), 0.0 - _lower_limit(-inside, -bounds[1])


def _lower_limit(values: Floats, worst: float) -> float:
    """The 2.5% point of the Bayesian bootstrap's mean, with `worst` added to the values.

    That point is found without sampling, from the saddlepoint approximation (Barndorff-Nielsen's
    r*) to a weighted sum of exponentials. Tilting each weight by 1 / (value + shift) gives the
    saddlepoint in closed form, which leaves a bisection over the shift.
    """
    span = float(values.max() - worst)
    if span == 0:
        return worst
    points, counts = np.unique(np.append((values - worst) / span, 0.0), return_counts=True)
    low, high = -20.0, 10.0  # of the logarithm of the shift
    nearest = {}  # on each side of the answer
    for _ in range(14):
        middle = (low + high) / 2
        limit, deviate = _saddlepoint(points, counts, math.exp(middle))
        is_below = deviate > _NORMAL_QUANTILE
        nearest[is_below] = deviate, limit
        low, high = (middle, high) if is_below else (low, middle)
    deviates, limits = zip(*sorted(nearest.values()), strict=True)
    return worst + span * float(np.interp(_NORMAL_QUANTILE, deviates, limits))


def _saddlepoint(points: Floats, counts: Array, shift: float) -> tuple[float, float]:
    """A tilted mean, and how many normal deviations into the lower tail it lies."""
    shifted = points + shift
    harmonic = counts.sum() / (counts / shifted).sum()
    limit = float(harmonic - shift)
    root = math.sqrt(max(2 * (counts * np.log(shifted / harmonic)).sum(), 1e-300))
    wald = math.sqrt((counts * ((points - limit) / shifted) ** 2).sum())
    return limit, root + math.log(wald / root) / root if root > 0.1 else root

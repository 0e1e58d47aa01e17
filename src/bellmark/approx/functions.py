"""The function classes. Each maps (..., observation) to (..., outputs) by an array of weights."""

import itertools
import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from bellmark.approx.view import View
from bellmark.core.arrays import Array

MOST_TILES = 2**17  # beyond so many, tiles share weights by a hash
MOST_AT_ONCE = 2**15


class Function:
    shape: tuple[int, ...]  # of the weights

    def __init__(self, view: View, outputs: int) -> None:
        self.view, self.outputs = view, outputs
        self.room = view.n_fields + outputs  # the numbers worked out for one observation
        self._compiled = jax.jit(self.__call__)

    def __call__(self, weights: Any, observation: Any) -> Any:
        raise NotImplementedError

    def first_weights(self, random: np.random.Generator, gain: float = 1.0) -> Array:
        """`gain` scales a network's last layer."""
        return np.zeros(self.shape, np.float32)

    def moved(self, weights: Any, observation: Any, change: Any) -> Any:
        """The weights plus `change`, (N, outputs), times the gradient of the outputs."""
        return weights + self.gradient(weights, observation, change)

    def gradient(self, weights: Any, observation: Any, change: Any) -> Any:
        return jax.vjp(lambda each: self(each, observation), weights)[1](change)[0]

    def bound_to(self, weights: Array) -> Callable[[Array], Any]:
        """For many calls from Python, which then do not hand the weights over again."""
        return partial(self._compiled, jax.device_put(weights))

    def at_all(self, weights: Array, observations: Array) -> Array:
        """The outputs for any number of observations, in bounded memory."""
        starts = range(0, len(observations), MOST_AT_ONCE)
        parts = [self._compiled(weights, observations[at : at + MOST_AT_ONCE]) for at in starts]
        return np.nan_to_num(np.concatenate(parts)).astype(float)

    def fields(self, observation: Any) -> Any:
        """Scaled to lie from about -1 to 1."""
        if self.view.is_finite:
            return jnp.asarray(self.view.table)[observation[..., 0].astype(jnp.int32)]
        low, high = self.view.bounds
        return (observation - (low + high) / 2) * (2 / np.where(high > low, high - low, 1))


class Sparse(Function):
    """The mean of a few rows of weights."""

    def rows(self, observation: Any) -> Any:
        raise NotImplementedError

    def __call__(self, weights: Any, observation: Any) -> Any:
        return weights.at[self.rows(observation)].get(mode="promise_in_bounds").mean(axis=-2)

    def moved(self, weights: Any, observation: Any, change: Any) -> Any:
        """Only those rows move, and so far that the output changes by `change`."""
        return weights.at[self.rows(observation)].add(change[:, None], mode="promise_in_bounds")


class OneHot(Sparse):
    def __init__(self, view: View, outputs: int) -> None:
        super().__init__(view, outputs)
        self.shape = len(view.table), outputs

    def rows(self, observation: Any) -> Any:
        return observation[..., :1].astype(jnp.int32)


class Tiles(Sparse):
    """Grids that are each shifted by a part of a cell. A single one is state aggregation."""

    def __init__(self, view: View, outputs: int, bins: int, tilings: int = 1) -> None:
        super().__init__(view, outputs)
        side, odd = bins + (tilings > 1), 2 * np.arange(view.n_fields) + 1
        self._bins, self.room = bins, self.room * tilings
        self._shifts = (np.outer(np.arange(tilings), odd) % tilings / tilings).astype(np.float32)
        each = min(side**view.n_fields, MOST_TILES // tilings)
        self._hashed = each < side**view.n_fields
        base = 2_654_435_761 if self._hashed else side
        self._strides = np.array([pow(base, at + self._hashed, 2**32) for at in range(len(odd))])
        self._each, self.shape = each, (each * tilings, outputs)

    def rows(self, observation: Any) -> Any:
        place = jnp.clip((self.fields(observation) + 1) / 2, 0, 1 - 1e-6) * self._bins
        cells = (place[..., None, :] + self._shifts).astype(jnp.uint32)
        tile = (cells * self._strides.astype(np.uint32)).sum(axis=-1)
        if self._hashed:
            tile = (tile ^ (tile >> 15)) % self._each
        return tile.astype(jnp.int32) + self._each * np.arange(len(self._shifts), dtype=np.int32)


class Linear(Function):
    """A weighted sum of the fields. A constant joins them unless the problem gives the features."""

    def __init__(self, view: View, outputs: int) -> None:
        super().__init__(view, outputs)
        self.shape = view.n_fields + (not view.as_given), outputs

    def __call__(self, weights: Any, observation: Any) -> Any:
        total = self.fields(observation) @ weights[: self.view.n_fields]
        return total if self.view.as_given else total + weights[-1]


class Network(Function):
    """Dense layers, with ReLU for action values and tanh for policies."""

    def __init__(self, view: View, outputs: int, width: int, layers: int, smooth: bool) -> None:
        super().__init__(view, outputs)
        sizes = [view.n_fields + view.levels.shape[1], *[width] * layers, outputs]
        self._layers, self._smooth = list(itertools.pairwise(sizes)), smooth
        self._ends = np.cumsum([size for m, n in self._layers for size in (m * n, n)])
        self.shape, self.room = (int(self._ends[-1]),), sum(sizes)

    def first_weights(self, random: np.random.Generator, gain: float = 1.0) -> Array:
        gains = [math.sqrt(2)] * (len(self._layers) - 1) + [gain]
        parts = [
            part
            for (m, n), scale in zip(self._layers, gains, strict=True)
            for part in (random.normal(0, scale / math.sqrt(m), m * n), np.zeros(n))
        ]
        return np.concatenate(parts, dtype=np.float32)

    def __call__(self, weights: Any, observation: Any) -> Any:
        signal, parts = self.fields(observation), jnp.split(weights, self._ends[:-1])
        if self.view.levels.size:
            positions, values = self.view.levels
            signal = jnp.concatenate([signal, signal[..., positions.astype(int)] == values], -1)
        for at, shape in enumerate(self._layers):
            if at:
                signal = jnp.tanh(signal) if self._smooth else jax.nn.relu(signal)
            signal = _product(signal, parts[2 * at].reshape(shape)) + parts[2 * at + 1]
        return signal


@jax.custom_vjp
def _product(signal: Any, matrix: Any) -> Any:
    return signal @ matrix


def _product_gradients(given: Any, slope: Any) -> tuple[Any, Any]:
    """XLA's product over two leading axes is slow on a CPU, so one side is really transposed."""
    signal, matrix = given
    return slope @ matrix.T, jax.lax.optimization_barrier(signal.T) @ slope


_product.defvjp(lambda *given: (_product(*given), given), _product_gradients)


def make_function(view: View, outputs: int, settings: Mapping[str, Any], smooth: bool) -> Function:
    """From a learner's settings."""
    match settings["features"]:
        case "one-hot":
            return OneHot(view, outputs)
        case "aggregation" | "tiles":
            return Tiles(view, outputs, settings["bins"], settings.get("tilings", 1))
        case "linear":
            return Linear(view, outputs)
    return Network(view, outputs, settings["width"], settings["layers"], smooth)

"""From a function's outputs to actions. All chance comes in as numbers drawn from (0, 1)."""

from typing import Any

import jax
import jax.numpy as jnp
from jax.scipy.special import ndtri

from bellmark.approx.view import View

FORBIDDEN = -1e30  # below any output, and finite so that no gradient is NaN


def allowed(view: View, observation: Any) -> Any:
    return observation[..., 1:] > 0 if view.is_finite else True


def masked(view: View, outputs: Any, observation: Any) -> Any:
    return jnp.where(allowed(view, observation), outputs, FORBIDDEN) if view.is_finite else outputs


def one_of(candidates: Any, draws: Any) -> Any:
    """An even choice among the flagged actions."""
    return _position(jnp.where(candidates, draws, -1))


def best(outputs: Any) -> Any:
    return outputs == outputs.max(axis=-1, keepdims=True)


def greedy(view: View, outputs: Any, draws: Any) -> Any:
    return outputs if view.real_actions else one_of(best(outputs), draws)


def sampled(view: View, outputs: Any, log_spread: Any, draws: Any) -> Any:
    """From a Gaussian around the outputs, or from their softmax."""
    if view.real_actions:
        return outputs + jnp.exp(log_spread) * ndtri(draws)
    return _position(outputs - jnp.log(-jnp.log(draws)))


def log_chance(view: View, outputs: Any, log_spread: Any, action: Any) -> Any:
    """Up to a constant."""
    if view.real_actions:
        return -(((action - outputs) * jnp.exp(-log_spread)) ** 2 / 2 + log_spread).sum(axis=-1)
    return taken(jax.nn.log_softmax(outputs), action)


def entropy(view: View, outputs: Any, log_spread: Any) -> Any:
    """Up to a constant."""
    if view.real_actions:
        return log_spread.sum()
    logs = jax.nn.log_softmax(outputs)
    return -(jnp.exp(logs) * logs).sum(axis=-1).mean()


def taken(outputs: Any, action: Any) -> Any:
    """The output of each discrete action."""
    return jnp.where(action == jnp.arange(outputs.shape[-1]), outputs, 0).sum(axis=-1)


def _position(scores: Any) -> Any:
    return scores.argmax(axis=-1)[..., None].astype(jnp.float32)

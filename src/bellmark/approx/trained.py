"""A policy that has been learned: it acts on observations, and is saved as plain arrays."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from bellmark.approx.learners import FUNCTION_SETTINGS, Approximate
from bellmark.approx.plan import ApproximatePlan, require_jax
from bellmark.approx.policy_file import DAMAGED, read_parts, write_parts
from bellmark.approx.view import View, finite_observations
from bellmark.core.arrays import Array, Floats
from bellmark.core.errors import BellmarkError, check_count
from bellmark.model.labels import Labels
from bellmark.sources.files import FilePath, check_suffix, local_path, naming, replacing


@dataclass(frozen=True, eq=False, repr=False)
class TrainedPolicy:
    """On a finite problem, an observation is a state's number, or its label as a tuple or text."""

    problem: str
    learner: str
    settings: dict[str, Any]
    stochastic: bool  # the outputs are a policy's, and not action values
    unit: float
    view: View
    weights: Array
    log_spread: Array
    labels: Array  # (S,) the states' texts

    @classmethod
    def of(
        cls, plan: ApproximatePlan, view: View, weights: Array, log_spread: Array, unit: float
    ) -> "TrainedPolicy":
        learner = plan.learner
        texts = np.array([text.encode() for text in plan.problem.states.texts()], "S")
        named = plan.problem.name, learner.name, learner.settings(), learner.stochastic
        return cls(*named, unit, view, weights, log_spread, texts)

    def __repr__(self) -> str:
        size = f"features={self.settings['features']}, {self.weights.size:,} weights"
        return f"<TrainedPolicy of {self.learner} on {self.problem}: {size}>"

    def act(
        self, observation: Any, *, mask: Any = None, random: np.random.Generator | None = None
    ) -> Any:
        """The greedy action; with `random`, one drawn from a softmax or Gaussian policy.

        `mask` flags the allowed actions, where an environment gives one.
        """
        outputs = self.outputs(observation, mask=mask)
        if self.view.real_actions:
            if random is not None:
                outputs = random.normal(outputs, np.exp(self.log_spread))
            return self.view.played(outputs).astype(np.float32)
        if random is None:
            return int(outputs.argmax()) + self.view.first_action
        return int(random.choice(len(outputs), p=self._chances(outputs))) + self.view.first_action

    def probabilities(self, observation: Any, *, mask: Any = None) -> Floats:
        """The chance of each action: the softmax of a policy, or else shared among the best."""
        if self.view.real_actions:
            raise BellmarkError("Real actions have no list of probabilities. Use act or outputs.")
        return self._chances(self.outputs(observation, mask=mask))

    def outputs(self, observation: Any, *, mask: Any = None) -> Floats:
        """Action values or preferences, -inf where forbidden; or a Gaussian's means, in -1 to 1."""
        allowed = np.ones(self.view.n_outputs, bool)
        if self.view.is_finite:
            state = self._state(observation)
            allowed = self.view.allowed[state]
            seen = finite_observations(state, allowed)
        else:
            seen = _numbers("The observation", observation, self.view.n_fields)
        if mask is not None:
            allowed = allowed & (_numbers("The mask", mask, len(allowed)) != 0)
        if not allowed.any():
            raise BellmarkError(f"No action is allowed at {observation!r}.")
        outputs = np.asarray(self._outputs_at(seen), float)
        return np.where(allowed, self.unit * outputs, -np.inf)

    def save(self, path: FilePath) -> None:
        """Write a .npz file that `load_policy` reads."""
        check_suffix(local_path(path), (".npz",))
        with replacing(local_path(path)) as scratch:
            scratch.write_bytes(self.to_bytes())

    def to_bytes(self) -> bytes:
        return write_parts(vars(self) | vars(self.view))

    @classmethod
    def from_bytes(cls, content: bytes) -> "TrainedPolicy":
        require_jax("A trained policy")
        parts = read_parts(content)
        view = View(**{field.name: parts.pop(field.name) for field in fields(View)})
        policy = cls(view=view, **parts)
        if not policy._fits_together():
            raise BellmarkError(DAMAGED)
        return policy

    def _fits_together(self) -> bool:
        view = self.view
        try:
            Approximate.from_settings({name: self.settings.get(name) for name in FUNCTION_SETTINGS})
            shapes = (
                self.weights.shape,
                self.log_spread.shape,
                view.allowed.shape,
                self.labels.shape,
            )
            spreads, states = view.n_outputs * view.real_actions, len(view.table)
            return shapes == (self._function.shape, (spreads,), (states, view.n_outputs), (states,))
        except (BellmarkError, LookupError, TypeError):
            return False

    def _chances(self, outputs: Floats) -> Floats:
        lead = outputs - outputs.max()
        weights = np.exp(lead) if self.stochastic else lead == 0
        return weights / weights.sum()

    def _state(self, observation: Any) -> int:
        if isinstance(observation, tuple | list | str) or np.ndim(observation):
            fields = observation.tolist() if isinstance(observation, np.ndarray) else observation
            return self._states.index(fields)
        return check_count("The state's number", observation, 0, len(self.view.table) - 1)

    @cached_property
    def _states(self) -> Labels:
        return Labels.named("state", [label.decode() for label in self.labels])

    @cached_property
    def _outputs_at(self) -> Callable[[Array], Any]:
        return self._function.bound_to(self.weights)

    @cached_property
    def _function(self) -> Any:
        from bellmark.approx.functions import make_function

        return make_function(self.view, self.view.n_outputs, self.settings, self.stochastic)


def load_policy(path: FilePath) -> TrainedPolicy:
    """The policy that `TrainedPolicy.save` or `--save-policy` wrote. Nothing in it is executed."""
    with naming(path):
        return TrainedPolicy.from_bytes(local_path(path).read_bytes())


def _numbers(what: str, given: Any, count: int) -> Array:
    try:
        numbers = np.asarray(given, np.float32).ravel()
    except (TypeError, ValueError):
        numbers = np.empty(0, np.float32)
    if len(numbers) != count or not np.isfinite(numbers).all():
        raise BellmarkError(f"{what} must be {count:,} finite numbers, not {given!r}.")
    return numbers

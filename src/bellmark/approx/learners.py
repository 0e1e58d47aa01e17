"""The settings of the learners that keep a function in place of a table, and their defaults."""

from typing import Any, ClassVar

from bellmark.core.errors import BellmarkError
from bellmark.learning.learner import Learner
from bellmark.learning.schedules import Rate, rate
from bellmark.learning.settings import Check, count, fixed, number, one_of, setting
from bellmark.model.black_box import BlackBox
from bellmark.model.continuous import Continuous, Featured
from bellmark.model.mdp import MDP

# Each function class, with its own settings and their defaults.
FEATURES: dict[str, dict[str, int]] = {
    "one-hot": {},
    "aggregation": {"bins": 8},
    "tiles": {"bins": 8, "tilings": 16},
    "linear": {},
    "network": {"width": 64, "layers": 2},
}
FUNCTION_SETTINGS = ("features", "bins", "tilings", "width", "layers")


def timed_rate(high: float) -> Check:
    def check(name: str, value: Any) -> Rate:
        if str(checked := rate(0, high)(name, value)).startswith("visits"):
            raise BellmarkError(
                f"{name} {value} counts visits in a table, and this learner has none. Give a "
                "number, linear:START:END or exponential:START:END."
            )
        return checked

    return check


class Approximate(Learner):
    """A learner of the weights of a function. It trains in rounds: some steps, then an update."""

    default_steps: ClassVar[int] = 200_000
    real_actions: ClassVar[bool] = False

    ties: str = fixed("random")
    features: str | None = setting(None, one_of(*FEATURES))
    bins: int | None = setting(None, count(1, 10_000))  # along each field
    tilings: int | None = setting(None, count(1, 256))
    width: int | None = setting(None, count(1, 2048))
    layers: int | None = setting(None, count(1, 8))  # the hidden ones
    alpha: Rate | None = setting(None, timed_rate(1e6))

    def defaults_on(self, problem: MDP | BlackBox) -> dict[str, Any]:
        """Values for the settings that were left as None."""
        features = self.features or ("linear" if isinstance(problem, Featured) else "network")
        for name in FUNCTION_SETTINGS[1:]:
            if getattr(self, name) is not None and name not in FEATURES[features]:
                owners = " or ".join(kind for kind, own in FEATURES.items() if name in own)
                raise BellmarkError(f"{name} belongs to features={owners}, not to {features}.")
        return {"features": features, **FEATURES[features]} | self.tuned(problem, features)

    def tuned(self, problem: MDP | BlackBox, features: str) -> dict[str, Any]:
        return {}

    @property
    def round_shape(self) -> tuple[int, int]:
        """The steps between updates, and the environments that each take so many."""
        return 1, 1


class RandomActions(Approximate):
    """The yardstick where states cannot be listed."""

    name = "random"
    real_actions = True


class SemiGradientQ(Approximate):
    """Q-learning with features: each step moves the weights along the gradient of its value."""

    name = "q-learning"
    default_steps = 400_000

    epsilon: Rate | None = setting(None, timed_rate(1))

    def tuned(self, problem: MDP | BlackBox, features: str) -> dict[str, Any]:
        alphas = {"network": "linear:0.001:0", "linear": 0.01}
        # Sparse weights begin at 0, which explores by itself wherever steps cost.
        gentle = features in ("tiles", "aggregation") and isinstance(problem, Continuous)
        epsilon = "linear:0.1:0:0.5" if gentle else "linear:1:0.02:0.5"
        return {
            "alpha": alphas.get(features, "exponential:0.5:0.02"),
            "epsilon": getattr(problem, "epsilon", None) or epsilon,
        }


class SemiGradientSarsa(SemiGradientQ):
    """SARSA with features: the same step, toward the value of the action that it takes next."""

    name = "sarsa"


class DQN(SemiGradientQ):
    """Q-learning on a network, steadied by replay and a target network; needs the extra `deep`."""

    name = "dqn"
    default_steps = 200_000

    replay: bool = True
    target_network: bool = True
    double: bool = False
    batch: int = setting(64, count(1, 65_536))
    replay_size: int = setting(200_000, count(1, 10**7))
    warm_up: int = setting(1000, count(0, 10**9))  # steps before the first update
    update_every: int = setting(4, count(1, 4096))  # steps
    target_every: int = setting(200, count(1, 10**9))  # steps

    def tuned(self, problem: MDP | BlackBox, features: str) -> dict[str, Any]:
        epsilon = getattr(problem, "epsilon", None) or "linear:1:0.25:0.2"
        return super().tuned(problem, features) | {"epsilon": epsilon}

    @property
    def round_shape(self) -> tuple[int, int]:
        return self.update_every, 1


class PolicyLearner(Approximate):
    """A softmax or Gaussian policy, and a second function for the values of states."""

    stochastic = True
    real_actions = True
    network_alpha: ClassVar[str]

    environments: int = setting(8, count(1, 1024))
    rollout: int = setting(125, count(1, 16_384))  # steps of each environment between updates
    entropy: float = setting(0.0, number(0, 1000))

    def tuned(self, problem: MDP | BlackBox, features: str) -> dict[str, Any]:
        return {"alpha": self.network_alpha if features == "network" else "linear:0.05:0"}

    @property
    def round_shape(self) -> tuple[int, int]:
        return self.rollout, self.environments


class ApproximateReinforce(PolicyLearner):
    """REINFORCE with features: one step along the returns of each rollout, less a baseline."""

    name = "reinforce"
    default_steps = 400_000
    network_alpha = "linear:0.005:0"

    environments: int = setting(2, count(1, 1024))
    rollout: int = setting(500, count(1, 16_384))
    baseline: bool = True


class PPO(PolicyLearner):
    """Several clipped steps on each rollout, for discrete or real actions; needs `deep`."""

    name = "ppo"
    network_alpha = "linear:0.002:0"

    epochs: int = setting(4, count(1, 100))
    minibatches: int = setting(8, count(1, 1024))
    clip: float = setting(0.2, number(0, 1))
    lambda_: float = setting(0.9, number(0, 1))

    def __post_init__(self) -> None:
        super().__post_init__()
        if (steps := self.rollout * self.environments) < 2 * self.minibatches:
            raise BellmarkError(
                f"A rollout of {steps} steps in all is too short for {self.minibatches} "
                "minibatches. Raise rollout or environments, or lower minibatches."
            )


NETWORK_LEARNERS: dict[str, type[Learner]] = {kind.name: kind for kind in (DQN, PPO)}
# What the tabular learners of these names become when they are given features.
WITH_FEATURES: dict[str, type[Learner]] = {
    kind.name: kind for kind in (SemiGradientQ, SemiGradientSarsa, ApproximateReinforce)
}

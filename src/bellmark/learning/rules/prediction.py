"""Estimating a given policy's values.

The policy acts inside the environment and the learner sees a single action, so each control rule
is its own prediction rule: SARSA with one action is TD(0).
"""

from typing import Any

from bellmark.learning.rules.multi_step import MonteCarlo, NStepSarsa
from bellmark.learning.rules.one_step import Sarsa
from bellmark.learning.rules.traces import SarsaLambda
from bellmark.learning.settings import Configurable, fixed, one_of, setting


class Predictor(Configurable):
    """Withdraws the settings that only matter to a learner that chooses."""

    predicts = True

    ties: str = fixed("first")
    epsilon: Any = fixed(0.0)
    exploration: Any = fixed(None)


class TD(Predictor, Sarsa):
    """Moves V toward the reward plus the next state's value."""

    name = "td"


class NStepTD(Predictor, NStepSarsa):
    """Moves V toward the next n rewards plus the value of the state after them."""

    name = "n-step-td"


class TDLambda(Predictor, SarsaLambda):
    """TD whose errors also reach the recent states, fading by gamma times lambda a step."""

    name = "td-lambda"

    traces: str = setting("accumulating", one_of("replacing", "accumulating"))


class MonteCarloPrediction(Predictor, MonteCarlo):
    """Moves V toward each episode's returns; a cut-off return is completed with V."""

    name = "monte-carlo"

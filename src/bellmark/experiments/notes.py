"""What a reader must know to read a run's figures rightly."""

from collections.abc import Iterator, Sequence

import numpy as np

from bellmark.experiments.judges import FINAL_EPISODES
from bellmark.experiments.results import ArmResult
from bellmark.model.black_box import BlackBox
from bellmark.model.continuous import Featured

UNEQUAL = 1.25  # the ratio of steps from which budgets count as different


def problem_notes(arms: Sequence[ArmResult]) -> Iterator[str]:
    """For the arms of one problem."""
    subject = arms[0].subject
    if isinstance(subject.problem, BlackBox):
        yield (
            f"{subject.problem.why_no_model} So the optimum is unknown, and each seed's greedy "
            f"figures are means over {FINAL_EPISODES} separate episodes. A local optimum, noisy "
            "values and untried hazards cannot be told without a model."
        )
    elif subject.optimal_values is None:
        yield "Each seed draws its own rewards, and is scored against its own optimum."
    if isinstance(subject.problem, Featured):
        yield (
            f"{subject.name} states its own features, and q-learning, sarsa, reinforce, dqn and "
            "ppo see only those, unless features=one-hot. Others, and the optimum, see the state."
        )
    returns = np.concatenate([arm.records.figures["greedy_return"] for arm in arms])
    yardsticks = [figures["return"] for figures in subject.yardsticks.values()]
    if subject.optimum and not np.isfinite(np.append(returns, yardsticks)).all():
        yield (
            "A policy that may never finish can have an infinite return at gamma 1. Where one "
            "does, gaps and comparisons use the return within max_steps."
        )
    acting = [arm for arm in arms if "transitions" not in arm.settings]
    if len(acting) < len(arms):
        yield "A learner that is given transitions never acts, so it has no training figures."
    if missing := sum(map(_without_last_episode, acting)):
        yield (
            f"In {missing:,} of the runs no episode ended in the last tenth of training, so the "
            "training figures leave them out. Raise the budget, or lower max_steps."
        )


def _without_last_episode(arm: ArmResult) -> int:
    """A seed that diverged may have stopped early, which is a finding of its own."""
    figures = arm.records.figures
    return int(np.sum(np.isnan(figures["training_return"]) & ~figures["diverged"]))


def comparison_notes(arms: Sequence[ArmResult]) -> Iterator[str]:
    steps = [arm.steps / arm.seeds for arm in arms]
    budgets = {(arm.setup.budget.unit, arm.setup.budget.amount) for arm in arms}
    if len(budgets) > 1 or (steps and max(steps) > UNEQUAL * min(steps)):
        fair = not any(arm.steps_to_optimal for arm in arms)
        yield (
            f"Budgets differ: the arms took from {min(steps):,.0f} to {max(steps):,.0f} steps a "
            "seed." + " --steps gives each the same." * fair
        )

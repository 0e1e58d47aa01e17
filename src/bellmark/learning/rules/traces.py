"""Control with eligibility traces (Sutton and Barto, chapter 12)."""

import numpy as np

from bellmark.learning.journal import ALONG_TRACE
from bellmark.learning.settings import number, one_of, setting
from bellmark.learning.task import Step, Task
from bellmark.learning.value_learner import LookaheadLearner, ValueLearner

TRACE = np.dtype([("state", "u4"), ("action", "u4"), ("weight", "f8")], align=True)
FADED = 1e-6  # a trace below this is dropped, so a step's cost does not grow with the model


class TraceLearner(LookaheadLearner):
    """Keeps a list of the pairs whose traces are alive."""

    default_alpha = "exponential:0.2:0.001"

    lambda_: float = setting(0.7, number(0, 1))
    traces: str = setting("replacing", one_of("replacing", "accumulating"))

    def step_cost(self) -> int:
        return 2

    def prepare(self, task: Task) -> None:
        super().prepare(task)
        room = min(task.n_states * task.n_actions, task.longest_episode) + 1
        self.eligible, self.n_eligible = task.table(room, dtype=TRACE), 0
        self.carried = float(self.traces == "accumulating")

    def end_episode(self, last: Step) -> None:
        self.n_eligible = 0

    def spread(self, step: Step, error: float) -> None:
        """Mark the step's pair, move each pair by its share of `error`, and fade the traces."""
        state, action, fading = step.state, step.action, self.gamma * self.lambda_
        own, kept = 1.0, 0
        for position in range(self.n_eligible):
            trace = self.eligible[position]
            if (trace.state == state) & (trace.action == action):
                own += self.carried * trace.weight
            else:
                alpha = self.step_size.peek(trace.state, trace.action)
                self.nudge(trace.state, trace.action, alpha, trace.weight, error)
                kept = self.keep(kept, trace.state, trace.action, trace.weight * fading)
        self.nudge(state, action, self.step_size.visit(state, action), own, error)
        self.n_eligible = self.keep(kept, state, action, own * fading)

    def nudge(self, state: int, action: int, alpha: float, weight: float, error: float) -> None:
        value = self.q[state, action] + alpha * weight * error
        self.assign(state, action, value, ALONG_TRACE, (alpha, error, weight))

    def keep(self, kept: int, state: int, action: int, weight: float) -> int:
        trace = self.eligible[kept]
        trace.state, trace.action, trace.weight = state, action, weight
        return kept + (weight >= FADED)


class SarsaLambda(TraceLearner):
    """SARSA whose errors also reach the recent pairs, fading by gamma times lambda a step."""

    name = "sarsa-lambda"

    def update(self, step: Step) -> None:
        target = self.bootstrap(step.reward, self.look_ahead(step))
        self.spread(step, target - self.q[step.state, step.action])


class QLambda(TraceLearner):
    """Watkins's Q(lambda): Q-learning with traces, which are cut when it explores."""

    name = "q-lambda"
    default_epsilon = ValueLearner.default_epsilon
    undiscounted_epsilon = ValueLearner.undiscounted_epsilon

    def update(self, step: Step) -> None:
        chosen = self.look_ahead(step)
        best = 0.0 if step.terminated else self.best(step.next_state)
        self.spread(step, self.bootstrap(step.reward, best) - self.q[step.state, step.action])
        if chosen < best:
            self.n_eligible = 0

"""Policy gradient on a softmax table (Sutton and Barto, chapter 13). `q` holds the preferences."""

from collections.abc import Callable
from typing import Any, ClassVar

from bellmark.core.arrays import Floats
from bellmark.learning.journal import CRITIC, GRADIENT
from bellmark.learning.learner import Learner
from bellmark.learning.rows import sample, softmax
from bellmark.learning.schedules import Rate, rate, schedule
from bellmark.learning.settings import setting
from bellmark.learning.task import Step, Task
from bellmark.learning.trail import Trail

MOST_ALPHA = 10**12


class PolicyGradient(Learner):
    """A softmax policy, and a table of state values to judge it by."""

    stochastic = True
    unit_alpha: ClassVar[float] = 0.2  # the default step size where the largest reward is 1

    alpha: Rate | None = setting(None, rate(0, MOST_ALPHA))
    critic_alpha: Rate | None = setting(None, rate(0, 1))
    initial_value: float = 0.0  # the critic's; with critic_alpha 0 it is a constant baseline

    def defaults(self, task: Task) -> dict[str, Any]:
        alpha = float(f"{min(self.unit_alpha / task.reward_scale, MOST_ALPHA):.2g}")
        return {"alpha": alpha, "critic_alpha": "visits" if task.is_bandit else 0.1}

    def step_cost(self) -> int:
        return 2

    def behaviour(self, memory: Callable[..., Any], greedy: Floats) -> Floats:
        from scipy import special

        return special.softmax(memory("q"), axis=-1)

    def prepare(self, task: Task) -> None:
        super().prepare(task)
        self.step_size = schedule(self.alpha, task, per_action=False)
        self.critic_step_size = schedule(self.critic_alpha, task, per_action=False)
        self.value = task.table(task.n_states, fill=self.initial_value)
        self.weights, self.total = task.action_row(), 1.0

    def choose(self, state: int) -> int:
        self.weigh(state)
        return sample(self.weights, self.total * self.rng.uniform())

    def weigh(self, state: int) -> None:
        self.total = softmax(self.q[state], 1.0, self.weights)

    def pace(self, spent: float) -> None:
        self.step_size.pace(spent)
        self.critic_step_size.pace(spent)

    def future(self, step: Step) -> float:
        return 0.0 if step.terminated else self.value[step.next_state]

    def criticise(self, state: int, target: float) -> float:
        """Move the state's value toward `target`, and return by how much the target beat it."""
        old, alpha = self.value[state], self.critic_step_size.visit(state, 0)
        self.value[state] = old + alpha * (target - old)
        self.journal.note(CRITIC, state, 0, old, self.value[state], (alpha, target, 0.0))
        return target - old

    def ascend(self, step: Step, signal: float) -> None:
        """Add alpha * signal * the gradient of ln pi(action | state), once for each `weigh`."""
        state, weights, share = step.state, self.weights, 1.0 / self.total
        row, alpha = self.q[state], self.step_size.visit(state, 0)
        weights[step.action] -= self.total  # a test for it in the loop would become a branch
        for action in range(len(row)):
            old, slope = row[action], -weights[action] * share
            new = row[action] = old + alpha * signal * slope
            self.journal.note(GRADIENT, state, action, old, new, (alpha, signal, slope))


class Reinforce(PolicyGradient):
    """Makes each action likelier in proportion to the return after it, less a baseline."""

    name = "reinforce"
    unit_alpha = 0.1

    baseline: bool = True

    def prepare(self, task: Task) -> None:
        super().prepare(task)
        self.trail = Trail(task, task.longest_episode)

    def update(self, step: Step) -> None:
        self.trail.keep(self.clock.age - 1, step)

    def end_episode(self, last: Step) -> None:
        self.trail.turn_rewards_into_returns(0, self.clock.age, self.future(last))
        discount = 1.0
        for time in range(self.clock.age):
            step = self.trail.at(time)
            advantage = self.criticise(step.state, step.reward)
            self.weigh(step.state)
            self.ascend(step, discount * (advantage if self.baseline else step.reward))
            discount *= self.gamma


class ActorCritic(PolicyGradient):
    """Makes each action likelier in proportion to the critic's one-step error."""

    name = "actor-critic"

    def prepare(self, task: Task) -> None:
        super().prepare(task)
        self.discount = 1.0

    def begin_episode(self, state: int) -> None:
        self.discount = 1.0

    def update(self, step: Step) -> None:
        error = self.criticise(step.state, self.bootstrap(step.reward, self.future(step)))
        self.ascend(step, self.discount * error)
        self.discount *= self.gamma

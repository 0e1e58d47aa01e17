"""Total reward at gamma 1, where loops decide whether there is an answer at all.

Loops that pay nothing are merged into states that may stop. A loop that pays, or whose rewards
cancel, is refused. States that cannot escape the losing loops are worth -inf. In what is left,
every policy either ends or loses without limit, so the optimum is the Bellman equation's one root.
"""

from dataclasses import replace

import numpy as np

from bellmark.core.arrays import Floats, Indices, Mask
from bellmark.core.errors import BellmarkError
from bellmark.model.mdp import MDP
from bellmark.model.rows import Rows
from bellmark.model.structure import end_components, reaching, sure_to_end
from bellmark.planning.auto import CannotEndError, estimate
from bellmark.planning.average import Gains, Method, component_gains
from bellmark.planning.backup import ROUNDOFF, SAFETY, Problem, advantages
from bellmark.planning.certificate import Answer, certify
from bellmark.planning.policy_iteration import ending_choice
from bellmark.planning.quotient import Quotient


def best_total(mdp: MDP, method: Method, tolerance: float) -> tuple[Answer, str, Mask | None]:
    """The answer, the method used, and the states where the best policy may never finish."""
    problem = replace(Problem.of(mdp), ends=True)
    if method is estimate and (problem.step_cost[0] > 0 or problem.acyclic):  # no loop can pay
        try:
            guess = estimate(problem, tolerance)
            return certify(problem, guess, tolerance), guess.method, None
        except CannotEndError:
            pass
    rows = problem.rows.paying(settled_rewards(mdp))
    component, inside = end_components(rows, rows.reward == 0)
    quotient = Quotient.of(rows, component, inside, np.zeros(component.max() + 1))
    _refuse_paying_loops(mdp, quotient)
    safe = sure_to_end(quotient.rows)
    finite = Problem(quotient.rows.keeping(safe), 0.0, True)
    guess = method(finite, tolerance)
    values, choice, bound = certify(finite, guess, tolerance)
    lost = quotient.rows.live & ~finite.rows.live
    values[:-1][lost] = -np.inf
    choice = np.where(
        lost, quotient.rows.first_pair[:-1], np.append(np.flatnonzero(safe), 0)[choice]
    )
    answer = Answer(values[quotient.block], quotient.lift(choice), bound)
    if bound <= tolerance:
        answer = _hurried(rows, answer, tolerance)
    chain = rows.following(answer.choice)
    return answer, guess.method, reaching(chain, end_components(chain)[0] >= 0)


def _hurried(rows: Rows, answer: Answer, tolerance: float) -> Answer:
    """Among tied actions, those that end soonest: time is free, so a tie may take aeons."""
    advantage, error = advantages(rows, 0.0, answer.values, 0)
    finite = rows.live & np.isfinite(answer.values[:-1])
    tied = np.isfinite(advantage) & (advantage >= -4 * answer.bound - error)
    tied[answer.choice[finite]] = True
    if tied.sum() == finite.sum():
        return answer
    tied[tied] = sure_to_end(rows.keeping(tied))
    timing = Problem(rows.keeping(tied).paying(np.full(tied.sum(), -1.0)), 0.0, True)
    quickest = ending_choice(timing, estimate(timing, 0.01).backup.choice)
    choice, moving = answer.choice.copy(), timing.rows.live
    choice[moving] = np.flatnonzero(tied)[quickest[moving]]
    chain = rows.following(choice)
    passing = Problem(
        chain.keeping((finite & (end_components(chain)[0] < 0))[rows.live]), 0.0, True
    )
    earned = certify(passing, estimate(passing, answer.bound), answer.bound)
    gap = abs(earned.values[:-1][finite] - answer.values[:-1][finite]).max()
    bound = max(answer.bound, (gap + earned.bound) * SAFETY)
    return Answer(answer.values, choice, bound) if bound <= tolerance else answer


def settled_rewards(mdp: MDP) -> Floats:
    """Expected rewards, with 0 for a fair bet that only rounding has tipped."""
    if mdp.outcome_reward is None:
        return mdp.pair_reward
    stake = Rows.of(mdp).over_outcomes(np.add, mdp.probability * abs(mdp.outcome_reward))
    return np.where(abs(mdp.pair_reward) <= 4 * ROUNDOFF * stake, 0.0, mdp.pair_reward)


def chain_total(chain: Problem, pays: Mask, costs: Mask, tolerance: float) -> Answer:
    """A policy's total reward: infinite where it may enter a loop that gains or loses, and NaN
    where the sum has no limit. The masks tell in which states it may be paid or charged."""
    rows = chain.rows
    component, inside = end_components(rows)
    looping = component >= 0
    gaining, losing = (np.isin(component, component[looping & mask]) for mask in (pays, costs))
    if (mixed := gaining & losing).any():
        gains = _loop_gains(chain, np.where(mixed, component, -1), inside)
        number = np.unique(component[mixed], return_inverse=True)[1]
        gaining[mixed], losing[mixed] = gains.high[number] >= 0, gains.low[number] <= 0
    gaining, losing = reaching(rows, gaining), reaching(rows, losing)
    finite = replace(chain, rows=rows.keeping(~(looping | gaining | losing)[rows.live]), ends=True)
    answer = certify(finite, estimate(finite, tolerance), tolerance)
    for where, value in ((gaining, np.inf), (losing, -np.inf), (gaining & losing, np.nan)):
        answer.values[:-1][where] = value
    return answer


def _loop_gains(problem: Problem, component: Indices, inside: Mask) -> Gains:
    """The best gains of the components not marked -1, in order, as precisely as is practical."""
    chosen, rows = component >= 0, problem.rows
    numbers = np.full(len(component), -1)
    numbers[chosen] = np.unique(component[chosen], return_inverse=True)[1]
    inside = inside & rows.per_pair(chosen)
    return component_gains(
        problem, numbers, inside, estimate, 1e-13 * abs(rows.reward[inside]).max()
    )


def _refuse_paying_loops(mdp: MDP, quotient: Quotient) -> None:
    rows = quotient.rows
    if not (rows.reward > 0).any():
        return
    component, inside = end_components(rows)
    paying = np.isin(component, rows.per_pair(component)[inside & (rows.reward > 0)])
    if not paying.any():
        return
    gains = _loop_gains(Problem(rows, 0.0, True), np.where(paying, component, -1), inside)
    worst = int(np.argmax(gains.low if gains.low.max() > 0 else gains.high))
    if gains.high[worst] < 0:
        return
    member = component == np.unique(component[paying])[worst]
    taken = np.zeros(len(rows.reward), bool)
    taken[gains.choice[member]] = True
    circle = np.flatnonzero(end_components(rows, taken)[1])
    circle = circle[np.argsort(-rows.reward[circle], kind="stable")]
    steps = [f"{mdp.describe_pair(quotient.source[p])} pays {rows.reward[p]:g}" for p in circle[:4]]
    loop = "; ".join(steps) + (f"; and {len(circle) - 4:,} more" if len(circle) > 4 else "")
    fault = (
        f"is unbounded: a loop earns {gains.middle[worst]:.6g} a step for ever"
        if gains.low[worst] > 0
        else "has no defined sum: the rewards of a loop cancel without settling"
    )
    raise BellmarkError(
        f"At gamma 1 the total reward {fault} ({loop}). Mend the reward, or set a gamma below 1, "
        "a horizon, or the criterion 'average'."
    )

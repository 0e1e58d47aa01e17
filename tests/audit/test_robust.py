"""Worst cases against linear programs, and against every policy of small models."""

import itertools

import numpy as np
import pytest
from exact_planning import pure_policies
from scipy.optimize import linprog
from small_models import model

import bellmark as bm


def chancy(seed, states=4, ending=False, **settings):
    """Rows of one to all outcomes, each with its own reward. With `ending`, all may end."""
    rng, lines = np.random.default_rng(seed), []
    for state, action in itertools.product(range(states), range(2)):
        targets = [f"s{other}" for other in rng.permutation(states)[: rng.integers(1, states + 1)]]
        chances = rng.dirichlet(np.ones(len(targets)))
        if ending:
            targets, chances = [*targets, "END"], [*0.7 * chances, 0.3]
        for target, chance in zip(targets, chances, strict=True):
            lines.append(f"s{state} a{action} {target} {chance:.17g} {rng.integers(-3, 4)}")
    return model("\n".join(lines), **settings)


def worst_row(chances, worth, radius):
    """Minimise over (added, removed) probability, by a linear program."""
    ones = np.ones(len(chances))
    bounds = [(0, None)] * len(chances) + [(0, chance) for chance in chances]
    found = linprog(
        np.append(worth, -worth), [[*ones, *ones]], [radius], [[*ones, *-ones]], [0], bounds
    )
    return chances @ worth + found.fun


def worst_q(mdp, values, radius):
    worth = mdp.rewards + mdp.gamma * np.append(values, 0)[mdp.successor]
    rows = [slice(*ends) for ends in itertools.pairwise(mdp.first_outcome)]
    q = [worst_row(mdp.probability[row], worth[row], radius) for row in rows]
    return mdp.per_state_action(np.array(q), -np.inf)


def worst_by_program(mdp, weights, radius):
    """The adversary's whole problem as one linear program, over flows on outcomes."""
    owner, pair = mdp.per_outcome(mdp.pair_state), mdp.per_outcome(np.arange(mdp.n_pairs))
    states, count = np.arange(mdp.n_states)[:, None], mdp.n_outcomes
    of_state, of_pair = 1.0 * (owner == states), 1.0 * (pair == np.arange(mdp.n_pairs)[:, None])
    balance = (of_state - mdp.gamma * (mdp.successor == states))[~mdp.terminal]
    mixing = of_pair - weights[:, None] * of_state[mdp.pair_state]
    excess = np.eye(count) - mdp.probability[:, None] * of_pair[pair]
    found = linprog(
        np.append(mdp.rewards, np.zeros(count)),
        np.block([[excess, -np.eye(count)], [-radius / 2 * of_pair, of_pair]]),
        np.zeros(count + mdp.n_pairs),
        np.pad(np.vstack([balance, mixing]), [(0, 0), (0, count)]),
        np.append(mdp.start[~mdp.terminal], np.zeros(mdp.n_pairs)),
    )
    return found.fun


CASES = [(0.9, False, 0.1), (0.99, False, 0.6), (0.8, True, 2), (1, True, 0.4), (0.5, False, 0)]


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(("gamma", "ending", "radius"), CASES)
def test_the_robust_policy_is_the_best_of_all_by_linear_programs(seed, gamma, ending, radius):
    mdp = chancy(seed, ending=ending, gamma=gamma)
    truth = max(worst_by_program(mdp, weights, radius) for weights in pure_policies(mdp))
    solution = bm.solve(mdp, robust=radius)
    assert solution.error_bound <= 1e-6
    assert solution.start_value == pytest.approx(truth, abs=2e-6)
    assert bm.evaluate(mdp, solution, robust=radius).start_value == pytest.approx(truth, abs=2e-6)
    mixed = worst_by_program(mdp, np.full(mdp.n_pairs, 0.5), radius)
    assert bm.evaluate(mdp, "random", robust=radius).start_value == pytest.approx(mixed, abs=2e-6)


def test_long_rows_and_q_meet_the_robust_bellman_equation():
    mdp = chancy(0, states=40, gamma=0.95)
    solution = bm.solve(mdp, robust=0.3)
    q = worst_q(mdp, solution.values, 0.3)
    assert solution.q == pytest.approx(q, abs=1e-6)
    assert solution.values == pytest.approx(q.max(1), abs=1e-6)
    assert bm.solve(solution.worst_model()).values == pytest.approx(solution.values, abs=1e-5)


def test_a_horizon_is_worked_backwards():
    mdp = chancy(1, gamma=1, horizon=4)
    solution, values = bm.solve(mdp, robust=0.25), np.zeros(4)
    for step in reversed(range(4)):
        q = worst_q(mdp, values, 0.25)
        values = q.max(1)
        assert solution.q[step] == pytest.approx(q)
    assert solution.values[0] == pytest.approx(values)
    assert bm.evaluate(mdp, solution, robust=0.25).values[0] == pytest.approx(values)


def test_a_backup_shows_the_worst_probabilities():
    mdp = model("s bet END1 0.9 10; s bet END2 0.1 -50; s keep END1 1 1")
    solution = bm.solve(mdp, robust=0.2)
    bet, _ = solution.backup("s")
    assert [term.probability for term in bet.terms] == pytest.approx([0.8, 0.2])
    assert (bet.total, solution.start_value) == pytest.approx((-2, 1))
    assert mdp.actions[solution.policy[0]] == "keep"
    assert solution.to_dict()["robust"] == 0.2


def test_at_gamma_1_an_exit_that_can_be_closed_is_avoided():
    mdp = model("s try END 0.1 -1; s try s 0.9 -1; s pay END 1 -50", gamma=1)
    assert bm.solve(mdp, robust=0.1).start_value == pytest.approx(-20)
    assert bm.evaluate(mdp, [0, 0], robust=0.2).start_value == -np.inf
    solution = bm.solve(mdp, robust=0.2)
    assert solution.start_value == pytest.approx(-50)
    assert solution.error_bound <= 1e-6


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"robust": -0.1}, "from 0 to 2"),
        ({"robust": "wide"}, "from 0 to 2"),
        ({"robust": 0.1, "criterion": "average"}, "average"),
        ({"robust": 0.2}, "may never finish from state 's'"),
    ],
)
def test_what_has_no_bound_is_refused(keywords, message):
    with pytest.raises(bm.BellmarkError, match=message):
        bm.solve(model("s try END 0.1 1; s try s 0.9 0", gamma=1), **keywords)

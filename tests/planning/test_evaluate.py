"""What `evaluate` accepts, the figures that it gives, and the scoring of many policies at once."""

import json

import numpy as np
import pytest
from exact_planning import chain, pure_policies, random_model
from scipy import sparse
from small_models import model

import bellmark as bm
from bellmark.planning import scoring
from bellmark.planning.scoring import start_returns, within_steps

FORK = "s try s .5 -1; s try ENDwin .375 4; s try ENDlose .125 0; s quit t 1 0; t wait t 1 -1"


def test_figures_of_a_geometric_wait():
    result = bm.evaluate(model(FORK, gamma=0.5, goal="ENDwin", max_steps=2), [0, 2, 0, 0])
    assert result.start_value == pytest.approx(1 / 0.75)
    assert result.expected_length == pytest.approx(2)
    assert result.endings == pytest.approx({"ENDwin": 0.75, "ENDlose": 0.25})
    assert result.never_ends == 0
    assert result.occupancy == pytest.approx([1 / 0.75, 0, 0, 0])
    assert (result.score, result.length, result.success_rate) == pytest.approx((1.5, 1.5, 0.5625))


def test_a_policy_that_may_never_end():
    result = bm.evaluate(model(FORK, gamma=1), "random")
    assert (result.start_value, result.expected_length) == (-np.inf, np.inf)
    assert result.never_ends == pytest.approx(2 / 3)
    assert result.occupancy == pytest.approx([4 / 3, np.inf, 0, 0])
    assert "never finishes" in result.notes[0]
    report = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert (report["start_value"], report["success_rate"]) == ("-inf", None)


def test_figures_under_a_horizon():
    mdp = model(FORK, gamma=1, goal="ENDwin", horizon=3)
    result = bm.evaluate(mdp, [[0, 2, 0, 0], [1, 2, 0, 0], [0, 2, 0, 0]])
    assert (result.start_value, result.score, result.length) == pytest.approx((0.5, 0.5, 2))
    assert (result.success_rate, result.never_ends) == pytest.approx((0.375, 0.5))
    assert result.table()["occupancy"].to_list() == [1, 0, 0, 0, 0.5, 0, 0, 0, 0, 0.5, 0, 0]


@pytest.mark.parametrize("settings", [{}, {"gamma": 1}, {"horizon": 4}])
def test_states_that_are_never_reached_need_no_action(settings):
    mdp, policy = model(FORK, **settings), np.zeros((4, 3))
    policy[0, 0] = 1
    values = np.atleast_2d(bm.evaluate(mdp, policy).values)[0]
    assert np.isnan(values).tolist() == [False, True, False, False]
    policy[0] = 0.5, 0.5, 0
    with pytest.raises(bm.BellmarkError, match="reaches state 't' but gives no action"):
        bm.evaluate(mdp, policy)


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ([0, 0], "4 action numbers"),
        ([2, 2, 0, 0], r"action number 2 in state 's', which allows only \[0, 1\]"),
        ([0.5, 2, 0, 0], "action number 0.5"),
        (["try", "wait", "", ""], "table"),
        ([[0.5, 0.3, 0]] * 4, "not allowed"),
        ([[0.5, 0.3, 0], [0, 0, 1], [0, 0, 0], [0, 0, 0]], "state 's': probabilities sum to 0.8"),
        ([[np.nan, 1, 0], [0, 0, 1], [0, 0, 0], [0, 0, 0]], "from 0 to 1"),
    ],
)
def test_bad_policies(policy, message):
    with pytest.raises(bm.BellmarkError, match=message):
        bm.evaluate(model(FORK), policy)


@pytest.mark.parametrize("settings", [{}, {"horizon": 9}])
def test_a_written_policy_earns_its_value(tmp_path, settings):
    solution = bm.solve(bm.load("classic", **settings))
    solution.table().write_csv(tmp_path / "policy.csv")
    for policy in solution.table(), tmp_path / "policy.csv", solution:
        assert bm.evaluate(solution.mdp, policy).values == pytest.approx(solution.values)


def test_the_terms_of_a_backup_add_up_to_q():
    solution = bm.solve(bm.load("spine", slip=0.2))
    actions = solution.backup("0,1")
    assert [action.action for action in actions] == ["up", "down", "left", "right"]
    for action, q in zip(actions, solution.q[1], strict=True):
        terms = [term.probability * (term.reward + 0.9 * term.value) for term in action.terms]
        assert (sum(terms), action.total) == pytest.approx((q, q))


def by_matrix_powers(mdp, weights, steps):
    P, reward = (np.array(part, float) for part in chain(mdp, weights))

    def total(moves, figure):
        bordered = np.block([[moves, figure[:, None]], [np.zeros(len(P)), 1]])
        return mdp.start @ np.linalg.matrix_power(bordered, steps)[:-1, -1]

    entering = mdp.probability * mdp.goal[mdp.next_state] * mdp.per_outcome(weights)
    entering = np.bincount(mdp.per_outcome(mdp.pair_state), entering, len(P)) * ~mdp.goal
    success = total(P * ~mdp.goal, entering) + mdp.start @ mdp.goal
    return total(mdp.gamma * P, reward), total(P, reward), total(P, 1.0 * ~mdp.terminal), success


@pytest.mark.parametrize("steps", [1, 7, 1000, 123_457])
def test_figures_within_a_number_of_steps(steps):
    for seed in range(60):
        mdp = random_model(
            seed, gamma=0.999, ending=seed % 2 / 10, goal=["s1", "END"][seed % 3 > 0]
        )
        if mdp.goal is None:
            continue
        pure = np.array(list(pure_policies(mdp)))
        policies = np.array([pure[0], pure[-1], pure.mean(0)])
        truth = [by_matrix_powers(mdp, weights, steps) for weights in policies]
        found = np.transpose(within_steps(mdp, policies, steps))
        assert found == pytest.approx(np.array(truth), rel=1e-8, abs=1e-8)


@pytest.mark.parametrize(("gamma", "ends"), [(0.9, False), (0.999, False), (0.999, True)])
def test_the_returns_of_wide_chains_keep_within_their_bounds(gamma, ends, monkeypatch):
    monkeypatch.delattr(scoring, "_wide_return")
    mdp = bm.load("garnet", states=400, gamma=gamma)
    mdp = bm.from_arrays(**mdp.to_arrays() | {"terminal": [399]}) if ends else mdp
    weights = np.random.default_rng(0).random((3, mdp.n_states, mdp.n_actions)) ** 8
    weights = (weights / weights.sum(axis=2, keepdims=True))[:, mdp.pair_state, mdp.pair_action]
    for policy, found, bound in zip(weights, *start_returns(mdp, weights), strict=True):
        moves = np.zeros((mdp.n_states, mdp.n_states + 1))
        edges = mdp.per_outcome(mdp.pair_state), mdp.successor
        np.add.at(moves, edges, mdp.per_outcome(policy) * mdp.probability)
        rewards = np.bincount(mdp.pair_state, policy * mdp.pair_reward, mdp.n_states)
        truth = mdp.start @ np.linalg.solve(np.eye(mdp.n_states) - gamma * moves[:, :-1], rewards)
        assert abs(found - truth) <= bound < 1e-7


def test_long_runs_of_several_policies_are_those_of_plain_steps():
    mdp = bm.from_grid(["S" + "." * 24, *["." * 25] * 23, "." * 24 + "G"], slip=0.2, gamma=0.9999)
    best, random = (bm.evaluate(mdp, each).weights for each in (bm.solve(mdp), "random"))
    weights, steps = np.array([random, best, 0.98 * random + 0.02 * best]), 8_000
    for policy, *found in zip(weights, *within_steps(mdp, weights, steps), strict=True):
        edges = mdp.successor, mdp.per_outcome(mdp.pair_state)
        moves = sparse.csr_array((mdp.per_outcome(policy) * mdp.probability, edges), (626, 625))
        paid, shares = np.bincount(mdp.pair_state, policy * mdp.pair_reward, 625), mdp.start
        earned = np.empty(steps)
        for step in range(steps):
            earned[step], shares = paid @ shares, (moves @ shares)[:-1]
        truth = (
            earned @ mdp.gamma ** np.arange(steps),
            earned.sum(),
            -earned.sum(),
            1 - shares.sum(),
        )
        assert found == pytest.approx(truth, rel=1e-8)


def test_a_walk_that_takes_astronomically_long_is_still_exact():
    mdp = bm.from_grid("S" + "." * 39 + "G", gamma=1)
    weights = np.array([0, 0, 0.75, 0.25])[mdp.pair_action]
    (value,), (bound,) = start_returns(mdp, weights[None])
    steps = sum(2 * (3**cell - 1) for cell in range(1, 41))
    assert abs(value + steps) <= bound < 1e-9 * steps
    result = bm.evaluate(mdp, mdp.per_state_action(weights, 0.0))
    assert result.start_value == pytest.approx(-steps, rel=1e-9)
    assert result.error_bound < 1e-9 * steps


@pytest.mark.parametrize("gamma", [0.9, 0.9999])
def test_the_occupancy_of_a_large_periodic_chain_prices_its_rewards(gamma):
    from scipy import sparse

    rng, width, period = np.random.default_rng(0), 1500, 6
    count = width * period
    following = (np.arange(count) // width + 1) % period * width
    columns = following[:, None] + rng.integers(width, size=(count, 5))
    P = sparse.csr_array((np.full(5 * count, 0.2), columns.ravel(), np.arange(count + 1) * 5))
    R = rng.random((count, 1))
    result = bm.evaluate(bm.from_arrays(P, R, gamma=gamma, start=0), "random")
    assert result.occupancy.sum() == pytest.approx(1 / (1 - gamma), rel=1e-9)
    assert result.occupancy @ R[:, 0] == pytest.approx(result.start_value, rel=1e-9)

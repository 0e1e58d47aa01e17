"""Where optimal behaviour changes, against known values and against every policy."""

import numpy as np
import pytest
from exact_planning import chain, pure_policies, random_model
from small_models import model

import bellmark as bm


def codes(result):
    return [finding.code for finding in result.findings]


def start_returns(mdp, gammas):
    """(gammas, policies) by dense linear algebra."""
    chains = [[part.astype(float) for part in chain(mdp, each)] for each in pure_policies(mdp)]
    P, reward = map(np.array, zip(*chains, strict=True))
    systems = np.eye(mdp.n_states) - np.multiply.outer(gammas, P)
    return np.linalg.solve(systems, reward[None, ..., None])[..., 0] @ mdp.start


def brute_force(mdp, gammas):
    """The cells of the grid in which every policy that was best so far stops being so."""
    returns = start_returns(mdp, gammas)
    best = returns >= (returns.max(1) - 1e-11 / (1 - gammas) ** 2)[:, None]
    cells, alive = [], best[-1]
    for at in reversed(range(len(gammas) - 1)):
        if not (alive & best[at]).any():
            cells.append((gammas[at], gammas[at + 1]))
            alive = best[at]
        alive = alive & best[at]
    return cells[::-1]


def dense(seed):
    rng = np.random.default_rng(seed)
    P = rng.dirichlet(np.full(5, 0.15), (5, 3))
    return bm.from_arrays(P, rng.normal(size=(5, 3)), layout="sas", start=0)


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("make", [dense, random_model])
def test_breakpoints_agree_with_brute_force(make, seed):
    mdp, gammas = make(seed), np.linspace(0.02, 0.99, 400) + 1e-4 * np.pi
    found = [at for at in bm.audit(mdp).gamma_breakpoints if gammas[0] < at < gammas[-1]]
    cells = brute_force(mdp, gammas)
    assert sorted({tuple(gammas[np.searchsorted(gammas, at) - 1 :][:2]) for at in found}) == cells
    for at in found:
        below, here, above = start_returns(mdp, at + np.array([-1e-5, 0, 1e-5]))
        assert here[[below.argmax(), above.argmax()]] == pytest.approx([here.max()] * 2, abs=1e-7)


@pytest.mark.parametrize(
    ("problem", "expected"),
    [("jackpot", [0.848297]), ("trap", [0.3 ** (1 / 3)]), ("spine", []), ("gym:Taxi-v4", [])],
)
def test_known_breakpoints(problem, expected):
    assert bm.audit(problem).gamma_breakpoints == pytest.approx(expected, abs=1e-6)


def test_slip_alone_makes_gamma_matter():
    found = bm.audit(bm.load("spine", slip=0.2)).gamma_breakpoints
    assert any(at == pytest.approx(0.890578, abs=1e-6) for at in found)


def test_a_behaviour_that_is_best_only_in_a_narrow_window_is_found():
    # The detour earns -(gamma - 0.7)(gamma - 0.701) more.
    mdp = model("s stop END 1 0; s go a 1 -0.4907; a go b 1 1.401; b go END 1 -1")
    assert bm.audit(mdp).gamma_breakpoints == pytest.approx([0.7, 0.701], abs=1e-8)


def test_each_side_of_a_breakpoint_has_its_route_and_the_curve_passes_through_it():
    scan = bm.audit("jackpot").gamma_scan
    (change,) = scan.costliest
    assert [step.action for step in change.below.steps] == ["right"] * 2
    assert [step.action for step in change.above.steps] == ["down"] * 3 + ["right"] * 3
    assert change.cost == pytest.approx(3.213428 - 0.9, abs=1e-6)
    far = 10 * scan.at**5 - (1 - scan.at**5) / (1 - scan.at)
    assert scan.stale_return == pytest.approx(far)
    assert scan.best_return == pytest.approx(np.maximum(far, 2 * scan.at - 1))
    assert abs(scan.at - change.low).min() < 1e-9


@pytest.mark.parametrize(
    ("gamma", "near"), [(0.84, True), (0.86, True), (0.95, False), (0.5, False)]
)
def test_gamma_is_sensitive_only_near_a_change(gamma, near):
    assert ("gamma-sensitive" in codes(bm.audit(bm.load("jackpot", gamma=gamma)))) == near


def test_a_change_that_hardly_matters_is_no_finding():
    result = bm.audit(bm.load("inventory", gamma=0.68))
    assert min(abs(at - 0.68) for at in result.gamma_breakpoints) < 0.01
    assert codes(result) == []


@pytest.mark.parametrize(
    ("problem", "settings", "key", "ends", "expected"),
    [
        ("jackpot", {}, "cells.t.reward", (0, 10), [4.435187]),
        ("spine", {"gamma": 1}, "step_reward", (-5, 1), [-2]),
    ],
)
def test_breakpoints_of_a_setting(problem, settings, key, ends, expected):
    (scan,) = bm.audit(bm.load(problem, **settings), scan={key: ends}).scans
    assert scan.breakpoints == pytest.approx(expected, abs=1e-6)
    assert bool(scan.unbounded) == (key == "step_reward")


def test_the_classic_grid_changes_at_the_known_step_rewards():
    def classic(step=-0.04):
        ends = {"cells.G.reward": 1 + step, "cells.P.reward": -1 + step}
        return bm.load("classic", step_reward=step, **ends)

    (scan,) = bm.audit(classic, scan={"step": (-2, -0.001)}).scans
    # Those at -0.0448 and -0.0221 concern cells that the best policy then never enters.
    known = [-1.6497, -1.5643, -0.7311, -0.4526, -0.0850, -0.0274]
    assert scan.breakpoints == pytest.approx(known, abs=1e-4)


def test_a_scan_of_slip_is_confirmed_on_each_side():
    (scan,) = bm.audit("cliff", scan={"slip": (0, 0.5)}).scans
    assert scan.breakpoints
    for at in scan.breakpoints:
        below, above = (bm.load("cliff", slip=at + shift) for shift in (-1e-6, 1e-6))
        assert (bm.solve(below).optimal_actions != bm.solve(above).optimal_actions).any()


def test_changes_that_the_report_only_sketches_are_all_listed_when_asked_for(monkeypatch):
    monkeypatch.setattr("bellmark.auditing.scans._effort", lambda mdp: 100)
    result = bm.audit(bm.load("garnet", states=160))
    points = np.array(result.gamma_breakpoints)
    assert result.gamma_sketch.bands and not result.gamma_scan.bands and len(points) > 20
    gammas = np.linspace(0.01, 0.99, 30)
    policies = [bm.solve(bm.load(result.mdp, gamma=at), tolerance=1e-9).policy for at in gammas]
    changed = (np.diff(policies, axis=0) != 0).sum(1)
    assert np.diff(np.searchsorted(points, gammas)).tolist() == changed.tolist()


def test_one_sharp_change_is_located_among_too_many_to_list(monkeypatch):
    monkeypatch.setattr("bellmark.auditing.scans._effort", lambda mdp: 100)
    rows = ["S.t" + "." * 9, *["." * 12] * 10, "." * 11 + "G"]
    cells = {"t": {"reward": 1, "ends": True}, "G": {"reward": 60}}
    maze = bm.from_grid("\n".join(rows), cells, slip=0.1, gamma=0.99)
    sketch = bm.audit(maze).gamma_sketch
    sharpest = max(sketch.costliest, key=lambda change: change.cost)
    assert sketch.bands and sharpest.low == sharpest.high
    below, above = (bm.solve(bm.load(maze, gamma=sharpest.low + by)) for by in (-1e-6, 1e-6))
    returns = [bm.evaluate(maze, each.policy).start_value for each in (below, above)]
    assert returns[1] - returns[0] == pytest.approx(sharpest.cost, abs=1e-3)


def test_very_many_changes_are_summarised(monkeypatch):
    whole = bm.audit("garnet").gamma_scan
    monkeypatch.setattr("bellmark.auditing.breakpoints.MOST_LOCATED", 2)
    part = bm.audit("garnet").gamma_scan
    assert (len(part.breakpoints), len(part.costliest), whole.bands) == (2, 6, ())
    for at in whole.breakpoints:
        listed = any(at == pytest.approx(each) for each in part.breakpoints)
        assert listed or any(low <= at <= high for low, high in part.bands)

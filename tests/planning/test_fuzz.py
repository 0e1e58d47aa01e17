"""Models at the edges of float64, and settings of any kind: a true answer or a clear refusal."""

import math
from contextlib import suppress
from fractions import Fraction

import exact_planning
import numpy as np
import pytest
from exact_planning import assert_within, gains, pure_policies, returns, timed_returns, weights_of
from fuzzing import trying
from hypothesis import given
from hypothesis import strategies as st
from small_models import model

import bellmark as bm
from bellmark.planning import auto, backup, linear, policy_iteration
from bellmark.planning.methods import METHODS

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
fuzz = trying(40)

SIZES = [0, 0, 1, 1, 0.1, 3, 1e-9, 1e9, 1e-300, 5e-324, 1e100, 1e300]
REWARDS = st.sampled_from([size * sign for size in SIZES for sign in (-1, 1)])
RARE = [0.5, 0.25, 2**-12, 2**-30, 2**-52, 2**-80, 2**-600, 5e-324]
ROWS = st.sampled_from([[1], [1], *([1 - p, p] for p in RARE), [0.5, 0.5 - 2**-40, 2**-40]])
GAMMAS = st.sampled_from([0, 1e-300, 0.5, 0.9, 0.999999, 1 - 1e-12, 1 - 2**-53, 1, 1, 1])
TOLERANCES = st.sampled_from([1e-6, 1e-6, 0, 1e-300, 1, 1e200])


def treat_as_large(patch):
    """Sends small models down the paths that are meant for large ones."""
    for module in auto, backup:
        patch.setattr(module, "SMALL", 0)
    patch.setattr(auto, "LEAST_LAYERS", 2)
    patch.setattr(policy_iteration, "PLAIN_ROUNDS", 0)
    patch.setattr(linear, "CHEAP_WORK", -1e9)


@pytest.fixture(autouse=True, scope="module", params=["small", "as if large"])
def paths(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(exact_planning, "VANISHING", Fraction(1, 2**7000))
        if request.param != "small":
            treat_as_large(patch)
        yield


@st.composite
def models(draw, **fixed):
    count, lines = draw(st.integers(1, 4)), []
    targets = st.sampled_from([*(f"s{state}" for state in range(count)), "END"])
    for state in range(count):
        for action in range(draw(st.integers(1, 2))):
            reward = draw(REWARDS)
            lines += [f"s{state} a{action} {draw(targets)} {p!r} {reward!r}" for p in draw(ROWS)]
    return "; ".join(lines), {"gamma": draw(GAMMAS), **fixed}


def answered(call, *given, **options):
    """The result, or None for the refusals that a sound model can meet."""
    try:
        result = call(*given, **options)
    except bm.BellmarkError as error:
        if any(why in str(error) for why in ("float64", "At gamma 1", "Use the method 'auto'")):
            return None
        raise
    result.to_dict(), result.table(), result.q, str(result)
    return result


@fuzz
@given(
    models(),
    st.sampled_from(["auto", "policy-iteration", "linear-programming"]),
    TOLERANCES,
    st.booleans(),
)
def test_solutions(case, method, tolerance, average):
    mdp, value_of = model(case[0], **case[1]), gains if average else returns
    options = {"criterion": "average" if average else None, "tolerance": tolerance}
    if solution := answered(bm.solve, mdp, method=method, **options):
        best = np.max([value_of(mdp, weights) for weights in pure_policies(mdp)], 0)
        assert_within(solution.values, best, solution.error_bound)
        earned = value_of(mdp, weights_of(mdp, solution.policy))
        assert_within(solution.values, earned, solution.error_bound)


@fuzz
@given(models(), TOLERANCES, st.booleans())
def test_evaluations(case, tolerance, average):
    mdp, value_of = model(case[0], **case[1]), gains if average else returns
    options = {"criterion": "average" if average else None, "tolerance": tolerance}
    if result := answered(bm.evaluate, mdp, "random", **options):
        assert_within(result.values, value_of(mdp, result.weights), result.error_bound)
        assert sum(result.endings.values()) + result.never_ends == pytest.approx(1)


@fuzz
@given(models(horizon=3))
def test_horizons(case):
    mdp = model(case[0], **case[1])
    if solution := answered(bm.solve, mdp):
        assert_within(solution.values, timed_returns(mdp), solution.error_bound)


@fuzz
@given(models(), st.sampled_from([0, 1e-300, 0.1, 2]), TOLERANCES)
def test_worst_cases(case, radius, tolerance):
    mdp = model(case[0], **case[1])
    if worst := answered(bm.solve, mdp, robust=radius, tolerance=tolerance):
        weights = weights_of(mdp, worst.policy)
        assert_within(worst.values, returns(worst.worst_model(), weights), 2 * worst.error_bound)
        for value, stated in zip(worst.values, returns(mdp, weights), strict=True):
            assert value == -math.inf or Fraction(value) - stated <= worst.error_bound + 1e-300


ANYTHING = st.one_of(
    st.none(),
    st.booleans(),
    st.floats(),
    st.integers(),
    st.sampled_from([*METHODS, "average", "total", "random", "", 10**30, {}, object()]),
    st.lists(st.one_of(st.none(), st.floats(), st.integers(), st.lists(st.floats())), max_size=3),
)


@fuzz
@given(
    st.dictionaries(st.sampled_from(["tolerance", "criterion", "robust"]), ANYTHING, max_size=2),
    ANYTHING,
)
def test_settings(options, other):
    mdp = model("a x b .5 1; a x END .5 0; a y a 1 -1; b x a 1 2", gamma=0.9)
    for call in (
        lambda: bm.solve(mdp, **options),
        lambda: bm.solve(mdp, method=other),
        lambda: bm.solve(other),
        lambda: bm.solve(mdp).backup(other),
        lambda: bm.solve(mdp).backup("a", other),
        lambda: bm.evaluate(mdp, "random", **options),
        lambda: bm.evaluate(mdp, other),
        lambda: next(bm.iterates(mdp, other)),
    ):
        with suppress(bm.BellmarkError):
            assert call() is not None

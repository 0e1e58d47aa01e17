import json

import numpy as np
import pytest
from scipy import stats

from bellmark.core.statistics import approximate_mean, bounded_mean, share


@pytest.mark.parametrize(("hits", "count"), [(0, 30), (30, 30), (2, 5), (846, 1000), (1, 1)])
def test_a_share_has_the_clopper_pearson_interval(hits, count):
    stat = share(np.arange(count) < hits)
    expected = stats.binomtest(hits, count).proportion_ci(method="exact")
    assert (stat.mean, stat.low, stat.high) == pytest.approx((hits / count, *expected))


@pytest.mark.parametrize(("hits", "count"), [(0, 30), (30, 30), (29, 30), (2, 5), (846, 1000)])
def test_gaffkes_interval_is_clopper_pearsons_on_zeros_and_ones(hits, count):
    outcomes = np.arange(count) < hits
    stat, exact = bounded_mean(outcomes.astype(float), (0, 1)), share(outcomes)
    assert (stat.low, stat.high) == pytest.approx((exact.low, exact.high), abs=2e-3)


@pytest.mark.parametrize("count", [1, 3, 30, 200])
def test_gaffkes_interval_matches_its_definition_by_sampling(count):
    random = np.random.default_rng(count)
    values = 10 * random.beta(5, 1, count) - 3
    stat = bounded_mean(values, (-20, 7))
    weights = random.dirichlet(np.ones(count + 1), 40_000)
    assert np.mean(weights @ np.append(values, -20) < stat.low) == pytest.approx(0.025, abs=0.005)
    assert np.mean(weights @ np.append(values, 7) > stat.high) == pytest.approx(0.025, abs=0.005)


@pytest.mark.parametrize("failing", [0.02, 0.15])
def test_bounded_intervals_cover_when_few_runs_fail(failing):
    random = np.random.default_rng(0)
    truth = failing * -15 + (1 - failing) * 3
    samples = np.where(
        random.random((300, 30)) < failing, -15.0, random.uniform(2.9, 3.1, (300, 30))
    )
    found = [bounded_mean(sample, (-20, 3.1)) for sample in samples]
    assert np.mean([stat.low <= truth <= stat.high for stat in found]) >= 0.92


def test_an_approximate_mean_has_students_interval():
    values = np.array([1.0, 2, 4, 8, 9])
    stat = approximate_mean(values)
    assert (stat.low, stat.high) == pytest.approx(
        stats.ttest_1samp(values, 0).confidence_interval()
    )
    assert (stat.q25, stat.median, stat.q75, stat.approximate) == (2, 4, 8, True)


def test_seeds_that_agree_never_get_an_interval_of_no_width():
    same = np.full(30, 0.1)
    assert approximate_mean(same).low is None
    for stat in approximate_mean(same, (0, 1)), bounded_mean(same, (0, 1)):
        assert stat.low < stat.mean == 0.1 < stat.high


def test_an_infinite_seed_makes_the_mean_infinite_and_is_counted():
    written = approximate_mean(np.array([-np.inf, -13, -13, -15, -13])).to_dict()
    json.dumps(written, allow_nan=False)
    assert (written["mean"], written["low"], written["high"]) == ("-inf", None, None)
    assert (written["infinite"], written["median"]) == (1, -13)

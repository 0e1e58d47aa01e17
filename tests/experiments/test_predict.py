import numpy as np
import pytest
from small_models import model

import bellmark as bm

COIN = "s flip END .5 0; s flip END .5 2; unreached flip END 1 9"


def test_bias_and_variance_match_their_closed_forms():
    # k updates from 0 toward rewards of mean 1 and variance 1.
    alpha, k, seeds = 0.2, 5, 4000
    predictors = bm.sweep_predictors("td", alpha=alpha)
    [arm] = bm.predict(model(COIN), "random", predictors, episodes=k, seeds=seeds).arms
    done = np.arange(1, k + 1)
    variance = alpha / (2 - alpha) * (1 - (1 - alpha) ** (2 * done))
    assert arm.bias == pytest.approx((1 - alpha) ** done, abs=4 * np.sqrt(variance[-1] / seeds))
    assert arm.variance == pytest.approx(variance, rel=4 * np.sqrt(2 / seeds))
    assert np.square(arm.errors).mean(axis=0) == pytest.approx(arm.bias**2 + arm.variance)


def test_prediction_does_not_depend_on_threads():
    mdp = bm.load("classic")
    one, two = (bm.predict(mdp, "random", episodes=50, seeds=21, threads=count) for count in (1, 2))
    assert one.to_dict() == two.to_dict()


def test_a_horizon_has_values_for_each_step():
    mdp = model("s stay s 1 1", gamma=1, horizon=3)
    result = bm.predict(mdp, "random", bm.sweep_predictors(alpha=1), episodes=3, seeds=2)
    assert result.arms[0].values[0].tolist() == [3, 2, 1]
    assert result.arms[0].error.mean == pytest.approx(0, abs=1e-9)


def test_infinite_values_cannot_be_predicted():
    with pytest.raises(bm.BellmarkError, match="infinite"):
        bm.predict(model("s wait s 1 -1", gamma=1), "random")


def test_estimates_that_diverge_have_an_infinite_error_and_say_so(recwarn):
    result = bm.predict(
        bm.load("random-walk"), "random", bm.TDLambda(alpha=1, lambda_=1), episodes=50
    )
    assert result.arms[0].error.mean == np.inf
    assert "diverged" in str(result)
    assert not recwarn.list

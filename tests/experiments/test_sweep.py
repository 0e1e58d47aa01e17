import numpy as np
import pytest

import bellmark as bm


def test_a_sweep_is_every_combination_in_order():
    learners = bm.sweep("q-learning, sarsa", epsilon="0,0.5", alpha=np.array([0.1]))
    found = [(each.name, each.settings()["epsilon"], each.settings()["alpha"]) for each in learners]
    assert found == [(name, e, 0.1) for name in ("q-learning", "sarsa") for e in (0, 0.5)]


def test_a_setting_goes_only_to_the_learners_that_have_it():
    learners = bm.sweep(["sarsa", "n-step-sarsa"], n=[2, 8])
    assert [each.settings().get("n") for each in learners] == [None, 2, 8]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"epsilno": 0.1}, "Did you mean 'epsilon'"),
        ({"epsilon": "0.1,"}, "empty value"),
        ({"epsilon": [0.1] * 200, "alpha": [0.1] * 200}, "80,000 arms"),
    ],
)
def test_a_bad_sweep_is_refused(settings, message):
    with pytest.raises(bm.BellmarkError, match=message):
        bm.sweep("q-learning,sarsa", **settings)

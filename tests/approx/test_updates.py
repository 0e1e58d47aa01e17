"""Single updates, against arithmetic done by hand."""

import jax.numpy as jnp
import numpy as np
import pytest

import bellmark as bm
from bellmark.approx.agent import Clock
from bellmark.approx.batch import loop_of
from bellmark.approx.functions import Tiles
from bellmark.approx.policies import advantages
from bellmark.approx.steps import Steps
from bellmark.approx.view import finite_observations, view_of
from bellmark.learning.plan import plan_training

Q = np.array([[1, 2], [5, 3], [0, 0], [0, 0]], np.float32)


def row(state, action, reward, arrival, terminated=False, cut=False):
    seen = (finite_observations([each], np.ones((1, 2))) for each in (state, arrival))
    flags = (np.array([flag]) for flag in (reward, terminated, terminated or cut, False))
    return Steps(*seen, np.array([[action]]), *flags).rows(np)[None]


def after(learner, *rows, **memory):
    """Q(0, 1), which begins at 2, after some rounds at alpha 0.5 and gamma 0.9."""
    agent = loop_of(
        plan_training(bm.load("corridor"), learner(features="one-hot", alpha=0.5))
    ).agent
    held = agent.first_memory(np.random.default_rng(0))._replace(weights=jnp.array(Q), **memory)
    for number, each in enumerate(rows, start=len(rows) == 1):
        held, _ = agent.learn(held, each, None, Clock(number, 0.0))
    return float(held.weights[0, 1])


def toward(target):
    return pytest.approx(2 + 0.5 * (target - 2))


def test_q_learning_bootstraps_through_a_cut_off_but_not_an_ending():
    assert after(bm.SemiGradientQ, row(0, 1, -1, 1)) == toward(-1 + 0.9 * 5)
    assert after(bm.SemiGradientQ, row(0, 1, -1, 1, cut=True)) == toward(-1 + 0.9 * 5)
    assert after(bm.SemiGradientQ, row(0, 1, -1, 1, terminated=True)) == toward(-1)


def test_sarsa_values_the_action_that_it_takes_next():
    assert after(bm.SemiGradientSarsa, row(0, 1, -1, 1), row(1, 1, -1, 2)) == toward(-1 + 0.9 * 3)


@pytest.mark.parametrize(
    ("settings", "future"), [({}, 8), ({"double": True}, 7), ({"target_network": False}, 5)]
)
def test_dqn_targets(settings, future):
    def learner(**rest):
        return bm.DQN(replay=False, update_every=1, warm_up=0, **settings, **rest)

    target = None if "target_network" in settings else jnp.array([[0, 0], [7.0, 8], [0, 0], [0, 0]])
    assert after(learner, row(0, 1, -1, 1), target=target) == toward(-1 + 0.9 * future)


def test_advantages_stop_at_each_end_and_bootstrap_unless_it_terminated():
    column = lambda *values: jnp.array(values, float)[:, None]  # noqa: E731
    steps = Steps(*[None] * 3, column(1, 2, 3, 4), column(0, 1, 0, 0), column(0, 1, 1, 0), None)
    values, ahead = column(10, 20, 30, 40), column(20, 99, 50, 60)
    returns = advantages(steps, values, ahead, 0.5, 1.0) + values
    assert returns.ravel().tolist() == [1 + 0.5 * 2, 2, 3 + 0.5 * 50, 4 + 0.5 * 60]
    assert advantages(steps, values, ahead, 0.5, 0.0)[0, 0] == 1 + 0.5 * 20 - 10


def test_tiles_are_shared_in_proportion_to_nearness():
    tiles = Tiles(view_of(bm.load("mountain-car")), 3, bins=8, tilings=16)
    cell = 1.8 / 8
    points = jnp.array([[-1.0 + shift * cell, 0.001] for shift in (0, 0.25, 0.5, 1.01)])
    rows = np.array(tiles.rows(points))
    assert [len({*rows[0]} & {*other}) for other in rows] == [16, 12, 8, 0]


@pytest.mark.parametrize("world", ["mountain-car", "arm"])
def test_tiles_stay_inside_their_weights_wherever_an_observation_lies(world):
    view = view_of(bm.load(world))
    tiles = Tiles(view, 1, bins=8, tilings=16)
    rows = tiles.rows(jnp.array(np.random.default_rng(0).normal(0, 2, (1000, view.n_fields))))
    assert rows.min() >= 0 and rows.max() < tiles.shape[0]

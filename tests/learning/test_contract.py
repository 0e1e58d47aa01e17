"""What every learner promises."""

import numpy as np
import pytest
from batches import FORK, finished_batch, finished_batches
from small_models import model

import bellmark as bm
from bellmark.learning.registry import LEARNERS

pytestmark = pytest.mark.parametrize("name", LEARNERS)


def learned_values(batch):
    """A policy-gradient learner keeps its values in the critic."""
    return batch._memory["learner", "value"] if batch.plan.learner.stochastic else batch.values()


def test_a_run_depends_on_the_root_seed_and_its_own_number_alone(name):
    def q(seed=0, seeds=21, threads=1):
        batches = finished_batches(
            FORK, name, seeds=seeds, threads=threads, episodes=300, seed=seed
        )
        return np.concatenate([batch.q() for batch in batches])

    first = q()
    assert np.array_equal(first, q())
    assert np.array_equal(first, q(threads=2))
    assert np.array_equal(first[:3], q(seeds=3))
    assert not np.array_equal(first, q(seed=1))
    assert len(np.unique(first, axis=0)) > 10


@pytest.mark.parametrize("unit", ["steps", "episodes"])
def test_pausing_changes_nothing(name, unit):
    whole = finished_batch(FORK, name, **{unit: 2500})
    paused = finished_batch(FORK, name, pauses=(0, 1, 2, 7, 8, 1001), **{unit: 2500})
    assert np.array_equal(whole.q(), paused.q())
    assert np.array_equal(whole.tally, paused.tally)
    assert (whole.tally[unit] == 2500).all()


def test_it_never_takes_or_maximises_over_a_forbidden_action(name):
    costly = model("s left t 0.5 0; s left t 0.5 0; s right t 1 0; t right END 1 -5", gamma=1)
    batch = finished_batch(costly, name, steps=20_000)
    assert (batch.visits()[:, 1, 0] == 0).all()
    assert (batch.visits()[:, 1, 1] == 10_000).all()
    assert (batch.q()[:, 1, 0] == -np.inf).all()
    assert learned_values(batch)[:, 0] == pytest.approx(-5, abs=0.01)


def test_with_one_action_it_bootstraps_through_a_cut_off_but_not_a_termination(name):
    cut_off = model("s a s 1 1", gamma=0.9, max_steps=1)
    ending = bm.from_function(lambda s, a: [(1, s, 1, True)], start="s", actions=["a"], gamma=0.9)
    for mdp, value in (cut_off, 10), (ending, 1):
        batch = finished_batch(mdp, name, steps=50_000)
        assert learned_values(batch)[:, 0] == pytest.approx(value, abs=0.01)


def test_it_finds_the_best_of_300_actions(name):
    rows = [f"s {action} END 1 {int(action == 211)}" for action in range(300)]
    batch = finished_batch(model("\n".join(rows)), name, steps=20_000)
    assert (batch.q()[:, 0].argmax(axis=1) == 211).all()


def test_its_defaults_reach_the_optimum_of_a_small_problem(name):
    assert bm.run(FORK, name, seeds=20).arms[0].optimal_share.mean == 1

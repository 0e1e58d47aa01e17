"""Whatever the settings, training gives a sound table, says that it diverged, or explains."""

import numpy as np
from batches import FORK, finished_batch
from fuzzing import trying
from hypothesis import given
from hypothesis import strategies as st
from limits import assert_refused_under_a_memory_cap

import bellmark as bm
from bellmark.learning.exploration import EXPLORATIONS
from bellmark.learning.plan import plan_training
from bellmark.learning.recorders import Recorder
from bellmark.learning.registry import LEARNERS, make_learner

SEEDED = trying(200)

SHARES = st.sampled_from([0, 1e-100, 0.01, 0.5, 1])
NUMBERS = SHARES | st.sampled_from([2, 7, 1000, 1e12, -1e299, 1e299])
TIMED = st.builds(
    "{}:{}:{}:{}".format, st.sampled_from(["linear", "exponential"]), SHARES, SHARES, SHARES
)
WORDS = st.sampled_from([*EXPLORATIONS, "visits", "optimistic", "linear", "left", "first", "true"])
ATOMS = NUMBERS | WORDS | st.floats() | st.integers() | st.text(max_size=4) | st.none()
ANYTHING = (
    ATOMS
    | TIMED
    | st.lists(ATOMS, max_size=4).map(lambda parts: ":".join(map(str, parts)))
    | st.lists(ATOMS | st.tuples(ATOMS, ATOMS, ATOMS, ATOMS), max_size=2)
    | st.sampled_from([np.zeros(2), np.float32(0.5), {}, b"x", 10**400, 1j])
)


def learners(values, leaving_out=()):
    def stated(name):
        keys = [key for key in LEARNERS[name].options() if key not in leaving_out]
        return st.tuples(st.just(name), st.dictionaries(st.sampled_from(keys), values, max_size=3))

    return st.sampled_from(list(LEARNERS)).flatmap(stated)


@SEEDED
@given(
    learners(ANYTHING), st.dictionaries(st.sampled_from(["steps", "episodes", "seed"]), ANYTHING)
)
def test_any_settings_and_budget_are_planned_or_explained(learner, budget):
    try:
        plan = plan_training(FORK, make_learner(*learner), **budget)
        plan.seed(Recorder())
    except bm.BellmarkError:
        return
    assert plan.budget.amount >= 1


@SEEDED
@given(
    learners(NUMBERS | TIMED, leaving_out=("replay", "transitions")),  # each is more to compile
    st.sampled_from(["steps", "episodes"]),
    st.integers(1, 50),
)
def test_extreme_settings_train_soundly_or_are_flagged(learner, unit, amount):
    try:
        batch = finished_batch(FORK, make_learner(*learner), seeds=2, **{unit: amount})
    except bm.BellmarkError:
        return
    assert (batch.tally[unit] == amount).all()
    sound = ~batch.diverged
    assert not np.isnan(batch.q()[sound]).any()
    assert not batch.visits()[sound][:, ~FORK.allowed].any()


def test_oversized_training_is_refused_at_once():
    assert_refused_under_a_memory_cap(
        {
            "bm.train(small, steps=10**13)": "steps must be",
            "bm.train(small, seeds=10**7)": "seeds must be",
            "bm.train(bm.load('garnet', states=1000), seeds=10**6)": "fewer seeds",
            "bm.train(bm.load('jackpot', max_steps=10**9), 'monte-carlo', episodes=1)": "max_steps",
            "bm.train(small, bm.NStepSarsa(n=10**9))": "n must be",
            "bm.train(box(10**6, 1000), seeds=1)": "entries",
            "bm.train(box(10**6, 100), 'dyna-q', steps=10**9, seeds=1)": "One seed",
            "bm.train(bm.load('jackpot', horizon=10**7))": "horizon",
        },
        setup="""
import gymnasium
small = bm.load("jackpot")
def box(states, actions):
    class Wide(gymnasium.Env):
        observation_space, action_space = map(gymnasium.spaces.Discrete, (states, actions))
        reset = lambda self, **_: (0, {})
        step = lambda self, action: (0, 0.0, True, False, {})
    return bm.from_gymnasium(Wide())
""",
    )

"""Every learner and predictor in the registry, and experiments with them.

Ten times a tabular job is ten times the states, with the same steps for each state.
"""

import tempfile
from functools import partial
from pathlib import Path

import gymnasium
import numpy as np
import polars as pl
from learning_peers import numba_q

import bellmark as bm
from bellmark.approx.learners import NETWORK_LEARNERS, WITH_FEATURES
from bellmark.learning.registry import LEARNERS, PREDICTORS
from timing.job import Job, Prepared, installed

STATES, STEPS, SEEDS = 300, 100_000, 16
PROBLEM = {"gamma": 0.99, "max_steps": 200}
PLAIN = {"alpha": 0.1, "epsilon": 0.1}


def _training(mdp, steps, seeds=SEEDS, learner=None):
    return partial(bm.train, mdp, learner or bm.QLearning(**PLAIN), steps=steps, seeds=seeds)


def _size(mdp, steps, seeds=SEEDS):
    return f"{mdp.n_states:,} states, {seeds} × {steps:,} steps"


def tabular(name, inputs):
    """A learner that makes many updates in a step gets that many times fewer steps."""
    mdp, updates = inputs.model("roads", STATES, **PROBLEM), inputs.count(STEPS, 1_000)
    cost = bm.train(mdp, name, steps=1, seeds=1).learner.step_cost()
    floor = f"Q-learning, {cost} steps for each" if cost > 1 else "Q-learning"
    work = _training(mdp, updates // cost, learner=name)
    return Job(_size(mdp, updates // cost), work, (floor, _training(mdp, updates)))


def against_plain_loop(inputs):
    (P, R), steps = inputs.arrays("roads", STATES), inputs.count(STEPS)
    mdp, states = bm.from_arrays(P, R, **PROBLEM), np.arange(len(R))
    plain = partial(numba_q, P, R, states == 0, states[1:], steps=steps, seeds=SEEDS)
    return Job(_size(mdp, steps), _training(mdp, steps), None, {"plain Numba": plain})


def predictor(name, inputs):
    mdp, steps = inputs.model("roads", STATES, **PROBLEM), inputs.count(STEPS // 2)
    work = partial(bm.predict, mdp, "random", bm.sweep_predictors(name), steps=steps, seeds=SEEDS)
    return Job(_size(mdp, steps), work, ("Q-learning", _training(mdp, steps)))


def _bare(name, steps):
    env = gymnasium.make(name)

    def walk():
        env.reset(seed=0)
        for action in np.random.default_rng(0).integers(env.action_space.n, size=steps).tolist():
            if any(env.step(action)[2:4]):
                env.reset()

    return f"Stepping {name}", walk


def with_function(learner, inputs):
    steps = inputs.count(4_000, 2_000)
    work = _training(bm.load("cart-pole"), steps, 1, learner)
    return Job(f"cart-pole, {steps:,} steps", work, _bare("CartPole-v1", steps))


def black_box(inputs):
    steps = inputs.count(1_000)
    work = _training(bm.load("gym:Blackjack-v1"), steps, 1, bm.QLearning(epsilon=1))
    return Job(f"{steps:,} steps", work, _bare("Blackjack-v1", steps))


def _experiment(size, mdp, learners, steps, seeds=SEEDS, **keywords):
    work = partial(bm.run, mdp, learners, steps=steps, seeds=seeds, **keywords)
    trainings = [_training(mdp, steps, seeds, learner) for learner in learners]
    return Job(size, work, ("Training alone", lambda: [train() for train in trainings]))


def scored(family, inputs, **keywords):
    mdp, steps = inputs.model(family, STATES), inputs.count(STEPS)
    return _experiment(_size(mdp, steps), mdp, [bm.QLearning()], steps, **keywords)


def _small(inputs):
    return inputs.unscaled.model("caves", 64)


def many_seeds(inputs):
    seeds = inputs.count(200, 2)
    return _experiment(f"{seeds:,} seeds", _small(inputs), [bm.QLearning()], 10_000, seeds)


def sweep_of(arms):
    return bm.sweep(alpha=np.linspace(0.05, 0.9, arms).round(4).tolist())


def many_arms(inputs):
    arms = inputs.count(6, 2)
    return _experiment(f"{arms} arms", _small(inputs), sweep_of(arms), 10_000)


def advice(inputs):
    steps, stuck = inputs.count(5_000), bm.QLearning(alpha=0.01, epsilon=0.01)
    return _experiment(f"{steps:,} steps", _small(inputs), [stuck], steps, advise=True)


def stored(inputs):
    seeds = inputs.count(200, 2)
    run = partial(bm.run, _small(inputs), steps=5_000, seeds=seeds)
    work = Prepared(lambda: partial(run, out=tempfile.mkdtemp(dir=inputs.folder)))
    return Job(f"{seeds:,} seeds", work, ("The run, not stored", run))


def stored_run(inputs):
    folder = tempfile.mkdtemp(dir=inputs.folder)
    bm.run(_small(inputs), steps=2_000, seeds=inputs.count(200, 2), out=folder)
    return folder


def opened(inputs):
    folder = Path(stored_run(inputs))
    floor = "Polars reading", lambda: [pl.read_parquet(path) for path in folder.glob("*.parquet")]
    return Job(f"{inputs.count(200, 2):,} seeds", partial(bm.open_run, folder), floor)


def scores(inputs):
    rng, runs = np.random.default_rng(inputs.seed), inputs.count(30, 3)
    return {f"method {at}": rng.beta(2 + at, 3, (runs, 10)) for at in range(4)}


def compared(inputs):
    given, rng = scores(inputs), np.random.default_rng(0)
    runs = len(given["method 0"])

    def resample():
        return [each[rng.integers(runs, size=(2_000, runs))].mean(1) for each in given.values()]

    work = partial(bm.compare, given, low=0, high=1)
    return Job(f"4 × {runs} runs × 10 problems", work, ("2,000 resamples", resample))


def recorded(call, inputs):
    mdp, episodes = inputs.unscaled.model("fishery", STATES, max_steps=50), inputs.count(400)
    floor = "Q-learning", _training(mdp, 50 * episodes, 1)
    return Job(f"{50 * episodes:,} steps", partial(call, mdp, episodes=episodes), floor)


WITH_FUNCTIONS = {name: kind() for name, kind in NETWORK_LEARNERS.items()} | {
    f"{name}-tiles": kind(features="tiles") for name, kind in WITH_FEATURES.items()
}
CASES = {
    "learner/plain-loop": against_plain_loop,
    **{f"learner/{name}": partial(tabular, name) for name in LEARNERS},
    **{f"learner/predict-{name}": partial(predictor, name) for name in PREDICTORS},
    "learner/black-box": black_box,
    **{
        f"learner/{name}": partial(with_function, learner)
        for name, learner in WITH_FUNCTIONS.items()
        if installed("jax")
    },
    **{f"run/{family}": partial(scored, family) for family in ("caves", "forums", "plant")},
    "run/until-optimal": partial(scored, "roads", until_optimal=True),
    "run/seeds": many_seeds,
    "run/arms": many_arms,
    "run/advice": advice,
    "run/store": stored,
    "run/open": opened,
    "run/compare": compared,
    "run/trace": partial(recorded, lambda mdp, **budget: bm.trace(mdp, "sarsa", **budget).table()),
    "run/simulate": partial(recorded, lambda mdp, **budget: bm.simulate(mdp, "random", **budget)),
}

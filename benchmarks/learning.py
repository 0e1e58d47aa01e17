"""Times `bm.train` beside its baselines, taking turns so that drift in the machine hits all alike.

python benchmarks/learning.py [peers] [single] [rules] [scoring] [black-box] [--worlds taxi ...]

The peers need JAX: pip install jax.
"""

import argparse
import os
import time
from functools import partial

CORES = os.cpu_count()
os.environ["XLA_FLAGS"] = f"--xla_force_host_platform_device_count={CORES}"

import gymnasium  # noqa: E402
import learning_peers as peers  # noqa: E402
import numpy as np  # noqa: E402

import bellmark as bm  # noqa: E402

SEEDS = 64
RATES = {"alpha": 0.1, "epsilon": 0.1}
PROBLEM = {"gamma": 0.99, "max_steps": 200}


def from_gymnasium(name, **settings):
    return bm.load(f"gym:{name}", **PROBLEM, **settings), peers.gymnasium_model(name, **settings)


def open_grid(side):
    P, R, terminal, _ = arrays = peers.open_grid(side)
    return bm.from_arrays(P, R, terminal=terminal, **PROBLEM), arrays


# The last three are there to show that the loop was not tuned to the first three.
WORLDS = {
    "lake": partial(from_gymnasium, "FrozenLake8x8-v1"),
    "taxi": partial(from_gymnasium, "Taxi-v4"),
    "grid300": partial(open_grid, 300),
    "rainy-taxi": partial(from_gymnasium, "Taxi-v4", is_rainy=True),
    "cliff": partial(from_gymnasium, "CliffWalking-v1"),
    "grid40": partial(open_grid, 40),
}


def race(runs, repeats):
    """The shortest time of each run, after one turn to compile and warm up."""
    best = dict.fromkeys(runs, np.inf)
    for turn in range(repeats + 1):
        for name, run in runs.items():
            began = time.perf_counter()
            run()
            if turn:
                best[name] = min(best[name], time.perf_counter() - began)
    return best


def show(title, steps, times):
    """Rates in millions of steps a second, and how many times faster the first is than each."""
    first = next(iter(times.values()))
    cells = (f"{name} {steps / t / 1e6:.3g}M ({t / first:.2f}x)" for name, t in times.items())
    print(f"{title:<18}", ", ".join(cells), flush=True)


def against_peers(name, mdp, arrays, repeats, steps=1_000_000):
    runs = {
        "bellmark": partial(bm.train, mdp, bm.QLearning(**RATES), steps=steps, seeds=SEEDS),
        "numba": partial(peers.numba_q, *arrays, steps=steps, seeds=SEEDS),
        "jax": peers.make_jax_q(*arrays, steps=steps, seeds=SEEDS, devices=CORES),
    }
    show(name, steps * SEEDS, race(runs, repeats))


def single_seed(name, mdp, arrays, repeats, steps=10_000_000):
    runs = {
        "bellmark": partial(bm.train, mdp, bm.QLearning(**RATES), steps=steps, seeds=1),
        "numba": partial(peers.numba_q, *arrays, steps=steps, seeds=1),
    }
    show(f"{name}, 1 seed", steps, race(runs, repeats))


def one_step_rules(name, mdp, arrays, repeats, steps=1_000_000):
    rules = [rule(**RATES) for rule in (bm.QLearning, bm.Sarsa, bm.ExpectedSarsa, bm.DoubleQ)]
    runs = {
        rule.name: partial(bm.train, mdp, rule, steps=steps, seeds=SEEDS)
        for rule in (*rules, bm.ActorCritic())
    }
    show(name, steps * SEEDS, race(runs, repeats))


def with_scoring(name, mdp, arrays, repeats, steps=4_000_000):
    runs = {
        call.__name__: partial(call, mdp, bm.QLearning(**RATES), steps=steps, seeds=SEEDS)
        for call in (bm.train, bm.run)
    }
    show(name, steps * SEEDS, race(runs, repeats))


def black_boxes(repeats, steps=50_000):
    def bare(env):
        env.reset(seed=0)
        for action in np.random.default_rng(0).integers(env.action_space.n, size=steps).tolist():
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()

    lake = gymnasium.wrappers.TransformReward(gymnasium.make("FrozenLake8x8-v1"), lambda r: r - 1)
    for env in (
        gymnasium.make("Blackjack-v1"),
        gymnasium.make("Taxi-v4", fickle_passenger=True),
        lake,
    ):
        box = bm.from_gymnasium(env)
        assert isinstance(box, bm.BlackBox)
        # Both sides act at random, so that they reset equally often.
        learn = partial(bm.train, box, bm.QLearning(epsilon=1), steps=steps, seeds=1)
        show(env.spec.id, steps, race({"bellmark": learn, "bare": partial(bare, env)}, repeats))


MEASURES = {
    "peers": against_peers,
    "single": single_seed,
    "rules": one_step_rules,
    "scoring": with_scoring,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measures", nargs="*", default=[*MEASURES, "black-box"])
    parser.add_argument("--worlds", nargs="+", choices=WORLDS, default=list(WORLDS))
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    for measure in options.measures:
        print(f"-- {measure}")
        if measure == "black-box":
            black_boxes(options.repeats)
        else:
            for world in options.worlds:
                MEASURES[measure](world, *WORLDS[world](), options.repeats)

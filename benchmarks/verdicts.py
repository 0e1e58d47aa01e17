"""Checks the verdicts by simulation, and times what they cost.

python benchmarks/verdicts.py [coverage] [false-alarms] [advice] [scoring] [scaling]
"""

import argparse
import time
from functools import partial

import numpy as np
from scipy import ndimage

import bellmark as bm
from bellmark.core.statistics import approximate_mean, bounded_mean, share
from bellmark.experiments.comparison.difference import verdicts

SEEDS, TRIALS = 30, 2000


def coverage():
    """How often each interval holds the truth, when a share of the runs fails."""
    random = np.random.default_rng(0)
    for failing in 0.02, 0.05, 0.15, 0.5:
        good = random.random((TRIALS, SEEDS)) >= failing
        returns = np.where(good, random.uniform(2.8, 3.2, good.shape), -20)
        truth = 3 * (1 - failing) - 20 * failing
        cells = [
            f"{name} {np.mean([s.low <= mean <= s.high for s in map(method, samples)]):.1%}"
            for name, method, samples, mean in (
                ("share", share, good, 1 - failing),
                ("greedy return", partial(bounded_mean, bounds=(-20, 3.2)), returns, truth),
                ("Student's", approximate_mean, returns, truth),
            )
        ]
        print(f"{failing:.0%} of runs fail:", ", ".join(cells))


def false_alarms():
    """How often a learner is called different from itself under another root seed."""
    for world, epsilon, episodes in (
        ("jackpot", 0.5, 3000),
        ("trap", 0.3, 500),
        ("classic", 0.1, 50),
    ):
        learner = bm.QLearning(alpha=0.1 if world == "jackpot" else 0.5, epsilon=epsilon)
        run = partial(bm.run, bm.load(world), learner, episodes=episodes, checkpoints=1)
        arms = [run(seeds=SEEDS * TRIALS, seed=root).arms[0] for root in (0, 1)]
        cells = []
        for figure in "return_within_max_steps", "regret":
            samples = [arm.records.figures[figure].reshape(TRIALS, SEEDS, 1) for arm in arms]
            pairs = [verdicts({(0, 1): two}, 1)[0] for two in zip(*samples, strict=True)]
            cells.append(f"{figure} {np.mean([p.verdict != 'inconclusive' for p in pairs]):.1%}")
        print(f"{world}:", ", ".join(cells), flush=True)


def generated_map(seed):
    """Pits, walls, a small prize near the start and a large one far away; every third slips."""
    random = np.random.default_rng(seed)
    side = random.integers(5, 9)
    while True:
        cells = random.choice([".", "X", "#"], (side, side), p=[0.8, 0.1, 0.1])
        cells[0, :3], cells[-1, -1] = ["S", ".", "t"], "G"
        legend = {
            "G": {"reward": 10 * side, "ends": True, "goal": True},
            "t": {"reward": 2, "ends": True},
            "X": {"reward": -10, "ends": True},
        }
        rows = ["".join(row) for row in cells]
        mdp = bm.from_grid(rows, legend, gamma=0.95, slip=0.1 * (seed % 3 == 0), max_steps=200)
        if bm.solve(mdp).start_value > 3:
            return mdp


def advice():
    learner = bm.QLearning(alpha=0.1, epsilon=0.1)
    for name, mdp in [("jackpot", bm.load("jackpot"))] + [
        (f"map {seed}", generated_map(seed)) for seed in range(100, 112)
    ]:
        began = time.perf_counter()
        result = bm.run(mdp, learner, episodes=3000, advise=True)
        after = result.advice or result.arms[0]
        before, now = (
            f"{each.greedy_return.mean:.3g} ({each.optimal_share.mean:.0%} optimal)"
            for each in (result.arms[0], after)
        )
        changes = dict(result.advice.changes) if result.advice else "no advice"
        print(
            f"{name}: {before} -> {now} of {result.optimum['return']:.3g}, "
            f"{time.perf_counter() - began:.1f} s, {changes}",
            flush=True,
        )


def pitted_map(side, seed):
    """Walls and pits, with a way from corner to corner that avoids them."""
    random = np.random.default_rng(seed)
    while True:
        cells = random.choice([".", "#", "X"], (side, side), p=[0.76, 0.2, 0.04])
        cells[0, 0], cells[-1, -1] = "S", "G"
        regions = ndimage.label(~np.isin(cells, ["#", "X"]))[0]
        if regions[0, 0] == regions[-1, -1]:
            cells[(cells == ".") & (regions != regions[0, 0])] = "#"
            return ["".join(row) for row in cells]


def defaults():
    """Q-learning with nothing stated, at gamma 1, where a slip into a pit is costly."""
    pits = [{"reward": cost, kind: True} for cost in (-100, -1000) for kind in ("ends", "restart")]
    for side in 20, 30, 50:
        shares = []
        for seed, pit in enumerate(pits, 10 * side):
            mdp = bm.from_grid(pitted_map(side, seed), {"X": pit, "G": {"reward": 10}}, slip=0.2)
            shares.append(bm.run(mdp, seeds=16, checkpoints=1).arms[0].near_optimal_share.mean)
        print(f"{side} x {side}: near-optimal shares of 16 seeds {shares}", flush=True)


def shortest(*calls, repeats=3):
    """The best time of each call, taking turns."""
    times = np.empty((repeats, len(calls)))
    for turn, at in np.ndindex(times.shape):
        began = time.perf_counter()
        calls[at]()
        times[turn, at] = time.perf_counter() - began
    return times.min(axis=0)


def slippery_maze(side):
    random = np.random.default_rng(0)
    cells = random.choice([".", "#"], (side, side), p=[0.9, 0.1])
    cells[0, 0], cells[-1, -1] = "S", "G"
    return bm.from_grid(["".join(row) for row in cells], slip=0.2, gamma=0.99)


def scoring():
    """`run` over `train`, where scoring is dearest: wide models, and a family."""
    rates = bm.QLearning(alpha=0.1, epsilon=0.1)
    for name, mdp, learner, budget in (
        ("garnet", bm.load("garnet", states=1000), rates, {"steps": 10**6, "seeds": 128}),
        ("maze", slippery_maze(31), rates, {"steps": 10**6, "seeds": 128}),
        ("bandit", bm.load("bandit"), bm.QLearning(epsilon=0.1), {"steps": 20_000, "seeds": 2000}),
    ):
        calls = (partial(call, mdp, learner, **budget) for call in (bm.train, bm.run))
        train, run = shortest(*calls, repeats=2)
        print(f"{name}: train {train:.2f} s, run {run:.2f} s, {run / train:.2f}x", flush=True)


def scaling():
    def sweep(arms, seeds):
        learners = bm.sweep(alpha=np.linspace(0.1, 0.2, arms).tolist(), epsilon=0.5)
        return partial(bm.run, bm.load("jackpot"), learners, episodes=3000, seeds=seeds)

    for name, sizes in ("arms", [(10, 30), (100, 30)]), ("seeds", [(1, 1000), (1, 10_000)]):
        small, large = shortest(*(sweep(*size) for size in sizes), repeats=2)
        print(f"ten times the {name}: {small:.2f} s to {large:.2f} s, {large / small:.1f}x")


MEASURES = {
    measure.__name__.replace("_", "-"): measure
    for measure in (coverage, false_alarms, advice, defaults, scoring, scaling)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measures", nargs="*", default=list(MEASURES))
    for chosen in parser.parse_args().measures:
        print(f"-- {chosen}")
        MEASURES[chosen]()

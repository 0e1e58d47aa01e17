"""What the learners with features reach with their default settings, over ten seeds.

    python benchmarks/approx.py [CHECK ...] [--seeds 10] [--threads N]

Policies train on Bellmark's compiled worlds, and are judged on fresh episodes of Gymnasium's own
environments where there is one. The exit status is 1 if a target is missed.
"""

import argparse
import math
import sys
import time

import gymnasium
import numpy as np

import bellmark as bm

EPISODES = 30
GRID = """
S.........
..........
...###....
..........
.....#....
.##..#....
.....#..#.
........#.
...##.....
.........G
"""


def score_in(name, policy, first_seed):
    env, total = gymnasium.make(name), 0.0
    for episode in range(EPISODES):
        observation, ended = env.reset(seed=first_seed + episode)[0], False
        while not ended:
            observation, reward, terminated, truncated, _ = env.step(policy.act(observation))
            total, ended = total + reward, terminated or truncated
    return total / EPISODES


def in_gymnasium(world, learner, name, level):
    def check(**keywords):
        policies = bm.train(bm.load(world), learner, **keywords).policies
        scores = np.array([score_in(name, each, 1000 * at) for at, each in enumerate(policies)])
        return f"score in {name}", scores, f"80% reach {level}", np.mean(scores >= level) >= 0.8

    return check


def arm(actions):
    def check(**keywords):
        [result] = bm.run(bm.load("arm", actions=actions), "ppo", checkpoints=1, **keywords).arms
        rates = result.records.figures["success_rate"]
        return "success rate", rates, "mean 0.9", rates.mean() >= 0.9

    return check


def short_corridor(**keywords):
    policies = bm.train(bm.load("short-corridor"), "reinforce", **keywords).policies
    right = np.array([policy.probabilities(0)[1] for policy in policies])
    met = abs(right.mean() - (2 - math.sqrt(2))) < 0.01
    return "chance of right", right, "mean within 0.01 of 0.586", met


def slippery_grid(**keywords):
    result = bm.run(bm.from_grid(GRID, slip=0.2, gamma=0.99), "dqn", checkpoints=1, **keywords)
    gap = result.optimum["return"] - result.random["return"]
    left = result.arms[0].records.figures["shortfall"] / gap
    return "share of the gap left", left, "mean below 0.05", left.mean() <= 0.05


CHECKS = {
    "dqn-cart-pole": in_gymnasium("cart-pole", "dqn", "CartPole-v1", 475),
    "ppo-cart-pole": in_gymnasium("cart-pole", "ppo", "CartPole-v1", 475),
    "sarsa-mountain-car": in_gymnasium(
        "mountain-car", bm.SemiGradientSarsa(features="tiles"), "MountainCar-v0", -120
    ),
    "ppo-pendulum": in_gymnasium("pendulum", "ppo", "Pendulum-v1", -250),
    "ppo-arm": arm("continuous"),
    "ppo-arm-discrete": arm("discrete"),
    "reinforce-short-corridor": short_corridor,
    "dqn-slippery-grid": slippery_grid,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("checks", nargs="*", metavar="CHECK", help=", ".join(CHECKS))
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--threads", type=int)
    options, missed = parser.parse_args(), False
    for name in options.checks or CHECKS:
        began = time.perf_counter()
        what, values, target, met = CHECKS[name](seeds=options.seeds, threads=options.threads)
        print(
            f"{name}: {'met' if met else 'MISSED'} ({target}), {time.perf_counter() - began:.0f} s"
        )
        print(
            f"  {what}: mean {values.mean():.4g}; {' '.join(f'{v:.4g}' for v in values)}",
            flush=True,
        )
        missed |= not met
    sys.exit(missed)


if __name__ == "__main__":
    main()

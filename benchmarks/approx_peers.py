"""DQN and PPO against stable-baselines3, at equal settings on one core.

    python benchmarks/approx_peers.py dqn|ppo [--peer-python PATH] [--seeds 10]

Each side runs in a new process. `--peer-python` is an interpreter that has stable-baselines3.
`dqn` compares steps a second once warm. `ppo` compares the time until each seed's greedy policy
scores 475, looked at every 5,000 steps: imports and judging are left out, and compiling is counted.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time

LOOK_EVERY, MOST_STEPS, EPISODES, LEVEL = 5000, 200_000, 10, 475


def our_batch(world, learner, number=0):
    import bellmark as bm
    from bellmark.approx.batch import SeedBatch
    from bellmark.learning.plan import plan_training

    problem = bm.load(world) if isinstance(world, str) else world
    return SeedBatch(plan_training(problem, learner, steps=MOST_STEPS), number)


def steps_a_second(advance, warm, steps):
    """The best of three stretches."""
    advance(warm, warm)
    seconds = []
    for stretch in range(1, 4):
        began = time.perf_counter()
        advance(warm + stretch * steps, steps)
        seconds.append(time.perf_counter() - began)
    return steps / min(seconds)


def our_dqn(seeds):
    def speed(world, steps):
        batch = our_batch(world, "dqn")
        return steps_a_second(lambda until, _: batch.advance(until), 2000, steps)

    return {"compiled": speed("cart-pole", 40_000), "Gymnasium": speed("gym:CartPole-v1", 8000)}


def peer_dqn(seeds):
    from stable_baselines3 import DQN

    model = DQN(
        "MlpPolicy",
        "CartPole-v1",
        learning_rate=1e-3,
        buffer_size=200_000,
        learning_starts=1000,
        batch_size=64,
        train_freq=4,
        target_update_interval=200,
        exploration_fraction=0.2,
        policy_kwargs={"net_arch": [64, 64]},
        seed=0,
    )
    learn = lambda _, steps: model.learn(steps, reset_num_timesteps=False)  # noqa: E731
    return steps_a_second(learn, 2000, 3000)


def until_level(start, seeds):
    """`start(seed)` gives a function that trains up to some steps, and one that scores."""
    seconds, needed = 0.0, []
    for seed in range(seeds):
        began = time.perf_counter()
        advance, score = start(seed)
        for steps in range(LOOK_EVERY, MOST_STEPS + 1, LOOK_EVERY):
            advance(steps)
            seconds += time.perf_counter() - began
            if reached := score() >= LEVEL:
                break
            began = time.perf_counter()
        needed.append(steps if reached else None)
    return {"seconds": seconds, "steps": needed}


def our_ppo(seeds):
    import bellmark as bm
    import bellmark.approx.batch

    problem = bm.load("cart-pole")

    def start(seed):
        batch = our_batch(problem, bm.PPO(alpha=0.002), seed)
        return batch.advance, lambda: batch.try_greedy(EPISODES)["score_sum"][0] / EPISODES

    return until_level(start, seeds)


def peer_ppo(seeds):
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.evaluation import evaluate_policy

    def start(seed):
        envs, fresh = (make_vec_env("CartPole-v1", n, seed=seed * 100 + n) for n in (8, EPISODES))
        settings = {"n_steps": 125, "batch_size": 125, "n_epochs": 4, "gae_lambda": 0.9}
        model = PPO("MlpPolicy", envs, learning_rate=0.002, seed=seed, **settings)
        return (
            lambda _: model.learn(LOOK_EVERY, reset_num_timesteps=False),
            lambda: evaluate_policy(model, fresh, EPISODES)[0],
        )

    return until_level(start, seeds)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("learner", choices=["dqn", "ppo"])
    parser.add_argument("--peer-python", default=sys.executable)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--side", choices=["our", "peer"], help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.side:
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
        print(json.dumps(globals()[f"{options.side}_{options.learner}"](options.seeds)))
        return

    def measured(python, side):
        command = [python, __file__, *sys.argv[1:], "--side", side]
        with tempfile.TemporaryDirectory() as empty_cache:
            alone = os.environ | {"OMP_NUM_THREADS": "1", "NUMBA_CACHE_DIR": empty_cache}
            return json.loads(subprocess.check_output(command, env=alone))

    ours, peer = measured(sys.executable, "our"), measured(options.peer_python, "peer")
    if options.learner == "dqn":
        print(f"stable-baselines3: {peer:,.0f} steps a second")
        for world, speed in ours.items():
            print(f"Bellmark, {world} cart-pole: {speed:,.0f} ({speed / peer:.1f}x)")
    else:
        for name, side in ("stable-baselines3", peer), ("Bellmark", ours):
            print(f"{name}: {side['seconds']:.1f} s; steps to {LEVEL}: {side['steps']}")
        print(f"{peer['seconds'] / ours['seconds']:.1f}x")


if __name__ == "__main__":
    main()

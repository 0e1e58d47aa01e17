"""The more Dyna-Q plans between real steps, the fewer episodes it needs."""

import bellmark as bm

learners = [bm.DynaQ(alpha=0.1, epsilon=0.1, planning=planning) for planning in (0, 5, 50)]
maze = bm.load("dyna-maze", max_steps=100_000)
result = bm.run(maze, learners, episodes=50, seeds=100, checkpoints=50)

lengths = {arm.settings["planning"]: arm.mean_curve("training_length") for arm in result.arms}
shown = [2, 3, 5, 10, 20, 30, 50]
print("steps in episode", *(f"{episode:5}" for episode in shown))
for planning, curve in lengths.items():
    print(f"planning {planning:<7}", *(f"{curve[episode - 1]:5.0f}" for episode in shown))

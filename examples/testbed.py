"""The ten-armed testbed: 2,000 bandits, each drawn anew, and 1,000 pulls of each."""

import bellmark as bm

learners = {
    "greedy": bm.QLearning(epsilon=0),
    "epsilon 0.01": bm.QLearning(epsilon=0.01),
    "epsilon 0.1": bm.QLearning(epsilon=0.1),
    "optimistic": bm.QLearning(epsilon=0, initial_q=5, alpha=0.1),
    "UCB": bm.QLearning(exploration=bm.UCB(c=2)),
    "gradient": bm.GradientBandit(),
    "Thompson": bm.ThompsonSampling(),
}
result = bm.run(bm.load("bandit"), list(learners.values()), steps=1000, seeds=2000)

rewards = {name: arm.training_score.mean for name, arm in zip(learners, result.arms, strict=True)}
print(f"mean reward of the last 100 pulls; the best arm's is {result.optimum['return']:.2f}")
for name, reward in rewards.items():
    print(f"{name:<13} {reward:.2f}")

"""Q-learning finds the shortest route along the cliff; SARSA does better while exploring."""

import bellmark as bm

learners = [bm.QLearning(alpha=0.1, epsilon=0.1), bm.Sarsa(alpha=0.1, epsilon=0.1)]
result = bm.run(bm.load("cliff"), learners, episodes=500, seeds=200)

for arm in result.arms:
    route = -arm.greedy_score.median
    print(f"{arm.learner:<10}  usual route {route:.0f} moves", end=", ")
    print(f"score while exploring {arm.training_score.mean:.1f}")

"""The best of several noisy losses looks like a gain to Q-learning, and not to Double Q."""

import bellmark as bm

learners = [bm.QLearning(alpha=0.1, epsilon=0.1), bm.DoubleQ(alpha=0.1, epsilon=0.1)]
result = bm.run(bm.load("maximization-bias"), learners, episodes=300, seeds=1000, checkpoints=10)

# An episode that takes the gamble has two steps. Exploring alone would take it 5% of the time.
gambles = {arm.learner: arm.mean_curve("training_length") - 1 for arm in result.arms}
print("share of episodes that gamble, in blocks of 30")
for name, shares in gambles.items():
    print(f"{name:<10}", *(f"{share:4.0%}" for share in shares))

"""A baseline leaves REINFORCE's gradient unbiased, and can lower its variance or raise it."""

import bellmark as bm

arms = bm.load("bandit", gaussian=[10, 11], noise=0)
variances = {}
for baseline in 0, 10.5, 30:
    # With alpha 1, the preference after one pull is that pull's gradient.
    learner = bm.Reinforce(alpha=1, initial_value=baseline, critic_alpha=0)
    gradients = bm.train(arms, learner, episodes=1, seeds=100_000).q[:, 0, 1]
    variances[baseline] = gradients.var()
    print(f"baseline {baseline:<4}  mean {gradients.mean():.2f}  variance {gradients.var():.2f}")

"""On a random walk, n-step TD with a middling n beats both TD(0) and Monte Carlo."""

import bellmark as bm

walk = bm.load("random-walk")
alphas = [0.02, 0.05, 0.1, 0.15, 0.2, 0.4, 0.6, 0.8]
errors = {}
print("   n  best alpha  error over the first 10 episodes")
for n in 1, 2, 4, 8, 16, 64, 1024:
    predictors = [bm.NStepTD(n=n, alpha=alpha) for alpha in alphas]
    arms = bm.predict(walk, "random", predictors, episodes=10, seeds=300, checkpoints=10).arms
    errors[n], alpha = min(zip((arm.mean_error.mean for arm in arms), alphas, strict=True))
    print(f"{n:4}  {alpha:10}  {errors[n]:.3f}")

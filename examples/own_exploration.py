"""An exploration rule of one's own, which repeats a plain NumPy program bit for bit.

That program has one `RandomState(seed)`. It draws `rand()` at every step, and `randint(4)` when it
explores. Here the generator's raw words are drawn ahead, and the compiled rule uses them up.
"""

import numpy as np

import bellmark as bm


def raw_words(seed):
    return np.random.RandomState(seed).randint(2**32, size=100_000, dtype=np.uint32)


class NumpyEpsilonGreedy(bm.Exploration):
    epsilon: float = 0.1

    def prepare(self, task):
        self.words = task.table(100_000, fill=raw_words, dtype=np.int64)
        self.used = 0

    def word(self):
        self.used += 1
        return self.words[self.used - 1]

    def choose(self, learner, state):
        uniform = ((self.word() >> 5) * 2**26 + (self.word() >> 6)) / 2**53
        return self.word() & 3 if uniform < self.epsilon else learner.greedy(state)


def learner(epsilon):
    return bm.QLearning(alpha=0.1, ties="first", exploration=NumpyEpsilonGreedy(epsilon=epsilon))


training = bm.train(bm.load("jackpot"), learner(0.5), episodes=3000, seeds=1)
print(f"{training.steps[0]} steps; Q at the start:", training.q[0, 0].round(6))

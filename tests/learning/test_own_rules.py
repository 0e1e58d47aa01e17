"""Rules that users write, and what happens when they or their settings are wrong."""

import re

import numpy as np
import pytest
from small_models import model

import bellmark as bm
from bellmark.learning.registry import make_learner

PAIR = model("s left t 1 0; s right END 1 1; t right END 1 4", gamma=0.5)


class Hopeful(bm.ValueLearner):
    bonus: float = 0.0

    def prepare(self, task):
        super().prepare(task)
        self.tries = task.pair_table()

    def update(self, step):
        self.tries[step.state, step.action] += 1
        future = 0.0 if step.terminated else self.best(step.next_state)
        extra = self.bonus / self.tries[step.state, step.action]
        self.move_toward(step.state, step.action, step.reward + extra + self.gamma * future)


def test_a_users_rule_gets_the_same_loop_and_report():
    rates = {"alpha": 0.3, "epsilon": 0.5}
    own, built_in = (bm.train(PAIR, kind(**rates), steps=99) for kind in (Hopeful, bm.QLearning))
    assert np.array_equal(own.q, built_in.q)
    assert not np.array_equal(own.q, bm.train(PAIR, Hopeful(bonus=1, **rates), steps=99).q)
    assert "Hopeful" in str(bm.run(PAIR, Hopeful(bonus=1), seeds=3))


def test_a_class_defined_again_runs_its_new_code():
    def learned(value):
        class Constant(bm.ValueLearner):
            def update(self, step):
                self.q[0, 0] = value

        return bm.train(PAIR, Constant(), steps=1, seeds=1).q[0, 0, 0]

    assert (learned(1.0), learned(2.0)) == (1, 2)


def test_rules_load_from_a_file(tmp_path):
    path = tmp_path / "mine.py"
    path.write_text(
        "import bellmark as bm\n"
        "class Always(bm.Exploration):\n"
        "    action: int = 0\n"
        "    def choose(self, learner, state):\n"
        "        return self.action\n"
        "class Mine(bm.QLearning):\n"
        "    pass\n"
    )
    learner = make_learner(f"{path}:Mine", {"exploration": f"{path}:Always:1", "alpha": "1"})
    assert bm.train(PAIR, learner, steps=5, seeds=1).q[0, 0].tolist() == [0, 1]


class TakesForbidden(bm.ValueLearner):
    def choose(self, state):
        return 0


class RunsOffTheTable(bm.ValueLearner):
    def update(self, step):
        self.q[step.state + 99, 0] = 1.0


class Misspells(bm.ValueLearner):
    def update(self, step):
        self.q[step.state, step.action] = self.gama


class LosesFractions(bm.ValueLearner):
    def prepare(self, task):
        super().prepare(task)
        self.total = 0

    def update(self, step):
        self.total += step.reward


class AsksBeyondTheTable(bm.Exploration):
    def choose(self, learner, state):
        return learner.greedy(state + 10**9)


class Raises(bm.Learner):
    def update(self, step):
        raise ValueError("too hot")


def preparing(change, inherits=True):
    class Careless(bm.ValueLearner):
        def prepare(self, task):
            if inherits:
                super().prepare(task)
            vars(self).update(change(task))

    return Careless


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        (TakesForbidden, "does not allow"),
        (RunsOffTheTable, "outside one of its tables"),
        (Misspells, r"test_own_rules.py\", line \d+.*gama"),
        (LosesFractions, "start it as 0.0"),
        (lambda: bm.QLearning(exploration=AsksBeyondTheTable()), "AsksBeyondTheTable read or"),
        (Raises, "Raises: ValueError: too hot"),
        (preparing(lambda task: {}, inherits=False), r"must begin with super\(\)"),
        (preparing(lambda task: {"q": np.zeros((1, 1))}), "replaced its q"),
        (preparing(lambda task: {"size": task.n_sates}), r"n_sates.*line \d+ of test_own_rules"),
        (preparing(lambda task: {"own": task.table(-1)}), "size must be"),
        (preparing(lambda task: {"own": task.table(10**12)}), "One seed of Careless"),
    ],
)
def test_a_faulty_rule_gets_a_message_and_no_crash(kind, words):
    with pytest.raises(bm.BellmarkError, match=words):
        bm.train(PAIR, kind(), steps=10, seeds=2)


@pytest.mark.parametrize(
    ("name", "settings", "words"),
    [
        ("q-learning", {"epsilon": 1.5}, "epsilon must be a finite number from 0 to 1, not 1.5"),
        ("q-learning", {"alpha": "nan"}, "alpha must be"),
        ("q-learning", {"epsilom": 0.1}, "Did you mean 'epsilon'?"),
        ("q-learning", {"alpha": "linear:1"}, "linear:START:END"),
        ("q-learning", {"alpha": "linear:2:0"}, "from 0 to 1"),
        ("q-learning", {"alpha": "exponential:1:0"}, "cannot reach 0"),
        ("q-learning", {"ties": "middle"}, "random, first, last"),
        ("q-learning", {"initial_q": "high"}, "optimistic"),
        ("q-learning", {"initial_q": np.zeros((3, 2))}, "must be a finite number"),
        ("q-learning", {"exploration": "ucb", "epsilon": 0.1}, "only one of the two"),
        ("q-learning", {"exploration": "sofmax"}, "Did you mean 'softmax'?"),
        ("q-learning", {"exploration": "script:left:left"}, "forbids"),
        ("q-learning", {"exploration": "script:jump"}, "no action 'jump'"),
        ("q-learning", {"transitions": [("t", "left", 0, "s")]}, "does not allow 'left'"),
        ("q-learning", {"transitions": [("s", "left")]}, "transitions[0] must be"),
        ("sarsa", {"replay": 3}, "sarsa has no setting 'replay'"),
        ("n-step-sarsa", {"n": 0}, "n must be a whole number"),
        ("sarsa-lambda", {"lambda": 2}, "lambda must be"),
        ("sarsa-lambda", {"features": "tiles"}, "sarsa (bellmark.SemiGradientSarsa)"),
        ("q-learning", {"transitions": []}, "no rows"),
        ("qlearning", {}, "Did you mean 'q-learning'?"),
    ],
)
def test_a_bad_setting_is_explained(name, settings, words):
    with pytest.raises(bm.BellmarkError, match=re.escape(words)):
        bm.train(PAIR, make_learner(name, settings), steps=10, seeds=1)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"steps": 1, "episodes": 1}, "not in both"),
        ({"steps": 10**13}, "steps must be"),
        ({"seeds": 0}, "seeds must be"),
        ({"seed": -1}, "seed must be"),
        ({"threads": 0}, "threads must be"),
    ],
)
def test_a_bad_budget_is_explained(options, words):
    with pytest.raises(bm.BellmarkError, match=words):
        bm.train(PAIR, **options)


def test_a_table_given_features_names_the_class_that_takes_them():
    with pytest.raises(bm.BellmarkError, match="SemiGradientSarsa"):
        bm.Sarsa(features="tiles")

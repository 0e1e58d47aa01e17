import re

import numpy as np
import pytest

import bellmark as bm
from bellmark.experiments.trace import trace_within
from bellmark.learning.plan import plan_training
from bellmark.learning.registry import LEARNERS

CLASSIC = bm.load("classic")


def by_hand(arithmetic):
    assert re.fullmatch(r"[-+×/() \d.e]+", arithmetic)
    return eval(arithmetic.replace("×", "*"))


@pytest.mark.parametrize("name", LEARNERS)
def test_a_trace_ends_on_the_batch_runs_table_and_its_arithmetic_holds(name):
    budget = {"episodes": 25, "seed": 7}
    traced = bm.trace(CLASSIC, name, number=2, **budget)
    trained = bm.train(CLASSIC, name, seeds=4, **budget)
    assert traced.complete
    assert (len(traced), traced.episodes[-1]) == (trained.steps[2], 25)
    assert np.array_equal(traced.q, trained.q[2])
    assert np.array_equal(traced.q_after(len(traced)), trained.q[2])  # from the updates alone
    assert not np.array_equal(traced.q, traced.first_q)
    for update in traced.described(0, 3000):
        assert by_hand(update.arithmetic) == pytest.approx(update.new, rel=1e-4, abs=1e-4), update


def test_the_corridors_29_moves():
    learner = bm.QLearning(alpha=0.5, exploration="rhythm:3", ties="last")
    table = bm.trace(bm.load("corridor"), learner, episodes=5).table()
    episodes = table.partition_by("episode")
    walked = [each["state"][0] + "".join(each["next_state"]) for each in episodes]
    assert walked == ["0121000", "0121010", "0010010", "012123", "0012123"]
    assert table.filter("explored")["step"].to_list() == list(range(3, 30, 3))
    assert table.filter("truncated")["step"].to_list() == [6, 12, 18]
    assert table["updates"][-1] == "Q(2; right) ← 5 + 0.5 × (10 + 0.9 × 0 - 5) = 7.5"


def test_the_first_steps_keep_the_schedules_of_the_whole_budget():
    whole = bm.trace(CLASSIC, steps=5000)
    first = bm.trace(CLASSIC, steps=5000, first=1234)
    assert (len(first), first.complete) == (1234, False)
    assert np.array_equal(first.q, whole.q_after(1234))


def test_a_head_is_the_shorter_trace_and_the_table_holds_every_update():
    whole = bm.trace(CLASSIC, "sarsa-lambda", steps=300)
    first = bm.trace(CLASSIC, "sarsa-lambda", steps=300, first=40)
    assert whole.head(40).to_dict() == first.to_dict() and np.array_equal(whole.head(40).q, first.q)
    lines = ["\n".join(map(str, first.updates(step))) for step in range(1, 41)]
    assert first.table()["updates"].to_list() == lines


def test_a_greedy_sarsa_never_explores_though_an_update_may_dethrone_its_choice():
    greedy = bm.trace(CLASSIC, bm.Sarsa(epsilon=0, alpha=0.5), steps=2000)
    assert not greedy.moves["explored"].any()
    # A random action is the single greedy one a quarter of the time.
    random = bm.trace(CLASSIC, bm.Sarsa(epsilon=1, ties="first"), steps=4000)
    assert random.moves["explored"].mean() == pytest.approx(0.75, abs=4 * 0.007)


def test_a_rule_that_writes_to_q_by_itself_is_traced():
    class Blunt(bm.ValueLearner):
        def update(self, step):
            self.move_toward(step.state, step.action, step.reward)
            self.q[step.state, 0] -= 0.25

    traced = bm.trace(CLASSIC, Blunt(alpha=0.5), steps=50)
    assert np.array_equal(traced.q_after(50), traced.q)
    told, untold = traced.updates(1)
    assert told.arithmetic == "0 + 0.5 × (-0.04 - 0)"
    assert (untold.entry, untold.new) == ("Q(2,0; up)", untold.old - 0.25)


def test_a_full_journal_ends_on_a_whole_step():
    plan = plan_training(CLASSIC, bm.DynaQ(planning=9), steps=1000)
    cut = trace_within(plan, 0, 1000, 105)
    assert (len(cut), len(cut.entries), cut.complete) == (10, 100, False)
    assert np.array_equal(cut.q, trace_within(plan, 0, 10, 1000).q)


def test_a_run_traces_its_own_seeds_up_to_where_they_stopped():
    result = bm.run(CLASSIC, episodes=3000, seeds=3, until_optimal=True)
    arm = result.arms[0]
    traced = result.trace(number=arm.typical_seed)
    assert len(traced) == arm.records.figures["steps"][arm.typical_seed]
    assert np.array_equal(traced.q, arm.q)


def test_a_black_box_is_traced():
    import gymnasium

    box = bm.from_gymnasium(gymnasium.make("Blackjack-v1"))
    assert np.array_equal(bm.trace(box, steps=200).q, bm.train(box, steps=200, seeds=1).q[0])


def test_bad_limits_are_refused():
    with pytest.raises(bm.BellmarkError, match="steps to trace"):
        bm.trace(CLASSIC, first=0)
    with pytest.raises(bm.BellmarkError, match="first steps"):
        bm.trace(CLASSIC, steps=1e9)

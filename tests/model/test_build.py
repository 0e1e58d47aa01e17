import numpy as np
import pytest
from small_models import model

import bellmark as bm


def test_a_state_that_can_only_stay_put_for_nothing_is_terminal():
    mdp = model("s a idle 1 1; idle a idle 1 0; idle b idle 1 0; idle b s 0 5")
    assert (mdp.terminal.tolist(), mdp.successor.tolist()) == ([False, True], [2])


@pytest.mark.parametrize("rows", ["s a s 1 1", "s a s .5 1; s a s .5 -1", "s a s 1 0; s b END 1 0"])
def test_a_state_that_moves_or_pays_is_not(rows):
    assert not model(rows).terminal[0]


@pytest.mark.parametrize("chance", [{"reward_noise": 1}, {"reward_spread": 1}])
def test_a_state_with_random_rewards_is_not(chance):
    assert bm.from_arrays([[[1]]], [[0]]).terminal[0]
    assert not bm.from_arrays([[[1]]], [[0]], **chance).terminal[0]


def test_a_reward_that_outcomes_share_is_kept_once_and_exactly():
    mdp = model("s a s .3 0.1; s a END .7 0.1; s b END 1 2")
    assert (mdp.outcome_reward, mdp.pair_reward.tolist()) == (None, [0.1, 2])


def test_rows_may_come_in_any_order():
    mdp = model("s a t .5 1; t b s 1 2; s b t 1 3; t a t 1 4; s a s .5 5")
    assert mdp.pair_reward.tolist() == [3, 3, 4, 2]
    assert mdp.next_state.tolist() == [1, 0, 1, 1, 0]


def test_the_arrays_are_compact_and_read_only():
    mdp = bm.load("classic")
    for name in ("first_pair", "pair_action", "first_outcome", "next_state", "successor"):
        array = getattr(mdp, name)
        assert (array.dtype, array.flags.c_contiguous, array.flags.writeable) == (
            np.int32,
            True,
            False,
        )

import pytest
from small_models import model

import bellmark as bm

STUCK = bm.QLearning(alpha=0.1, epsilon=0.1)


def test_advice_takes_the_jackpot_from_no_optimal_seeds_to_nearly_all():
    mdp = bm.load("jackpot")
    result = bm.run(mdp, STUCK, episodes=3000, advise=True)
    advice = result.advice
    assert result.arms[0].optimal_share.mean == 0 and advice.seed != result.seed
    learners = bm.sweep(advice.learner, **advice.settings)
    assert (
        bm.run(mdp, learners, episodes=3000, seeds=400, seed=77).arms[0].optimal_share.mean >= 0.95
    )


@pytest.mark.parametrize("seed", range(3))
def test_advice_helps_on_generated_maps(seed):
    from gymnasium.envs.toy_text.frozen_lake import generate_random_map

    lake = bm.load("gym:FrozenLake-v1", desc=generate_random_map(7, seed=seed), is_slippery=False)
    result = bm.run(
        lake, bm.QLearning(alpha=0.1, epsilon=0.1, ties="first"), episodes=1000, advise=True
    )
    assert result.arms[0].optimal_share.mean < 0.2 and result.advice.optimal_share.mean >= 0.9


def test_a_few_endless_runs_do_not_hide_a_remedy():
    result = bm.run(bm.load("cliff"), bm.Sarsa(alpha=0.5, epsilon=0.1), episodes=500, advise=True)
    assert result.arms[0].greedy_return.infinite and result.advice.optimal_share.mean > 0.9


def test_a_run_with_nothing_to_mend_gets_no_advice():
    result = bm.run(bm.load("spine"), STUCK, episodes=500, advise=True)
    assert result.to_dict()["advice"] is None and "Every seed" in result.no_advice


def test_it_says_so_when_nothing_helps():
    # One step cannot tell what the second choice pays.
    mdp = model("a x b 1 0; b x END 1 0; b y END 1 1")
    result = bm.run(mdp, STUCK, steps=1, advise=True)
    assert result.advice is None and "None of the" in str(result)

import numpy as np
import pytest
from small_models import model

import bellmark as bm
from bellmark.experiments.diagnosis.routes import endless_states
from bellmark.model.policy import pair_weights

CAUSES = {"local-optimum", "still-improving", "noisy-values"}


def learn(world, episodes, alpha, epsilon, *, problem=None, seeds=30, **settings):
    learner = bm.QLearning(alpha=alpha, epsilon=epsilon, **settings)
    return bm.run(bm.load(world, **problem or {}), learner, episodes=episodes, seeds=seeds).arms[0]


def found(arm):
    return {finding.code: finding.evidence for finding in arm.findings}


def test_the_jackpot_at_low_epsilon_is_a_local_optimum_that_turns_off_at_the_start():
    codes = found(learn("jackpot", 3000, 0.1, 0.1, ties="first"))
    assert codes.keys() == {"local-optimum"}
    evidence = codes["local-optimum"]
    assert [evidence[key] for key in ("state", "action", "better_action", "seeds")] == [
        "0,0",
        "right",
        "down",
        30,
    ]
    assert evidence["tries"] / evidence["visits"] == pytest.approx(0.1 / 4, rel=0.2)
    # Q*(S, down) - Q*(S, right) at the start, and gamma (2.052757 - 2) one step on.
    lost = {"0,0": 3.213428 - 0.950119, "0,1": 0.95 * 0.052757}
    assert evidence["loss_by_state"] == pytest.approx(lost, abs=1e-5)


def test_the_jackpot_at_half_depends_on_the_seed_and_is_still_improving():
    arm = learn("jackpot", 3000, 0.1, 0.5, ties="first", seeds=100)
    codes = found(arm)
    assert codes["seed-dependent"]["good_seeds"] == arm.records.figures["optimal"].sum()
    assert codes.keys() & CAUSES == {"still-improving"}
    stakes = [finding.evidence["return_at_stake"] for finding in arm.findings]
    assert stakes == pytest.approx(sorted(stakes, reverse=True))


def test_the_near_prize_is_no_local_optimum_where_it_is_the_best():
    assert not found(learn("jackpot", 3000, 0.1, 0.1, problem={"gamma": 0.5})).keys() & CAUSES


def test_the_spine_pays_for_exploring_and_has_learned_the_right_policy():
    arm = learn("spine", 500, 0.5, 0.3)
    assert found(arm).keys() == {"exploration-premium"}
    assert arm.gap.greedy == 0
    # Between the two routes' returns under epsilon-greedy.
    assert 0.597957 - 1e-6 <= arm.exploring_return.mean <= 0.707287 + 1e-6
    assert arm.gap.exploring == pytest.approx(0.81 - arm.exploring_return.mean)


def test_exploring_that_depends_on_the_history_is_measured_from_training():
    learner = bm.QLearning(alpha=0.5, exploration="rhythm:2")
    [arm] = bm.run(bm.load("spine"), learner, episodes=500).arms
    assert arm.gap is None
    assert found(arm)["exploration-premium"]["exact"] is False


@pytest.mark.parametrize("gamma", [0.9, 1])
def test_the_gap_splits_exactly_and_the_states_account_for_all_of_the_loss(gamma):
    mdp, epsilon = bm.load("classic", gamma=gamma), 0.2
    result = bm.run(mdp, bm.QLearning(alpha=0.1, epsilon=epsilon), episodes=100, seeds=12)
    [arm], best = result.arms, bm.solve(mdp, tolerance=1e-10)
    exploring, loss = [], []
    for seed in range(12):
        policy = arm.policy(seed)
        exploring.append(bm.evaluate(mdp, (1 - epsilon) * policy + epsilon / 4).start_value)
        advantage = best.values - (policy * best.q).sum(axis=1)
        loss.append(bm.evaluate(mdp, policy).occupancy * advantage)
    assert arm.gap.total == pytest.approx(best.start_value - np.mean(exploring), abs=1e-5)
    assert arm.loss == pytest.approx(np.mean(loss, axis=0), abs=1e-6)
    assert arm.loss.sum() == pytest.approx(arm.gap.greedy) and arm.gap.greedy > 0.001


def test_the_states_account_for_the_loss_in_a_wide_model_too():
    [arm] = bm.run(bm.load("garnet", states=1000), steps=1000, seeds=2).arms
    assert arm.loss.sum() == pytest.approx(arm.gap.greedy, rel=1e-7)


def test_a_greedy_learner_on_the_spine_never_tries_the_pit():
    arm = learn("spine", 500, 0.5, 0, seeds=1000)
    [(code, evidence)] = found(arm).items()
    assert (code, evidence["state"], evidence["action"]) == ("untried-hazard", "0,1", "right")
    assert (evidence["learned_value"], evidence["true_value"]) == (0, -1)
    assert arm.q_error.mean == pytest.approx(0.929, abs=0.006)
    assert arm.coverage.mean < 1


def test_a_large_step_size_on_slippery_ground_is_noisy_and_a_falling_one_is_not():
    assert found(learn("classic", 3000, 0.9, 0.3)).keys() & CAUSES == {"noisy-values"}
    assert not found(learn("classic", 30_000, "exponential:0.5:0.001", 0.5)).keys() & CAUSES


@pytest.mark.filterwarnings("error")
def test_a_table_that_diverges_is_named_first():
    learners = bm.sweep("sarsa-lambda", alpha=[1, 0.1], traces="accumulating", **{"lambda": 1})
    wild, tame = bm.run(bm.load("classic"), learners, episodes=3000, seeds=10).arms
    assert wild.findings[0].code == "diverged" and not found(wild).keys() & CAUSES
    assert "diverged" not in found(tame)


def test_too_small_a_budget_on_a_flat_curve_is_still_improving():
    learner = bm.QLearning(alpha=0.1, epsilon=0.1)
    [arm] = bm.run(bm.load("gym:Taxi-v4"), learner, steps=10_000).arms
    assert found(arm).keys() & (CAUSES | {"step-limit"}) == {"still-improving"}


def test_pushing_against_a_wall_never_finishes():
    evidence = found(learn("spine", 50, 0.5, 0, ties="first"))["never-finishes"]
    assert (evidence["state"], evidence["seeds"]) == ("0,0", 30)


@pytest.mark.parametrize(
    "text",
    ["a x a 1 0; a y b 1 0; b x a 1 5", "a x a 1 0; a y b 1 0; b x a 1 5; b y END 1 0"],
    ids=["no ending", "the best policy loops"],
)
def test_going_on_for_ever_is_no_fault_where_the_best_policy_does(text):
    learner = bm.QLearning(epsilon=0, ties="first")
    [arm] = bm.run(model(text, gamma=0.9, max_steps=20), learner, episodes=20).arms
    assert arm.optimal_share.mean == 0
    assert not found(arm).keys() & {"never-finishes", "step-limit"}


def test_loops_are_found_in_just_the_policies_that_may_never_end():
    mdp = bm.load("jackpot", slip=0.0)
    policies = np.random.default_rng(0).integers(4, size=(200, mdp.n_states))
    loops = endless_states(mdp, np.stack([pair_weights(mdp, policy) for policy in policies]))
    endless = [bm.evaluate(mdp, policy).never_ends > 0 for policy in policies]
    assert (loops >= 0).tolist() == endless and 0 < sum(endless) < 200


@pytest.mark.parametrize(("limit", "raised"), [(5, True), (6, False), (100, False)])
def test_a_limit_below_the_best_route_is_named(limit, raised):
    arm = learn("jackpot", 3000, 0.1, 0.5, problem={"max_steps": limit})
    assert ("step-limit" in found(arm)) == raised


@pytest.mark.parametrize(("seeds", "raised"), [(1, True), (5, True), (10, False)])
def test_a_few_seeds_are_too_few(seeds, raised):
    assert ("too-few-seeds" in found(learn("spine", 500, 0.5, 0.3, seeds=seeds))) == raised


@pytest.mark.parametrize(
    ("epsilons", "edge"), [([0.1, 0.3, 0.5], 0.5), ([0.1, 0.5, 1], None), ([0.1, 0.5], None)]
)
def test_a_best_arm_at_the_end_of_a_sweep_that_could_go_on(epsilons, edge):
    result = bm.run(bm.load("jackpot"), bm.sweep(alpha=0.1, epsilon=epsilons), episodes=3000)
    edges = [f.evidence["value"] for f in result.findings if f.code == "edge-of-sweep"]
    assert edges == [edge] * (edge is not None)


@pytest.mark.parametrize("world", ["jackpot", "spine", "trap", "classic", "cliff"])
def test_nothing_is_said_when_nothing_is_wrong(world):
    assert bm.run(bm.load(world)).findings == ()


def test_without_a_model_the_evidence_still_speaks_and_says_what_it_cannot():
    import gymnasium

    hidden = gymnasium.wrappers.TransformReward(bm.load("trap").to_gymnasium(), lambda r: r)
    box = bm.from_gymnasium(hidden, gamma=0.9, max_steps=30)
    result = bm.run(
        box, bm.QLearning(alpha=0.5, epsilon=0.3), episodes=500, seeds=16, checkpoints=1
    )
    codes = found(result.arms[0]).keys()
    assert "seed-dependent" in codes and not codes & {"local-optimum", "never-finishes"}
    assert "cannot be told" in result.notes[0]

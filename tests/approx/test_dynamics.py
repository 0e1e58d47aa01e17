import gymnasium
import jax
import numpy as np
import pytest

import bellmark as bm
from bellmark.approx.dynamics import Tables, dynamics_of
from bellmark.approx.view import view_of


def swing(observation):
    return 2 * int(observation[1] >= 0)


@pytest.mark.parametrize(
    ("world", "name", "expert"),
    [
        ("cart-pole", "CartPole-v1", lambda seen: int(seen[2] + seen[3] > 0)),
        ("mountain-car", "MountainCar-v0", swing),
        ("pendulum", "Pendulum-v1", lambda seen: np.array([2.0 if seen[2] > 0 else -2.0])),
    ],
)
def test_whole_episodes_match_gymnasium(world, name, expert):
    """Random play and expert play between them meet every wall, speed limit and ending."""
    problem, env = bm.load(world), gymnasium.make(name)
    assert problem.max_steps == env.spec.max_episode_steps
    dynamics = dynamics_of(problem)
    env.action_space.seed(0)
    with jax.enable_x64():
        step, observe = jax.jit(dynamics.step), jax.jit(dynamics.observe)
        for episode in range(6):
            seen, ended = env.reset(seed=episode)[0], False
            state = np.array(env.unwrapped.state, float)
            for _ in range(200):  # beyond which a balanced pole magnifies rounding
                action = expert(seen) if episode % 2 else env.action_space.sample()
                action = action.astype(float) if np.ndim(action) else action
                seen, reward, ended, _, _ = env.step(action)
                state, paid, terminated, _ = step(state, action, None)
                assert np.allclose(observe(state), seen, atol=1e-5)
                assert (float(paid), bool(terminated)) == (pytest.approx(reward, abs=1e-5), ended)
                if ended:
                    break
    draws = (np.full(dynamics.start_draws, end, np.float32) for end in (0, 1))
    lowest, highest = map(dynamics.start, draws)
    starts = np.array([(env.reset(), env.unwrapped.state)[1] for _ in range(500)], float)
    slack = 0.05 * (highest - lowest) + 1e-9
    assert (abs(starts.min(axis=0) - lowest) <= slack).all()
    assert (abs(starts.max(axis=0) - highest) <= slack).all()


def test_the_arm_ends_when_its_tip_is_at_the_target():
    arm = dynamics_of(bm.load("arm", actions="discrete", joints=2))
    bent = (np.cos(0.5) + np.cos(0.6)) / 2, (np.sin(0.5) + np.sin(0.6)) / 2
    state = np.array([0.5, 0.0, *bent])
    toward, away = arm.step(state, 1, None), arm.step(state, 3, None)
    assert toward.terminated and toward.reward == pytest.approx(1, abs=1e-6)
    assert not away.terminated and away.reward == pytest.approx(-np.sin(0.1), abs=1e-6)


def test_a_model_is_sampled_by_its_probabilities():
    mdp = bm.load("garnet", states=12, actions=2, successors=7)
    model = dynamics_of(mdp, jax.device_put(Tables.of(mdp)))
    draws = ((np.arange(4000) + 0.5) / 4000)[:, None].repeat(2, axis=1).astype(np.float32)
    arrivals = jax.jit(jax.vmap(lambda each: model.step(5, 1, each).state))(draws)
    truth = mdp.to_arrays(dense=True)["P"][5, 1]
    assert np.allclose(np.bincount(arrivals, minlength=12) / 4000, truth, atol=1e-3)
    starts = jax.jit(jax.vmap(model.start))(draws)
    assert np.allclose(np.bincount(starts, minlength=12) / 4000, mdp.start, atol=1e-3)


def test_real_actions_are_stretched_to_their_bounds_and_kept_inside():
    view = view_of(bm.load("pendulum"))
    assert view.played(np.array([[-3.0], [0.25], [1.0]])).tolist() == [[-2], [0.5], [2]]

"""The cache of compiled programs, and the limits on their size."""

import jax
import numpy as np
import pytest
from limits import assert_refused_under_a_memory_cap

from bellmark.approx import programs

ROW = np.arange(300, dtype=np.float32)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(programs, "_folder", lambda: tmp_path)
    return tmp_path


def scaled(factors):
    return programs.Program(lambda row: {"product": row * factors})(ROW)["product"]


def test_a_program_is_compiled_once_and_never_mistaken_for_another(folder, monkeypatch):
    almost = np.where(ROW == 150, 0, ROW)
    assert np.array_equal(scaled(ROW), ROW**2)
    assert np.array_equal(scaled(almost), ROW * almost)
    monkeypatch.setattr(jax.stages.Lowered, "compile", pytest.fail)
    assert np.array_equal(scaled(ROW), ROW**2)
    assert jax.config.jax_compilation_cache_dir is None


def test_a_damaged_entry_is_compiled_again_and_old_ones_make_room(folder, monkeypatch):
    monkeypatch.setattr(programs, "MOST_KEPT", 1)
    scaled(2)
    [entry] = folder.iterdir()
    entry.write_bytes(entry.read_bytes()[:1000])
    assert np.array_equal(scaled(2), 2 * ROW)
    scaled(3)
    assert len(list(folder.iterdir())) == 1


def test_oversized_functions_are_refused_at_once():
    learners = [
        "bm.DQN(width=2048, layers=8, batch=65536)",
        "bm.PPO(rollout=16384, environments=1024)",
        "bm.PPO(rollout=4096, environments=1024, epochs=100, features='linear')",
        "bm.PPO(rollout=1024, environments=512, features='tiles', tilings=256)",
    ]
    assert_refused_under_a_memory_cap(
        {f"bm.train(pole, {learner}, seeds=1)": "One seed" for learner in learners}
        | {
            "bm.train(arm, bm.DQN(replay_size=10**7))": "replay_size",
            "bm.train(pole, bm.DQN(width=2048), seeds=1000)": "fewer seeds",
            "bm.train(pole, bm.DQN(), steps=10**10)": "steps must be",
            "bm.DQN(width=10**6)": "width must be",
            "bm.DQN(features='tiles', tilings=10**6)": "tilings must be",
        },
        setup="pole, arm = bm.load('cart-pole'), bm.load('arm', joints=30, actions='discrete')",
    )

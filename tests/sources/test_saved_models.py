"""Files that release 0.1 wrote must open in every later one. Never write them again."""

from pathlib import Path

import numpy as np
import pytest

import bellmark as bm

SAVED = Path(__file__).with_name("saved-models-1")
MODELS = ["model.csv", "model.tsv", "model.parquet", "model.xlsx", "dense.npz", "sparse.npz"]


@pytest.mark.parametrize("name", MODELS)
def test_a_model_and_its_policy_from_the_first_release(name, caplog):
    """`=go` pays 1 and then 4 to end; from 007 it succeeds half the time. `NA` stays, for -1."""
    mdp = bm.load(SAVED / name)
    assert not [message for message in caplog.messages if "not used" in message]
    assert list(mdp.states.columns) == ["ward", "beds"]
    assert sorted(mdp.states.texts()) == ["007,1", "Café,2", "café,0"]
    assert (mdp.gamma, mdp.max_steps, mdp.reward_noise.max()) == (0.5, 7, 0.25)
    assert mdp.goal.tolist() == mdp.terminal.tolist()
    value = 0.5 * (1 + 0.5 * 0.5 * 4) / (1 - 0.5 * 0.5) + 0.5 * 4
    assert bm.solve(mdp).start_value == pytest.approx(value)
    assert bm.evaluate(mdp, SAVED / "policy.csv").start_value == pytest.approx(value)


def test_a_later_format_is_refused(tmp_path):
    bm.load("spine").save(path := tmp_path / "model.npz")
    with np.load(path) as saved:
        arrays = dict(saved)
    assert arrays["bellmark_format"] == 1
    np.savez(path, **arrays | {"bellmark_format": 2})
    with pytest.raises(bm.BellmarkError, match="later release"):
        bm.load(path)

"""Policies that version 1 of the format wrote. Never write these files again: add a new folder."""

import json
from pathlib import Path

import numpy as np
import pytest

import bellmark as bm

SAVED = Path(__file__).parent / "saved-policies-1"
EXPECTED = json.loads((SAVED / "expected.json").read_text())


@pytest.mark.parametrize("name", EXPECTED)
def test_a_policy_of_the_first_release_acts_as_it_did(name, tmp_path):
    policy = bm.load_policy(SAVED / f"{name}.npz")
    for case in EXPECTED[name]:
        outputs = [-np.inf if each is None else each for each in case["outputs"]]
        assert policy.outputs(case["observation"]) == pytest.approx(outputs, rel=1e-4)
        assert policy.act(case["observation"]) == pytest.approx(case["action"], rel=1e-4)
    policy.save(tmp_path / "again.npz")
    assert bm.load_policy(tmp_path / "again.npz").to_bytes() == policy.to_bytes()


def altered(folder, **changes):
    with np.load(SAVED / "network-finite.npz") as file:
        arrays = {name: changes.pop(name, array) for name, array in file.items()}
    arrays["header"] = json.dumps(json.loads(str(arrays["header"])) | changes)
    np.savez(folder / "altered.npz", **arrays)
    return folder / "altered.npz"


def test_a_later_version_is_refused_whatever_else_it_holds(tmp_path):
    with pytest.raises(bm.BellmarkError, match=r"altered.npz: .*version 2.*Upgrade Bellmark"):
        bm.load_policy(altered(tmp_path, format_version=2, settings="in another form"))


@pytest.mark.parametrize(
    "changes",
    [
        {"format": "bellmark-run"},
        {"unit": "one"},
        {"settings": {"features": "network", "width": 8, "layers": 10**12}},
        {"settings": {"features": "tiles"}},
        {"weights": np.zeros(3)},
        {"weights": np.array([{}])},
        {"allowed": np.ones((2, 2), bool)},
        {"table": np.full((7, 1), np.nan)},
    ],
    ids=str,
)
def test_parts_that_do_not_fit_are_refused(tmp_path, changes):
    with pytest.raises(bm.BellmarkError, match="not a policy"):
        bm.load_policy(altered(tmp_path, **changes))


def test_a_damaged_file_is_refused_or_unharmed():
    content, random = (SAVED / "one-hot.npz").read_bytes(), np.random.default_rng(0)
    for place in random.integers(len(content), size=200):
        flipped = content[:place] + bytes([content[place] ^ 0xFF]) + content[place + 1 :]
        for damaged in flipped, content[:place]:
            try:
                policy = bm.TrainedPolicy.from_bytes(damaged)
            except bm.BellmarkError as error:
                assert "not a policy" in str(error)
            else:
                assert policy.to_bytes() == bm.TrainedPolicy.from_bytes(content).to_bytes()

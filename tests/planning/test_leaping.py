"""Leaps over many steps, against taking each step."""

import numpy as np
import pytest
from scipy import sparse

import bellmark as bm
from bellmark.planning import leaping

STEPS = 30_001


def walk(count, moves, chances, ring):
    """It pays at every other state, so an error in timing shows. Leaving a line ends it."""
    target = np.arange(count)[:, None] + moves
    target = target % count if ring else np.where(target < 0, count, target.clip(0, count))
    row = np.arange(count).repeat(len(moves))
    P = sparse.csr_array((np.tile(chances, count), (row, target.ravel())), (count + 1,) * 2)
    P += sparse.csr_array(([1.0], ([count], [count])), P.shape)
    return P, np.append(np.arange(count) % 2 + np.arange(count) / count, 0)


WALKS = {
    "lazy": (walk(600, [-1, 0, 1], [0.3, 0.4, 0.3], ring=False), True),
    "alternating": (walk(600, [-1, 1], [0.5, 0.5], ring=True), True),
    "drifting": (walk(900, [-1, 0, 2], [0.4, 0.395, 0.205], ring=False), True),
    "period of three": (walk(900, [-2, 1], [1 / 3, 2 / 3], ring=True), False),
}


@pytest.mark.parametrize("name", WALKS)
def test_leaps_keep_their_bound(name, monkeypatch):
    (P, reward), leaps_help = WALKS[name]
    leaps, leap = [], leaping.leap
    monkeypatch.setattr(leaping, "leap", lambda *given: leaps.append(leap(*given)) or leaps[-1])
    mdp = bm.from_arrays(P, reward[:, None], start=300, max_steps=STEPS)
    result = bm.evaluate(mdp, "random")
    shares, visits, moves = mdp.start, np.zeros(mdp.n_states), P.T.tocsr()
    for _ in range(STEPS):
        visits, shares = visits + shares, moves @ shares
    assert result.score == pytest.approx(visits @ reward, abs=2e-10 * STEPS)
    assert result.length == pytest.approx(visits[:-1].sum(), abs=2e-10 * STEPS)
    assert leaps
    assert (sum(each.steps for each in leaps) > STEPS / 2) == leaps_help

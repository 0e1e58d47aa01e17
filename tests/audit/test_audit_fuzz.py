"""Whatever `audit` is asked, it makes a whole report or raises BellmarkError."""

import json
from contextlib import suppress

import numpy as np
import pytest
from fuzzing import trying
from hypothesis import given
from hypothesis import strategies as st

import bellmark as bm

briefly = trying(30)
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

NUMBERS = st.sampled_from([0, 1, 3, -1, 0.5, 1e-300, 1e99, 1e299, 10**400, np.nan, np.inf])
KEYS = st.sampled_from(["slip", "gamma", "horizon", "goal", "step_reward", "cells.t.reward", ""])
WORDS = st.sampled_from(["", "+20%", "-100%", "left", "up@0,0", "@", "average", "trap", "\0"])
PLAIN = NUMBERS | WORDS | st.sampled_from([None, True, b"1", 1j, np.eye(2), np.array(1), len])
VALUES = PLAIN | st.lists(PLAIN, max_size=2) | st.tuples(NUMBERS, NUMBERS)
KEYWORDS = ["intended", "intended_settings", "vary", "criterion", "scan", "radius", "forbid"]
ASKED = st.dictionaries(
    st.sampled_from(KEYWORDS), VALUES | st.dictionaries(KEYS, VALUES, max_size=1), max_size=2
)


def check(problem, **keywords):
    with suppress(bm.BellmarkError):
        result = bm.audit(problem, **keywords)
        json.dumps(result.to_dict(), allow_nan=False)
        assert "Optimal" in repr(result)


@briefly
@given(ASKED)
def test_any_question(keywords):
    check("jackpot", **keywords)


@briefly
@given(
    st.lists(st.text("..tt#G", min_size=3, max_size=3), min_size=1, max_size=2),
    st.fixed_dictionaries(
        {"gamma": st.sampled_from([0, 0.9, 1]), "slip": st.sampled_from([0, 0.2, 1])},
        optional={"step_reward": NUMBERS, "horizon": st.sampled_from([1, 4])},
    ),
    st.fixed_dictionaries({"reward": NUMBERS, "ends": st.booleans()}),
)
def test_any_small_map(rows, own, cell):
    check(lambda: bm.from_grid("\n".join(["S..", *rows]), {"t": cell}, **own))

"""Any request gets an answer or a message."""

import http.client
import json

from fuzzing import LONG_SEARCH, trying
from hypothesis import given
from hypothesis import strategies as st

from bellmark.lab.answers import ANSWERS, offer
from bellmark.lab.shelf import Shelf

OFFER = offer(Shelf())
# Each further learner, or number of actions, would compile.
WORLDS = list(OFFER["worlds"]) if LONG_SEARCH else ["jackpot", "spine"]
LEARNERS = list(OFFER["learners"]) if LONG_SEARCH else ["q-learning"]
TEXTS = [
    "",
    "0",
    "1",
    "2",
    "0.5",
    "-1",
    "1e-320",
    "1e308",
    "1e400",
    "9" * 30,
    "nan",
    "true",
    "null",
]
TEXTS += ["[]", "[1,2]", "[[0]]", "{}", "0,1", "linear:1:0", ":", "optimistic", "\0", "<b>", "$^$"]

texts = st.sampled_from(TEXTS * 3) | st.text(max_size=3)
counts = st.just("2") | st.just("3") | texts
anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | texts,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(texts, inner, max_size=2),
    max_leaves=4,
)
traits = st.sampled_from(["reward", "ends", "goal", "restart", "start", "wall"])
cells = st.dictionaries(
    st.sampled_from("GtS.# é"), st.dictionaries(traits, anything) | anything, max_size=2
)
maps = st.just(["S.", ".G"]) | st.lists(st.text("S...G#t \n\té", max_size=3), max_size=3)


def settings_of(entry):
    return st.dictionaries(st.sampled_from([*entry["settings"], "map"]), texts, max_size=2)


@st.composite
def questions(draw):
    world, learner = draw(st.sampled_from(WORLDS)), draw(st.sampled_from(LEARNERS))
    choice = {"name": learner, "settings": draw(settings_of(OFFER["learners"][learner]))}
    question = {"world": world, "episodes": "2", "seeds": "2", "learners": [choice]}
    changes = {
        "settings": settings_of(OFFER["worlds"][world]),
        "grid": st.fixed_dictionaries({"map": maps, "cells": cells}),
        "moves": st.lists(st.integers(-1, 4), max_size=3),
        "method": st.just("policy-iteration") | texts,
        **dict.fromkeys(("episodes", "seed", "seeds"), counts),
    }
    for key in draw(st.lists(st.sampled_from([*changes, "settings", "grid"]), max_size=2)):
        question[key] = draw(changes[key] if draw(st.integers(0, 9)) < 9 else anything)
    return question


def test_no_request_fails_the_server(lab):
    @trying(60)
    @given(st.sampled_from(list(ANSWERS)), questions().map(json.dumps) | st.binary(max_size=9))
    def check(name, body):
        connection = http.client.HTTPConnection("127.0.0.1", lab.port, timeout=120)
        connection.request("POST", f"/api/{name}", body)
        response = connection.getresponse()
        assert response.status == 200
        assert json.loads(response.read(), parse_constant=ValueError)
        connection.close()

    check()

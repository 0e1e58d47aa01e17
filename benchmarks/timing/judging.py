"""Audits, and the estimators on logs."""

from functools import partial

import polars as pl

import bellmark as bm
from timing.job import Job, afresh

STATES, ROWS = 300, 50_000


def audited(family, inputs, settings=None, **keywords):
    build = partial(inputs.model, family, STATES, **settings or {})
    size = f"{build().n_states:,} states"
    problem = (lambda: build) if {"vary", "scan"} & keywords.keys() else build
    return Job(size, afresh(problem, report, **keywords), ("One solve", afresh(build, bm.solve)))


def report(problem, **keywords):
    return repr(bm.audit(problem, **keywords))  # gamma is searched when the result is shown


def intended(inputs):
    return audited("plant", inputs, intended=inputs.model("plant", STATES, price=9.0))


def logged(inputs, change=None, **keywords):
    path = inputs.log_file(ROWS)
    if change:
        log = pl.read_csv(path)
        path = inputs.file(f"{change.__name__}.csv", change(log).write_csv)
    floor = "Polars reading and counting", lambda: pl.read_csv(path).group_by("action").len()
    return Job(f"{inputs.count(ROWS):,} rows", partial(bm.offline, path, **keywords), floor)


def bandit(log):
    return log.select("action", "reward", "probability")


LOOP = {"cells": {"L": "wall", "m": {"reward": 3}, "G": {"reward": 100}}}
CASES = {
    **{
        f"audit/{family}": partial(audited, family)
        for family in ("caves", "roads", "fishery", "forums", "plant")
    },
    "audit/loop": partial(audited, "caves", settings=LOOP),
    "audit/horizon": partial(audited, "fishery", settings={"horizon": 10}),
    "audit/intended": intended,
    "audit/forbid": partial(audited, "plant", forbid=["both"]),
    "audit/vary": partial(audited, "plant", vary={"price": [3.0, 8.0]}),
    "audit/scan": partial(audited, "caves", scan={"slip": (0.05, 0.3)}),
    **{
        f"offline/{method}": partial(logged, method=method)
        for method in ("safe", "pessimistic", "plug-in")
    },
    "offline/given-policy": partial(logged, policy="random"),
    "offline/history": partial(logged, history=1),
    "offline/bandit": partial(logged, change=bandit),
}

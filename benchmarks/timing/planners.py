"""Solving under each criterion and by each method, and evaluating."""

from functools import partial

import numpy as np
from planning_peers import loader
from scipy import sparse

import bellmark as bm
from timing.job import Job, Prepared, afresh, installed

STATES, HORIZON, PRODUCTS = 5_000, 100, 100
PACKAGES = {"quantecon": "quantecon", "storm": "stormpy"}
# Family, gamma, and the peers' settings that were fastest on it.
RACES = {
    "discounted-roads": ("roads", 0.99, ["storm:vi", "quantecon:mpi:20"]),
    "discounted-fishery": ("fishery", 0.98, ["quantecon:mpi:10"]),
    "discounted-forums": ("forums", 0.995, ["quantecon:mpi:50"]),
    "discounted-plant": ("plant", 0.995, ["quantecon:mpi:50"]),
    "discounted-caves": ("caves", 0.99, ["storm:vi"]),
    "total-roads": ("roads", 1, ["storm:vi"]),
    "total-caves": ("caves", 1, ["storm:vi"]),
}
METHODS = {
    "value-iteration": ["quantecon:vi"],
    "gauss-seidel": ["storm:vi"],
    "policy-iteration": ["quantecon:pi"],
    "modified-policy-iteration": ["quantecon:mpi:20"],
    "linear-programming": [],
}


def arrays_of(inputs, family, states=STATES):
    if family not in ("plant", "caves"):
        return inputs.arrays(family, states)
    arrays = inputs.model(family, states).to_arrays()
    return sparse.csr_matrix(arrays["P"]), arrays["R"]


def _job(P, R, settings, call, peers=(), **keywords):
    values = np.ones(len(R))

    def products():
        for _ in range(PRODUCTS):
            P @ values

    work = afresh(partial(bm.from_arrays, P, R, **settings), call, **keywords)
    job = Job(f"{len(R):,} states", work, (f"{PRODUCTS} sparse products", products))
    for setting in peers:
        if installed(PACKAGES[setting.partition(":")[0]]):
            job.peers[setting] = Prepared(partial(loader(setting), P, R, settings["gamma"]))
    return job


def race(family, gamma, peers, inputs):
    return _job(*arrays_of(inputs, family), {"gamma": gamma}, bm.solve, peers)


def by_method(method, inputs):
    P, R = inputs.arrays("roads", 200 if method == "linear-programming" else 1_000)
    return _job(P, R, {"gamma": 0.95}, bm.solve, METHODS[method], method=method)


def horizon(inputs):
    P, R = inputs.arrays("fishery", STATES)
    job = _job(P, R, {"gamma": 1, "horizon": HORIZON}, bm.solve)
    if installed("quantecon"):
        from quantecon.markov import DiscreteDP, backward_induction

        model = DiscreteDP(R.ravel(), P, 1, *np.divmod(np.arange(R.size), R.shape[1]))
        job.peers["quantecon"] = partial(backward_induction, model, HORIZON)
    return job


def alone(family, settings, call, inputs, **keywords):
    return _job(*arrays_of(inputs, family), settings, call, **keywords)


def evaluated(family, settings, *fields, **keywords):
    def call(mdp):
        result = bm.evaluate(mdp, "random", **keywords)
        return [getattr(result, field) for field in fields]

    return partial(alone, family, settings, call)


CASES = {
    **{f"solve/{name}": partial(race, *terms) for name, terms in RACES.items()},
    "solve/horizon": horizon,
    **{
        f"solve/average-{family}": partial(alone, family, {}, bm.solve, criterion="average")
        for family in ("fishery", "forums", "plant")
    },
    "solve/robust": partial(alone, "roads", {"gamma": 0.99}, bm.solve, robust=0.1),
    **{f"solve/{method}": partial(by_method, method) for method in METHODS},
    "evaluate/discounted": evaluated("forums", {"gamma": 0.995}),
    "evaluate/total": evaluated("roads", {"gamma": 1}),
    "evaluate/horizon": evaluated("fishery", {"horizon": HORIZON}),
    "evaluate/average": evaluated("plant", {}, criterion="average"),
    "evaluate/robust": evaluated("fishery", {"gamma": 0.98}, robust=0.1),
    "evaluate/all-fields": evaluated(
        "roads", {"gamma": 0.99}, "expected_length", "endings", "occupancy", "score"
    ),
}

"""Loading a workload into each planner. A loader returns the call that solves it to 1e-6.

That call returns another, which fetches the values and is not timed.
"""

import numpy as np
from scipy import sparse

import bellmark as bm

TOLERANCE = 1e-6


def bellmark(P, R, gamma):
    mdp = bm.from_arrays(P, R, gamma=gamma)

    def solve():
        solution = bm.solve(mdp, tolerance=TOLERANCE)
        return lambda: solution.values

    return solve


def quantecon(P, R, gamma, method, k="20", form="sparse"):
    from quantecon.markov import DiscreteDP

    states, actions = R.shape
    if form == "dense":
        model = DiscreteDP(R, P.toarray().reshape(states, actions, states), gamma)
    else:
        model = DiscreteDP(R.ravel(), P, gamma, *np.divmod(np.arange(R.size), actions))

    def solve():
        result = model.solve(method, k=int(k), epsilon=TOLERANCE, max_iter=10**7)
        return lambda: result.v

    return solve


def storm(P, R, gamma, method):
    import stormpy
    from stormpy import datastructures, environments, models

    states, actions = R.shape
    entries = P.tocoo()
    builder = datastructures.SparseMatrixBuilder[float](R.size, states, P.nnz, True, True, states)
    builder.add_next_values(
        entries.row.tolist(), entries.col.tolist(), entries.data.tolist(), range(0, R.size, actions)
    )
    labels = models.StateLabeling(states)
    for label, members in (("init", [0]), ("goal", _goals(P, R))):
        labels.add_label(label)
        for state in members:
            labels.add_label_to_state(label, state)
    rewards = {"": models.SparseRewardModel[float](None, (-R).ravel().tolist())}
    model = models.SparseMdp[float](
        models.SparseModelComponents[float](builder.build(), labels, rewards)
    )
    formula = 'Rmin=? [F "goal"]' if gamma == 1 else f"Rmin=? [Cdiscount={gamma}]"
    question, environment = stormpy.parse_properties(formula)[0], stormpy.Environment()
    settings = environment.solver().min_max()
    names = {"vi": "VALUE_ITERATION", "pi": "POLICY_ITERATION", "topo": "TOPOLOGICAL"}
    settings.method = getattr(environments.MinMaxMethod, names[method])
    settings.precision = stormpy.Rational(TOLERANCE)
    settings.relative_termination_criterion = False

    def solve():
        result = stormpy.model_checking(
            model, question, environment=environment, extract_scheduler=True
        )
        return lambda: -np.array([float(value) for value in result.get_value_vector()])

    return solve


def _goals(P, R):
    states, actions = R.shape
    own = sparse.kron(sparse.eye(states), np.ones((actions, 1)), format="csr")
    stays = np.asarray(P.multiply(own).sum(1)).reshape(R.shape) > 1 - 1e-12
    return np.flatnonzero((stays & (R == 0)).all(1)).tolist()


def loader(setting):
    """From a setting such as `quantecon:mpi:10`: the planner's name, then its arguments."""
    name, *arguments = setting.split(":")
    load = {"bellmark": bellmark, "quantecon": quantecon, "storm": storm}[name]
    return lambda P, R, gamma: load(P, R, gamma, *arguments)

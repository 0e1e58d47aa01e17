"""Check the planner against the known answers of public models, which are not shipped here.

    python benchmarks/planning_public_models.py PATH [PATH ...]

A path is one of these files, or a folder to search for them:

    riverswim.csv, machine-replacement.csv   from the craam2 project (marekpetrik/craam2)
    riverswim-stacked.csv                    from RiskAverseRL/MDPs.jl: 100 models in one table
    dynamics.npz                             from `pip install --no-deps icu-sepsis`
"""

import sys
from pathlib import Path

import numpy as np

import bellmark as bm


def first_value(path, gamma):
    solution = bm.solve(bm.load(path, gamma=gamma))
    return solution.values[solution.mdp.states.index(0)]


def riverswim(path):
    yield "V(0) at gamma 0.9", first_value(path, 0.9), 1530.964
    yield "V(0) at gamma 0.99", first_value(path, 0.99), 56687.649
    actions = bm.solve(bm.load(path, gamma=0.99)).table()["action"]
    yield "share of states that swim upstream", (actions.cast(int) == 1).mean(), 1.0


def machine_replacement(path):
    yield "V(0) at gamma 0.9", first_value(path, 0.9), -5.3383
    yield "V(0) at gamma 0.99", first_value(path, 0.99), -69.5642


def stacked(path):
    try:
        bm.load(path)
        message = ""
    except bm.BellmarkError as error:
        message = str(error)
    yield "refused, naming the extra column", float("idoutcome" in message), 1.0


def icu_sepsis(path):
    arrays = np.load(path)
    endings = [713, 714, 715]
    mdp = bm.from_arrays(
        arrays["tx_mat"], arrays["r_mat"], start=arrays["d_0"], terminal=endings, gamma=1
    )
    solution = bm.solve(mdp)
    yield "random policy", bm.evaluate(mdp, "random").start_value, 0.780071
    yield "clinicians", bm.evaluate(mdp, arrays["expert_policy"]).start_value, 0.781845
    yield "optimum", solution.start_value, 0.875142
    yield "what the optimal policy earns", bm.evaluate(mdp, solution).start_value, 0.875142


CHECKS = {
    "riverswim.csv": riverswim,
    "machine-replacement.csv": machine_replacement,
    "riverswim-stacked.csv": stacked,
    "dynamics.npz": icu_sepsis,
}


def main(places):
    paths = [path for place in map(Path, places) for path in (place, *sorted(place.rglob("*")))]
    verdicts = []
    for path in (path for path in paths if path.name in CHECKS):
        for name, found, known in CHECKS[path.name](path):
            verdicts.append(round(found, len(str(known).split(".")[1])) == known)
            print(
                f"{'ok' if verdicts[-1] else 'WRONG':5} {path.name}, {name}: {found:.9g} ({known})"
            )
    return __doc__ if not verdicts else int(not all(verdicts))


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))

"""Sources of problems, and exports."""

import json
from functools import partial

import gymnasium
import numpy as np
import polars as pl

import bellmark as bm
from timing import families
from timing.job import Job, afresh

EUROPEAN = {"separator": ";", "decimal_comma": True}
# By the end of a file's name: its usual rows, and how Polars reads and writes it.
FORMATS = {
    "csv": (100_000, pl.read_csv, pl.DataFrame.write_csv),
    "european.csv": (
        100_000,
        partial(pl.read_csv, **EUROPEAN),
        partial(pl.DataFrame.write_csv, **EUROPEAN),
    ),
    "tsv": (
        100_000,
        partial(pl.read_csv, separator="\t"),
        partial(pl.DataFrame.write_csv, separator="\t"),
    ),
    "parquet": (100_000, pl.read_parquet, pl.DataFrame.write_parquet),
    "xlsx": (2_000, pl.read_excel, pl.DataFrame.write_excel),
}
STATES = 20_000


def table_file(inputs, ending):
    rows, _, write = FORMATS[ending]
    return inputs.file(f"table.{ending}", lambda path: write(inputs.table(rows), path))


def _encoded(frame):
    labels = pl.concat([frame["state"], frame["next_state"]]), frame["action"]
    return [column.cast(pl.Categorical).to_physical() for column in labels]


def _copy_of(mdp):
    held = [value for value in vars(mdp).values() if isinstance(value, np.ndarray)]
    return "Copying the model", lambda: [array.copy() for array in held]


def _states(mdp):
    return f"{mdp.n_states:,} states"


def table(ending, inputs):
    (rows, read, _), path = FORMATS[ending], table_file(inputs, ending)
    floor = "Polars reading and encoding", lambda: _encoded(read(path))
    return Job(f"{inputs.count(rows):,} rows", partial(bm.load, path), floor)


def frame(is_pandas, inputs):
    import pandas

    rows = inputs.table(100_000)
    given = pandas.DataFrame({each.name: each.to_numpy() for each in rows}) if is_pandas else rows
    floor = "Polars encoding", partial(_encoded, rows)
    return Job(f"{inputs.count(100_000):,} rows", partial(bm.from_table, given), floor)


def sparse_arrays(inputs):
    P, R = inputs.arrays("forums", STATES)
    return Job(f"{len(R):,} states", partial(bm.from_arrays, P, R), ("Copying P", P.copy))


def dense_arrays(inputs):
    P, R = families.fishery(round(inputs.count(250_000) ** 0.5), inputs.seed)
    P = P.toarray().reshape(*R.shape, -1)
    work = partial(bm.from_arrays, P, R, layout="sas")
    return Job(f"{P.size:,} entries", work, ("Copying P", P.copy))


def npz(inputs):
    path = inputs.file("model.npz", inputs.model("forums", STATES // 4).save)
    floor = "NumPy reading", lambda: dict(np.load(path))
    return Job(f"{inputs.count(STATES // 4):,} states", partial(bm.load, path), floor)


def loaded(load):
    mdp = load()
    return Job(_states(mdp), load, _copy_of(mdp))


def function(inputs):
    step, actions = families.plant_step(inputs.count(2_500), inputs.seed)
    work = partial(bm.from_function, step, start=families.Wear(0, 0), actions=actions)
    states = list((mdp := work()).states)

    def calls():
        for state in states:
            for action in actions:
                for _ in step(state, action):
                    pass

    return Job(_states(mdp), work, ("The bare calls", calls))


def lake(inputs):
    rows = [row.translate(str.maketrans(".mL#", "FFHH")) for row in inputs.map(1_000)]
    make = partial(gymnasium.make, "FrozenLake-v1", desc=rows)
    size = f"{len(rows) ** 2:,} states"
    return Job(size, afresh(make, bm.from_gymnasium), ("Making the environment", make))


def shaping(inputs):
    mdp = inputs.model("forums", STATES)
    potential = np.random.default_rng(inputs.seed).normal(size=mdp.n_states)
    return Job(_states(mdp), partial(bm.shape, mdp, potential), _copy_of(mdp))


def policy_file(inputs):
    mdp = inputs.model("caves", STATES, gamma=0.5)
    solution = bm.solve(mdp)
    path = inputs.file("policy.csv", solution.table().write_csv)
    floor = "Reading, and evaluating", lambda: [pl.read_csv(path), bm.evaluate(mdp, solution)]
    return Job(_states(mdp), partial(bm.evaluate, mdp, path), floor)


def export_table(ending, inputs):
    (rows, _, write), path = FORMATS[ending], inputs.output(f".{ending}")
    mdp = bm.from_table(inputs.table(rows))
    floor = "Polars writing", partial(write, mdp.to_table(), path)
    return Job(f"{inputs.count(rows):,} rows", partial(mdp.save, path), floor)


def export_npz(inputs):
    mdp, path = inputs.model("forums", STATES // 4), inputs.output(".npz")
    mdp.save(path)
    floor = "NumPy writing", partial(np.savez, path, **np.load(path))
    return Job(_states(mdp), partial(mdp.save, path), floor)


def converted(method, inputs):
    build = partial(inputs.model, "caves", STATES)
    return Job(_states(mdp := build()), afresh(build, method), _copy_of(mdp))


def export_policy(inputs):
    mdp, path = inputs.model("caves", STATES), inputs.output(".csv")
    solve = partial(bm.solve, mdp)
    work = afresh(solve, lambda solution: solution.table().write_csv(path))
    return Job(_states(mdp), work, ("Polars writing", partial(solve().table().write_csv, path)))


def export_json(inputs):
    arms = bm.sweep(alpha=np.linspace(0.1, 0.9, inputs.count(5, 2)).tolist())
    result = bm.run(bm.load("trap"), arms, episodes=50)
    floor = "Encoding it", partial(json.dumps, result.to_dict())
    return Job(f"{len(arms)} arms", lambda: json.dumps(result.to_dict()), floor)


CASES = {
    **{f"source/{ending}": partial(table, ending) for ending in FORMATS},
    "source/polars": partial(frame, False),
    "source/pandas": partial(frame, True),
    "source/sparse": sparse_arrays,
    "source/dense": dense_arrays,
    "source/npz": npz,
    "source/grid": lambda inputs: loaded(partial(bm.load, inputs.map_file(STATES))),
    "source/world": lambda inputs: loaded(
        partial(bm.load, "garnet", states=inputs.count(STATES // 4))
    ),
    "source/function": function,
    "source/gymnasium": lake,
    "source/shaping": shaping,
    "source/policy": policy_file,
    **{f"export/{end}": partial(export_table, end) for end in FORMATS if "." not in end},
    "export/npz": export_npz,
    "export/frame": partial(converted, bm.MDP.to_table),
    "export/arrays": partial(converted, bm.MDP.to_arrays),
    "export/gymnasium": partial(converted, bm.MDP.to_gymnasium),
    "export/policy": export_policy,
    "export/json": export_json,
}

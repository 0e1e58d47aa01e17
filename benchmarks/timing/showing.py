"""Each result's figures, its page and its printed report."""

import io
from functools import partial

import numpy as np
from matplotlib.figure import Figure

import bellmark as bm
from timing.job import Job
from timing.learners import scores, sweep_of


def solved(family, states, inputs):
    mdp = inputs.model(family, states)
    return f"{mdp.n_states:,} states", bm.solve(mdp)


def on_caves(call, inputs):
    mdp = inputs.model("caves", 200)
    return f"{mdp.n_states:,} states", call(mdp)


def swept(inputs):
    arms, mdp = inputs.count(4, 2), inputs.unscaled.model("caves", 64)
    return f"{arms} arms", bm.run(mdp, sweep_of(arms), steps=2_000, seeds=10)


def audited(inputs):
    changes, build = inputs.count(2, 1), partial(inputs.unscaled.model, "caves", 36)
    vary = {"slip": np.linspace(0.15, 0.5, changes).tolist()}
    return f"{changes} variations", bm.audit(build, vary=vary)


def compared(inputs):
    return f"{inputs.count(30, 3)} runs", bm.compare(scores(inputs), low=0, high=1)


def judged(inputs):
    return f"{inputs.count(5_000):,} rows", bm.offline(inputs.log_file(5_000))


def small_graph(inputs):
    mdp = bm.from_arrays(*inputs.arrays("fishery", 3))
    return f"{mdp.n_states} states", bm.solve(mdp)


BRIEF = {"steps": 20_000, "seeds": 10}
# How each kind of result is made, and the figures to time on it.
RESULTS = {
    "solve": (partial(solved, "caves", 1_000), ["values", "q"]),
    "fields": (partial(solved, "plant", 1_000), ["policy"]),
    "model": (small_graph, ["graph"]),
    "evaluate": (partial(on_caves, lambda mdp: bm.evaluate(mdp, "random")), ["visits"]),
    "run": (
        partial(on_caves, partial(bm.run, **BRIEF)),
        ["curves", "spread", "regret", "policy", "q", "loss", "visits"],
    ),
    "sweep": (swept, ["training", "sweep", "optimal"]),
    "compare": (compared, ["scores", "profiles"]),
    "predict": (partial(on_caves, lambda mdp: bm.predict(mdp, "random", **BRIEF)), ["curves"]),
    "trace": (partial(on_caves, lambda mdp: bm.trace(mdp, "sarsa", steps=5_000)), ["q", "visits"]),
    "audit": (audited, ["gamma", "variations"]),
    "offline": (judged, ["returns", "coverage"]),
}
PAGES = ["solve", "evaluate", "run", "sweep", "compare", "predict", "audit", "offline"]


def bare_image():
    figure = Figure(layout="constrained")
    figure.add_subplot().imshow(np.eye(30))
    figure.savefig(io.BytesIO())


def shown(kind, show, inputs):
    size, result = RESULTS[kind][0](inputs)
    return Job(size, partial(show, result, inputs.output), ("A bare image", bare_image))


def plot(name, result, output):
    result.save_plot(output(".png"), name)


def page(result, output):
    str(result)
    result.save_html(output(".html"))


CASES = {
    **{
        f"figure/{kind}-{name}": partial(shown, kind, partial(plot, name))
        for kind, (_, names) in RESULTS.items()
        for name in names
    },
    **{f"page/{kind}": partial(shown, kind, page) for kind in PAGES},
}

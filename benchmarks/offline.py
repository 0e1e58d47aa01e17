"""How often `bellmark offline` is right, over fresh logs whose truth the planner knows.

    python benchmarks/offline.py [--icu dynamics.npz] [--data FOLDER] [--logs 400] [CASE ...]

`dynamics.npz` comes from `pip install --no-deps icu-sepsis`; without it those cases are skipped.
FOLDER holds open-bandit-thompson.csv and open-bandit-random.csv, from the sample of the Open
Bandit Dataset in st-tech/zr-obp. The exit status is 1 if a target is missed.
"""

import argparse
import functools
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

import bellmark as bm

SOUND = {"covered": (0.9, 1), "false_better": (0, 0.05), "rejected": (0, 0.08)}
NEVER_CONFIDENTLY_WRONG = {"missed": (0, 0.1), "false_better": (0, 0.05)}
USEFUL = {"better": (0.9, 1), "gap_closed": (0.8, 1)}
NOTICED = {"rejected": (0.9, 1)}


@dataclass(frozen=True)
class Case:
    world: Callable  # takes the log's number, and returns the logging policy's evaluation
    episodes: int
    targets: dict
    method: str = "safe"
    hide: Callable | None = None  # takes a field out of a log


def half_random(mdp):
    """The optimal policy, with half of its moves made at random."""
    optimal = np.eye(mdp.n_actions)[bm.solve(mdp).policy]
    return bm.evaluate(mdp, (optimal + 1 / mdp.n_actions) / 2)


@functools.cache
def loaded(name, **settings):
    return half_random(bm.load(name, **settings))


@functools.cache
def icu_sepsis(path):
    arrays = np.load(path)
    mdp = bm.from_arrays(
        arrays["tx_mat"], arrays["r_mat"], start=arrays["d_0"], terminal=[713, 714, 715], gamma=1
    )
    return bm.evaluate(mdp, arrays["expert_policy"])


def random_model(number, *, equal=False, ending=0.1, max_steps=None):
    """50 states and 4 actions, with a reward for each outcome. The 51st state is the end."""
    rng = np.random.default_rng(number)
    shape = (51, 1 if equal else 4, 51)
    chances = np.zeros(shape)
    successors = rng.random((*shape[:2], 50)).argsort()[..., :5]
    np.put_along_axis(chances, successors, rng.dirichlet(np.ones(5), shape[:2]) * (1 - ending), -1)
    chances[..., 50] = ending
    P, R = (np.broadcast_to(each, (51, 4, 51)) for each in (chances, rng.random(shape)))
    mdp = bm.from_arrays(P, R, terminal=[50], gamma=0.95, max_steps=max_steps)
    return half_random(mdp)


def relabelled(coarse):
    """Hides whatever the function `coarse` drops from a numbered state."""
    names = "state", "next_state"
    return lambda log: log.with_columns(**{name: coarse(log[name].to_numpy()) for name in names})


def cases(icu_path=None):
    def named(name, **settings):
        return lambda number: loaded(name, **settings)

    def drawn(**settings):
        return functools.partial(random_model, **settings)

    classic, taxi = named("classic"), named("gym:Taxi-v4")
    found = {
        "classic": Case(classic, 2000, SOUND | USEFUL),
        "taxi": Case(taxi, 2000, SOUND),
        "random": Case(drawn(), 2000, SOUND),
        "equal-actions": Case(drawn(equal=True), 2000, SOUND),
        "cut-off": Case(drawn(ending=0, max_steps=10), 2000, SOUND),
        "equal-and-cut-off": Case(drawn(equal=True, ending=0, max_steps=10), 2000, SOUND),
        "taxi-300": Case(taxi, 300, NEVER_CONFIDENTLY_WRONG),
        "taxi-300-plug-in": Case(taxi, 300, NEVER_CONFIDENTLY_WRONG, "plug-in"),
        "classic-no-row": Case(
            classic, 1000, NOTICED, hide=lambda log: log.drop("row", "next_row")
        ),
        "taxi-no-destination": Case(taxi, 1000, NOTICED, hide=relabelled(lambda state: state // 4)),
        "random-halved": Case(drawn(), 1000, NOTICED, hide=relabelled(lambda state: state // 2)),
    }
    if icu_path is None:
        return found

    def icu(number):
        return icu_sepsis(icu_path)

    severity = np.load(icu_path)["sofa_scores"].round().astype(int)
    return found | {
        "icu": Case(icu, 5000, SOUND),
        "icu-plug-in": Case(icu, 5000, NEVER_CONFIDENTLY_WRONG, "plug-in"),
        "icu-severity-only": Case(icu, 1000, NOTICED, hide=relabelled(severity.take)),
    }


def true_return(logging, written):
    """Of a written policy. In the states that the log never shows, behaviour stays as it was."""
    mdp, policy = logging.mdp, logging.policy
    fields = written.select(pl.concat_str(written.columns[:-2], separator=",")).to_series()
    state = fields.replace_strict(mdp.states.texts(), range(mdp.n_states)).to_numpy()
    action = written["action"].cast(str).replace_strict(mdp.actions.texts(), range(mdp.n_actions))
    policy[state] = 0
    policy[state, action.to_numpy()] = written["probability"]
    return bm.evaluate(mdp, policy).start_value


@functools.lru_cache(1)
def optimum(mdp):
    return bm.solve(mdp).start_value


def one_log(case, number):
    logging = case.world(number)
    log = bm.simulate(logging.mdp, logging, episodes=case.episodes, seed=number)
    result = bm.offline(case.hide(log) if case.hide else log, method=case.method)
    figures = {"rejected": result.markov.verdict == "rejected", "withheld": bool(result.withheld)}
    if case.hide:
        return figures
    truth, logged = true_return(logging, result.table()), logging.start_value
    stated, room = result.policy_return, optimum(logging.mdp) - logged
    covered = not result.withheld and stated.low <= truth <= stated.high
    return figures | {
        "covered": covered,
        "missed": not (covered or result.withheld),
        "width": np.nan if result.withheld else stated.high - stated.low,
        "better": result.verdict == "better",
        "false_better": result.verdict == "better" and truth <= logged + 1e-5,
        "gap_closed": (truth - logged) / room if room > 1e-5 else np.nan,
    }


def summary(case, logs):
    """The mean of each figure, and the names of those that miss their targets."""
    means = pl.DataFrame(logs).cast(pl.Float64).fill_nan(None).mean().row(0, named=True)
    targets = case.targets.items()
    return means, [name for name, (low, high) in targets if not low <= means[name] <= high]


def open_bandit(folder):
    judged = bm.offline(folder / "open-bandit-thompson.csv", policy="random")
    yield "importance sampling", judged.importance_sampling, 0.0030086
    yield "self-normalised", judged.estimators["weighted_importance_sampling"].mean, 0.0031894
    yield "effective size", round(judged.effective_sample_size), 656
    clicks = bm.offline(folder / "open-bandit-random.csv").logged_return.mean
    yield "clicks in the random log", clicks, 0.0046
    stated = judged.policy_return
    yield "the interval holds that", float(stated.low <= clicks <= stated.high), 1


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("cases", nargs="*")
    parser.add_argument("--icu", type=Path)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--logs", type=int, default=400)
    options = parser.parse_args()
    failed, known = False, cases(options.icu)
    for name, found, expected in open_bandit(options.data) if options.data else ():
        failed |= (is_off := abs(found - expected) > 5e-8)
        print(f"Open Bandit, {name}: {found:.5g} against {expected}{'  MISSED' * is_off}")
    for name in options.cases or known:
        logs = [one_log(known[name], number) for number in range(options.logs)]
        means, missed = summary(known[name], logs)
        figures = (f"{key} {mean:.3g}" for key, mean in means.items() if mean is not None)
        print(f"{name}: {', '.join(figures)}", *(f" MISSED {key}" for key in missed), flush=True)
        failed |= bool(missed)
    sys.exit(failed)


if __name__ == "__main__":
    main()

"""The figures of `run`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from bellmark.core.typed import as_typed
from bellmark.experiments.results import ArmResult, RunResult, best_by_median
from bellmark.experiments.setup import arm_names, varied_settings
from bellmark.views.arm import typical_choices
from bellmark.views.figures.base import COLOURS, SIZE, Chart, label, literal
from bellmark.views.figures.curves import SINGLE_RUNS, curves, strips, sweep
from bellmark.views.figures.fields import policy_over_fields
from bellmark.views.figures.maps import grid_map, map_size
from bellmark.views.figures.names import of_problem
from bellmark.views.figures.states import action_values, state_amounts
from bellmark.views.pages import comparison
from bellmark.views.stats import shown_stat
from bellmark.views.text import settings_text

MOST_STRIPS = 16
MOST_PROBLEMS = 6
BAND = "A band holds the middle 80% of the seeds."


def charts(result: RunResult) -> dict[str, Chart]:
    if len(result.subjects) == 1:
        return _of_arms(result.arms) | (_of_arm(result.arms[0]) if len(result.arms) == 1 else {})
    groups = [[result.arms[at] for at in result.arms_on(each)] for each in result.subjects]
    found = _along_problems(groups)
    found |= comparison.charts(result.across_problems) if result.across_problems else {}
    for at, arms in enumerate(groups):
        subject = arms[0].subject
        name = f"{subject.name} {settings_text(subject.settings)}".strip()
        chart = _greedy(arms, f"Problem {at}: {literal(name, 36)}")
        found[of_problem(at)] = replace(chart, usual=at < MOST_PROBLEMS)
    return found


def _along_problems(groups: Sequence[Sequence[ArmResult]]) -> dict[str, Chart]:
    """A sweep, where the problems differ in one setting alone."""
    stated = [{"problem": arms[0].subject.name, **arms[0].subject.settings} for arms in groups]
    varied = [key for key in stated[0] if len({as_typed(each.get(key)) for each in stated}) > 1]
    if len(varied) != 1 or varied == ["problem"]:
        return {}
    values = [as_typed(each.get(varied[0])) for each in stated]
    names = arm_names([arm.setup for arm in groups[0]])
    lines = {
        name: {value: arms[at] for value, arms in zip(values, groups, strict=True)}
        for at, name in enumerate(names)
    }
    return _sweep_charts(lines, varied[0], {})


def _of_arms(arms: Sequence[ArmResult]) -> dict[str, Chart]:
    found = {"curves": _greedy(arms)}
    if len(arms) > 1:
        found["training"] = Chart(
            _curves(arms, "training_return", "Return while exploring", "training_return"),
            f"The mean return of the training episodes. {BAND}" + _cut(arms, len(COLOURS)),
            _with_legend(len(arms)),
        )
        found |= _sweeps(arms)
    ends = [
        (name, arm.records.figures["greedy_return"], shown_stat(arm, "greedy_return"))
        for name, arm in _best_arms(arms, MOST_STRIPS)
    ]
    found["spread"] = Chart(
        lambda ax: strips(ax, ends, _yardsticks(arms, "return"), "Where the seeds ended"),
        "A dot is a seed. The diamond is the mean, on its 95% interval." + _cut(arms, MOST_STRIPS),
        (SIZE[0], max(SIZE[1], 1.3 + 0.3 * len(ends))),
    )
    if arms[0].regret is not None:
        found["regret"] = Chart(
            _curves(arms, "regret", "Regret"),
            "The return lost so far against an optimal policy. It is level once nothing is lost.",
            _with_legend(len(arms)),
        )
    return found


def _greedy(arms: Sequence[ArmResult], title: str = "") -> Chart:
    if len(arms) > 1:
        return Chart(
            _curves(arms, "greedy_return", title or "Greedy return while learning", "return"),
            f"What each learner would earn with exploration off. {BAND}" + _cut(arms, len(COLOURS)),
            _with_legend(len(arms)),
        )
    arm, kinds = arms[0], ("greedy", "training")
    series = [(kind, arm.checkpoints, arm.records.curves[f"{kind}_return"]) for kind in kinds]
    words = title or "Return while learning", arm.setup.budget.unit, "return"
    return Chart(
        lambda ax: curves(ax, series, _yardsticks(arms, "return"), *words, single_runs=True),
        f"Greedy is with exploration off, and training with it on. {BAND} Thin lines are the "
        f"first {SINGLE_RUNS} seeds.",
    )


def _curves(arms: Sequence[ArmResult], name: str, title: str, yardstick: str = "") -> partial[None]:
    shown = _best_arms(arms, len(COLOURS))
    return partial(
        curves,
        series=[(label, arm.checkpoints, arm.records.curves[name]) for label, arm in shown],
        yardsticks=_yardsticks(arms, yardstick) if yardstick else {"optimum": 0.0},
        title=title,
        unit=arms[0].setup.budget.unit,
        meaning=name.replace("_", " "),
    )


def _sweeps(arms: Sequence[ArmResult]) -> dict[str, Chart]:
    """Against the setting with the most values, with a line for each choice of the others."""
    varied = varied_settings([arm.setup for arm in arms])
    if not varied:
        return {}
    along = max(varied, key=lambda key: len({arm.settings.get(key) for arm in arms}))
    groups: dict[str, dict[str, ArmResult]] = {}
    for name, arm in zip(arm_names([arm.setup for arm in arms]), arms, strict=True):
        if along in arm.settings:
            value = as_typed(arm.settings[along])
            others = " ".join(word for word in name.split() if word != f"{along}={value}")
            groups.setdefault(others, {})[value] = arm

    return _sweep_charts(groups, along, _yardsticks(arms, "return"))


def _sweep_charts(
    groups: Mapping[str, Mapping[str, ArmResult]], along: str, yardsticks: Mapping[str, float]
) -> dict[str, Chart]:
    shown = dict(list(groups.items())[: len(COLOURS)])
    cut = f" Only {len(shown)} of {len(groups):,} lines are drawn." * (len(groups) > len(shown))

    def chart(figure: str, meaning: str, share: bool) -> Chart:
        lines = {
            name: {value: shown_stat(arm, figure) for value, arm in line.items()}
            for name, line in shown.items()
        }
        return Chart(
            lambda ax: sweep(ax, lines, {} if share else yardsticks, along, meaning, share=share),
            f"At the end of training, with 95% intervals.{cut}",
            _with_legend(len(shown)),
        )

    found = {"sweep": chart("greedy_return", "greedy return", False)}
    if any(arm.optimal_share for line in shown.values() for arm in line.values()):
        found["optimal"] = chart("optimal_share", "seeds optimal", True)
    return found


def _with_legend(entries: int) -> tuple[float, float]:
    return SIZE[0], SIZE[1] + 0.1 * max(min(entries, len(COLOURS)) - 2, 0)


def _of_arm(arm: ArmResult) -> dict[str, Chart]:
    if arm.subject.size:  # a continuous problem has no states to draw
        return {}
    subject, size, seed = arm.subject, map_size(arm.subject), arm.typical_seed
    kind, found = "Preferences" if arm.stochastic_return else "Learned Q", {}
    if subject.grid is not None:
        found["policy"] = Chart(
            partial(_typical_policy, arm),
            "The greedy actions of the median seed, where it has been. A box marks one that is not "
            "optimal.",
            size,
        )
    elif len(subject.states.columns) > 1:
        found["policy"] = Chart(
            partial(_typical_policy, arm),
            "The median seed's greedy action over two fields of the state, where it has been.",
        )
    if (loss := arm.loss) is not None:
        found["loss"] = Chart(
            lambda ax: state_amounts(ax, subject, loss, "Loss per state", "return", harmful=True),
            "Where greedy policies lose return: their visits, times the cost of their choice.",
            size,
            usual=bool(loss.max() > 1e-9),
        )
    found["visits"] = Chart(
        lambda ax: state_amounts(ax, subject, arm.visits.sum(axis=1), "Visits", "steps"),
        "The steps that a seed took from each state in training, on average.",
        size,
    )
    found["q"] = Chart(
        lambda ax: action_values(ax, subject, arm.q, f"{kind} of seed {seed}"),
        "The table of the median seed, for each action.",
        size,
        usual=False,
    )
    return found


def _typical_policy(arm: ArmResult, ax: Axes, /, *fields: str, **held: object) -> None:
    seed, visited = arm.typical_seed, arm.visited(arm.typical_seed)
    if fields or held or arm.subject.grid is None:
        actions = np.where(visited, arm.policy(seed).argmax(axis=1), -1)
        policy_over_fields(ax, arm.subject, actions, f"Policy of seed {seed}", *fields, **held)
        return
    chosen, wrong = typical_choices(arm)
    values = np.where(visited, arm.q.max(axis=1), np.nan)
    meaning = "largest preference" if arm.stochastic_return else "learned value"
    label(ax, f"A typical seed ({seed})")
    grid_map(ax, arm.subject, values, meaning, chosen=chosen, marked=wrong)


def _best_arms(arms: Sequence[ArmResult], most: int) -> list[tuple[str, ArmResult]]:
    """The arms with the highest median greedy return, named, in their own order."""
    names = arm_names([arm.setup for arm in arms])
    return [(names[at], arms[at]) for at in best_by_median(arms, most)]


def _cut(arms: Sequence[ArmResult], most: int) -> str:
    return f" These are the best {most} of {len(arms):,} arms." * (len(arms) > most)


def _yardsticks(arms: Sequence[ArmResult], figure: str) -> dict[str, float]:
    return {name: figures[figure] for name, figures in arms[0].subject.yardsticks.items()}

"""How optimal behaviour depends on gamma, or on any numeric setting."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from bellmark.auditing.breakpoints import Search, Span
from bellmark.auditing.plans import Plan, best_plan, return_of
from bellmark.auditing.rebuilding import Source
from bellmark.auditing.routes import Route, behaviour
from bellmark.auditing.task import Task, timeless
from bellmark.core.arrays import Floats, Mask
from bellmark.core.errors import BellmarkError
from bellmark.core.plain import plain
from bellmark.core.progress import progress
from bellmark.model.mdp import MDP
from bellmark.model.policy import state_totals
from bellmark.model.rows import Rows
from bellmark.model.structure import reaching
from bellmark.planning.visits import rough_visits

MOST_DESCRIBED = 6
MOST_SWITCHES = 3
FOR_ONE, SKETCH = 100, 500  # solves, to locate the costliest change, and some tens of them
THOROUGH = 1_000  # solves that can be afforded
OFF_ROUND = 2**0.5 - 1  # keeps samples off the round numbers where ties are exact


class Switch(NamedTuple):
    state: str
    below: str
    above: str


@dataclass(frozen=True, kw_only=True)
class Break:
    """One change of behaviour, or where `low < high`, a band of many."""

    low: float
    high: float
    cost: float  # how far the returns of the two behaviours differ, in the problem as stated
    states: int  # where they act differently
    switches: tuple[Switch, ...]  # the most visited of those
    below: Route
    above: Route

    @property
    def where(self) -> str:
        low, high = self.ends
        return f"at {low}" if self.low == self.high else f"between {low} and {high}"

    @property
    def ends(self) -> tuple[str, str]:
        """As text, with the digits that it takes to tell them apart."""
        written = [(f"{self.low:.{n}g}", f"{self.high:.{n}g}") for n in range(4, 11)]
        return next((ends for ends in written if ends[0] != ends[1]), written[3])

    def to_dict(self) -> dict[str, Any]:
        return plain(vars(self) | {"switches": [switch._asdict() for switch in self.switches]})


@dataclass(frozen=True, eq=False)
class Range:
    setting: str
    stated: float | None  # its value in the problem, where that can be told
    low: float
    high: float


@dataclass(frozen=True, kw_only=True, eq=False)
class Scan(Range):
    """Where in a range of one setting the best behaviour changes, and the return along it."""

    breakpoints: tuple[float, ...]  # ascending
    bands: tuple[tuple[float, float], ...]  # ranges with more of them, too many to locate
    costliest: tuple[Break, ...]  # ascending
    unbounded: tuple[float, ...]  # values tried at which there is no best return
    at: Floats  # a curve, through the breakpoints:
    best_return: Floats
    _stale_return_at: Callable[[float], float] = field(repr=False)

    @functools.cached_property
    def stale_return(self) -> Floats:
        """The same curve, for the policy that is optimal as stated."""
        return np.array([self._stale_return_at(at) for at in self.at])

    def to_dict(self) -> dict[str, Any]:
        public = {key: value for key, value in vars(self).items() if not key.startswith("_")}
        return plain(public | {"stale_return": self.stale_return, "complete": not self.bands})


def gamma_scan(task: Task, plan: Plan, sketch: Scan | None = None) -> Scan:
    """A sketch; or given that, the same with as many more breakpoints as can be afforded."""
    effort = _effort(task.mdp)
    if sketch and not (sketch.bands and _full_effort(task.mdp) > min(effort, SKETCH)):
        return sketch
    count = min(max(effort // 8, 9), 48)
    even = (np.arange(2 * count // 3) + OFF_ROUND) / (2 * count // 3)
    tail = 1 - np.geomspace((1 - even[-1]) / 2, 1 - _highest_gamma(task.mdp), count // 3)
    grid = [*even[0] * np.array([1e-3, 0.1])[: 1 + (effort >= THOROUGH)], *even, *tail]
    search = _gamma_search(task, grid, _full_effort(task.mdp) if sketch else min(effort, SKETCH))
    return _scan(Range("gamma", task.mdp.gamma, 0.0, 1.0), task, plan, search)


def costliest_change(task: Task, other_gamma: float) -> Break | None:
    """Between the task's gamma and another. The search runs a little past, for a tie at its own."""
    gamma = task.mdp.gamma
    own = gamma + np.sign(gamma - other_gamma) * 1e-3 * OFF_ROUND * (1 - gamma)
    own = max(own, 0) if gamma < 1 else _highest_gamma(task.mdp)
    grid = 1 - np.geomspace(1 - own, 1 - other_gamma, 5)
    search = _gamma_search(task, grid.tolist(), min(_effort(task.mdp), FOR_ONE))
    span = max(search.spans, key=lambda span: span.cost, default=None)
    return _described(task, search, span) if span else None


def _highest_gamma(mdp: MDP) -> float:
    return 1 - OFF_ROUND * (1e-6 if _effort(mdp) >= THOROUGH else 1e-4)


def _gamma_search(task: Task, grid: Sequence[float], effort: int) -> Search:
    mdp = task.mdp
    finite = mdp.gamma < 1 or task.original.horizon  # else a policy's return may be infinite
    stated = mdp if finite else replace(mdp, gamma=_highest_gamma(mdp))
    return _search("gamma", lambda at: replace(mdp, gamma=float(at)), stated, grid, effort)


def setting_scan(source: Source, setting: str, low: float, high: float) -> Scan:
    stated = timeless(source.mdp)  # with every state, since another setting may lead there
    task = Task.in_model(source.mdp, stated)

    @functools.lru_cache(maxsize=4)
    def model_at(value: float) -> MDP:
        model = timeless(source.changed(**{setting: float(value)}))
        same = np.array_equal(model.first_pair, stated.first_pair)
        if not (same and np.array_equal(model.pair_action, stated.pair_action)):
            raise BellmarkError(
                f"{setting}={value:g} changes the states or actions, so its policies cannot be "
                "compared one by one. Use --vary for this setting."
            )
        return model

    count = min(max(_effort(stated) // 10, 6), 40)
    inner = (np.arange(count) + OFF_ROUND) / count
    grid = low + (high - low) * np.array([OFF_ROUND * 1e-6, *inner, 1 - OFF_ROUND * 1e-6])
    effort = _full_effort(stated) if setting == "gamma" else _effort(stated)  # others must rebuild
    search = _search(setting, model_at, stated, grid.tolist(), effort)
    scanned = Range(setting, source.stated(setting), low, high)
    scan = _scan(scanned, task, best_plan(stated), search)
    _ = scan.stale_return  # now, while the source is as it was
    return scan


def _effort(mdp: MDP) -> int:
    """The solves to allow: all that a small model needs, and about a hundred of a large one."""
    return int(min(20_000 / (1 + mdp.n_states + mdp.n_outcomes / 20) ** 0.4, 4_000))


def _full_effort(mdp: MDP) -> int:
    """Where the list itself is asked for, thousands more while each takes about a millisecond."""
    return int(max(min(2e8 / (1 + 10 * mdp.n_states + mdp.n_outcomes), 8_000), _effort(mdp)))


def _search(
    setting: str,
    model_at: Callable[[float], MDP],
    stated: MDP,
    grid: Sequence[float],
    effort: int,
) -> Search:
    with progress(f"Varying {setting}", 1) as report:
        search = Search(model_at, stated, effort)
        search.run(grid, report, thorough=_effort(stated) >= THOROUGH)
    return search


def _scan(scanned: Range, task: Task, plan: Plan, search: Search) -> Scan:
    spans, model_at = search.spans, search.model_at
    located = [span.low for span in spans if span.located]
    curve = sorted({*search.grid, *located}, key=lambda sample: sample.at)
    costliest = sorted(spans, key=lambda span: -span.cost)[:MOST_DESCRIBED]
    points = np.array([float(f"{sample.at:.10g}") for sample in located])
    distinct = np.diff(points, prepend=-np.inf) > 1e-7 * (scanned.high - scanned.low)
    return Scan(
        **vars(scanned),
        breakpoints=tuple(points[distinct].tolist()),
        bands=_joined([(span.low.at, span.high.at) for span in spans if not span.located]),
        costliest=tuple(_described(task, search, span) for span in spans if span in costliest),
        unbounded=tuple(search.unbounded),
        at=np.array([sample.at for sample in curve]),
        best_return=np.array([sample.plan.start_value for sample in curve]),
        _stale_return_at=lambda at: return_of(model_at(at), plan.taken),
    )


def _joined(bands: list[tuple[float, float]]) -> tuple[tuple[float, float], ...]:
    joined: list[tuple[float, float]] = []
    for low, high in bands:
        joined.append((joined.pop()[0] if joined and joined[-1][1] == low else low, high))
    return tuple(joined)


def _described(task: Task, search: Search, span: Span) -> Break:
    mdp, differing = search.model_at(span.high.at), search.differing(span.below, span.above)
    visits = state_totals(mdp, rough_visits(mdp, span.above, mdp.start))
    states = np.flatnonzero(differing)
    states = states[np.argsort(-visits[states], kind="stable")]

    def action(taken: Mask, state: int) -> str:
        first = mdp.first_pair[state]
        return task.action(first + taken[first : mdp.first_pair[state + 1]].argmax())

    switches = [
        Switch(task.label(state), action(span.below, state), action(span.above, state))
        for state in states[:MOST_SWITCHES]
    ]
    there = Task.in_model(task.original, mdp)
    start = _start_leading_to(mdp, span.above, differing)
    return Break(
        low=float(f"{span.low.at:.10g}"),
        high=float(f"{span.high.at:.10g}"),
        cost=span.cost,
        states=len(states),
        switches=tuple(dict.fromkeys(switches)),
        below=behaviour(there, span.below, start),
        above=behaviour(there, span.above, start),
    )


def _start_leading_to(mdp: MDP, taken: Mask, states: Mask) -> int:
    return int(np.argmax(mdp.start * reaching(Rows.of(mdp).keeping(taken), states)))

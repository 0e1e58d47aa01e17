"""How optimal behaviour depends on gamma, or on any numeric setting."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from bellmark.auditing.breakpoints import Search, Span
from bellmark.auditing.plans import Plan, best_plan, return_of, shortfall, stake_of
from bellmark.auditing.routes import Route, behaviour
from bellmark.auditing.task import Task, timeless
from bellmark.core.arrays import Floats, Mask
from bellmark.core.errors import BellmarkError
from bellmark.core.finding import Finding
from bellmark.core.plain import plain
from bellmark.core.progress import progress
from bellmark.model.mdp import MDP
from bellmark.model.policy import state_totals
from bellmark.model.rows import Rows
from bellmark.model.structure import reaching
from bellmark.planning.visits import rough_visits

MOST_DESCRIBED = 6
MOST_SWITCHES = 3
THOROUGH = 1_000  # solves that can be afforded
NEAR = 1.5  # the factor on the effective horizon, 1 / (1 - gamma), within which a gamma is near
MATTERS = 0.02  # of what is at stake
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
        span = f"between {self.low:.6g} and {self.high:.6g}"
        return f"at {self.low:.7g}" if self.low == self.high else span

    def to_dict(self) -> dict[str, Any]:
        return plain(vars(self) | {"switches": [switch._asdict() for switch in self.switches]})


@dataclass(frozen=True, kw_only=True, eq=False)
class Scan:
    setting: str
    low: float
    high: float
    breakpoints: tuple[float, ...]  # ascending
    bands: tuple[tuple[float, float], ...]  # ranges with more of them, too many to locate
    costliest: tuple[Break, ...]  # ascending
    unbounded: tuple[float, ...]  # values tried at which there is no best return
    at: Floats  # a curve, through the breakpoints:
    best_return: Floats
    stale_return: Floats  # of the policy that is optimal as stated

    def to_dict(self) -> dict[str, Any]:
        return plain(vars(self) | {"complete": not self.bands})


def gamma_scan(task: Task, plan: Plan) -> tuple[Scan, Finding | None]:
    mdp, effort = task.mdp, _effort(task.mdp)
    count, nines = min(max(effort // 8, 9), 48), 6 if effort >= THOROUGH else 4
    even = (np.arange(2 * count // 3) + OFF_ROUND) / (2 * count // 3)
    tail = 1 - np.geomspace((1 - even[-1]) / 2, OFF_ROUND * 10.0**-nines, count // 3)
    grid = [*even[0] * np.array([1e-3, 0.1])[: 1 + (effort >= THOROUGH)], *even, *tail]
    finite = mdp.gamma < 1 or task.original.horizon  # else a policy's return may be infinite
    stated = mdp if finite else replace(mdp, gamma=float(tail[-1]))

    def model_at(gamma: float) -> MDP:
        return replace(mdp, gamma=float(gamma))

    scan, spans, search = _scan("gamma", task, plan, model_at, stated, grid, effort)
    return replace(scan, low=0.0, high=1.0), _sensitivity(task, plan, spans, search)


def setting_scan(
    original: MDP, build: Callable[..., MDP], setting: str, low: float, high: float
) -> Scan:
    stated = timeless(original)  # with every state, since another setting may lead there
    task = Task.in_model(original, stated)

    @functools.lru_cache(maxsize=4)
    def model_at(value: float) -> MDP:
        model = timeless(build(**{setting: float(value)}))
        same = np.array_equal(model.first_pair, stated.first_pair)
        if not (same and np.array_equal(model.pair_action, stated.pair_action)):
            raise BellmarkError(
                f"{setting}={value:g} changes the states or actions, so its policies cannot be "
                "compared one by one. Use --vary for this setting."
            )
        return model

    effort = _effort(stated)
    count = min(max(effort // 10, 6), 40)
    inner = (np.arange(count) + OFF_ROUND) / count
    grid = low + (high - low) * np.array([OFF_ROUND * 1e-6, *inner, 1 - OFF_ROUND * 1e-6])
    scan = _scan(setting, task, best_plan(stated), model_at, stated, grid.tolist(), effort)[0]
    return replace(scan, low=low, high=high)


def _effort(mdp: MDP) -> int:
    """The solves to allow: all that a small model needs, and about a hundred of a large one."""
    return int(min(20_000 / (1 + mdp.n_states + mdp.n_outcomes / 20) ** 0.4, 4_000))


def _scan(
    setting: str,
    task: Task,
    plan: Plan,
    model_at: Callable[[float], MDP],
    stated: MDP,
    grid: Sequence[float],
    effort: int,
) -> tuple[Scan, list[Span], Search]:
    with progress(f"Varying {setting}", 1) as report:
        search = Search(model_at, stated, effort, report)
        spans = search.spans(grid, thorough=effort >= THOROUGH)
    located = [span.low for span in spans if span.located]
    curve = sorted({*search.grid, *located}, key=lambda sample: sample.at)
    stale = {sample: return_of(model_at(sample.at), plan.taken) for sample in curve}
    costliest = sorted(spans, key=lambda span: -span.cost)[:MOST_DESCRIBED]
    points = np.array([float(f"{sample.at:.10g}") for sample in located])
    distinct = np.diff(points, prepend=-np.inf) > 1e-7 * np.ptp(grid)
    scan = Scan(
        setting=setting,
        low=min(grid),
        high=max(grid),
        breakpoints=tuple(points[distinct].tolist()),
        bands=_joined([(span.low.at, span.high.at) for span in spans if not span.located]),
        costliest=tuple(_described(task, search, span) for span in spans if span in costliest),
        unbounded=tuple(sample.at for sample in search.samples if sample.plan.refusal),
        at=np.array([sample.at for sample in curve]),
        best_return=np.array([sample.plan.start_value for sample in curve]),
        stale_return=np.array(list(stale.values())),
    )
    return scan, spans, search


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


def _sensitivity(task: Task, plan: Plan, spans: list[Span], search: Search) -> Finding | None:
    """Whether a change of behaviour lies near the user's gamma, and ignoring it costs much."""
    gamma, leak = task.mdp.gamma, 1 - task.mdp.gamma
    edges = (
        max(1 - max(leak * NEAR, 0.01 * (gamma == 1)), gamma - 0.1, 0),
        min(1 - leak / NEAR, gamma + 0.1),
    )
    worst = None
    for edge in edges:
        low, high = sorted((edge, gamma))
        near = [span for span in spans if span.high.at >= low - 1e-9 and span.low.at <= high + 1e-9]
        if near and edge < 1:
            there = replace(task.mdp, gamma=edge)
            best = best_plan(there)
            loss = shortfall(best.start_value, return_of(there, plan.taken), best.noise)
            share = loss / max(stake_of(there, plan.taken), stake_of(there, best.taken), 1e-300)
            if share >= MATTERS and (worst is None or share > worst[0]):
                worst = share, edge, loss, max(near, key=lambda span: span.cost)
    if worst is None or plan.refusal:
        return None
    share, edge, loss, span = worst
    change = _described(task, search, span)
    switch = "".join(
        f": at ({state}), {below} below it and {above} above"
        for state, below, above in change.switches[:1]
    )
    return Finding(
        code="gamma-sensitive",
        message=f"The best behaviour changes {change.where}, near your gamma of {gamma:g}{switch}. "
        f"At gamma {edge:.4g}, your optimal policy would lose {loss:.4g}, which is {share:.0%} of "
        "the rewards at stake.",
        evidence={"gamma": gamma, "change": change, "nearby_gamma": edge, "loss": loss},
        remedy="Choose gamma by how far ahead you mean to look, and not by how well a learner "
        "trains. If only one of the two behaviours is right, make the rewards say so.",
    )

"""Each question that the page asks, answered by the engine."""

import threading
from itertools import islice
from typing import Any

from bellmark.core.errors import BellmarkError, check_count
from bellmark.core.typed import from_typed
from bellmark.experiments.catalog import catalog
from bellmark.experiments.commands import command_line, training_words
from bellmark.experiments.run import run
from bellmark.experiments.trace import trace_within
from bellmark.experiments.yardsticks import precise_solution
from bellmark.lab.requests import Choice, Question, learner_settings
from bellmark.lab.shelf import MOST_SIDE, Shelf
from bellmark.learning.batch import Batch
from bellmark.learning.exploration import EXPLORATIONS, Script
from bellmark.learning.learner import Learner
from bellmark.learning.plan import Plan, plan_training
from bellmark.learning.recorders import Recorder
from bellmark.learning.registry import LEARNERS
from bellmark.model.mdp import MDP
from bellmark.model.unrolling import unrolled
from bellmark.planning.iterates import iterates
from bellmark.views.pages.document import fragment
from bellmark.views.pages.scene import numbers, scene_data, trace_data
from bellmark.views.planning import headline

TRACED_STEPS, TRACED_UPDATES = 25_000, 30_000
MOST_SWEEPS, MOST_SWEPT_VALUES = 1_000, 300_000
MOST_EPISODES, MOST_SEEDS = 1_000_000, 1_000
MOST_WORK, MOST_WORK_A_SEED = 500_000_000, 50_000_000  # updates of a learner
MOST_SCORED_OUTCOMES = 100_000_000  # seeds times transitions
LARGEST = {"planning": 200, "replay": 200, "sweeps": 200, "replay_size": 100_000}
SHOWN_CHARTS = 2  # for each learner

_DRAWING = threading.Lock()  # Matplotlib's style is shared by all threads


def offer(shelf: Shelf) -> dict[str, Any]:
    """What there is to choose from."""
    learners = {
        each["name"]: {
            "description": each["description"].replace("`", ""),
            "settings": learner_settings(LEARNERS[each["name"]]),
        }
        for each in catalog()["learners"]
        if each["name"] in LEARNERS
    }
    worlds = {name: entry.to_dict() for name, entry in shelf.entries.items()}
    limits = {"first": shelf.first, "most_side": MOST_SIDE}
    return {"worlds": worlds, "learners": learners, "explorations": list(EXPLORATIONS), **limits}


def optimum(shelf: Shelf, question: Question) -> dict[str, Any]:
    mdp = shelf.problem(question)
    solution = precise_solution(_seen(mdp, question))
    return {
        "scene": scene_data(solution),
        "verdict": str(headline(solution, "Optimal", "").renderables[0]),
        "notes": solution.notes,
        "in_force": {"gamma": mdp.gamma, "max_steps": mdp.max_steps},
        "toml": shelf.toml(question, mdp),
    }


def command(shelf: Shelf, question: Question) -> dict[str, Any]:
    mdp, seeds = shelf.problem(question), _count("seeds", question.seeds, 1, MOST_SEEDS)
    learners = _learners(question)
    plans = [_plan(mdp, learner, question) for learner in learners]
    lines = [
        command_line("run", mdp.name, mdp, *training_words(learner, plan, seeds))
        for learner, plan in zip(learners, plans, strict=True)
    ]
    return {"command": "\n".join(lines), "in_force": [plan.learner.settings() for plan in plans]}


def steps(shelf: Shelf, question: Question) -> dict[str, Any]:
    """With moves of the user's own, one step more, which tells where the next move starts."""
    mdp, moves = shelf.problem(question), question.moves
    most = TRACED_STEPS if moves is None else min(len(moves) + 1, TRACED_STEPS)
    learners = (
        _learners(question)
        if moves is None
        else [_scripted(choice, mdp, moves) for choice in question.learners]
    )
    plans = [_plan(mdp, learner, question) for learner in learners]
    return {"traces": [trace_data(trace_within(plan, 0, most, TRACED_UPDATES)) for plan in plans]}


def swept(shelf: Shelf, question: Question) -> dict[str, Any]:
    mdp = _seen(shelf.problem(question), question)
    most = min(MOST_SWEEPS, MOST_SWEPT_VALUES // mdp.n_states)
    found = [
        {"values": numbers(each.values), "policy": each.policy.tolist(), "residual": each.residual}
        for each in islice(iterates(mdp, question.method), most + 1)
    ]
    return {"sweeps": found[:most], "settled": len(found) <= most}


def many_seeds(shelf: Shelf, question: Question) -> dict[str, Any]:
    mdp, seeds = shelf.problem(question), _count("seeds", question.seeds, 1, MOST_SEEDS)
    plans = [_plan(mdp, learner, question) for learner in _learners(question)]
    for plan in plans:
        _check_work(plan, seeds)
    budget = {"episodes": plans[0].budget.amount, "seeds": seeds, "seed": plans[0].task.seed}
    result = run(mdp, _learners(question), **budget)  # type: ignore[arg-type]
    with _DRAWING:
        return {"html": fragment(result, SHOWN_CHARTS * len(plans))}


ANSWERS = {
    "optimum": optimum,
    "command": command,
    "steps": steps,
    "sweeps": swept,
    "seeds": many_seeds,
}


def _count(name: str, text: str, low: int, high: int) -> int:
    return check_count(f"In the lab, {name}", from_typed(text), low, high)


def _learners(question: Question) -> list[Learner]:
    return [choice.build() for choice in question.learners or [Choice("q-learning")]]


def _scripted(choice: Choice, mdp: MDP, moves: list[int]) -> Learner:
    if "exploration" not in type(choice.build()).options():
        raise BellmarkError(
            f"{choice.name} learns only from moves that it chose. Pick one such as q-learning."
        )
    names = [mdp.actions.text(check_count("A move", move, 0, mdp.n_actions - 1)) for move in moves]
    return choice.build(epsilon=None, exploration=Script(moves=names))


def _plan(mdp: MDP, learner: Learner | str, question: Question) -> Plan:
    episodes = _count("episodes", question.episodes, 1, MOST_EPISODES)
    seed = _count("the seed", question.seed, 0, 2**53)
    plan = plan_training(mdp, learner, episodes=episodes, seed=seed)
    for name, most in LARGEST.items():
        check_count(f"In the lab, {name}", getattr(plan.learner, name, 0) or 0, 0, most)
    return plan


def _seen(mdp: MDP, question: Question) -> MDP:
    """The problem as seed 0 meets it: any horizon unrolled, and in a family, its own rewards."""
    return _plan(mdp, "q-learning", question).member(0) if mdp.reward_spread else unrolled(mdp)


def _check_work(plan: Plan, seeds: int) -> None:
    """Episodes have no set length, so one seed is tried, and stopped if it is too long."""
    assert isinstance(plan.problem, MDP)
    most_steps = min(MOST_WORK // seeds, MOST_WORK_A_SEED) // plan.learner.step_cost()
    too_large = plan.problem.n_outcomes * seeds > MOST_SCORED_OUTCOMES

    def look(batch: Batch) -> None:
        if too_large or batch.tally["steps"][0] > most_steps:
            raise BellmarkError(
                f"That training of {plan.learner.name} is more work than the lab takes. "
                "Use fewer seeds or episodes, or run the command in a terminal."
            )

    Batch(plan, plan.seed(Recorder()), range(1), look).advance(plan.budget.amount)

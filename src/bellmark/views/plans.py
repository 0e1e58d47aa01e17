"""The lines that say how the arms of an experiment were trained, and how they differ."""

from collections.abc import Sequence

from rich.console import Group
from rich.text import Text

from bellmark.learning.plan import Plan
from bellmark.model.black_box import BlackBox
from bellmark.model.mdp import MDP
from bellmark.views.problem import problem_line
from bellmark.views.text import counted, faint, heading, line, setting, settings_text


def experiment_lines(
    problem: MDP | BlackBox, plans: Sequence[Plan], seeds: int, seed: int, total: str = ""
) -> Group:
    """The problem, each learner's unchanging settings, and the budget."""
    varied, learners = varied_settings(plans), []
    for name, plan in {plan.learner.name: plan for plan in plans}.items():
        fixed = {
            key: value
            for key, value in sorted(plan.learner.settings().items())
            if key not in varied
        }
        shown = settings_text(fixed, plan.defaults)
        learners.append(Text.assemble(heading(name), line(f": {shown}" if shown else "")))
    budgets = dict.fromkeys(plan.budget for plan in plans)
    each = " or ".join(
        counted(budget.amount, budget.unit[:-1]) + "*" * budget.is_default for budget in budgets
    )
    starred = bool(problem.defaults - {"start"}) or any(
        plan.defaults or plan.budget.is_default for plan in plans
    )
    budget = line(f"{counted(seeds, 'seed')} × {each}{total}, root seed {seed}")
    legend = faint("  (* a default)" * starred)
    return Group(problem_line(problem, "gamma", "max_steps"), *learners, budget + legend)


def varied_settings(plans: Sequence[Plan]) -> list[str]:
    """The settings that differ between two arms of the same learner."""
    first: dict[str, dict[str, object]] = {}
    varied: set[str] = set()
    for plan in plans:
        own = plan.learner.settings()
        earlier = first.setdefault(plan.learner.name, own)
        varied |= {key for key in own | earlier if own.get(key) != earlier.get(key)}
    return sorted(varied)


def arm_labels(plans: Sequence[Plan]) -> tuple[list[str], list[list[str]]]:
    """The titles of the columns that tell the arms apart, and a row of them for each arm."""
    titles = varied_settings(plans)
    if not titles or len({plan.learner.name for plan in plans}) > 1:
        titles.insert(0, "learner")
    values = [{"learner": plan.learner.name} | plan.learner.settings() for plan in plans]
    return titles, [[setting(row.get(title, "")) for title in titles] for row in values]

"""The lines that say how the arms of an experiment were trained, and how they differ."""

from collections.abc import Sequence

from rich.text import Text

from bellmark.core.typed import as_typed
from bellmark.experiments.setup import Setup, varied_settings
from bellmark.views.text import counted, faint, heading, line, settings_text


def training_lines(
    setups: Sequence[Setup], seeds: int, seed: int, defaults: frozenset[str], total: str = ""
) -> list[Text]:
    """Each learner's unchanging settings, and the budget. `defaults` are the problem's."""
    varied, learners = varied_settings(setups), []
    for name, setup in {setup.learner: setup for setup in setups}.items():
        fixed = {key: value for key, value in sorted(setup.settings.items()) if key not in varied}
        shown = settings_text(fixed, setup.defaults)
        learners.append(Text.assemble(heading(name), line(f": {shown}" if shown else "")))
    budgets = dict.fromkeys(setup.budget for setup in setups)
    each = " or ".join(
        counted(budget.amount, budget.unit[:-1]) + "*" * budget.is_default for budget in budgets
    )
    starred = bool(defaults - {"start"}) or any(
        setup.defaults or setup.budget.is_default for setup in setups
    )
    budget = line(f"{counted(seeds, 'seed')} × {each}{total}, root seed {seed}")
    return [*learners, budget + faint("  (* a default)" * starred)]


def arm_labels(setups: Sequence[Setup]) -> tuple[list[str], list[list[str]]]:
    """The titles of the columns that tell the arms apart, and a row of them for each arm."""
    titles = varied_settings(setups)
    if not titles or len({setup.learner for setup in setups}) > 1:
        titles.insert(0, "learner")
    values = [{"learner": setup.learner, **setup.settings} for setup in setups]
    return titles, [[as_typed(row.get(title, "")) for title in titles] for row in values]

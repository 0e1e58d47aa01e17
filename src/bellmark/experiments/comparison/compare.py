"""`compare`: verdicts on scores from anywhere, be they Bellmark's arms or plain arrays."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bellmark.core.arrays import Floats
from bellmark.core.errors import BellmarkError
from bellmark.experiments.comparison.comparison import Comparison, compare_tables
from bellmark.experiments.diagnosis.evidence import comparable_returns
from bellmark.experiments.limits import check_arm_count
from bellmark.experiments.notes import comparison_notes
from bellmark.experiments.results import ArmResult, RunResult
from bellmark.experiments.setup import arm_names


def compare(
    *scores: Any,
    low: ArrayLike | None = None,
    high: ArrayLike | None = None,
    columns: Mapping[str, object] | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
) -> Comparison:
    """Compare learners: `compare(a, b)`, or `compare({"mine": a, "theirs": b})`.

    Each is a score for every independent run, as (runs,) or (runs, problems), or an arm of a run,
    or a whole run. `low` and `high`, a number or one for each problem, are the scores that
    normalise to 0 and 1, such as those of the random policy and the optimum.

    A file or a frame may hold all the scores: a column for each learner, or the columns `learner`
    and `score`, and optionally `problem` and `seed`. `columns`, `sheet` and `decimal` say how to
    read it, as in `from_table`.
    """
    reading = {"columns": columns, "sheet": sheet, "decimal": decimal}
    if len(scores) == 1 and _is_table(scores[0]):
        from bellmark.experiments.comparison.score_table import read_scores

        scores = (read_scores(scores[0], reading),)
    elif any(value is not None for value in reading.values()):
        raise BellmarkError("columns, sheet and decimal are for a file or a frame of scores.")
    elif len(scores) == 1 and isinstance(scores[0], RunResult) and scores[0].across_problems:
        if low is not None or high is not None:
            raise BellmarkError("A run normalises its problems itself. Leave out low and high.")
        return scores[0].across_problems
    named, notes = _named(scores)
    check_arm_count(len(named))
    tables = [_checked(name, given) for name, given in named.items()]
    if len(problems := {table.shape[1] for table in tables}) > 1:
        counts = " and ".join(map(str, sorted(problems)))
        raise BellmarkError(f"Scores are (runs, problems), and these have {counts} problems.")
    if len(tables) < 2 and problems <= {1}:
        raise BellmarkError("Give at least two sets of scores, as compare(first, second).")
    if low is not None or high is not None:
        tables = _normalised(tables, low, high)
    return compare_tables(list(named), tables, notes)


def _is_table(given: object) -> bool:
    return isinstance(given, str | os.PathLike) or hasattr(given, "columns")


def _named(given: Sequence[Any]) -> tuple[dict[str, Any], list[str]]:
    """Each learner's scores under a name of its own, and notes on how the arms differ."""
    if (
        len(given) == 1
        and isinstance(given[0], list | tuple)
        and not any(map(np.isscalar, given[0]))
    ):
        given = given[0]
    keyed = len(given) == 1 and isinstance(given[0], Mapping)
    entries = [
        (str(key), item)
        for key, each in (given[0].items() if keyed else enumerate(given))
        for item in (each.arms if isinstance(each, RunResult) else [each])
    ]
    arms = [item for _, item in entries if isinstance(item, ArmResult)]
    if len({arm.subject.fingerprint for arm in arms}) > 1:
        raise BellmarkError(
            "These arms ran on different problems, so their returns cannot be compared. Give the "
            "problems to one call of run, which normalises the scores."
        )
    returns = iter(comparable_returns([arm.records for arm in arms]))
    labels, named = iter(arm_names([arm.setup for arm in arms])), dict[str, Any]()
    for position, (name, item) in enumerate(entries):
        if isinstance(item, ArmResult):
            label, item = next(labels), next(returns)
            name = name if keyed and len(entries) == len(given[0]) else label
        elif not keyed:
            name = ("first", "second")[position] if len(entries) == 2 else f"scores {position}"
        named[f"{name} ({position})" if name in named else name] = item
    return named, list(comparison_notes(arms))


def _checked(name: str, given: Any) -> Floats:
    try:
        table = np.array(given, float, order="C")
    except (TypeError, ValueError, OverflowError):
        raise BellmarkError(f"The scores of {name} are not an array of numbers.") from None
    if table.ndim not in (1, 2) or not table.size:
        raise BellmarkError(
            f"The scores of {name} have shape {table.shape}. Give one for each run, as (runs,) or "
            "(runs, problems)."
        )
    for run, *_ in np.argwhere(~(abs(table) < 1e150))[:1]:
        raise BellmarkError(
            f"Run {run} of {name} has the score {table[run]}. Give every run a finite score: "
            "leaving out those that failed would flatter the learner."
        )
    return table.reshape(len(table), -1)


def _normalised(tables: Sequence[Floats], low: Any, high: Any) -> list[Floats]:
    try:
        ends = [np.broadcast_to(np.array(end, float), tables[0].shape[1]) for end in (low, high)]
    except (TypeError, ValueError, OverflowError):
        ends = [np.full(1, np.nan)] * 2
    if not (np.isfinite(ends).all() and (ends[0] < ends[1]).all()):
        raise BellmarkError(
            "Give both low and high, each a number or one for every problem, with low below high."
        )
    with np.errstate(over="ignore", invalid="ignore"):
        scaled = [(table - ends[0]) / (ends[1] - ends[0]) for table in tables]
    return [_checked("the normalised scores", table) for table in scaled]

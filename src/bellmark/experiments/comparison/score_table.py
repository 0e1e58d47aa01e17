"""A table of scores, from a file or a frame: a row for each run, or a column for each learner."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from bellmark.core.arrays import Floats, Indices
from bellmark.core.errors import BellmarkError
from bellmark.sources.table_reader import Table, open_table

_OTHER_NAMES = {
    "learner": "algorithm algo agent method",
    "score": "return reward greedy_return mean_return mean_reward final_return",
    "problem": "environment env env_id task game",
    "seed": "run trial index unnamed_0",
}
ROLES = {role: names.split() for role, names in _OTHER_NAMES.items()}
_SUMMARY = re.compile(r"(mean|average|avg|median|total|sum|std|stdev|sd|min|max)\W*", re.IGNORECASE)


def read_scores(source: object, reading: Mapping[str, Any]) -> dict[str, Floats]:
    """Each learner's (runs, problems). `reading` holds the keywords of `open_table`."""
    with open_table(source, ROLES, **reading) as table:
        table.require()
        is_long = "learner" in table or "score" in table
        _check_runs(table, [role for role in ("learner", "problem", "seed") if role in table])
        problems, problem = _labelled(table, "problem")
        return {
            name: _by_problem(name, scores, problem[rows], problems)
            for name, rows, scores in (_long(table) if is_long else _wide(table))
        }


def _long(table: Table) -> list[tuple[str, Indices, Floats]]:
    table.require("learner", "score")
    (names, learner), [scores] = _labelled(table, "learner"), table.numbers("score")
    rows = np.split(np.argsort(learner, kind="stable"), np.cumsum(np.bincount(learner))[:-1])
    return [(names[learner[own[0]]], own, scores[own]) for own in sorted(rows, key=min)]


def _wide(table: Table) -> list[tuple[str, Indices, Floats]]:
    """A column may end early, but a gap in one may be a failed run that was left out."""
    names = list(table.spare.values())
    if len(set(names)) < len(names):
        raise BellmarkError("Two columns have the same name. Give each learner its own.")
    if names and not any(map(str.isalpha, "".join(names))):
        raise BellmarkError(
            f"The first row holds only numbers, such as {names[0]}, and may be a run. Head each "
            "column with its learner's name, such as sarsa or epsilon=0.1."
        )
    columns = {f"column {at}": [at] for at in table.spare}
    table, found = table.with_roles(**columns), list[tuple[str, Indices, Floats]]()
    numbers = table.numbers(*columns, blank=dict.fromkeys(columns, np.nan))
    for name, scores in zip(names, numbers, strict=True):
        rows = np.flatnonzero(~np.isnan(scores))
        for gap in np.flatnonzero(np.isnan(scores[: rows.max(initial=0) + 1]))[:1]:
            raise BellmarkError(
                f"{table.locate(gap)}{name!r} is empty. Give every run a score: leaving out those "
                "that failed would flatter the learner."
            )
        found.append((name, rows, scores[rows]))
    return found


def _check_runs(table: Table, keys: list[str]) -> None:
    """Points of one curve, or a row of means, would pass for more runs than there were."""
    if "seed" not in keys:
        return
    seeds, seed = _labelled(table, "seed")
    for at in [at for at, name in enumerate(seeds) if _SUMMARY.fullmatch(name)][:1]:
        row = int((seed == at).argmax())
        raise BellmarkError(f"{table.locate(row)}{seeds[at]!r} is not a run. Delete the row.")
    runs = np.stack([_labelled(table, key)[1] for key in keys], axis=1)
    first = np.unique(runs, axis=0, return_index=True)[1]
    for row in np.setdiff1d(np.arange(len(runs)), first)[:1]:
        raise BellmarkError(
            f"{table.locate(row)}an earlier row has the same {' and '.join(keys)}. Give one score "
            "for each run, and each choice of settings a learner's name of its own."
        )


def _labelled(table: Table, role: str) -> tuple[list[str], Indices]:
    if role not in table:
        return [""], np.zeros(len(table), int)
    labels, [numbers] = table.labels(role, role, loosely=True)
    return labels.texts(), numbers


def _by_problem(name: str, scores: Floats, problem: Indices, problems: list[str]) -> Floats:
    counts = np.bincount(problem, minlength=len(problems))
    if (few := counts.argmin()) != (many := counts.argmax()):
        raise BellmarkError(
            f"The runs of {name!r} number {counts[many]:,} on {problems[many]!r} and "
            f"{counts[few]:,} on {problems[few]!r}. Give it as many on each, or mend the names."
        )
    return scores[np.argsort(problem, kind="stable")].reshape(len(problems), -1).T

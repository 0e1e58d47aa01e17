"""The entries of a journal, written out: each rule in symbols, and with its numbers filled in."""

import functools
import re
from collections.abc import Iterator
from string import Formatter
from typing import NamedTuple

import numpy as np

from bellmark.core.arrays import Array, Floats
from bellmark.learning.journal import ALONG_TRACE, CRITIC, FORMS, PLANNED
from bellmark.model.black_box import BlackBox
from bellmark.model.labels import Labels
from bellmark.model.mdp import MDP

NUMBER = "%.6g"
ONE_STEP_TARGET = "r + γ × next", "{reward} + {gamma} × {future}"
WHOLE_TARGET = "return", "{b}"


class Update(NamedTuple):
    """One change to one of the learner's tables."""

    entry: str  # as `Q(0,1; right)`
    rule: str  # in symbols
    arithmetic: str  # the same, with its numbers filled in
    old: float
    new: float

    def __str__(self) -> str:
        return f"{self.entry} ← {self.arithmetic} = {NUMBER % (self.new + 0.0)}"


def updates_of(entries: Array, problem: MDP | BlackBox) -> Iterator[Update]:
    columns = _written(entries, problem, "{entry}", "{rule}", "{arithmetic}")
    return map(Update, *columns, entries["old"].tolist(), entries["new"].tolist())


def lines_of(entries: Array, problem: MDP | BlackBox) -> list[str]:
    """`str` of each update, without making them."""
    return _written(entries, problem, "{entry} ← {arithmetic} = {{new}}")[0]


def label_texts(labels: Labels, numbers: Array) -> Array:
    """Only the labels that occur are written, since a problem may have millions."""
    distinct, at = np.unique(numbers, return_inverse=True)
    return np.array([labels.text(number) for number in distinct.tolist()], object)[at]


def _written(entries: Array, problem: MDP | BlackBox, *layouts: str) -> list[list[str]]:
    """Entries of one form are written together, a field at a time."""
    with np.errstate(all="ignore"):
        aimed = entries["reward"] + problem.gamma * entries["future"]
        numbers = {name: entries[name] for name in entries.dtype.names or ()}
        numbers["base"] = np.round(aimed - entries["b"], 12)
    numbers["gamma"] = np.full(len(entries), problem.gamma)
    # A target that was built in one step is spelled out.
    spelled = np.isin(entries["form"], (ALONG_TRACE, PLANNED)) | (aimed == entries["b"])
    kinds, texts = 2 * entries["form"] + spelled, np.empty((len(layouts), len(entries)), object)
    labels = {"state": problem.states, "action": problem.actions}
    for kind in np.unique(kinds).tolist():
        rows, templates = np.flatnonzero(kinds == kind), _templates(*divmod(kind, 2))
        for written, layout in zip(texts, layouts, strict=True):
            columns: list[list[str]] = []
            for before, name, role, _ in Formatter().parse(layout.format(**templates)):
                columns.append([before] * len(rows))
                if name in labels:
                    columns.append(label_texts(labels[name], entries[name][rows]).tolist())
                elif name:
                    columns.append(_number_texts(numbers[name][rows], role == "operand"))
            written[rows] = list(map("".join, zip(*columns, strict=True)))
    return texts.tolist()


@functools.cache
def _templates(form: int, spelled: bool) -> dict[str, str]:
    symbols, numbers = ONE_STEP_TARGET if spelled else WHOLE_TARGET
    arithmetic = FORMS[form].numbers.replace("{target}", numbers)
    return {
        "entry": FORMS[form].table + ("({state})" if form == CRITIC else "({state}; {action})"),
        "rule": FORMS[form].symbols.format(target=symbols),
        "arithmetic": re.sub(r"(?<=[-+×] )\{(\w+)\}", r"{\1:operand}", arithmetic),
    }


def _number_texts(values: Floats, are_operands: bool) -> list[str]:
    """A negative number that follows an operator stands in brackets."""
    distinct, at = np.unique(values, return_inverse=True)
    together = f"{NUMBER} " * len(distinct) % tuple((distinct + 0.0).tolist())  # no -0
    texts = np.array(together.split(), object)
    if are_operands:
        texts[distinct < 0] = "(" + texts[distinct < 0] + ")"
    return texts[at].tolist()

"""Where a rule says what it changed, and from which numbers. Only a trace keeps any of it."""

from typing import Any, NamedTuple

import numpy as np

from bellmark.learning.engine.part import Part, Switch, Table


class Form(NamedTuple):
    """How a kind of change is written out. It describes, and computes nothing."""

    table: str
    symbols: str
    numbers: str  # of `old`, the entry's `a`, `b` and `c`, and `target`
    changes_q: bool = True


SET, TOWARD, FIRST_HALF, SECOND_HALF, MEAN, ALONG_TRACE, PLANNED, CRITIC, GRADIENT = range(9)
_TOWARD = "{old} + {a} × ({target} - {old})"
FORMS = (
    Form("Q", "the rule's own value", "{new}"),
    Form("Q", "Q + α × ({target} - Q)", _TOWARD),
    Form("QA", "QA + α × ({target} - QA)", _TOWARD, changes_q=False),
    Form("QB", "QB + α × ({target} - QB)", _TOWARD, changes_q=False),
    Form("Q", "the mean of QA and QB", "({a} + {b}) / 2"),
    Form(
        "Q",
        "Q + α × trace × ({target} - Q of this step)",
        "{old} + {a} × {c} × ({target} - {base})",
    ),
    Form("Q", "{target}, as means over the outcomes seen", "{target}"),
    Form("V", "V + α × ({target} - V)", _TOWARD, changes_q=False),
    Form("H", "H + α × signal × (taken - chance)", "{old} + {a} × {b} × {c}"),
)
CHANGES_Q = np.array([form.changes_q for form in FORMS])

# `b` is the target, or along a trace its error. `reward` and `future` made the latest target.
ENTRY = np.dtype(
    [
        *((name, "u4") for name in ("form", "state", "action")),
        *((name, "f8") for name in ("old", "new", "a", "b", "c", "reward", "future")),
    ],
    align=True,
)


class Journal(Part):
    """Keeps nothing, so calls to it compile to nothing."""

    def __init__(self) -> None:
        self.keeps = Switch(False)

    def aim(self, reward: float, future: float) -> None:
        """The next targets are `reward` + gamma * `future`."""

    def note(self, form: int, state: int, action: int, old: float, new: float, by: Any) -> None:
        """An entry of a table went from `old` to `new`, `by` the three numbers of its form."""


class KeptJournal(Journal):
    """Goes on counting once it is full."""

    def __init__(self, room: int) -> None:
        self.entries: Any = Table((room,), dtype=ENTRY)
        self.count, self.reward, self.future = 0, np.nan, np.nan

    def aim(self, reward: float, future: float) -> None:
        self.reward, self.future = reward, future

    def note(self, form: int, state: int, action: int, old: float, new: float, by: Any) -> None:
        if old == new == -np.inf:  # a forbidden action
            return
        if self.count < len(self.entries):
            entry = self.entries[self.count]
            entry.form, entry.state, entry.action = form, state, action
            entry.old, entry.new, entry.reward, entry.future = old, new, self.reward, self.future
            entry.a, entry.b, entry.c = by
        self.count += 1

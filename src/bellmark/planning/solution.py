"""What solving and evaluating return."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bellmark.core.arrays import Array, Floats, Indices, Mask
from bellmark.core.errors import BellmarkError, check_choice, check_count
from bellmark.core.plain import plain
from bellmark.core.viewable import Viewable
from bellmark.model.black_box import BlackBox
from bellmark.model.mdp import MDP
from bellmark.model.rows import Rows

if TYPE_CHECKING:
    import polars as pl

MOST_ROWS = 30_000_000  # of a table under a horizon, at some 150 bytes each while it is built


class Term(NamedTuple):
    """One outcome in a backup. It adds probability * (reward + gamma * value)."""

    probability: float
    reward: float
    next_state: str
    value: float  # 0 where the outcome ends the episode
    terminated: bool


class ActionBackup(NamedTuple):
    action: str
    terms: tuple[Term, ...]
    total: float


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Valuation(Viewable):
    """Values of states, within `error_bound`. With a horizon, arrays have a leading time axis.

    Under the average criterion `values` holds each state's gain, and `q` rests on `bias`.
    """

    view = "valuation"

    mdp: MDP
    values: Floats  # (S,)
    error_bound: float
    criterion: str  # "discounted", "total", "horizon" or "average"
    notes: tuple[str, ...] = ()
    bias: Floats | None = None  # (S,) relative values, which the bound does not cover

    def __repr__(self) -> str:
        figure = f"{'start_value' if self.gain is None else 'gain'} {self.start_value:.10g}"
        return f"<{type(self).__name__} of {self.mdp.name}: {figure} ± {self.error_bound:.1g}>"

    def __str__(self) -> str:
        from bellmark.views.planning import valuation_text

        return valuation_text(self)

    @cached_property
    def start_value(self) -> float:
        starts = self.mdp.start > 0
        first = self.values if self.values.ndim == 1 else self.values[0]
        with np.errstate(invalid="ignore"):
            return float((self.mdp.start[starts] * first[starts]).sum())

    @property
    def gain(self) -> float | None:
        """The reward per step from the start, under the average criterion."""
        return self.start_value if self.criterion == "average" else None

    @cached_property
    def q(self) -> Floats:
        """(S, A) the value of each action: -inf where it is forbidden, 0 in a terminal state."""
        q = self._by_action(self.pair_values, -np.inf)
        q[..., self.mdp.terminal, :] = 0
        return q

    def pair_values(self, step: int = 0) -> Floats:
        """(pairs,) `q` at one step, for the allowed actions alone, in the MDP's order."""
        mdp, ahead = self.mdp, self._expected(self._ahead(step))
        if self.bias is not None:
            return mdp.pair_reward - self.values[mdp.pair_state] + ahead
        return mdp.pair_reward + mdp.gamma * ahead

    def backup(self, state: object, step: int = 0) -> tuple[ActionBackup, ...]:
        """The arithmetic behind a state's row of `q`, for each action that it allows.

        Under the average criterion the values are relative, and each total is less the gain.
        """
        mdp, number = self.mdp, self.mdp.states.index(state)
        ahead, totals = self._ahead(step), self.pair_values(step)

        def term(pair: int, outcome: int) -> Term:
            paid = mdp.outcome_reward
            return Term(
                float(mdp.probability[outcome]),
                float(mdp.pair_reward[pair] if paid is None else paid[outcome]),
                mdp.states.text(mdp.next_state[outcome]),
                float(ahead[mdp.successor[outcome]]),
                bool(mdp.successor[outcome] == mdp.n_states),
            )

        return tuple(
            ActionBackup(
                mdp.actions.text(mdp.pair_action[pair]),
                tuple(term(pair, at) for at in range(*mdp.first_outcome[pair : pair + 2])),
                float(totals[pair]),
            )
            for pair in range(*mdp.first_pair[number : number + 2])
        )

    def _ahead(self, step: int) -> Floats:
        """(S + 1,) the values that a backup at that step looks ahead to."""
        step, values = check_count("step", step, 0, self._steps - 1), self.values
        if self.mdp.horizon:
            values = values[step + 1] if step + 1 < self._steps else np.zeros(self.mdp.n_states)
        return np.append(values if self.bias is None else self.bias, 0)

    @property
    def _steps(self) -> int:
        return self.mdp.horizon or 1

    def _expected(self, values: Floats) -> Floats:
        """(pairs,) the mean of (S + 1,) values after each pair."""
        rows = Rows.of(self.mdp)
        with np.errstate(invalid="ignore"):
            return rows.over_outcomes(np.add, rows.probability * values[rows.successor])

    def _by_action(self, of_pairs: Callable[[int], Array], fill: float) -> Array:
        """(S, A), or under a horizon (horizon, S, A), from each step's figure for each pair."""
        mdp, first = self.mdp, of_pairs(0)
        if not mdp.horizon:
            return mdp.per_state_action(first, fill)
        table = mdp.per_state_action(np.broadcast_to(first, (mdp.horizon, len(first))), fill)
        for step in range(1, mdp.horizon):
            table[step, mdp.pair_state, mdp.pair_action] = of_pairs(step)
        return table

    def _table(self, **columns: Any) -> "pl.DataFrame":
        """A row for each state, and for each step under a horizon. Columns are flat."""
        import polars as pl

        count, steps = self.mdp.n_states, self._steps
        timed = {"step": np.repeat(np.arange(steps), count)} if self.mdp.horizon else {}
        if self.bias is not None:
            columns["bias"] = self.bias
        states = np.tile(np.arange(count), steps)
        fields = {
            f"state_{name}" if name in columns | timed else name: _series(field).gather(states)
            for name, field in self.mdp.states.columns.items()
        }
        return pl.DataFrame(timed | fields | columns)

    def _check_rows(self) -> None:
        if self.mdp.horizon and self.values.size > MOST_ROWS:
            raise BellmarkError(
                f"A table of every step and state would have {self.values.size:,} rows, and the "
                f"limit is {MOST_ROWS:,}. Shorten the horizon, or in Python read `values` and "
                "`policy`."
            )

    def _summary(self) -> dict[str, Any]:
        mdp = self.mdp
        return {
            "problem": mdp.name,
            "states": mdp.n_states,
            "actions": mdp.n_actions,
            "gamma": mdp.gamma,
            "horizon": mdp.horizon,
            "defaults": sorted(mdp.defaults),
            "criterion": self.criterion,
            "start_value": self.start_value,
            "gain": self.gain,
            "error_bound": self.error_bound,
            "notes": self.notes,
        }


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Solution(Valuation):
    """The optimal values, and a policy whose own values are also within `error_bound` of them."""

    policy: Indices  # (S,) action numbers; 0 in a terminal state
    method: str

    @cached_property
    def optimal_actions(self) -> Mask:
        """(S, A) every action that the bound cannot tell from the best; none in a terminal state.

        At gamma 1, or under the average criterion, tied actions may together loop and earn less
        than the optimum. `policy` never does.
        """
        return self._by_action(self.optimal_pairs, False)

    def optimal_pairs(self, step: int = 0) -> Mask:
        """(pairs,) `optimal_actions` at one step, in the order of the MDP's pairs."""
        mdp, worth = self.mdp, self.pair_values(step)
        taken = np.atleast_2d(self.policy)[step][mdp.pair_state] == mdp.pair_action
        tied = self._near_taken(worth, taken)
        if self.bias is not None:
            tied &= self._near_taken(self._expected(np.append(self.values, 0)), taken)
        return tied

    def table(self) -> "pl.DataFrame":
        """The state's fields, `action`, `value` and `optimal_actions` (joined by `|`)."""
        import polars as pl

        mdp = self.mdp
        self._check_rows()
        names = pl.Series([mdp.actions.text(action) for action in range(mdp.n_actions)])
        tied = [np.flatnonzero(self.optimal_pairs(step)) for step in range(self._steps)]
        pairs, steps = np.concatenate(tied), np.arange(self._steps).repeat([*map(len, tied)])
        row = steps * mdp.n_states + mdp.pair_state[pairs]
        ties = pl.DataFrame({"row": row, "name": names.gather(mdp.pair_action[pairs])})
        ties = ties.group_by("row", maintain_order=True).agg(pl.col("name").str.join("|"))
        blank = pl.Series([None], dtype=pl.String).new_from_index(0, self.policy.size)
        labels = list(mdp.actions.columns.values())
        actions = _series(labels[0]) if len(labels) == 1 else names
        terminal = np.flatnonzero(np.broadcast_to(mdp.terminal, self.policy.shape))
        return self._table(
            action=actions.gather(self.policy.ravel()).scatter(terminal, None),
            value=self.values.ravel(),
            optimal_actions=blank.scatter(ties["row"], ties["name"]),
        )

    def to_dict(self) -> dict[str, Any]:
        return plain(self._summary() | {"method": self.method})

    def _near_taken(self, of_pairs: Floats, taken: Mask) -> Mask:
        counts = np.diff(self.mdp.first_pair)
        own = np.repeat(of_pairs[taken], counts[counts > 0])
        rounding = 1e-14 * np.where(np.isfinite(own), abs(own), 0)
        return of_pairs >= own - 2 * min(self.error_bound, 1e300) - rounding


def check_criterion(mdp: MDP, criterion: object) -> str:
    """The criterion asked for, or else the one that the problem's gamma and horizon imply."""
    if isinstance(mdp, BlackBox):
        raise BellmarkError(
            f"{mdp.name} has no exact values. {mdp.why_no_model} Learners can still `run` on it."
        )
    if not isinstance(mdp, MDP):
        raise BellmarkError(f"{mdp!r} is not a problem. Make one with bellmark.load(...).")
    implied = "horizon" if mdp.horizon else "discounted" if mdp.gamma < 1 else "total"
    if criterion is None:
        return implied
    needs = {
        "discounted": "a gamma below 1 and no horizon",
        "total": "gamma 1 and no horizon",
        "horizon": "a horizon",
        "average": "a problem with no horizon",
    }
    asked = check_choice("criterion", criterion, needs)
    if asked != implied and (asked != "average" or mdp.horizon):
        raise BellmarkError(f"The criterion {asked!r} needs {needs[asked]}.")
    return asked


def precision_notes(bound: float, tolerance: float) -> tuple[str, ...]:
    if bound <= tolerance:
        return ()
    if bound == np.inf:
        return (
            "No bound could be proved, because some policies that look best take too long to "
            "finish for float64 (over 1e14 steps). A step cost or a gamma below 1 would mend that.",
        )
    return (f"The tolerance {tolerance:g} is finer than float64 can certify at this scale.",)


def _series(column: Array) -> "pl.Series":
    import polars as pl

    if column.dtype != object:
        return pl.Series(column)
    labels = column.tolist()
    alike = {type(label) for label in labels} in ({str}, {int}, {float}, {bool})
    return pl.Series(labels if alike else list(map(str, labels)))

"""The one reader of tables, shared by transitions, policies and logs.

A caller names the *roles* that it needs, such as "state" or "reward", with their other common
names. The reader finds the header and the columns, and its errors name the file's own rows.
"""

import os
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from bellmark.core.arrays import Floats, Indices, Mask
from bellmark.core.errors import BellmarkError, check_choice, suggestion
from bellmark.model.labels import Labels
from bellmark.sources.files import local_path, naming
from bellmark.sources.table_files import Cells, frame_cells, read_cells
from bellmark.sources.table_labels import combine, encode, is_plain
from bellmark.sources.table_numbers import parse_numbers

Roles = Mapping[str, Sequence[str]]

_OTHER_NAMES = {
    "state": "s from source idstatefrom state_from from_state current_state state_id obs "
    "observation",
    "action": "a act idaction action_id decision",
    "next_state": "s' s2 sp to next target idstateto state_to to_state new_state state' s_next "
    "state_next next_s next_obs next_observation successor",
    "probability": "p pr prob proba chance transition_probability",
    "reward": "r rew payoff",
    "terminated": "done terminal is_terminal is_done terminates ends",
}
COMMON_ROLES: Roles = {role: names.split() for role, names in _OTHER_NAMES.items()}
YES, NO = ["true", "t", "yes", "y", "x", "1", "1.0"], ["false", "f", "no", "n", "", "0", "0.0"]


@dataclass(frozen=True)
class Table:
    """Rows that are not blank, and the positions of the columns that play each role."""

    cells: Cells
    roles: Mapping[str, Sequence[int]]
    decimal: str | None = None
    positions: Indices | None = None  # of the rows among those read; None if all are kept

    def __len__(self) -> int:
        return len(self.cells.columns[0]) if self.cells.columns else 0

    def __contains__(self, role: str) -> bool:
        return role in self.roles

    @property
    def spare(self) -> dict[int, str]:
        """The names, by position, of the columns that play no role."""
        used = {at for columns in self.roles.values() for at in columns}
        return {at: name for at, name in enumerate(self.cells.header) if at not in used and name}

    def with_roles(self, **roles: Sequence[int]) -> "Table":
        return replace(self, roles={**self.roles, **roles})

    def require(self, *roles: str) -> None:
        for role in roles:
            if role not in self:
                found = ", ".join(map(repr, self.cells.header[:30]))[:400] or "none"
                raise BellmarkError(
                    f"There is no column {role!r}. The columns are {found}. Rename one, or say "
                    f"which it is with --set columns.{role}=NAME."
                )
        if not len(self):
            raise BellmarkError("There are no rows below the header.")

    def locate(self, row: int) -> str:
        """The start of an error about a row: "row 12: "."""
        position = row if self.positions is None else self.positions[row]
        first = self.cells.first_row
        return f"row index {position}: " if first is None else f"row {first + position}: "

    def keeping(self, rows: Mask) -> "Table":
        if rows.all():
            return self
        keep = pl.Series(rows)
        cells = replace(self.cells, columns=[column.filter(keep) for column in self.cells.columns])
        positions = np.flatnonzero(rows) if self.positions is None else self.positions[rows]
        return replace(self, cells=cells, positions=positions)

    def blank(self, role: str) -> Mask:
        return _blank(self.cells.columns[self._one(role)]).to_numpy()

    def numbers(self, *roles: str, blank: Mapping[str, float] = {}) -> list[Floats]:
        """Finite numbers. Ask for all at once, since they settle the decimal mark together.

        A blank cell is an error, unless `blank` gives its role a value.
        """
        ats = [self._one(role) for role in roles]
        columns = [self.cells.columns[at] for at in ats]
        parsed = parse_numbers(
            [
                column if _is_number(column) else self._text(at)
                for at, column in zip(ats, columns, strict=True)
            ],
            self.decimal,
            lambda index, row, fault: self._refuse(ats[index], row, fault),
        )
        arrays = [column.to_numpy(writable=True) for column in parsed]
        for role, at, values in zip(roles, ats, arrays, strict=True):
            bad = ~np.isfinite(values)
            if role in blank:
                values[empty := self.blank(role)] = blank[role]
                bad &= ~empty
            if bad.any():
                row = int(bad.argmax())
                is_date = re.match(r"\d{4}-\d\d-\d\d", str(self.cells.columns[at][row]))
                hint = " A spreadsheet takes 1/3 for a date, so type =1/3." if is_date else ""
                raise self._refuse(at, row, f"is not a finite number.{hint}")
        return arrays

    def flags(self, role: str) -> Mask:
        """True and false in their usual spellings. A blank cell is false."""
        at = self._one(role)
        if self.cells.columns[at].dtype == pl.Boolean:
            return self.cells.columns[at].fill_null(False).to_numpy()
        cells = self._text(at).fill_null("")
        spellings = cells.unique()
        words = spellings.str.strip_chars().str.to_lowercase()
        for row in cells.is_in(spellings.filter(~words.is_in(YES + NO)).to_list()).arg_true()[:1]:
            raise self._refuse(at, row, "is neither true nor false.")
        return cells.is_in(spellings.filter(words.is_in(YES)).to_list()).to_numpy()

    def labels(
        self, kind: str, *roles: str, loosely: bool = False, exact: bool = False
    ) -> tuple[Labels, list[Indices]]:
        """The labels that the roles share, and for each role the number in every row.

        With `loosely`, labels that differ only in letter case or in a final `.0` are one. With
        `exact`, even their padding is kept.
        """
        if len({len(self.roles[role]) for role in roles}) > 1:
            raise BellmarkError(f"{' and '.join(roles)} must have the same number of columns.")
        fields = {}
        for ats in zip(*(self.roles[role] for role in roles), strict=True):
            columns = [self.cells.columns[at] for at in ats]
            names, codes = encode(columns, guarded=self.cells.guarded, loosely=loosely, exact=exact)
            for blank in np.flatnonzero(names == "") if names.dtype == object else ():
                column, row = divmod(int((codes == blank).argmax()), len(self))
                raise self._refuse(ats[column], row, "is not a label.")
            fields[self.cells.header[ats[0]]] = names, codes
        labels, numbers = combine(kind, fields)
        return labels, np.split(numbers, len(roles))

    def _one(self, role: str) -> int:
        if len(self.roles[role]) != 1:
            raise BellmarkError(f"columns.{role} must name a single column.")
        return self.roles[role][0]

    def _text(self, at: int) -> pl.Series:
        column = self.cells.columns[at]
        if not is_plain(column):
            raise BellmarkError(f"{self.cells.header[at]!r} cannot have the type {column.dtype}.")
        return column.cast(pl.String)

    def _refuse(self, at: int, row: int, fault: str) -> BellmarkError:
        name, cell = self.cells.header[at], self.cells.columns[at][row]
        if cell is None or not str(cell).strip():
            cells = (column[row] for column in self.cells.columns[:10])
            held = ", ".join(str(other)[:20] for other in cells if other is not None)
            return BellmarkError(
                f"{self.locate(row)}{name!r} is empty. Fill it in, or delete the row, which holds "
                f"{held!r}."
            )
        pair = ", ".join(
            f"{role} {','.join(str(self.cells.columns[x][row]) for x in self.roles[role])!r}"
            for role in ("state", "action")
            if role in self
        )
        return BellmarkError(
            f"{self.locate(row)}{pair}{pair and ': '}{name} {str(cell)[:60]!r} {fault}"
        )


@contextmanager
def open_table(
    source: Any,
    roles: Roles,
    columns: Mapping[str, Any] | None = None,
    *,
    sheet: str | None = None,
    decimal: str | None = None,
) -> Iterator[Table]:
    """Read a file or a frame. Any BellmarkError raised inside the block names the file.

    `columns` maps a role to the name of its column, or to several names for a label's fields.
    """
    if not isinstance(columns := {} if columns is None else columns, Mapping):
        raise BellmarkError("columns must map roles to names, as in --set columns.state=NAME.")
    for role in columns:
        check_choice("setting columns:", role, roles)
    if decimal is not None:
        check_choice("decimal mark", decimal, ".,")
    stated = [name for names in columns.values() for name in _listed(names)]
    known = {name_key(name) for role in roles for name in (role, *roles[role], *stated)}

    def score(row: Sequence[str]) -> int:
        return len(known.intersection(map(name_key, row[:1000])))

    is_file = isinstance(source, str | os.PathLike)
    with naming(source) if is_file else nullcontext():
        cells = read_cells(local_path(source), score, sheet) if is_file else frame_cells(source)
        cells = replace(cells, header=[name.strip() for name in cells.header])
        table = Table(cells, _assign(cells.header, roles, columns), decimal)
        yield table.keeping(~_ignorable(cells))


def name_key(name: str) -> str:
    """A column's name without its case, punctuation or a unit: `Next State` is `next_state`."""
    name = unicodedata.normalize("NFKC", name[:200]).casefold().strip()
    name = re.sub(r"(?<=.)[(\[].*[)\]]$", "", name)
    return re.sub(r"[\W_]", "", re.sub("(?<=.)['′’]$", "prime", name)) or name


def _assign(header: list[str], roles: Roles, stated: Mapping[str, Any]) -> dict[str, list[int]]:
    free = {at: name_key(name) for at, name in enumerate(header)}

    def take(role: str, names: Sequence[str]) -> list[int]:
        keys = set(map(name_key, names))
        found = [at for at, key in free.items() if key in keys]
        if len({free[at] for at in found}) == 1:  # of `x` and `X`, take the one that was asked for
            found = [at for at in found if header[at] in names] or found
        if len(found) > 1:
            raise BellmarkError(
                f"The columns {header[found[0]]!r} and {header[found[1]]!r} could both be {role}. "
                f"Rename one, or choose with --set columns.{role}=NAME."
            )
        for at in found:
            del free[at]
        return found

    assigned: dict[str, list[int]] = {}
    for role, names in stated.items():
        for name in [names] if isinstance(names, str) and names in header else _listed(names):
            if not (found := take(role, [name])):
                hint = suggestion(name, (header[at] for at in free))
                raise BellmarkError(f"columns.{role}: there is no spare column {name!r}. {hint}")
            assigned.setdefault(role, []).extend(found)
    for role, names in [*((role, [role]) for role in roles), *roles.items()]:
        if role not in assigned and (found := take(role, names)):
            assigned[role] = found
    return assigned


def _listed(names: Any) -> list[str]:
    return [
        str(name) for name in (names if isinstance(names, list | tuple) else str(names).split(","))
    ]


def _is_number(column: pl.Series) -> bool:
    return column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Null)


def _blank(column: pl.Series) -> pl.Series:
    if column.dtype == pl.String and ((column < "!") | (column >= "\xa0")).any():
        return (column.str.strip_chars() == "").fill_null(True)
    return column.is_null() | column.is_nan() if column.dtype.is_float() else column.is_null()


def _ignorable(cells: Cells) -> Mask:
    """The rows that are blank, or hold only a comment."""
    if len(cells.columns) < 2:
        return np.zeros(len(cells.columns[0]) if cells.columns else 0, bool)
    first, *others = cells.columns
    empty = _blank(others[0])
    for column in others[1:]:
        empty = empty & _blank(column) if empty.any() else empty
    if empty.any():
        comment = first.str.starts_with("#") if first.dtype == pl.String else False
        empty &= (_blank(first) | comment).fill_null(True)
    return empty.to_numpy()

"""A table on its way to becoming data, with an account of every choice made about it."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from irtempo.advice import use
from irtempo.data.io.numbers import name_row
from irtempo.data.io.rules import Rules
from irtempo.data.io.values import Sample
from irtempo.data.labels import as_text
from irtempo.data.names import ITEM, PERSON, RESPONSE, STATUS, TIME, USUAL, Usual, column_for, find_column
from irtempo.data.records import Finding
from irtempo.errors import DataError, counted, listed

type Choice = str | Sequence[Hashable] | None

MOST_NAMED = 40
"""The account names so many rows or columns at once, and counts the rest."""


@dataclass(frozen=True, kw_only=True)
class Columns:
    """The columns that the user named; see `irtempo.read`."""

    person: Hashable | None = PERSON
    item: Hashable | None = ITEM
    response: Hashable | None = RESPONSE
    time: Hashable | None = TIME
    status: Hashable | None = STATUS
    start: Hashable | None = None
    end: Hashable | None = None
    response_columns: Choice = None
    time_columns: Choice = None


class Draft:
    """What is left of a table, the options for reading it, and what has been said about it so far.

    Attributes
    ----------
    whole, table : DataFrame
        The table as it came, and without the rows and columns left out.
    kept : ndarray or slice
        The rows of `whole` that are in `table`.
    from_file : bool
        Whether the cells are the text of a file, whose labels and extra columns are still to be typed.
    cell_keys, timers : dict
        For a column of responses in an export, the column of its right answers and that of its times.
    dash_is_wrong : bool
        Whether the program that wrote the table gave no marks for a dash.
    """

    def __init__(self, table: pd.DataFrame, columns: Columns, rules: Rules) -> None:
        self.whole, self.columns, self.rules = table, columns, rules
        self.kept: NDArray[np.intp] | slice = slice(None)
        self.from_file = table.index.name == "line"
        self.cell_keys: dict[Hashable, Hashable] = {}
        self.timers: dict[Hashable, Hashable] = {}
        self.dash_is_wrong = False
        self.sentences: list[str] = list(table.attrs.get("reading", ()))
        self._opening = len(self.sentences)
        self.notes: list[Finding] = []
        self.revise(table)

    def revise(self, table: pd.DataFrame) -> None:
        """Go on with this table."""
        self.table, self.sample = table, Sample(table, self.rules)

    def is_open(self, role: str) -> bool:
        """Whether a role's column is still to be found, as it is if its default name is no column's."""
        name = getattr(self.columns, role)
        return isinstance(name, Usual) or (
            name == USUAL[role][0] and find_column(self.table.columns, [name]) is None
        )

    def named(self, role: str) -> Hashable | None:
        """The column that the user named for a role, if any."""
        if role in USUAL and self.is_open(role):
            return None
        name = getattr(self.columns, role)
        return name if name in self.table.columns else column_for(role, name, self.table.columns, usual=False)

    def assume(self, **roles: Hashable) -> None:
        """Give columns to those of these roles that the user left open."""
        open_roles: dict[str, Any] = {role: name for role, name in roles.items() if self.is_open(role)}
        self.columns = replace(self.columns, **open_roles)

    def say(self, sentence: str, *, first: bool = False) -> None:
        """Add to the account; `first` puts a sentence right after those on the file itself."""
        self.sentences.insert(self._opening if first else len(self.sentences), sentence)

    def doubt(self, kind: str, message: str, labels: Iterable[Any] = ()) -> None:
        """Note a choice that the user should confirm."""
        self.notes.append(Finding(kind, message, tuple(labels)))

    def leave_out(self, rows: NDArray[np.bool_], why: str) -> None:
        """Drop some rows, and say which; `why` completes "left out, as ..."."""
        if not rows.any():
            return
        if rows.all():
            raise DataError(f"No row is left: all are left out, as {why}.")
        shown = np.flatnonzero(rows)[:8]
        places = ", ".join(name_row(self.table.index, row) for row in shown) + " ..." * bool(rows.sum() > 8)
        self.say(f"Left out, as {why}: {counted(rows.sum(), 'row')} ({places}).")
        self.kept = np.arange(len(self.whole))[self.kept][~rows]
        self.revise(self.table[~rows])

    def drop_columns(self, names: Sequence[Hashable], why: str) -> None:
        """Drop some columns, and say which."""
        if names:
            self.say(f"Columns left out, as {why}: {listed(names, MOST_NAMED)}.")
            self.revise(self.table.drop(columns=names))

    def select_rows(self) -> None:
        """Keep the rows that the option `rows` asks for."""
        if not isinstance(self.rules.rows, Mapping | None):
            raise ValueError(use(rows=...) + " takes a mapping from a column to the values to keep.")
        for name, wanted in (self.rules.rows or {}).items():
            column = column_for("rows", name, self.table.columns)
            positions, distinct = self.table[column].factorize(use_na_sentinel=False)
            values = as_text(pd.Index(distinct, dtype=object).fillna(""))
            asked = as_text([wanted] if np.isscalar(wanted) else wanted)
            known, sought = _comparable(values), _comparable(asked)
            if (absent := ~sought.isin(known)).any():
                raise DataError(
                    f"No row has {listed(asked[absent])} in column '{column}', which holds "
                    f"{listed(values, 12)}."
                )
            self.leave_out(~known.isin(sought)[positions], f"'{column}' is not {listed(asked, 12)}")


def _comparable(values: pd.Index) -> pd.Index:
    """Text without letter case, in which 1, 1.0 and TRUE are alike."""
    text = values.str.casefold().str.replace(r"^([0-9]+)\.0+$", r"\1", regex=True)
    return text.map(lambda value: {"true": "1", "false": "0"}.get(value, value))

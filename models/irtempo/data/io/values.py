"""What a column holds, judged from a sample of its rows, so that a role need not rest on a name alone."""

import math
import re
from collections.abc import Hashable, Iterable
from functools import cached_property, lru_cache
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from irtempo.data.io.numbers import BLANKS, SCORES, spelt_seconds
from irtempo.data.io.rules import RESPONSE_FIELDS, TIME_FIELDS, Rules

type Kind = Literal["blank", "codes", "amounts", "stamps", "text"]

TEXT, STAMP = math.inf, -math.inf  # what stands for such cells among the numbers
EDGE = 8
"""So many rows at either end of a table are always in the sample."""
EPOCH = 1e9
"""Seconds since 1970 passed this in 2001; no duration is as long."""

_ROWS = 150  # from the top, and as many at random
_WORDS = dict.fromkeys(BLANKS, math.nan) | SCORES
_CLOCK = re.compile(r"(?:([0-9]+):)?([0-9]+):([0-5][0-9](?:\.[0-9]+)?)")
_DATE = re.compile(r"[0-9]{1,4}([-/. ])\w{1,9}\1[0-9]{2,4}.{1,3}[0-9]{1,2}:[0-9]{2}")


class Values:
    """Some cells of one column."""

    def __init__(self, cells: list[Any], codes: set[float | str], *, all_numbers: bool = False) -> None:
        self.cells, self._codes, self.all_numbers = cells, codes, all_numbers

    @cached_property
    def numbers(self) -> NDArray[np.float64]:
        """Each cell's number, `TEXT` or `STAMP`; NaN for a blank or a declared code."""
        cells = (
            self.cells
            if self.all_numbers
            else [_in_text(x) if type(x) is str else _number(x) for x in self.cells]
        )
        numbers = np.array(cells, dtype=float)
        for code in self._codes:
            written = [str(x).strip().lower() == code for x in self.cells] if isinstance(code, str) else None
            numbers[numbers == code if written is None else np.array(written, dtype=bool)] = np.nan
        return numbers

    @cached_property
    def filled(self) -> NDArray[np.bool_]:
        """Where there is neither a blank nor a declared code."""
        return ~np.isnan(self.numbers)

    @cached_property
    def numeric(self) -> NDArray[np.float64]:
        """The cells that are numbers."""
        return self.numbers[np.isfinite(self.numbers)]

    @cached_property
    def entries(self) -> list[float | str | None]:
        """The cells in a form that can be compared: a number, text in lower case, or None."""
        return [
            None if math.isnan(number) else number if math.isfinite(number) else str(cell).strip().lower()
            for cell, number in zip(self.cells, self.numbers.tolist(), strict=True)
        ]

    @cached_property
    def distinct(self) -> set[float | str]:
        """The different entries."""
        return {entry for entry in self.entries if entry is not None}

    @cached_property
    def kind(self) -> Kind:
        """What most cells hold. Codes are a few small numbers, such as marks; amounts vary as times do."""
        numeric, filled = self.numeric, np.count_nonzero(self.filled)
        if not filled:
            return "blank"
        if 2 * len(numeric) < filled:
            return "stamps" if 2 * np.count_nonzero(self.numbers == STAMP) > filled else "text"
        middle, distinct = np.sort(numeric)[len(numeric) // 2], len(set(numeric.tolist()))
        if middle >= EPOCH:
            return "stamps"
        fractional = 3 * np.count_nonzero(numeric % 1) > len(numeric)
        varied = distinct > (5 if fractional else 12)
        return (
            "amounts" if varied or (2 * distinct > len(numeric) and (fractional or middle > 10)) else "codes"
        )

    @property
    def binary(self) -> bool:
        """Whether it holds 0 and 1 only."""
        return self.kind == "codes" and self.distinct <= {0, 1}

    def share_among(self, entries: set[float | str]) -> float:
        """The share of the filled cells that hold one of these entries; 1 if there are none."""
        own = [entry in entries for entry in self.entries if entry is not None]
        return sum(own) / len(own) if own else 1.0


class Sample:
    """The `Values` of each column in the same `rows` of a table: all, or else both ends and some between."""

    def __init__(self, table: pd.DataFrame, rules: Rules) -> None:
        self.table, size = table, len(table)
        self.rows = np.arange(min(size, 2 * _ROWS + EDGE))
        if size > len(self.rows):
            between = _ROWS + np.random.default_rng(0).choice(size - _ROWS - EDGE, _ROWS, replace=False)
            self.rows[_ROWS:] = [*np.sort(between), *range(size - EDGE, size)]
        self._codes = {code for name in (*RESPONSE_FIELDS, *TIME_FIELDS) for code in rules.codes(name)}
        self._codes -= {0.0, 1.0}  # a code for times may well be a mark
        self._seen: dict[Hashable, Values] = {}

    def __getitem__(self, name: Hashable) -> Values:
        if name not in self._seen:
            column = self.table[name].array
            self._seen[name] = self._values(
                column if len(self.rows) == len(column) else column.take(self.rows)
            )
        return self._seen[name]

    def top(self, name: Hashable, rows: int) -> Values:
        """The first cells of a column, for a question that the sample is too small for."""
        return self._values(self.table[name].array[:rows])

    def _values(self, cells: Any) -> Values:
        numbers = isinstance(cells, pd.arrays.NumpyExtensionArray) and cells.dtype.kind in "biuf"
        return Values(cells.to_numpy(dtype=object).tolist(), self._codes, all_numbers=numbers)

    def matrix(self, names: Iterable[Hashable]) -> NDArray[np.float64]:
        """The numbers of some columns, side by side."""
        return np.array([self[name].numbers for name in names]).reshape(-1, len(self.rows)).T

    def pooled(self, names: list[Hashable]) -> Values:
        """The cells of a few of these columns, evenly spread, as if they were one column."""
        some = names[:: max(len(names) // 8, 1)]
        cells = [cell for name in some for cell in self[name].cells]
        return Values(cells, self._codes, all_numbers=all(self[name].all_numbers for name in some))

    def follows(self, name: Hashable, *by: Hashable) -> bool:
        """Whether there is ample evidence that rows alike in the columns `by` are alike in this one."""
        first: dict[tuple[Any, ...], Any] = {}
        groups = zip(*(self[other].cells for other in by), strict=True)
        rows = [row for row in zip(groups, self[name].entries, strict=True) if row[1] is not None]
        if any(first.setdefault(group, entry) != entry for group, entry in rows):
            return False
        table = self.table.loc[is_filled(self.table[name]), [*by, name]]  # the sample may miss an exception
        groups_of_all = len(table.drop_duplicates(list(by)))
        return len(table) - groups_of_all >= 15 and len(table.drop_duplicates()) == groups_of_all


def is_filled(column: pd.Series) -> NDArray[np.bool_]:
    """Where a whole column holds something other than a blank."""
    if pd.api.types.is_numeric_dtype(column):
        return column.notna().to_numpy()
    return (column.notna() & ~column.astype("str").str.strip().str.lower().isin(BLANKS)).to_numpy(dtype=bool)


def _number(cell: Any) -> float:
    if isinstance(cell, int | float | np.number | np.bool_):
        return float(cell)
    if isinstance(cell, pd.Timedelta):
        return cell.total_seconds()
    return math.nan if cell is None or cell is pd.NA or cell is pd.NaT else _in_text(str(cell))


@lru_cache(maxsize=4096)
def _in_text(text: str) -> float:
    """Roughly the number that a text holds; `to_numbers` later reads it exactly."""
    text = text.strip().lower().replace(",", ".")
    if text in _WORDS:
        return _WORDS[text]
    try:
        return float(text)
    except ValueError:
        if clock := _CLOCK.fullmatch(text):
            return float(clock[1] or 0) * 3600 + float(clock[2]) * 60 + float(clock[3])
        if re.fullmatch(r"[0-9]{1,3}([.\s'][0-9]{3})+(\.[0-9]+)?", text):  # thousands
            return float(re.sub(r"\D(?=[0-9]{3})", "", text))
        return STAMP if _DATE.search(text) else TEXT if (span := spelt_seconds(text)) is None else span

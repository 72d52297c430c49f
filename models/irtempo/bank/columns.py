"""Finding the labels and the parameters among the columns of a user's table."""

import re
from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from irtempo.advice import use
from irtempo.bank.validation import unknown
from irtempo.data.io.files import PathLike
from irtempo.data.io.numbers import to_numbers
from irtempo.data.io.tables import read_table, typed
from irtempo.data.labels import from_text
from irtempo.data.names import USUAL, find_column, is_summary, plain
from irtempo.errors import DataError, listed, warn
from irtempo.model.item_table import items_from_columns
from irtempo.model.plugin import Plugin

SYMBOLS = {
    "discrimination": ["a", "a1", "slope", "dscrmn"],
    "difficulty": ["b", "dffclt"],
    "intercept": ["d"],
    "guessing": ["c", "g", "guess", "gussng", "pseudo_guessing", "lower_asymptote"],
    "upper_asymptote": ["u"],
    "time_discrimination": ["alpha"],
    "time_intensity": ["beta"],
}
"""Other programs' names for the parameters."""

_VECTOR_SYMBOLS = {"threshold": "b", "step": "b", "intercept": "d", "loading": "a"}
_ROUNDING = 0.02
_LABELS = ["id", "label", "name", "unnamed 1", "Unnamed: 0"]


def read_item_table(
    path: PathLike, *, labelled: bool = False, decimal: str | None = None, **options: Any
) -> pd.DataFrame:
    """A file with a row for each item, indexed by label, with numbers wherever a column holds them.

    Without a column of labels the items are numbered from 1, unless the file must be `labelled`.
    """
    table = read_table(path, **options)
    label = _label_column(table.reset_index(drop=True))
    if labelled and label is None:
        raise DataError(
            f"'{path}' needs a column of labels, headed 'item'. It has {listed(table.columns, 12)}."
        )
    if label is not None and (summary := is_summary(table[label])).any():
        warn(f"The rows {listed(table.loc[summary, label])} look like summaries, and are left out.")
        table = table[~summary]
    if table.index.name != "line":  # Parquet, which has types of its own
        return by_label(table)
    names = {plain(name) for own, symbols in SYMBOLS.items() for name in (own, *symbols)} | {*_VECTOR_SYMBOLS}
    parameters = [column for column in table if plain(column).rstrip("0123456789") in names]
    columns = dict(typed(table.drop(columns=parameters), decimal=decimal).items())
    if parameters:  # together, so that one column can settle the decimal mark of another
        columns |= dict(zip(parameters, to_numbers(table[parameters], decimal=decimal).T, strict=True))
    if label is not None:
        columns[label] = from_text(table[label]).to_numpy()
    return by_label(pd.DataFrame(columns, index=table.index)[table.columns].reset_index(drop=True))


def by_label(items: pd.DataFrame) -> pd.DataFrame:
    """A table indexed by its item labels: a column with a usual name, its own index, or else 1, 2, ..."""
    if not isinstance(items, pd.DataFrame):
        raise TypeError(f"The items must be a DataFrame, not {type(items).__name__}.")
    if (column := _label_column(items)) is not None:
        items = items.set_index(column)
    elif _is_numbered(items):
        items = items.set_axis(items.index + 1)
    if (blank := items.index.isna() | (items.index.astype(str) == "")).any():
        raise DataError(f"Row {np.argmax(blank) + 1} of the item table has no label.")
    return items.rename_axis("item")


def _is_numbered(items: pd.DataFrame) -> bool:
    return items.index.name is None and isinstance(items.index, pd.RangeIndex) and items.index.start == 0


def _label_column(items: pd.DataFrame) -> Any:
    if items.index.name is not None:
        return None
    return find_column(items.columns, USUAL["item"] + _LABELS * pd.api.types.is_integer_dtype(items.index))


class Columns:
    """A table from which parameters are taken one by one; what is left is content."""

    def __init__(self, items: pd.DataFrame) -> None:
        self.rest = items.rename(columns=str)
        self._columns = list(self.rest.columns)

    def has(self, name: str) -> bool:
        """Whether a parameter has a column."""
        return bool(self._columns_of(name))

    def by_symbol(self, name: str) -> bool:
        """Whether a parameter's column has another program's name for it."""
        return any(not plain(column).startswith(plain(name)) for column in self._columns_of(name))

    def pop_all(self, names: Iterable[str]) -> dict[str, NDArray]:
        """Take out those of the named parameters that have columns."""
        found: dict[str, NDArray] = {}
        for name in names:
            columns = self._columns_of(name)
            numbers = pd.DataFrame({new: self._numbers(old) for old, new in columns.items()})
            found |= items_from_columns(numbers, [name])
            self.rest = self.rest.drop(columns=list(columns))
        return found

    def completed(
        self, model: Plugin, found: dict[str, NDArray], defaults: dict[str, float]
    ) -> dict[str, NDArray]:
        """Add the parameters that follow from the others, from the model's settings or from `defaults`."""
        implied = model.implied(found)
        settings = defaults | {
            n: getattr(model, n) for n in model.names if isinstance(getattr(model, n, None), Real)
        }
        if missing := [name for name in model.names if name not in {*found, *implied, *settings}]:
            raise DataError(
                f"{type(model).__name__} needs columns for {listed(missing)}. "
                f"The table has {listed(self._columns, 12)}."
            )
        gaps = np.array([unknown(values) for values in found.values()])
        if (partly := gaps.any(axis=0) & ~gaps.all(axis=0)).any():
            raise DataError(
                f"The items {listed(self.rest.index[partly])} have only some of their parameters; the first "
                f"lacks {list(found)[gaps[:, partly][:, 0].argmax()]}. Fill in all of them or none."
            )
        for name in implied.keys() & found.keys():
            if (at_odds := np.abs(implied[name] - found[name]) > _ROUNDING).any():
                raise DataError(
                    f"The {name} of the items {listed(self.rest.index[at_odds])} does not follow from their "
                    f"other parameters. The model is: {'; '.join(model.equations()[:2])}."
                )
        return {name: np.where(gaps[0], np.nan, value) for name, value in settings.items()} | implied | found

    def refuse_ceiling(self, names: list[str]) -> None:
        """Take out columns of upper asymptotes, which must all be 1."""
        for ceiling in self.pop_all(names).values():
            if (lowered := ~np.isnan(ceiling) & (ceiling != 1)).any():
                raise DataError(
                    f"The items {listed(self.rest.index[lowered])} seem to have an upper asymptote (d or u) "
                    "other than 1, which no response model here has. If d is the intercept, pass "
                    + use(form=...)
                    + "."
                )

    def refuse_unused(self, model: Plugin, pattern: str) -> None:
        """Refuse to keep as content what is plainly a parameter, by its name."""
        for column in self.rest:
            values = pd.to_numeric(self.rest[column], errors="coerce").fillna(0)
            if re.fullmatch(pattern, plain(column)) and values.any():
                raise DataError(
                    f"The column '{column}' looks like a parameter, but {type(model).__name__} has no use "
                    "for it. Choose another model, or rename the column."
                )

    def _columns_of(self, name: str) -> dict[str, str]:
        """The user's columns for a parameter, with our name for each."""
        pattern = re.compile(rf"(?:{plain(name)}|{_VECTOR_SYMBOLS.get(name, plain(name))})(\d+)")
        entries = {c: f"{name}_{m[1]}" for c in self.rest if (m := pattern.fullmatch(plain(c)))}
        column = find_column(self.rest.columns, [name] if entries else [name, *SYMBOLS.get(name, [])])
        return entries if column is None else {str(column): name}

    def _numbers(self, column: str) -> NDArray:
        given = self.rest[column]
        numbers = pd.to_numeric(given, errors="coerce")
        if (wrong := numbers.isna() & given.notna()).any():
            raise DataError(
                f"The column '{column}' must hold numbers, but has '{given[wrong].iloc[0]}' for the item "
                f"'{given.index[wrong][0]}'."
            )
        return numbers.to_numpy(dtype=float, na_value=np.nan)

"""Finding the labels and the parameters among the columns of a user's table."""

import re
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit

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
    "guessing": ["c", "g", "guess", "gussng", "pseudo_guessing", "lower_asymptote", "item_guessing"],
    "logit_guessing": ["logit_g"],
    "logit_upper_asymptote": ["logit_u"],
    "upper_asymptote": ["u"],
    "time_discrimination": ["alpha"],
    "time_intensity": ["beta"],
}
"""Other programs' names for the parameters."""

POSTERIOR_MEANS = "posterior_means"
"""The key in `DataFrame.attrs` that marks a fit's item table, and any selection from it."""

_VECTOR_SYMBOLS = {"threshold": "b", "step": "b", "intercept": "d", "loading": "a"}
_ROUNDING = 0.02
_LABELS = ["id", "label", "name", "unnamed 1", "Unnamed: 0"]


def read_item_table(
    path: PathLike,
    *,
    labelled: bool = False,
    parameters: Iterable[str] = (),
    decimal: str | None = None,
    **options: Any,
) -> pd.DataFrame:
    """A file with a row for each item, indexed by label, with numbers wherever a column holds them.

    Without a column of labels the items are numbered from 1, unless the file must be `labelled`. The
    columns named in `parameters` must hold numbers, as must those with a parameter's usual name.
    """
    table = read_table(path, spaces=not labelled, **options)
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
    chosen = {*map(plain, parameters)}
    parameters = [c for c in table if plain(c).rstrip("0123456789") in names or plain(c) in chosen]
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
    """A table from which parameters are taken one by one; what is left is content.

    Parameters
    ----------
    chosen
        By parameter, the column that the user says holds it.
    content
        Columns that the user says hold no parameter.

    Attributes
    ----------
    defaulted
        For each parameter that had no column, whether the model itself states its value.
    """

    def __init__(self, items: pd.DataFrame, chosen: Mapping[str, str], content: Iterable[str]) -> None:
        self._table = items.rename(columns=str)
        self._columns = list(self._table.columns)
        self._chosen = {name: self._named(column) for name, column in chosen.items()}
        self._content = [self._named(column) for column in content]
        self.rest = self._table.drop(columns=self._content)
        self.defaulted: dict[str, bool] = {}
        for name in ("guessing", "upper_asymptote"):  # as mirt prints them beside standard errors
            if not self.has(name) and (logits := self.pop_all([f"logit_{name}"])):
                self.rest[name] = expit(logits[f"logit_{name}"])

    @property
    def content(self) -> pd.DataFrame:
        """The columns that no parameter has taken, in their order."""
        if unused := [name for name, column in self._chosen.items() if column in self.rest]:
            raise DataError(f"The models have no parameter {listed(unused)}, or it has another column.")
        return self._table[[column for column in self._table if column in (*self.rest, *self._content)]]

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
        found = {name: np.where(np.isnan(v), implied.get(name, np.nan), v) for name, v in found.items()}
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
        for name in model.names:
            if name not in {*found, *implied}:
                self.defaulted[name] = isinstance(getattr(model, name, None), Real)
        return {name: np.where(gaps[0], np.nan, value) for name, value in settings.items()} | implied | found

    def refuse_posterior_means(self) -> None:
        """Refuse the item table of a fit, which would pass for its bank and give other scores."""
        summarised = any({f"{c}_sd", f"{c}_low", f"{c}_high"} <= {*self._columns} for c in self._columns)
        counted = {"answers", "times", "note"} <= {*self._columns}
        if summarised or counted or self._table.attrs.get(POSTERIOR_MEANS):
            raise DataError(
                "This is the item table of a fit. Its posterior means are not the parameters of the fit's "
                "bank, and it lacks the population, so it would give other scores. Use the bank.json or "
                "fit.nc that came with it, or in Python fit.bank(). If both are lost and other scores will "
                "do, pass " + use(posterior_means=True) + "."
            )

    def refuse_lnirt_loadings(self) -> None:
        """Refuse to take for 1 / residual SD what LNIRT calls time discrimination: its loading on speed."""
        variance = find_column(self.rest.columns, ["sigma2"])
        for column in (
            () if "time_discrimination" in self._chosen else self._columns_of("time_discrimination")
        ):
            product = 1.0 if variance is None else self._numbers(str(variance)) * self._numbers(column) ** 2
            if (variance is None and column == "Time.Discrimination") or np.any(np.abs(product - 1) > 0.1):
                raise DataError(
                    f"The column '{column}' seems to be LNIRT's time discrimination, which is a loading on "
                    "speed. Ours is 1 / sqrt(Sigma2). Convert the table as the manual's page on LNIRT shows. "
                    "If the column is ours already, pass "
                    + use(columns={"time_discrimination": column})
                    + "."
                )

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

    def _named(self, name: str) -> str:
        if (column := find_column(self._columns, [name])) is None:
            raise DataError(f"There is no column '{name}'. The table has {listed(self._columns, 12)}.")
        return str(column)

    def _columns_of(self, name: str) -> dict[str, str]:
        """The user's columns for a parameter, with our name for each."""
        if name in self._chosen:
            return {self._chosen[name]: name} if self._chosen[name] in self.rest else {}
        free = [column for column in self.rest if column not in self._chosen.values()]
        pattern = re.compile(rf"(?:{plain(name)}|{_VECTOR_SYMBOLS.get(name, plain(name))})(\d+)")
        entries = {c: f"{name}_{m[1]}" for c in free if (m := pattern.fullmatch(plain(c)))}
        column = find_column(free, [name] if entries else [name, *SYMBOLS.get(name, [])])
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

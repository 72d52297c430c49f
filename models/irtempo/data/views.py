"""`ResponseData` as labelled tables."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from irtempo.advice import use
from irtempo.data.labels import is_row_count, locate
from irtempo.data.names import USUAL, column_for, plain
from irtempo.data.records import Status
from irtempo.errors import DataError, counted, listed

if TYPE_CHECKING:
    from irtempo.data.response_data import ResponseData

type Role = Literal["person", "item"]

MAX_WIDE_CELLS = 500_000_000


def headline(data: ResponseData) -> str:
    """The size of the data, in one line."""
    responses, times = (np.count_nonzero(~np.isnan(values)) for values in (data.response, data.time))
    sizes: dict[str, Any] = {"person": len(data.persons), "item": len(data.items)}
    sizes |= {"response": responses, "time": times}
    return ", ".join(counted(size, noun) for noun, size in sizes.items())


def preview(data: ResponseData) -> str:
    """The size and the first cells, as HTML."""
    first = long_table(data, slice(5)).to_html(index=False, na_rep="")
    return f"<div><p><strong>ResponseData</strong>: {headline(data)}</p>{first}</div>"


def long_table(data: ResponseData, cells: slice = slice(None)) -> pd.DataFrame:
    """One row a cell."""
    table = pd.DataFrame(
        {
            "id": data.persons.take(data.person[cells]),
            "item": data.items.take(data.item[cells]),
            "resp": data.response[cells].astype(float) + data.lowest_code,
            "rt": as_given(data, data.time[cells]),
            "status": pd.Categorical.from_codes(data.status[cells], [status.label for status in Status]),
        }
    )
    return table.join(data.columns.iloc[cells].rename(columns={name: f"{name}_extra" for name in table}))


def as_given(data: ResponseData, seconds: NDArray[np.floating]) -> NDArray[np.floating]:
    """Some of the times, with 0 again for those that were rounded to it."""
    return np.where(seconds < data.time_resolution / 2, 0.0, seconds) if data.time_resolution else seconds


def wide_table(data: ResponseData, values: NDArray[np.floating]) -> pd.DataFrame:
    """One value a cell, spread over persons by items."""
    shape = len(data.persons), len(data.items)
    if data.repeats.size:
        raise DataError(
            f"There are repeated trials, as for {data.name_cell(data.repeats[0])}: use to_frame()."
        )
    if shape[0] * shape[1] > MAX_WIDE_CELLS:
        raise DataError(
            f"A wide table of {shape[0]:,} persons by {shape[1]:,} items is too big: use to_frame()."
        )
    table = np.full(shape, np.nan)
    table[data.person, data.item] = values
    return pd.DataFrame(table, index=data.persons, columns=data.items, copy=False)


def joined_covariates(
    labels: pd.Index, old: pd.DataFrame, table: pd.DataFrame, role: Role, name: str | None
) -> pd.DataFrame:
    """The `old` covariates of persons or items, with those of `table` added or put in their place."""
    table = by_own_labels(table, role, name, labels)
    rows = locate(labels, table.index)
    if (rows < 0).any():
        raise DataError(
            f"The table of covariates has no row for the {role}s {listed(labels[rows < 0])}. Its labels "
            f"are {listed(table.index, 3)}; if they are in another column, name it with "
            + use(**{role: ...})
            + "."
        )
    added = table.take(rows).set_axis(labels)
    kept = old.drop(columns=added.columns, errors="ignore")
    return added if kept.empty else pd.concat([kept, added], axis=1)


def by_own_labels(table: pd.DataFrame, role: Role, name: str | None, labels: pd.Index) -> pd.DataFrame:
    """A table of covariates, indexed by its persons or items. Row numbers serve only if they are `labels`."""
    labelled = table.index.name == name if name else plain(table.index.name) in USUAL[role]
    column = None if labelled else column_for(role, name or USUAL[role][0], table.columns)
    if column is not None:
        table = table.set_index(column)
    elif table.index.name == "line" or (is_row_count(table.index) and not table.index.equals(labels)):
        raise DataError(
            f"None of the covariates' columns, {listed(table.columns, 12)}, is recognised as the {role}. "
            f"Call that column '{USUAL[role][0]}'."
        )
    if table.index.has_duplicates:
        raise DataError(
            f"Some {role}s in the table of covariates occur more than once: "
            f"{listed(table.index[table.index.duplicated()].unique())}. If the labels are in another "
            "column, name it with " + use(**{role: ...}) + "."
        )
    return table.rename(columns=str)


def covariate_table(data: ResponseData, role: Role, names: Iterable[str] | None) -> pd.DataFrame:
    """The covariates of persons or items, and the extra columns that are constant within each."""
    labels, owner, covariates, attaching = {
        "person": (data.persons, data.person, data.covariates, "Attach some with with_covariates()."),
        "item": (
            data.items,
            data.item,
            data.item_covariates,
            "Read a table of them with " + use(item_covariates=...) + ".",
        ),
    }[role]
    known = list(dict.fromkeys([*covariates.columns, *data.columns.columns]))
    table = pd.DataFrame(index=labels)
    for name in known if names is None else names:
        if name not in known:
            others = f"The data have {listed(known, 12)}." if known else attaching
            raise DataError(
                f"There is no {'item ' * (role == 'item')}covariate or column '{name}'. " + others
            )
        if name in covariates:
            table[name] = covariates[name].array
            continue
        groups = data.columns[name].groupby(owner)
        varying = groups.nunique().loc[lambda count: count > 1].index
        if varying.empty:
            table[name] = groups.first().reindex(range(len(labels))).array
        elif names is not None:
            raise DataError(
                f"The column '{name}' does not describe {role}s: it varies within {listed(labels[varying])}."
            )
    return table

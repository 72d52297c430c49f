"""Tables with a row for each person and a column for each item."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from irtempo.advice import use
from irtempo.data.io.cleaning import UNSTATED, clean, noted
from irtempo.data.io.layout import pair_columns
from irtempo.data.io.numbers import raw_responses, raw_times
from irtempo.data.io.rules import Rules, require_size
from irtempo.data.labels import as_index, is_row_count, locate, require_distinct
from irtempo.data.names import column_for
from irtempo.data.records import Finding
from irtempo.data.response_data import ResponseData
from irtempo.errors import DataError, listed

type Wide = pd.DataFrame | ArrayLike | None


def from_wide(responses: Wide, times: Wide, rules: Rules) -> ResponseData:
    """Check a table of responses and one of times, either of which may be missing."""
    response_table, time_table = _as_table(responses, "responses"), _as_table(times, "times")
    if response_table is not None and time_table is not None:
        if not isinstance(responses, pd.DataFrame):
            response_table = _labelled_like(response_table, time_table)
        elif not isinstance(times, pd.DataFrame):
            time_table = _labelled_like(time_table, response_table)
    leading = time_table if response_table is None else response_table
    if leading is None:
        raise DataError("Give responses, times or both.")

    response, time = None, None
    if response_table is not None:
        response = raw_responses(response_table, rules)
    if time_table is not None:
        time, rules = raw_times(time_table, rules)
        if time_table is not leading:
            time = _aligned(time, time_table, leading)
    return from_matrices(leading.index, leading.columns, response, time, rules)


def from_matrices(
    persons: pd.Index,
    items: pd.Index,
    response: NDArray[np.floating] | None,
    time: NDArray[np.floating] | None,
    rules: Rules,
) -> ResponseData:
    """Check matrices of raw numbers, which are overwritten."""
    shape = len(persons), len(items)
    presented = np.full(shape, rules.all_presented)
    for matrix in (response, time):
        if matrix is not None:
            presented |= ~np.isnan(matrix)
    complete = bool(presented.all())
    person = np.repeat(np.arange(shape[0], dtype=np.int32), presented.sum(axis=1))
    item = np.broadcast_to(np.arange(shape[1], dtype=np.int32), shape)[presented]
    response, time = (m if m is None else m.ravel() if complete else m[presented] for m in (response, time))
    raw = ResponseData.from_cells(
        persons, items, person, item, response, time, np.full(len(item), UNSTATED, np.int8)
    )
    data = clean(raw, rules, item, blanks_presented=rules.all_presented)

    if not complete and "wrong" in (rules.skipped, rules.not_reached, rules.timed_out):
        message = (
            f"{np.count_nonzero(~presented):,} blank cells count as not presented, and are not scored wrong. "
            "If everyone was given every item, pass " + use(all_presented=True) + "."
        )
        return noted(data, Finding("blanks", message))
    return data


def with_other_columns(data: ResponseData, others: pd.DataFrame) -> ResponseData:
    """Keep the columns of a wide table that are not items, as covariates."""
    return data if others.empty else replace(data, covariates=others.set_axis(data.persons))


def _as_table(values: Wide, what: str) -> pd.DataFrame | None:
    if values is None:
        return None
    if isinstance(values, pd.DataFrame):
        person = column_for("person", "id", values.columns)
        table = values if person is None else values.set_index(person)
    else:
        array = values if isinstance(values, np.ndarray) else np.asarray(values, dtype=object)
        if array.ndim != 2:
            raise DataError(f"The {what} must be a table of persons by items, but have shape {array.shape}.")
        require_size(array.size)
        table = pd.DataFrame(array, as_index(array.shape[0]), as_index(array.shape[1]), copy=False)
    require_size(table.size)
    for labels, kind in ((table.index, "persons"), (table.columns, "items")):
        require_distinct(as_index(labels), f"{kind} in the {what}")
    return table


def _labelled_like(table: pd.DataFrame, other: pd.DataFrame) -> pd.DataFrame:
    if table.shape != other.shape:
        raise DataError(
            f"Responses and times must have the same shape, but have {table.shape} and {other.shape}."
        )
    return table.set_axis(other.index).set_axis(other.columns, axis=1)


def _aligned(
    time: NDArray[np.floating], times: pd.DataFrame, responses: pd.DataFrame
) -> NDArray[np.floating]:
    """The times, moved to the rows and columns of their responses."""
    rows = (
        np.arange(len(times)) if times.index.equals(responses.index) else locate(times.index, responses.index)
    )
    counted = is_row_count(times.index) or is_row_count(responses.index)
    if (rows < 0).any() and counted and len(times) == len(responses):
        rows = np.arange(len(times))
    columns = _time_columns(times.columns, responses.columns)
    for found, labels, what in ((rows, times.index, "persons"), (columns, times.columns, "items")):
        if (found < 0).any():
            raise DataError(
                f"These {what} are in the times but not in the responses: {listed(labels[found < 0])}. "
                "Give both tables the same labels."
            )
    if time.shape == responses.shape and all((np.diff(found) > 0).all() for found in (rows, columns)):
        return time
    aligned = np.full(responses.shape, np.nan)
    aligned[np.ix_(rows, columns)] = time
    return aligned


def _time_columns(times: pd.Index, responses: pd.Index) -> NDArray[np.intp]:
    """The response column of each time column: by label, by names such as Q1 and Q1_time, or by number."""
    found = locate(times, responses)
    if (found >= 0).any():
        return found
    partner = {pair.time: pair.response for pair in pair_columns([*responses, *times])}
    found = locate([partner.get(name) for name in times], responses)
    numbers = [[" ".join(re.findall("[0-9]+", str(name))) for name in names] for names in (times, responses)]
    if (found < 0).all() and all(len(set(own)) == len(own) for own in numbers):
        return locate(*numbers)
    return found

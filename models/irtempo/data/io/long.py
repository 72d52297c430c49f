"""Tables with one row for each item presented to a person."""

from collections.abc import Hashable, Mapping

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from irtempo.advice import use
from irtempo.data.io.cleaning import UNSTATED, clean, noted
from irtempo.data.io.numbers import name_row, raw_responses, raw_times
from irtempo.data.io.rules import Rules, require_size
from irtempo.data.labels import as_index, natural_order, require_distinct
from irtempo.data.names import POSITION, USUAL, column_for, plain, positions_in
from irtempo.data.records import Finding, Status
from irtempo.data.response_data import ResponseData, cell_order
from irtempo.errors import DataError, listed

_STATUS_WORDS = {
    **dict.fromkeys(["answered", "responded", "attempted", "ok", "valid"], Status.ANSWERED),
    **dict.fromkeys(["skipped", "skip", "omitted", "omit", "unanswered"], Status.SKIPPED),
    **dict.fromkeys(["notreached", "unreached", "nr"], Status.NOT_REACHED),
    **dict.fromkeys(["timedout", "timeout"], Status.TIMED_OUT),
    **dict.fromkeys(["", "na"], UNSTATED),
}
# Names that leave no doubt, whatever other columns there are.
_CERTAIN = {"resp", "correct", "iscorrect", "rt", "responsetime", "reactiontime"}


def from_long(frame: pd.DataFrame, names: Mapping[str, str | None], rules: Rules) -> ResponseData:
    """Check a long table; `names` gives the column for each role."""
    if not isinstance(frame, pd.DataFrame):
        raise TypeError(
            f"from_long takes a DataFrame, not {type(frame).__name__}. For a file, use irtempo.read."
        )
    require_size(len(frame))
    if any(name not in (None, "line") and name not in frame for name in frame.index.names):
        frame = frame.reset_index()
    columns = find_roles(frame, names)
    person, persons = _positions(frame[columns["person"]], "person")
    item, items = _positions(frame[columns["item"]], "item")
    order = natural_order(items)
    item, items = np.argsort(order)[item], items[order]

    response = raw_responses(frame[columns["response"]], rules) if "response" in columns else None
    time, rules = raw_times(frame[columns["time"]], rules) if "time" in columns else (None, rules)
    status = _status(frame[columns["status"]]) if "status" in columns else np.full(len(frame), UNSTATED)
    extras = frame.drop(columns=list(columns.values()))

    raw = ResponseData.from_cells(persons, items, person, item, response, time, status, extras)
    met = positions_in(raw.columns)
    if met is None:
        rows = cell_order(person, item)
        met = np.arange(len(frame), dtype=float) if rows is None else rows.astype(float)
    return noted(clean(raw, rules, met, blanks_presented=True), *_column_doubts(extras, columns, names))


def find_roles(frame: pd.DataFrame, names: Mapping[str, str | None]) -> dict[str, Hashable]:
    """The column for each role that has one."""
    columns: dict[str, Hashable] = {}
    for role in sorted(names, key=lambda role: names[role] == USUAL[role][0]):  # those the user named first
        free = [column for column in frame.columns if column not in columns.values()]
        column = column_for(role, names[role], free)
        if names[role] == "id" and column is not None and frame[column].is_unique:  # it may just count rows
            column = column_for(role, "id", [other for other in free if other != column]) or column
        if names[role] == "status" and column is not None and not _holds_status(frame[column]):
            column = None
        if column is not None:
            columns[role] = column
    for wanted in (["person"], ["item"], ["response", "time"]):
        if not columns.keys() & wanted:
            raise DataError(
                f"None of the columns {listed(frame.columns, 12)} is recognised as "
                f"the {' or the '.join(wanted)}. "
                f"Name it with {' or '.join(role + '=' for role in wanted)}."
            )
    return columns


def _positions(column: pd.Series, role: str) -> tuple[NDArray[np.intp], pd.Index]:
    """Each row's position among the distinct labels, and those labels in order of appearance."""
    positions, distinct = column.factorize()
    labels = as_index(distinct)
    unlabelled = (positions < 0) | np.isin(positions, np.flatnonzero(labels == ""))
    if unlabelled.any():
        raise DataError(
            f"{unlabelled.sum():,} rows have no {role} in column '{column.name}'; the first is "
            f"{name_row(column.index, unlabelled.argmax())}. Fill them in or remove them."
        )
    require_distinct(labels, f"{role}s")
    return positions, labels


def _holds_status(column: pd.Series) -> bool:
    """Whether a column that is merely called "status" says what became of items."""
    return any(_STATUS_WORDS.get(plain(word), UNSTATED) != UNSTATED for word in column.dropna().unique())


def _status(column: pd.Series) -> NDArray[np.int8]:
    positions, words = column.factorize()
    if unknown := [word for word in words if plain(word) not in _STATUS_WORDS]:
        raise DataError(
            f"The column '{column.name}' holds {listed(unknown)}, but a status is one of "
            f"{listed(status.label for status in Status)}. Recode it, or pass " + use(status=None) + "."
        )
    return np.array([*(_STATUS_WORDS[plain(word)] for word in words), UNSTATED], dtype=np.int8)[positions]


def _column_doubts(
    extras: pd.DataFrame, columns: Mapping[str, Hashable], names: Mapping[str, str | None]
) -> list[Finding]:
    """Say so where the responses or times may lie in a column that was not taken for them."""
    doubts = []
    for role in ("response", "time"):
        if names[role] != USUAL[role][0] or plain(columns.get(role)) in _CERTAIN:
            continue
        if role in columns:
            rivals = [name for name in extras.columns if plain(name) in USUAL[role]]
            message = f"The {role}s are taken from column '{columns[role]}'."
        else:
            rivals = [name for name in extras.columns if plain(name) not in POSITION]
            message = f"No column is recognised as the {role}, so the data have no {role}s."
        if rivals:
            doubts.append(
                Finding("columns", f"{message} If they are in {listed(rivals)}, name it with {role}=.")
            )
    return doubts

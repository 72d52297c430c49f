"""Tables with one row for each item presented to a person."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from irtempo.advice import use
from irtempo.data.io import durations, exports, keys
from irtempo.data.io.cleaning import UNSTATED, clean
from irtempo.data.io.draft import MOST_NAMED, Draft
from irtempo.data.io.numbers import name_row, raw_responses
from irtempo.data.io.roles import Roles, find_roles, missing_roles
from irtempo.data.io.rules import require_size
from irtempo.data.io.tables import typed
from irtempo.data.io.trials import drop_other_labels, drop_other_trials
from irtempo.data.labels import as_index, from_text, join_spellings, natural_order, require_distinct
from irtempo.data.names import find_column, plain, positions_in
from irtempo.data.records import Status
from irtempo.data.response_data import ResponseData, cell_order
from irtempo.errors import DataError, listed

_STATUS_WORDS = {
    **dict.fromkeys(["answered", "responded", "attempted", "ok", "valid"], Status.ANSWERED),
    **dict.fromkeys(["skipped", "skip", "omitted", "omit", "unanswered"], Status.SKIPPED),
    **dict.fromkeys(["notreached", "unreached", "nr"], Status.NOT_REACHED),
    **dict.fromkeys(["timedout", "timeout"], Status.TIMED_OUT),
    **dict.fromkeys(["", "na"], UNSTATED),
}
_ROLE_WORDS = {"person": "persons", "item": "items", "response": "responses", "key": "the key"}
_ROLE_WORDS |= {"time": "times", "start": "starts", "end": "ends", "status": "statuses"}

type _Labels = tuple[NDArray[np.intp], pd.Index]


def read_long(draft: Draft) -> ResponseData:
    """Check a long table."""
    require_size(len(draft.table))
    draft.select_rows()
    exports.adapt_long(draft)
    roles = find_roles(draft)
    if drop_other_trials(draft, roles):
        roles = find_roles(draft)
    if draft.is_open("status") and (name := _status_column(draft.table)) is not None:
        roles["status"] = name
    missing_roles(draft, roles)

    size, labels = len(draft.table), [_positions(draft, roles, role) for role in ("person", "item")]
    key = drop_other_labels(draft, roles, labels[0][1], labels[1][1])
    if len(draft.table) < size:
        labels = [_positions(draft, roles, role) for role in ("person", "item")]
    person, persons = _tidied(draft, labels[0], labels[1][0], "persons")
    item, items = _tidied(draft, labels[1], person, "items")
    order = natural_order(items)
    item, items = np.argsort(order)[item], items[order]
    found = ", ".join(f"{words} in '{roles[role]}'" for role, words in _ROLE_WORDS.items() if role in roles)
    draft.say(f"Read as a long table, with {found}.", first=True)

    table, key = draft.table, draft.rules.key if key is None else key
    response, options = _responses(draft, roles, scoring=key is not None or "key" in roles)
    status = _status(table[roles["status"]]) if "status" in roles else np.full(len(table), UNSTATED)
    extras = table.drop(columns=list(roles.values()))
    if len(extras.columns):
        draft.say(f"Kept as extra columns, outside the model: {listed(extras.columns, MOST_NAMED)}.")
        extras = typed(extras, decimal=draft.rules.decimal) if draft.from_file else extras
    raw = ResponseData.from_cells(
        persons, items, person, item, response, _times(draft, roles), status, extras
    )
    rows = cell_order(person, item)
    if options is not None:
        if "key" in roles:
            column = table[roles["key"]]
            own, of_cell = keys.column_keys(
                column if rows is None else column.iloc[rows], raw.item, len(items)
            )
        else:
            own, of_cell = keys.item_keys(key, items, options, draft), raw.item
        raw = keys.scored(raw, options, own, of_cell, draft)
    met = positions_in(raw.columns)
    if met is None:
        met = np.arange(len(table), dtype=float) if rows is None else rows.astype(float)
    return clean(raw, draft, met, blanks_presented=True)


def _responses(draft: Draft, roles: Roles, *, scoring: bool) -> tuple[NDArray | None, list[str] | None]:
    """The codes of the responses or, for `scoring`, their places in a list of options."""
    if (name := roles.get("response")) is None:
        if scoring:
            raise DataError(
                "There is a key but no column of responses. Name it with " + use(response=...) + "."
            )
        return None, None
    if scoring:
        places, options = keys.number_options(draft.table[[name]])
        return places.ravel(), options
    keys.refuse_unscored(draft.sample[name], name)
    return raw_responses(draft.table[name], draft.rules), None


def _times(draft: Draft, roles: Roles) -> NDArray[np.floating] | None:
    """Each row's duration. A clock also ran through the rows left out, so its steps are taken in all."""
    names = [roles[role] for role in ("start", "end") if role in roles] or [roles.get("time")]
    if names == [None]:
        return None
    if "time" in roles and names != [roles["time"]]:
        raise DataError("Give " + use(time=...) + " or " + use(start=..., end=...) + ", but not both.")
    kind = draft.rules.time_kind
    if len(names) == 1 and "time" not in roles:
        kind = "start" if "start" in roles else "end"
    if len(names) == 1 and kind not in durations.CLOCKS:
        time, draft.rules = durations.read_times(draft.table[names], draft.rules, clock=False)
        return time.ravel()
    table = draft.table if len(names) == 2 else draft.whole
    clock, draft.rules = durations.read_times(table[names], draft.rules, clock=True)
    draft.rules = replace(draft.rules, time_kind=kind or "duration")
    column = table[roles["person"]]
    person = join_spellings(*_factorized(column), table[roles["item"]].factorize()[0])[0]
    if len(names) == 2:
        return durations.between(clock[:, 0], clock[:, 1], person, draft.rules)
    draft.say(durations.CLOCKS[str(kind)])
    return durations.differences(clock.ravel(), person, np.arange(len(table)), str(kind))[draft.kept]


def _factorized(column: pd.Series) -> _Labels:
    positions, distinct = column.factorize()
    return positions, as_index(distinct)


def _positions(draft: Draft, roles: Roles, role: str) -> _Labels:
    """Each row's position among the distinct labels, and those labels in order of appearance."""
    column = draft.table[roles[role]]
    positions, labels = _factorized(column)
    unlabelled = (positions < 0) | np.isin(positions, np.flatnonzero(labels == ""))
    if unlabelled.any():
        raise DataError(
            f"{unlabelled.sum():,} rows have no {role} in column '{column.name}'; the first is "
            f"{name_row(column.index, unlabelled.argmax())}. Fill them in or remove them."
        )
    return positions, labels


def _tidied(draft: Draft, own: _Labels, other: NDArray[np.intp], what: str) -> _Labels:
    """One spelling for each label, and integers if a file's labels all plainly are."""
    positions, labels, joined = join_spellings(*own, other)
    if joined:
        shown = "; ".join(" and ".join(map(repr, group)) for group in joined[:MOST_NAMED])
        draft.say(f"These spellings count as one, among the {what}: {shown}.")
    labels = from_text(labels) if draft.from_file else labels
    require_distinct(labels, what)
    return positions, labels


def _status_column(table: pd.DataFrame) -> Hashable | None:
    """A column that is called "status" and does say what became of items."""
    name = find_column(table.columns, ["status"])
    words = [] if name is None else table[name].dropna().unique()
    return name if any(_STATUS_WORDS.get(plain(word), UNSTATED) != UNSTATED for word in words) else None


def _status(column: pd.Series) -> NDArray[np.int8]:
    positions, words = column.factorize()
    if unknown := [word for word in words if plain(word) not in _STATUS_WORDS]:
        raise DataError(
            f"The column '{column.name}' holds {listed(unknown)}, but a status is one of "
            f"{listed(status.label for status in Status)}. Recode it, or pass " + use(status=None) + "."
        )
    return np.array([*(_STATUS_WORDS[plain(word)] for word in words), UNSTATED], dtype=np.int8)[positions]

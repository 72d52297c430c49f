"""Rows of a long table that are not a person's answer to an item."""

import re
from collections.abc import Hashable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from irtempo.advice import use
from irtempo.data.io.draft import MOST_NAMED, Draft
from irtempo.data.io.roles import Roles
from irtempo.data.io.rows import ALSO_NAMES, TELLING, declared_rows
from irtempo.data.io.values import Sample, is_filled
from irtempo.data.labels import as_text, locate
from irtempo.data.names import KEY_ROWS, is_summary, plain
from irtempo.errors import listed

_PRACTICE = re.compile(r"(?<![a-z])(practi[cs]e|prac|warm.?up|example|demo)(?![a-z])")
_PRACTICE_FLAG = re.compile("(is)?(practi[cs]e|prac|warmup)(trial)?")
_SCREENS = re.compile(r"(?<![a-z])(fixation|instructions?|feedback|welcome|debrief|break|blank|iti)(?![a-z])")


def drop_other_trials(draft: Draft, roles: Roles) -> bool:
    """Leave out the rows that are not a person's answer to an item; true if there were any."""
    size = len(draft.table)
    answer = next(roles[role] for role in ("response", "time", "end", "start") if role in roles)
    table, item = draft.table, draft.table[roles["item"]]
    if (blank := (item.isna() | (item == "")).to_numpy(dtype=bool, copy=True)).any():
        part = table[blank]
        blank[blank] = ~is_filled(part[answer]) | is_summary(part[roles["person"]]).to_numpy()
        draft.leave_out(blank, "they name no item")
    table, person = draft.table, draft.table[roles["person"]]
    if (blank := (person.isna() | (person == "")).to_numpy(dtype=bool, copy=True)).any():
        item = table.loc[blank, roles["item"]]
        blank[blank] = ~is_filled(item) | is_summary(item).to_numpy()
        draft.leave_out(blank, "they name neither a person nor an item")
    chosen = {plain(name) for name in draft.rules.rows or {}}
    for name in draft.table.columns:
        is_label = name == roles["item"] or name not in roles.values()
        if not is_label or plain(name) in chosen:
            continue
        if _PRACTICE_FLAG.fullmatch(plain(name)) and (flag := draft.sample[name]).binary:
            kinds = {cell for cell, number in zip(flag.cells, flag.numbers, strict=True) if number == 1}
            _drop_practice(draft, name, list(kinds), roles["person"])
        elif not pd.api.types.is_numeric_dtype(draft.table[name]):
            _drop_screens(draft, name, _kinds(draft, name, _SCREENS), answer)
            _drop_practice(draft, name, _kinds(draft, name, _PRACTICE), roles["person"])
    return len(draft.table) < size


def _kinds(draft: Draft, name: Hashable, pattern: re.Pattern[str]) -> list[Hashable]:
    """The values in a column that hold certain words, if the sample has any."""
    seen = "\n".join({cell.lower() for cell in draft.sample[name].cells if isinstance(cell, str)})
    values = draft.table[name].dropna().unique() if pattern.search(seen) else []
    return [kind for kind in values if pattern.search(str(kind).lower())]


def _drop_screens(draft: Draft, name: Hashable, kinds: list[Hashable], answer: Hashable) -> None:
    """Leave out those of some kinds of row that nobody answers."""
    table = draft.table
    kinds = [kind for kind in kinds if not is_filled(table.loc[table[name] == kind, answer]).any()]
    if kinds and not (rows := table[name].isin(kinds).to_numpy()).all():
        draft.leave_out(rows, f"'{name}' is {listed(kinds, MOST_NAMED)}")


def _drop_practice(draft: Draft, name: Hashable, kinds: list[Hashable], person: Hashable) -> None:
    """Leave out some kinds of row, if they come before each person's test."""
    if not kinds:
        return
    rows = draft.table[name].isin(kinds).to_numpy()
    groups = pd.Series(rows).groupby(draft.table[person].to_numpy())
    if groups.all().mean() > 0.2 or groups.first().mean() < 0.8:  # a group of persons, or some items
        return
    every = draft.table[name].fillna("").unique()
    draft.doubt(
        "summary_rows",
        f"The rows with {listed(kinds)} in column '{name}' are taken for practice, and left out. To keep "
        "them pass " + use(rows={name: list(every) if len(every) <= 12 else ...}) + ".",
    )
    draft.leave_out(rows, f"'{name}' is {listed(kinds, MOST_NAMED)}")


def drop_other_labels(draft: Draft, roles: Roles, persons: pd.Index, items: pd.Index) -> pd.Series | None:
    """Leave out a long table's rows of totals, full marks or the key, and return that key."""
    rules, key = draft.rules, None
    person, item, response = roles["person"], roles["item"], roles.get("response")

    def having(name: Hashable, labels: pd.Index) -> NDArray[np.bool_]:
        return as_text(draft.table[name]).isin(as_text(labels))

    if rules.leave_out is not None:
        unwanted = items[rules.places("leave_out", items)]
        draft.leave_out(having(item, unwanted), f"the items {listed(unwanted, MOST_NAMED)} are not wanted")
    odd = _foreign_rows(draft, response)
    for label in _telling(items) if response is not None else []:
        rows = having(item, pd.Index([label]))
        sums, others = (Sample(draft.table[some], rules)[response].numeric for some in (rows, ~rows))
        if sums.size and others.size and (sums.max() > others.max() or (sums % 1).any()):
            draft.leave_out(rows, f"'{label}' is a summary and not an item")
    for label in odd[item].unique()[:10] if len(items) > 2 else []:
        rows = having(item, pd.Index([label]))
        if rows.any() and _sums_others(draft, roles, rows):
            draft.leave_out(rows, f"'{label}' is the sum of the other items")
    for label in odd[person].unique()[:10] if len(persons) > 5 and rules.not_persons is None else []:
        rows = having(person, pd.Index([label]))
        marks = Sample(draft.table[rows], rules)[response]
        if len(marks.distinct) > 2 and 2 * _beyond(marks.numeric, draft, response, rows) > len(marks.cells):
            draft.doubt(
                "summary_rows", f"The rows of '{label}' do not look like a person's, and are left out."
            )
            draft.leave_out(rows, f"'{label}' is not a person")
    if rules.not_persons is not None:
        declared = persons[declared_rows(rules.not_persons, as_text(persons))]
        draft.leave_out(having(person, declared), f"{listed(declared, MOST_NAMED)} are not persons")
    asked = [rules.key] if isinstance(rules.key, str) and locate([rules.key], persons)[0] >= 0 else []
    for label in asked or (_telling(persons) if rules.not_persons is None else []):
        rows = having(person, pd.Index([label]))
        if not rows.any():
            continue
        own = Sample(draft.table[rows], rules)
        timed = "time" in roles and own[roles["time"]].filled.any()
        ordinary = response is None or (
            own[response].kind != "amounts" and not (own[response].numeric % 1).any()
        )
        if not asked and plain(label) in ALSO_NAMES and ordinary and (timed or plain(label) != "key"):
            continue
        is_key = asked or (plain(label) in KEY_ROWS and rules.key is None)
        if is_key and response is not None and (asked or own[response].distinct != {1}):
            key = pd.Series(own.table[response].to_numpy(), index=own.table[item].to_numpy(), name=label)
        else:
            draft.doubt(
                "summary_rows", f"The rows of '{label}' do not look like a person's, and are left out."
            )
        draft.leave_out(rows, f"'{label}' is not a person")
    return key


def _foreign_rows(draft: Draft, response: Hashable | None) -> pd.DataFrame:
    """The sampled rows whose response is neither 0 nor 1, in a table where most are."""
    numbers = np.zeros(0) if response is None else draft.sample[response].numbers
    foreign = np.isfinite(numbers) & (numbers > 0) & (numbers != 1)
    return draft.table.iloc[draft.sample.rows[foreign] if foreign.any() and foreign.mean() < 0.3 else []]


def _beyond(marks: NDArray[np.float64], draft: Draft, response: Hashable, rows: NDArray[np.bool_]) -> int:
    """How many marks are fractions, or far above those on the other rows."""
    others = Sample(draft.table[~rows], draft.rules)[response].numeric
    fractions = (marks % 1 != 0) & ((others % 1 == 0).mean() > 0.9)
    return int(np.count_nonzero(fractions | (marks > 2 * others.max(initial=1) + 1)))


def _sums_others(draft: Draft, roles: Roles, rows: NDArray[np.bool_]) -> bool:
    marks = pd.to_numeric(draft.table[roles["response"]], errors="coerce").fillna(0)
    surplus = marks.where(rows, -marks).groupby(draft.table[roles["person"]].to_numpy()).sum()
    return bool(len(surplus) > 4 and (surplus == 0).all())


def _telling(labels: pd.Index) -> list[Hashable]:
    if len(labels) < 2 or pd.api.types.is_numeric_dtype(labels):
        return []
    return labels[is_summary(labels.to_series(), TELLING).to_numpy()].tolist()

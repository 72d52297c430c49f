"""The persons, items and other columns of a wide table, and matching a second table of times to it."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from irtempo.advice import use
from irtempo.data.io import durations, layout
from irtempo.data.io.draft import MOST_NAMED, Draft
from irtempo.data.io.numbers import name_row
from irtempo.data.io.pairing import Pair, chosen, key_columns, numbered_series, pair_columns, stamp_columns
from irtempo.data.io.rows import COUNTED, other_rows
from irtempo.data.io.values import Values
from irtempo.data.labels import as_index, as_text, from_text, is_row_count, locate, require_distinct, spelling
from irtempo.data.names import (
    NAME_PARTS,
    NAMED,
    candidates,
    describes_persons,
    find_column,
    is_summary,
    rank,
)
from irtempo.errors import DataError, listed


@dataclass
class Sheet:
    """A wide table whose rows are all persons."""

    draft: Draft
    persons: pd.Index
    labelled: bool
    pairs: list[Pair]
    others: list[Hashable]
    key: Any = None
    left_out: Sequence[Hashable] = ()  # the labels of rows that are not persons

    def columns(self, role: str) -> list[Hashable]:
        return [name for pair in self.pairs if (name := getattr(pair, role)) is not None]

    @property
    def items(self) -> pd.Index:
        labels = [pair.label for pair in self.pairs]
        return from_text(map(str, labels)) if self.draft.from_file else as_index(labels)


def sheet_of(draft: Draft, *, declared: bool) -> Sheet:
    """Find the persons, the items, and the rows and columns that are neither."""
    _subtract_stamps(draft)
    labels, names, sentence = _labels(draft, declared=declared)
    draft.say(f"Read as a wide table, with {sentence}.", first=True)
    columns = draft.columns
    if declared and columns.response is None:
        pairs = [Pair(name, None, name) for name in names]
    else:
        pairs = layout.find_items(draft, names, declared=declared)
    answered, timed = ([name for pair in pairs if (name := pair[k]) is not None] for k in (1, 2))

    shown = as_index(len(draft.table), COUNTED) if labels is None else labels
    rows, key_row = np.zeros(len(shown), dtype=bool), None
    if not (declared and shown.dtype.kind == "i") or draft.rules.not_persons is not None:
        rows, key_row = other_rows(draft, shown, answered, timed)
    key = None if key_row is None else draft.table.iloc[key_row]
    if key_row is not None:
        draft.say(f"The key is the row '{shown[key_row]}'.")
    if rows.any():
        which = (
            ""
            if labels is None
            else f" ({listed([text[:40] for text in as_text(labels[rows])], MOST_NAMED)})"
        )
        draft.leave_out(rows, f"they are not persons{which}")
    persons = as_index(len(draft.table)) if labels is None else _persons(draft, labels[~rows], sentence)

    if columns.response_columns is None:
        pairs = layout.without_totals(draft, pairs)
        if columns.time_columns is None and not declared:
            pairs = layout.with_stray_items(draft, pairs, names)
    if draft.rules.key is None and len(names) > len(answered) + len(timed):
        draft.cell_keys = draft.cell_keys or key_columns(answered, names)
    used = {name for pair in pairs for name in pair[1:]} | set(draft.cell_keys.values())
    if columns.response is None:
        draft.drop_columns([name for name in answered if name in used], "responses are not wanted")
        pairs = [pair._replace(response=None) for pair in pairs]
    if columns.time is None:
        draft.drop_columns([name for name in timed if name in used], "times are not wanted")
        pairs = [pair._replace(time=None) for pair in pairs]
    labelled = labels is not None and not (declared and is_row_count(labels))
    sheet = Sheet(draft, persons, labelled, pairs, [name for name in names if name not in used])
    sheet.left_out = shown[rows].tolist()
    if key is not None:
        sheet.key = {
            label: key[pair.response] for label, pair in zip(sheet.items, pairs, strict=True) if pair.response
        }
    require_distinct(sheet.items, "items")
    return sheet


def _subtract_stamps(draft: Draft) -> None:
    """Put a column of durations in place of each pair such as Q1_start and Q1_end."""
    pairs = stamp_columns(list(draft.table.columns)) if draft.columns.time_columns is None else {}
    names = [name for pair in pairs.values() for name in pair]
    if len(pairs) < 2 or draft.sample.pooled(names).kind not in ("amounts", "stamps"):
        return
    clock, rules = durations.read_times(draft.table[names], draft.rules, clock=True)
    draft.rules = replace(rules, time_kind="duration")
    cells = np.arange(clock.size // 2)
    spent = durations.between(clock[:, ::2].ravel(), clock[:, 1::2].ravel(), cells, rules).reshape(
        len(clock), -1
    )
    times = pd.DataFrame(spent, draft.table.index, [f"{item}_time" for item in pairs])
    if times.columns.isin(draft.table.columns).any():
        draft.drop_columns(names, "the durations are given too")
        return
    draft.say(f"Each time runs from a start to an end, such as '{names[0]}' and '{names[1]}'.")
    table = pd.concat([draft.table.drop(columns=names), times], axis=1)
    table.attrs = draft.table.attrs
    draft.revise(table)


def _labels(draft: Draft, *, declared: bool) -> tuple[pd.Index | None, list[Hashable], str]:
    """The rows' labels, the other columns, and words for where the labels are."""
    labels, own = _find_persons(draft, guess=not declared)
    table = draft.table
    if labels is not None:
        labels = as_index(labels.fillna("")) if labels.hasnans and labels.dtype == "str" else labels
        names = [name for name in table.columns if name not in own or len(own) > 1]
        return labels, names, f"persons in column {' and '.join(f'{name!r}' for name in own)}"
    if declared:
        return table.index, list(table.columns), "persons in its rows"
    # Rows are all that tells people apart, so empty ones keep their place.
    if "header_line" in table.attrs and isinstance(draft.kept, slice):
        lines = pd.RangeIndex(table.attrs["header_line"] + 1, table.index[-1] + 1, name="line")
        if len(lines) > len(table):
            draft.whole = table.reindex(lines, fill_value="")
            draft.revise(draft.whole)
    return None, list(table.columns), "persons numbered from 1, as no column labels them"


def _persons(draft: Draft, labels: pd.Index, where: str) -> pd.Index:
    """The labels, checked, and with one attempt for each person."""
    if (blank := np.asarray(labels.isna() | (labels == ""))).any():
        raise DataError(
            f"There is no person {where.removeprefix('persons ')}, "
            f"{name_row(draft.table.index, blank.argmax())}."
        )
    alike = spelling(labels)
    if alike.has_duplicates and draft.rules.visits in ("first", "last"):
        again = alike.duplicated(keep="first" if draft.rules.visits == "first" else "last")
        draft.leave_out(again, f"only each person's {draft.rules.visits} attempt is kept")
        labels = labels[~again]
    elif alike.has_duplicates:
        raise DataError(
            f"Some {where} occur more than once: {listed(labels[alike.duplicated()].unique())}. "
            "Give namesakes "
            "labels of their own; if these are further attempts, pass "
            + use(visits="first")
            + " or "
            + use(visits="last")
            + "."
        )
    return from_text(labels) if draft.from_file else as_index(labels)


def time_sheet_of(draft: Draft, responses: Sheet, *, declared: bool) -> Sheet:
    """A second table, of times, less the rows and columns that the responses showed to be something else."""
    labels, names, sentence = _labels(draft, declared=declared)
    if labels is not None and responses.labelled and not labels.equals(responses.persons):
        known = as_text(responses.left_out)
        rows = as_text(labels).isin(known) | is_summary(labels.to_series()).to_numpy()
        rows[rows] = locate(labels[rows], responses.persons) < 0
        draft.leave_out(rows, "they are not persons in the table of times")
        labels = labels[~rows]
    if draft.columns.time_columns is not None:
        timed = chosen(draft.columns.time_columns, names, "time_columns")
    else:
        items = set(as_text(responses.items))
        series = {name for members in numbered_series(names) for name in members}
        totals = {
            pair.time
            for pair in pair_columns([*responses.others, *names])
            if pair.response in responses.others
        }
        timed = [
            name
            for name, text in zip(names, as_text(names), strict=True)
            if text in items
            or (
                not (name in (*responses.others, *totals) or describes_persons(name))
                and (declared or name in series or not series)
            )
        ]
    draft.drop_columns(
        [name for name in names if name not in timed], "they are not items in the table of times"
    )
    labelled = labels is not None and not (declared and is_row_count(labels))
    persons = as_index(len(draft.table)) if labels is None else _persons(draft, labels, sentence)
    responses.draft.sentences += draft.sentences
    return Sheet(draft, persons, labelled, [Pair(name, None, name) for name in timed], [])


def _find_persons(draft: Draft, *, guess: bool = True) -> tuple[pd.Index | None, list[Hashable]]:
    """The label of each row, and the columns that give it; None if there are none.

    Without `guess`, only a column that is named like one of persons will do.
    """
    table = draft.table
    if draft.columns.person is None:
        return None, []
    if (named := draft.named("person")) is not None:
        return as_index(table[named]), [named]
    options = [([name], table[name]) for name in candidates("person", table.columns)]
    options = [
        (names, column)
        for names, column in options
        if rank("person", names[0]) == NAMED or (guess and not (draft.sample[names[0]].numeric % 1).any())
    ]
    parts = [find_column(table.columns, names) for names in NAME_PARTS] if guess else [None]
    if None not in parts:
        first, last = (table[name].astype("str").fillna("") for name in parts)
        usual = sum(rank("person", names[0]) == NAMED for names, _ in options)
        options.insert(usual, (list(parts), (first + " " + last).str.strip()))
    shares = [column.nunique() / max(len(table), 1) for _, column in options]
    # One such as subject = Maths labels nobody. One with a few repeats does, and is refused for them.
    if shares and (max(shares) >= 0.5 or len(table) < 4):
        names, column = options[int(np.argmax(shares))]
        return as_index(column), names
    name = table.columns[0]
    if guess and (name in ("unnamed 1", "index") or _holds_labels(draft.sample[name], table[name])):
        return as_index(table[name]), [name]
    if shares and draft.rules.visits is not None:
        return as_index(options[0][1]), options[0][0]
    return None, []


def _holds_labels(values: Values, column: pd.Series) -> bool:
    is_text = values.kind == "text" or any(re.match("0[0-9]|[0-9]{16}", str(x)) for x in values.cells[:20])
    return is_text and column.nunique() > 0.8 * len(column) - 1 and (column.is_unique or len(column) > 9)


def aligned(timing: Sheet, times: pd.DataFrame, sheet: Sheet) -> tuple[pd.DataFrame, NDArray[np.intp]]:
    """The times in the rows of their responses, and the item of each of their columns."""
    if timing.labelled and sheet.labelled:
        same = timing.persons.equals(sheet.persons)
        rows = np.arange(len(times)) if same else locate(timing.persons, sheet.persons)
    elif len(times) == len(sheet.persons):
        rows = locate(timing.persons, sheet.persons)
        if (rows < 0).any() or timing.draft.from_file:
            rows = np.arange(len(times))
        if timing.labelled and timing.draft.from_file:
            sheet.persons = timing.persons
    elif timing.draft.from_file or ((rows := locate(timing.persons, sheet.persons)) < 0).any():
        raise DataError(
            f"{len(sheet.persons):,} rows of responses and {len(times):,} of times need a column of "
            "person labels."
        )
    columns = _time_columns(times.columns, sheet.items)
    for found, labels, what in ((rows, timing.persons, "persons"), (columns, times.columns, "items")):
        if (found < 0).any():
            raise DataError(
                f"These {what} are in the times but not in the responses: {listed(labels[found < 0])}. "
                "Give both tables the same labels."
            )
    if not np.array_equal(rows, np.arange(len(sheet.persons))):
        lines = pd.Series(times.index, rows, dtype=object).reindex(range(len(sheet.persons)))
        times = times.set_axis(rows).reindex(lines.index).set_axis(pd.Index(lines, name=times.index.name))
    return times, columns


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

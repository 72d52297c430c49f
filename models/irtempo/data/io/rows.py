"""Rows of a wide table that are not persons."""

import re
from collections import Counter
from collections.abc import Hashable
from itertools import takewhile
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from irtempo.advice import use
from irtempo.data.io.draft import Draft
from irtempo.data.io.numbers import name_row
from irtempo.data.io.values import EDGE, TEXT, Sample
from irtempo.data.labels import as_text
from irtempo.data.names import KEY_ROWS, is_summary, plain
from irtempo.errors import DataError, listed

ALSO_NAMES = ("key", "sum", "mean", "median", "min", "max")  # people are called these too
COUNTED = "row count"  # the name of labels that only count the rows, and so vouch for nobody
TELLING = [*KEY_ROWS, *ALSO_NAMES]


class OtherRows(NamedTuple):
    """The rows of a wide table that are not persons, and which of them is the key."""

    rows: NDArray[np.bool_]
    key: int | None


def other_rows(draft: Draft, labels: pd.Index, answered: list[Hashable], timed: list[Hashable]) -> OtherRows:
    """Find keys, full marks, totals and question texts, by their labels, their values and their place.

    A row with a telling label stays if its values are a person's. A row with any label is left out if
    its values cannot be. Between the two the reader asks.
    """
    rules, text = draft.rules, as_text(labels).rename(labels.name)
    rows, key = np.zeros(len(labels), dtype=bool), None
    if isinstance(rules.key, str) and (text == rules.key).any():
        key = int(np.argmax(text == rules.key))
        rows[key] = True
    if rules.not_persons is not None:
        rows[declared_rows(rules.not_persons, text)] = True
        return OtherRows(rows, key)
    if len(labels) < 2:
        return OtherRows(rows, key)

    named = (
        set()
        if labels.dtype.kind == "i"
        else set(np.flatnonzero(is_summary(text.to_series(), TELLING)).tolist())
    )
    judge = _Judge(draft, text, answered, timed)
    unclear = []
    for row in sorted({*named, *judge.suspects(named)} - {key}):
        verdict = judge.verdict(row, named=row in named)
        if verdict == "key" and rules.key is None and key is None:
            key = row
        if verdict == "unclear":
            unclear.append(row)
        rows[row] = verdict not in ("person", "unclear")
    if unclear:
        sure, first = [*text[rows]], unclear[0]
        as_key = "If it is the key, pass " + use(key=text[first]) + ". "
        options = answered and rules.key is None and not judge.full_marks(judge.numbers(first, answered))
        raise DataError(
            f"The row '{text[first]}' ({name_row(draft.table.index, first)}) may not be a person: "
            "it stands at "
            f"the edge of the table, {judge.grounds(first)}. "
            + (as_key if options else "")
            + "To leave it out pass "
            + use(not_persons=[*sure, *text[unclear]])
            + "; to keep it, "
            + use(not_persons=sure)
            + "."
        )
    if found := [text[row] for row in np.flatnonzero(rows) if row != key and text[row]]:
        shown = listed([label[:40] for label in found])
        draft.doubt("summary_rows", f"The rows {shown} do not look like persons, and are left out.", found)
    return OtherRows(rows, key)


def declared_rows(labels: object, among: pd.Index) -> NDArray[np.bool_]:
    """Which of some labels, as text, the user declared not to be persons."""
    wanted = as_text([labels] if np.isscalar(labels) else labels)  # type: ignore[arg-type]
    if (absent := ~wanted.isin(among)).any():
        raise DataError(use(not_persons=...) + f" names rows that the table lacks: {listed(wanted[absent])}.")
    return among.isin(wanted)


class _Judge:
    """Sets single rows of a wide table beside the sample of all rows."""

    def __init__(
        self, draft: Draft, labels: pd.Index, answered: list[Hashable], timed: list[Hashable]
    ) -> None:
        self.draft, self.labels, sample = draft, labels, draft.sample
        self.answered, self.timed = _some(answered), _some(timed)
        self.marks = sample.matrix(self.answered)
        self.has_times = ~np.isnan(sample.matrix(self.timed[:: max(len(self.timed) // 4, 1)])).all(axis=1)
        self.edge = (sample.rows < EDGE) | (sample.rows >= len(labels) - EDGE)
        self.numbered = np.array([any(map(str.isdigit, label)) for label in labels[sample.rows].tolist()])
        self.numbered &= labels.name != COUNTED
        shapes = list(map(_shape, labels[sample.rows].tolist()))
        self.shape = Counter(shapes).most_common(1)[0][0]
        self.shaped = np.array([shape == self.shape for shape in shapes]) & self.numbered
        finite = np.where(np.isfinite(self.marks), self.marks, 0)
        highest = np.sort(finite.max(axis=1, initial=0))
        self.top = highest[-min(4, (len(highest) + 1) // 2)]  # the highest mark, a few summaries aside
        self.whole = (finite % 1 == 0).all(axis=1).mean() > 0.5
        self.scored = (self.marks == TEXT).any(axis=1).mean() < 0.5

    def numbers(self, row: int, names: list[Hashable]) -> NDArray[np.float64]:
        return Sample(self.draft.table.iloc[[row]], self.draft.rules).matrix(names)[0]

    def suspects(self, named: set[int]) -> list[int]:
        """Rows of foreign values, and those at either edge that differ in their label or their times."""
        odd = self.foreign(self.marks).any(axis=1) | (self.marks > max(self.top, 1)).all(axis=1)
        for usual in (self.has_times, self.numbered, self.shaped):
            odd |= ~usual & (usual.mean() > 0.5)
        rows, size = self.draft.sample.rows, len(self.labels)
        suspects = set(rows[odd & self.edge].tolist()) if self.answered else set()
        anywhere = rows[self.foreign(self.marks).sum(axis=1) > len(self.answered) / 2].tolist()
        passed, outer = suspects | named, anywhere
        for run in (range(size), range(size - 1, -1, -1)):  # no ordinary row stands between them and the edge
            outer += takewhile(passed.__contains__, run)
        return outer

    def foreign(self, marks: NDArray[np.float64]) -> NDArray[np.bool_]:
        """Which cells hold what persons' cells do not: text among numbers, a fraction, or far too much."""
        finite = np.where(np.isfinite(marks), marks, 0)
        numbers = (finite > 2 * max(self.top, 1) + 1) | ((finite % 1 != 0) & self.whole)
        return numbers | (np.isinf(marks) & self.scored)

    def full_marks(self, marks: NDArray[np.float64]) -> bool:
        """Whether no mark is 0 or below what most persons' best reaches, in data that are marks."""
        filled = ~np.isnan(marks)
        if not (self.scored and (self.marks == 0).any() and np.isfinite(marks[filled]).all()):
            return False
        others = np.where(np.isfinite(self.marks) & ~self.foreign(self.marks), self.marks, 0)
        return bool(filled.any() and (marks >= others.max(axis=0).clip(1))[filled].mean() >= 0.8)

    def verdict(self, row: int, *, named: bool) -> str:
        """One of "person", "key", "other" and "unclear"."""
        marks, label = self.numbers(row, self.answered), self.labels[row]
        timed, filled = ~np.isnan(self.numbers(row, self.timed)).all(), ~np.isnan(marks)
        cells = self.draft.table.iloc[row][self.answered][filled]
        foreign = filled.any() and self.foreign(marks)[filled].mean() >= 0.5
        summary = foreign or self._sums(row, marks) or (timed and self._extreme(row))
        if named and plain(label) in KEY_ROWS and filled.any() and not (timed or summary):
            return "other" if self.full_marks(marks) else "key"
        if named and (summary or plain(label) not in ALSO_NAMES):
            return "other"
        if named and not timed and self.full_marks(marks):
            return "other" if self._untimed(row) or self._unlike(row) else "unclear"
        if timed and self._unlike(row) and self._extreme(row):
            return "other"
        # One or two codes fill an absent person's row too.
        varied = cells.nunique() > (1 if (marks == TEXT).any() and not timed else 2)
        if self._sums(row, marks) or (foreign and self._counts(marks)):
            return "other"
        if foreign and varied and len(self.labels) > 5:
            codes = np.isfinite(marks[filled]).all() and not (marks[filled] % 1).any()
            numbered = any(map(str.isdigit, label)) and len(label) < 20 and self.numbered.mean() > 0.5
            return "person" if numbered and not self._misshapen(row) and (timed or codes) else "other"
        if timed or not filled.any() or len(self.labels) <= 5:
            return "person"
        untimed, unlike = self._untimed(row), self._unlike(row)
        odd = unlike or (untimed and (self.numbered.mean() < 0.5 or self._misshapen(row)))
        if self.full_marks(marks):
            if untimed and unlike:
                return "other"
            worded = self._misshapen(row) and re.search(r"[^\W\d]{3}", label)
            return "unclear" if unlike or ((odd or worded) and marks[filled].min() > 0) else "person"
        is_options = not (self.marks == 0).any() and self.draft.rules.key is None
        return "unclear" if is_options and odd else "person"

    def grounds(self, row: int) -> str:
        grounds = {
            "has full marks": self.full_marks(self.numbers(row, self.answered)),
            "is named like a summary": plain(self.labels[row]) in ALSO_NAMES,
            "has no times": self._untimed(row),
            "is labelled unlike the rest": self._unlike(row) or self._misshapen(row),
        }
        return " and ".join(ground for ground, holds in grounds.items() if holds)

    def _untimed(self, row: int) -> bool:
        """Whether this row, which has no times, is nearly alone in that."""
        return bool(self.timed) and self._inner(self.has_times, row)

    def _unlike(self, row: int) -> bool:
        return not any(map(str.isdigit, self.labels[row])) and self._inner(self.numbered, row)

    def _misshapen(self, row: int) -> bool:
        """Whether a label such as "Form 2" breaks the pattern of labels such as S01."""
        return _shape(self.labels[row]) != self.shape and self._inner(self.shaped, row)

    def _counts(self, marks: NDArray[np.float64]) -> bool:
        """Whether a row gives the number of persons on every item."""
        persons = len(self.labels) - np.count_nonzero(self.foreign(self.marks).mean(axis=1) >= 0.5)
        return bool(persons not in (9, 99, 999) and (marks == persons).all())  # those are codes

    def _inner(self, holds: NDArray[np.bool_], row: int) -> bool:
        """Whether something holds for nearly all the other rows, the edges aside."""
        others = self.draft.sample.rows != row
        return bool(holds[others & ~self.edge if (~self.edge).sum() >= 5 else others].mean() >= 0.85)

    def _extreme(self, row: int) -> bool:
        """Whether a row repeats the least, greatest, total or median time of the others on each item."""
        sample, own = self.draft.sample, self.numbers(row, self.timed)
        others = pd.DataFrame(sample.matrix(self.timed)[sample.rows != row])
        figures = (others.min(), others.max(), others.sum(), others.median())
        return len(own) > 2 and len(others) > 5 and any(np.allclose(own, figure) for figure in figures)

    def _sums(self, row: int, marks: NDArray[np.float64]) -> bool:
        """Whether a row adds up the others, in a table small enough to be sampled whole."""
        others = self.marks[self.draft.sample.rows != row]
        others = np.where(np.isfinite(others), others, 0)
        others = others[~self.foreign(others).any(axis=1)]
        above = len(others) > 1 and len(marks) > 1 and (marks > others.max(axis=0)).any()
        return bool(above and (marks == others.sum(axis=0)).all())


def _shape(label: str) -> str:
    return re.sub("[0-9]+", "0", re.sub(r"[^\W\d]", "a", label))


def _some(names: list[Hashable]) -> list[Hashable]:
    return names[:: max(len(names) // 20, 1)]

"""Data as plain arrays that index a bank's items, whole or in blocks of persons."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from irtempo.advice import use
from irtempo.data import Answers, ResponseData, Status, Times, locate
from irtempo.errors import DataError, listed

if TYPE_CHECKING:
    from irtempo.bank.item_bank import ItemBank

BLOCK_PERSONS = 2048
BLOCK_CELLS = 2**18
DENSE_SHARE = 0.1
"""With more entries than this filled, a dense matrix product is faster than a sparse one."""


@dataclass(frozen=True, eq=False)
class Cells:
    """The answers and times of some persons, sorted by person.

    Persons count from 0, and `item` is a position among `items` known items. What is derived from the data
    alone is cached, so keep the object when only the parameters change.
    """

    persons: int
    items: int
    answers: Answers
    times: Times

    @classmethod
    def of(cls, data: ResponseData) -> Cells:
        """All cells, for parameters that are in the order of the data's own items."""
        return cls(len(data.persons), len(data.items), data.answers, data.times)

    def take(self, rows: NDArray[np.integer]) -> Cells:
        """The cells of some persons, who are renumbered in the order of `rows`."""
        if np.array_equal(rows, np.arange(self.persons)):
            return self
        answers, times = (
            _gather(self.answers, self._answer_starts, rows),
            _gather(self.times, self._time_starts, rows),
        )
        return Cells(len(rows), self.items, Answers(*answers), Times(*times))

    def blocks(self) -> Iterator[tuple[slice, Cells]]:
        """Consecutive persons, few enough for arrays of persons or cells by nodes, and their cells."""
        for rows in person_blocks(np.maximum(self._answer_starts, self._time_starts)):
            yield rows, self.take(np.arange(rows.start, rows.stop))

    @property
    def answer_counts(self) -> NDArray[np.intp]:
        """The number of responses of each person."""
        return np.diff(self._answer_starts)

    @property
    def time_counts(self) -> NDArray[np.intp]:
        """The number of times of each person."""
        return np.diff(self._time_starts)

    def sum_by_answer(self, table: NDArray) -> NDArray:
        """For each person, the sum over their answers of a table of categories x items x nodes."""
        return self._chosen @ table.reshape(-1, table.shape[-1])[: self._chosen.shape[1]]

    def sum_by_item(self, table: NDArray) -> NDArray:
        """For each person, the sum over the items they answered of a table of items x nodes."""
        return self._answered @ table

    @cached_property
    def log_time_powers(self) -> tuple[sparse.csr_array, ...]:
        """Persons x items matrices of 1, ln(t) and ln(t)^2, for the times that are not censored."""
        ones = (~self.times.censored).astype(float)
        logs = ones * np.log(self.times.seconds)
        shape = self.persons, self.items
        return tuple(
            sparse.csr_array((v, self.times.item, self._time_starts), shape) for v in (ones, logs, logs**2)
        )

    @cached_property
    def _answer_starts(self) -> NDArray:
        return _starts(self.answers.person, self.persons)

    @cached_property
    def _time_starts(self) -> NDArray:
        return _starts(self.times.person, self.persons)

    @cached_property
    def _chosen(self) -> NDArray | sparse.csr_array:
        _, item, category = self.answers
        categories = int(category.max(initial=0)) + 1
        return self._indicators(category * np.int32(self.items) + item, categories * self.items)

    @cached_property
    def _answered(self) -> NDArray | sparse.csr_array:
        return self._indicators(self.answers.item, self.items)

    def _indicators(self, column: NDArray, width: int) -> NDArray | sparse.csr_array:
        matrix = sparse.csr_array((np.ones(len(column)), column, self._answer_starts), (self.persons, width))
        return matrix.toarray() if len(column) > DENSE_SHARE * self.persons * width else matrix


def person_blocks(starts: NDArray) -> Iterator[slice]:
    """Cut persons into blocks of bounded size, given where each one's cells start and the last one's end."""
    first = 0
    while first < len(starts) - 1:
        fitting = int(np.searchsorted(starts, int(starts[first]) + BLOCK_CELLS, side="right")) - 1
        stop = min(max(fitting, first + 1), first + BLOCK_PERSONS)
        yield slice(first, stop)
        first = stop


class Alignment:
    """Data matched with a bank by item label, and checked against it.

    Times on items that the bank has as untimed are left out, and so is a side that the bank lacks.

    Parameters
    ----------
    skip_unknown
        Leave out items that the bank does not know, such as pretest items, in place of refusing them.

    Attributes
    ----------
    position : ndarray
        For each item of the data, its position in the bank, or -1.
    """

    def __init__(self, bank: ItemBank, data: ResponseData, *, skip_unknown: bool = False) -> None:
        if not isinstance(data, ResponseData):
            raise TypeError(
                f"data must be ResponseData, not {type(data).__name__}. "
                "Use irt.read(path), irt.ResponseData.from_long(frame) or from_wide(responses, times)."
            )
        self.bank = bank
        self.data = bank.censored(data.with_lowest_code(bank.lowest_code) if bank.response else data)
        self.position = locate(data.items, bank.labels).astype(np.int32)
        self._scored, self._timed = (
            known[self.position] & (self.position >= 0) for known in (bank.scored, bank.timed)
        )
        self._starts = _starts(data.person, len(data.persons))
        self._check_items(skip_unknown)
        self._check_lowest_code()

    def whole(self) -> Cells:
        """The cells of all persons."""
        return self._cells(slice(0, len(self.data.persons)))

    def blocks(self) -> Iterator[tuple[slice, Cells]]:
        """As `Cells.blocks`, but without ever holding a copy of the data."""
        for rows in person_blocks(self._starts):
            yield rows, self._cells(rows)

    def _cells(self, rows: slice) -> Cells:
        data, span = self.data, slice(self._starts[rows.start], self._starts[rows.stop])
        own_item, response, seconds = data.item[span].astype(np.intp), data.response[span], data.time[span]
        person, item = data.person[span] - np.int32(rows.start), self.position[own_item]
        kept = where(self._scored[own_item] & ~np.isnan(response))
        answers = Answers(person[kept], item[kept], response[kept].astype(np.int8))
        if answers.category.max(initial=0) > 1:
            self._check_categories(answers, np.arange(span.start, span.stop)[kept])
        kept = where(self._timed[own_item] & ~np.isnan(seconds))
        times = Times(
            person[kept], item[kept], seconds[kept], data.status[span][kept] == Status.TIMED_OUT.value
        )
        return Cells(rows.stop - rows.start, len(self.bank), answers, times)

    def _check_items(self, skip_unknown: bool) -> None:
        data, known = self.data, self._scored if self.bank.response else self._timed
        if not (self._scored | self._timed).any():
            raise DataError(
                f"The bank knows none of these items. The data have {listed(data.items, 3)}, "
                f"and the bank has {listed(self.bank.labels, 3)}."
            )
        if skip_unknown or known.all():
            return
        values = data.response if self.bank.response else data.time
        unknown = np.unique(data.item[~known[data.item] & ~np.isnan(values)])
        if not self.bank.response:
            unknown = unknown[self.position[unknown] < 0]
        if unknown.size:
            raise DataError(
                f"The bank has no parameters for the items {listed(data.items[unknown])}. Check their labels "
                "or, if they are not to count, pass " + use(skip_unknown=True) + "."
            )

    def _check_lowest_code(self) -> None:
        bank, response = self.bank, self.data.response
        assumed = bank.response and "lowest_code" not in bank.reading_defaults
        if (
            assumed
            and bank.categories.max() > 2
            and np.fmin.reduce(response, initial=np.inf) not in (0, np.inf)
        ):
            raise DataError(
                "No response is 0, and the bank does not say where the codes start. "
                "Make the bank with " + use(lowest_code=0) + " or " + use(lowest_code=1) + "."
            )

    def _check_categories(self, answers: Answers, cell: NDArray) -> None:
        categories, lowest = self.bank.categories[answers.item], self.bank.lowest_code
        if (beyond := np.flatnonzero(answers.category >= categories)).size:
            first = beyond[0]
            raise DataError(
                f"There is a response {int(answers.category[first]) + lowest} for "
                f"{self.data.name_cell(cell[first])}, but the bank's codes for it run from {lowest} to "
                f"{categories[first] - 1 + lowest}. If it stands for no answer, declare it with "
                + use(missing_response=...)
                + "; if the codes start elsewhere, make the bank with "
                + use(lowest_code=...)
                + "."
            )


def where(mask: NDArray[np.bool_]) -> NDArray[np.bool_] | slice:
    """An index for the true entries, which copies nothing if all are."""
    return slice(None) if mask.all() else mask


def _starts(person: NDArray, persons: int) -> NDArray:
    starts = np.searchsorted(person, np.arange(persons + 1, dtype=person.dtype))
    return starts.astype(np.int32) if len(person) < 2**31 else starts


def _gather(record: tuple[NDArray, ...], starts: NDArray, rows: NDArray) -> tuple[NDArray, ...]:
    counts = starts[rows + 1] - starts[rows]
    person = np.repeat(np.arange(len(rows), dtype=np.int32), counts)
    cell = np.arange(len(person)) + np.repeat(starts[rows] - (np.cumsum(counts) - counts), counts)
    return person, *(values[cell] for values in record[1:])

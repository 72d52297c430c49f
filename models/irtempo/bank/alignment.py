"""Data matched with a bank's items."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from irtempo.advice import use
from irtempo.data import Answers, ResponseData, Status, Times, locate
from irtempo.errors import DataError, listed
from irtempo.model.cells import Cells, person_blocks, starts_of, where
from irtempo.model.first_level import reads_times
from irtempo.model.layout import SlotLayout
from irtempo.model.problem import require_data

if TYPE_CHECKING:
    from irtempo.bank.item_bank import ItemBank


class Alignment:
    """Data matched with a bank by item label, and checked against it.

    Times on items that the bank has as untimed are left out, and so is a side that the bank lacks.

    Parameters
    ----------
    skip_unknown
        Leave out items that the bank does not know, such as pretest items, in place of refusing them.
    hide_times
        Let a term that reads times see the item's median time for everybody.

    Attributes
    ----------
    position : ndarray
        For each item of the data, its position in the bank, or -1.
    timed : ndarray
        For each item of the data, whether the bank has its time parameters.
    starts : ndarray
        Where each person's cells start in the data, and the last one's end.
    """

    def __init__(
        self, bank: ItemBank, data: ResponseData, *, skip_unknown: bool = False, hide_times: bool = False
    ) -> None:
        require_data(data)
        self.bank = bank
        self.data = bank.censored(data.with_lowest_code(bank.lowest_code) if bank.response else data)
        self.position = locate(data.items, bank.labels).astype(np.int32)
        self._scored, self.timed = (
            known[self.position] & (self.position >= 0) for known in (bank.scored, bank.timed)
        )
        self.starts = starts_of(data.person, len(data.persons))
        self._check_items(skip_unknown)
        self._check_lowest_code()
        usual = None
        if hide_times and bank.time is not None and reads_times(bank):
            usual = bank.time.quantile(bank.parameters, bank.cohort.speed_mean, 0.5)
        self._layout = None
        if bank.terms:
            two = self._scored & (bank.response is not None and bank.categories.max() == 2)
            self._layout = SlotLayout(bank.terms, self.data, bank.parameters, self.position, two, usual)

    def whole(self) -> Cells:
        """The cells of all persons."""
        return self.block(slice(0, len(self.data.persons)))

    def blocks(self, most: int | None = None) -> Iterator[tuple[slice, Cells]]:
        """As `Cells.blocks`, but without ever holding a copy of the data."""
        for rows in person_blocks(self.starts, most):
            yield rows, self.block(rows)

    def span(self, rows: slice) -> slice:
        """The data's cells of consecutive persons."""
        return slice(self.starts[rows.start], self.starts[rows.stop])

    def block(self, rows: slice) -> Cells:
        """The cells of consecutive persons."""
        span = self.span(rows)
        return self.cells(span, self.data.person[span] - np.int32(rows.start), rows.stop - rows.start)

    def cells(self, span: slice | NDArray, person: NDArray, persons: int) -> Cells:
        """Some of the data's cells, each with the new number of its person."""
        data = self.data
        own_item, response, seconds = data.item[span].astype(np.intp), data.response[span], data.time[span]
        item = self.position[own_item]

        answered = kept = _usable(response, own_item, self._scored)
        answers = Answers(person[kept], item[kept], response[kept].astype(np.int8))
        if answers.category.max(initial=0) > 1:
            self._check_categories(answers, np.r_[span][kept])
        kept = _usable(seconds, own_item, self.timed)
        times = Times(
            person[kept], item[kept], seconds[kept], data.status[span][kept] == Status.TIMED_OUT.value
        )
        cells = Cells(persons, len(self.bank), answers, times, resolution=data.time_resolution)
        return cells if self._layout is None else self._layout.applied(cells, span, person, (answered, kept))

    def _check_items(self, skip_unknown: bool) -> None:
        data, known = self.data, self._scored if self.bank.response else self.timed
        if not (self._scored | self.timed).any():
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


def _usable(values: NDArray, item: NDArray, known: NDArray) -> NDArray | slice:
    """An index for the values that are present, on items that are known."""
    return where(~np.isnan(values) if known.all() else known[item] & ~np.isnan(values))

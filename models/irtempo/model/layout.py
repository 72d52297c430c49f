"""Cells laid out for a first level with terms."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from irtempo.data import ResponseData, Status
from irtempo.errors import DataError, listed
from irtempo.model.arrays import Items
from irtempo.model.cells import Cells, Extra
from irtempo.model.first_level import Formulas
from irtempo.model.terms.base import Term
from irtempo.model.terms.slots import Slots, read_cells


class SlotLayout:
    """The slot of each cell of the data.

    Parameters
    ----------
    items
        Some values of the item parameters, at which the terms are tried out.
    position
        For each item of the data, its row in `items`, or -1 if it is left out.
    right_or_wrong
        For each item of the data, whether a time-out without an answer hides one of two.
    usual_times
        Seconds by row of `items`, for the terms to read in place of the times that were taken.
    """

    def __init__(
        self,
        terms: Sequence[Term],
        data: ResponseData,
        items: Items,
        position: NDArray,
        right_or_wrong: NDArray[np.bool_],
        usual_times: NDArray | None = None,
    ) -> None:
        self._data, self._item, self._cell = data, position[data.item], read_cells(terms, data)
        if usual_times is not None:
            self._cell["seconds"] = usual_times[self._item]
        unknown = None
        if any(term.times_by_answer for term in terms):
            late = (data.status == Status.TIMED_OUT.value) & ~np.isnan(data.time)
            unknown = late & np.isnan(data.response) & right_or_wrong[data.item]
        self._slots = self._slotted([term for term in terms if term.changes], unknown)
        self._extra = self._slotted([term for term in terms if term.has_likelihood])
        items = {name: np.where(np.isnan(values), 0.5, values) for name, values in items.items()}
        with np.errstate(all="ignore"):
            if self._slots:
                self._slots[0].require_few()
                self._require_numbers(*self._slots, [*self._slots[0].parameters(items).values()])
            if self._extra:
                self._require_numbers(*self._extra, [self._extra[0].log_likelihood(items)])

    def applied(
        self, cells: Cells, span: slice | NDArray, person: NDArray, kept: Sequence[NDArray | slice]
    ) -> Cells:
        """The cells by slot. Their answers and times are those `kept` of a `span` of the data."""
        if self._slots:
            slots, slot = self._slots[0], self._slots[1][span]
            answers, times = (
                cells.answers._replace(item=slot[kept[0]]),
                cells.times._replace(item=slot[kept[1]]),
            )
            cells = replace(cells, items=len(slots.item), answers=answers, times=times, slots=slots)
        if self._extra:
            slot = self._extra[1][span]
            cells = replace(cells, extra=Extra(self._extra[0], person[slot >= 0], slot[slot >= 0]))
        return cells

    def _slotted(self, terms: list[Term], unknown: NDArray | None = None) -> tuple[Slots, NDArray] | None:
        if not terms:
            return None
        known, slot = self._item >= 0, np.full(len(self._item), -1, dtype=np.int32)
        own = terms, self._item[known], {k: v[known] for k, v in self._cell.items()}
        if unknown is not None and unknown.any():
            slots, slot[known] = Slots.with_answers(*own, np.flatnonzero(unknown[known]))
        else:
            slots, slot[known] = Slots.of(*own)
        return slots, slot

    def _require_numbers(self, slots: Slots, slot: NDArray, results: list[NDArray]) -> None:
        titles = listed([type(term).__name__ for term in slots.terms])
        if any(np.shape(values)[:1] != slots.item.shape for values in results):
            raise ValueError(f"The formulas of {titles} must give one value for each cell.")
        finite = np.all([np.isfinite(v).reshape(len(v), -1).all(axis=1) for v in results], axis=0)
        if not finite.all():
            cell = np.argmax(slot == np.argmin(finite))
            read = ", ".join(f"{name} is {values[cell]}" for name, values in self._cell.items())
            raise DataError(
                f"The formulas of {titles} give no finite number for {self._data.name_cell(cell)}, where "
                f"{read}. A missing answer or time is NaN, and a term must say what holds then."
            )


def cells_of(
    terms: Sequence[Term], data: ResponseData, items: Items, usual_times: NDArray | None = None
) -> Cells:
    """All cells, for parameters in the order of the data's own items. For the arguments see `SlotLayout`."""
    if not terms:
        return Cells.of(data)
    rows = np.arange(len(data.items))
    right_or_wrong = np.isin(rows, data.answers.item) & (data.categories.max() == 2)
    layout = SlotLayout(terms, data, items, rows, right_or_wrong, usual_times)
    kept = ~np.isnan(data.response), ~np.isnan(data.time)
    return layout.applied(Cells.of(data), slice(None), data.person, kept)


def is_linear(model: Formulas, cells: Cells) -> bool:
    """Whether these times need the integral over all that enters them linearly, and can have it."""
    if model.time is None or not model.time.is_lognormal or (model.response and model.response.dimensions):
        return False
    if any(term.mixes for term in model.terms) and cells.times.censored.any():
        return True
    return bool(cells.resolution or any(term.loads for term in model.terms) or cells.unanswered.any())

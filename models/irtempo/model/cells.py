"""Data as plain arrays that index some items, whole or in blocks of persons."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from irtempo._compiled.patterns import Blends, Patterns, gathered
from irtempo.data import Answers, ResponseData, Times
from irtempo.model.arrays import NUMPY, Items, Namespace
from irtempo.model.terms.base import Term
from irtempo.model.terms.slots import Slots

BLOCK_PERSONS = 2048
BLOCK_CELLS = 2**18
DENSE_SHARE = 0.1
"""With more entries than this filled, a dense matrix product is faster than a sparse one."""


class Extra(NamedTuple):
    """The cells as the terms with a likelihood of their own see them: each one's person and slot."""

    slots: Slots
    person: NDArray
    slot: NDArray

    def take(self, rows: NDArray, persons: int) -> Extra:
        """As `Cells.take`."""
        return Extra(self.slots, *_gather(self[1:], starts_of(self.person, persons), rows))

    def log_likelihood(self, items: Items, persons: int) -> NDArray:
        """Summed for each person."""
        return np.bincount(self.person, self.slots.log_likelihood(items)[self.slot], persons)


@dataclass(frozen=True, eq=False)
class Cells:
    """The answers and times of some persons, sorted by person.

    Persons count from 0, and `item` is a position among `items` known items. What is derived from the data
    alone is cached, so keep the object when only the parameters change.

    Under terms, `item` and `items` refer to `slots` instead, for which `parameters` gives the values. A
    `resolution` other than 0 is the step in seconds to which the times were rounded. With `blends`, the
    answers point to those, and so only the kernels can read them.
    """

    persons: int
    items: int
    answers: Answers
    times: Times
    slots: Slots | None = None
    extra: Extra | None = None
    resolution: float = 0.0
    blends: Blends | tuple[()] = ()

    @classmethod
    def of(cls, data: ResponseData) -> Cells:
        """All cells, for parameters that are in the order of the data's own items."""
        return cls(
            len(data.persons), len(data.items), data.answers, data.times, resolution=data.time_resolution
        )

    def take(self, rows: NDArray[np.integer]) -> Cells:
        """The cells of some persons, who are renumbered in the order of `rows`."""
        if np.array_equal(rows, np.arange(self.persons)):
            return self
        answers, times = (
            _gather(self.answers, self._answer_starts, rows),
            _gather(self.times, self._time_starts, rows),
        )
        extra = self.extra and self.extra.take(rows, self.persons)
        return replace(self, persons=len(rows), answers=Answers(*answers), times=Times(*times), extra=extra)

    @property
    def terms(self) -> set[Term]:
        """Those for which the cells were laid out."""
        return {*(self.slots.terms if self.slots else ()), *(self.extra.slots.terms if self.extra else ())}

    def parameters(self, items: Items, xp: Namespace = NUMPY) -> Items:
        """The parameters to which the cells' `item` points, from those of the items."""
        return items if self.slots is None else self.slots.parameters(items, xp)

    @cached_property
    def unanswered(self) -> NDArray[np.bool_]:
        """For each time, whether it is a time-out whose answer matters to a term and is unknown."""
        if self.slots is None or self.slots.answered is None:
            return np.zeros(len(self.times.item), dtype=bool)
        return self.slots.answered[0, self.times.item] >= 0

    def of_responses(self, names: tuple[str, ...]) -> tuple[NDArray | slice, Cells]:
        """The slots that differ in these response parameters, and the answers as they point to those alone.

        Slots that only the times tell apart then share one row of the table of curves. Those that can be
        interpolated have none, unless time-outs without an answer need them.
        """
        if self.slots is None:
            return slice(None), self
        if names not in self._merged:
            first, kind = self.slots.merged(names)
            answers = self.answers._replace(item=kind[self.answers.item].astype(np.int32))
            first, blends = (self.slots.answered is None and self.slots.knots(names)) or (first, ())
            times = selected(self.times, slice(0))
            self._merged[names] = first, Cells(self.persons, len(first), answers, times, blends=blends)
        return self._merged[names]

    def derived[T](self, make: Callable[..., T], *settings: Hashable) -> T:
        """`make(self, *settings)`, worked out once for as long as these cells are kept."""
        if (key := (make, *settings)) not in self._derived:
            self._derived[key] = make(self, *settings)
        return self._derived[key]

    def item_of(self, slot: NDArray) -> NDArray:
        """The items behind values of the cells' `item`."""
        return slot if self.slots is None else self.slots.item[slot]

    def blocks(self, most: int | None = None) -> Iterator[tuple[slice, Cells]]:
        """Consecutive persons, few enough for arrays of persons or cells by nodes, and their cells."""
        for rows in person_blocks(np.maximum(self._answer_starts, self._time_starts), most):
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
        if self._answered_all:  # then the first category needs no indicators
            rest = (table[1:] - table[0]).reshape(-1, table.shape[-1])
            return self._chosen @ rest[: self._chosen.shape[1]] + table[0].sum(axis=0)
        return self._chosen @ table.reshape(-1, table.shape[-1])[: self._chosen.shape[1]]

    def sum_by_item(self, table: NDArray) -> NDArray:
        """For each person, the sum over the items they answered of a table of items x nodes."""
        if self._answered_all:
            return np.broadcast_to(table.sum(axis=0), (self.persons, table.shape[-1]))
        return self._answered @ table

    def sum_by_time(self, coefficients: Sequence[NDArray]) -> NDArray:
        """For each person, the sum over their uncensored times of each item's polynomial in ln(t).

        Coefficients with several columns give a column for each.
        """
        constant, *higher = (np.where(np.isnan(values), 0, values) for values in coefficients)
        ones, *powers = self.log_time_powers
        total = (
            np.full((self.persons, *constant.shape[1:]), constant.sum(axis=0))
            if self._timed_all
            else ones @ constant
        )
        for power, values in zip(powers, higher, strict=False):
            total += power @ values
        return total

    def patterns(self, categories: int) -> Patterns:
        """The responses as the compiled kernels take them, for a table with so many categories."""
        if categories not in self._patterns:
            self._patterns[categories] = Patterns.of(
                *self.answers, self.persons, categories, self.items, *self.blends
            )
        return self._patterns[categories]

    @cached_property
    def log_time_powers(self) -> tuple[NDArray | sparse.csr_array, ...]:
        """Persons x items matrices of 1, ln(t) and ln(t)^2, for the times that are not censored."""
        ones, logs = np.ones(len(self.times.item)), np.log(self.times.seconds)
        if self.times.censored.any():
            ones[self.times.censored] = logs[self.times.censored] = 0
        powers, shape = (ones, logs, logs**2), (self.persons, self.items)
        if self._timed_all:
            return tuple(values.reshape(shape) for values in powers)
        matrices = [
            sparse.csr_array((values, self.times.item, self._time_starts), shape) for values in powers
        ]
        return tuple(m.toarray() if 2 * len(ones) > self.persons * self.items else m for m in matrices)

    @cached_property
    def timed(self) -> tuple[NDArray[np.intp], Cells]:
        """The persons who have any time, and their times alone."""
        return self._with_times(self.times)

    @cached_property
    def timed_out(self) -> tuple[NDArray[np.intp], Cells]:
        """The persons who have a censored time, and those times alone."""
        return self._with_times(selected(self.times, np.flatnonzero(self.times.censored)))

    def _with_times(self, times: Times) -> tuple[NDArray[np.intp], Cells]:
        first = np.diff(times.person, prepend=-1) > 0
        rows, times = (
            times.person[first].astype(np.intp),
            times._replace(person=np.cumsum(first, dtype=np.int32) - 1),
        )
        return rows, replace(
            self, persons=len(rows), answers=selected(self.answers, slice(0)), times=times, extra=None
        )

    @cached_property
    def _answered_all(self) -> bool:
        return self._is_complete(self.answers)

    @cached_property
    def _timed_all(self) -> bool:
        return self._is_complete(self.times) and not self.times.censored.any()

    def _is_complete(self, record: Answers | Times) -> bool:
        """Whether everybody has each item once, in order, so that the cells are a matrix as they lie."""
        shape = self.persons, self.items
        return bool(
            len(record.item) == self.persons * self.items
            and (record.item.reshape(shape) == np.arange(self.items, dtype=np.int32)).all()
            and (np.arange(self.persons) == record.person.reshape(shape)[:, [0, -1]].T).all()
        )

    @cached_property
    def _merged(self) -> dict[tuple[str, ...], tuple[NDArray, Cells]]:
        return {}

    @cached_property
    def _derived(self) -> dict[tuple, Any]:
        return {}

    @cached_property
    def _patterns(self) -> dict[int, Patterns]:
        return {}

    @cached_property
    def _answer_starts(self) -> NDArray:
        return starts_of(self.answers.person, self.persons)

    @cached_property
    def _time_starts(self) -> NDArray:
        return starts_of(self.times.person, self.persons)

    @cached_property
    def _chosen(self) -> NDArray | sparse.csr_array:
        _, item, category = self.answers
        categories = int(category.max(initial=0)) + 1
        if self._answered_all:
            chosen = (
                category.reshape(self.persons, 1, self.items)
                == np.arange(1, categories, dtype=np.int8)[:, None]
            )
            return chosen.reshape(self.persons, (categories - 1) * self.items).astype(float)
        return self._indicators(category * np.int32(self.items) + item, categories * self.items)

    @cached_property
    def _answered(self) -> NDArray | sparse.csr_array:
        return self._indicators(self.answers.item, self.items)

    def _indicators(self, column: NDArray, width: int) -> NDArray | sparse.csr_array:
        matrix = sparse.csr_array((np.ones(len(column)), column, self._answer_starts), (self.persons, width))
        return matrix.toarray() if len(column) > DENSE_SHARE * self.persons * width else matrix


def person_blocks(starts: NDArray, most: int | None = None) -> Iterator[slice]:
    """Cut persons into blocks of bounded size, given where each one's cells start and the last one's end."""
    first = 0
    while first < len(starts) - 1:
        fitting = int(np.searchsorted(starts, int(starts[first]) + BLOCK_CELLS, side="right")) - 1
        stop = min(max(fitting, first + 1), first + (most or BLOCK_PERSONS))
        yield slice(first, stop)
        first = stop


def selected[Record: (Answers, Times)](record: Record, kept: NDArray | slice) -> Record:
    """Some of the answers, or some of the times."""
    columns: list[Any] = [values[kept] for values in record]
    return type(record)(*columns)


def where(mask: NDArray[np.bool_]) -> NDArray[np.bool_] | slice:
    """An index for the true entries, which copies nothing if all are."""
    return slice(None) if mask.all() else mask


def starts_of(person: NDArray, persons: int) -> NDArray:
    """Where each person's cells start, and the last one's end."""
    starts = np.searchsorted(person, np.arange(persons + 1, dtype=person.dtype))
    return starts.astype(np.int32) if len(person) < 2**31 else starts


def _gather(record: tuple[NDArray, ...], starts: NDArray, rows: NDArray) -> tuple[NDArray, ...]:
    counts, cell = gathered(starts, rows)
    return np.repeat(np.arange(len(rows), dtype=np.int32), counts), *(values[cell] for values in record[1:])

"""Lognormal times, sorted by how they enter the integral over the person."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from irtempo._compiled.patterns import interval_patterns
from irtempo.data import Times
from irtempo.model import NUMPY, Array, Namespace
from irtempo.model.cells import Cells, selected, starts_of
from irtempo.model.rounded import interval
from irtempo.model.terms.slots import distinct
from irtempo.model.terms.testlets import numbers_of
from irtempo.model.times.base import NormalForm
from irtempo.model.variables import TESTLET_TIME_EFFECT

FINE = 2.5
"""From so many steps on, a rounded time counts as exact, with the variance of rounding added to its item's.
At a residual SD of .3, that errs by about .002 in the cell's log likelihood."""

ENDLESS = 50.0
"""The length in log time of an interval that has no end."""

_OPEN_WIDTH = 0.8
"""How much of an endless interval, in log time, the first stand-in covers."""


class Intervals(NamedTuple):
    """Some times as intervals of log time, each with the `centre` and `spread` of a first stand-in.

    Where the answer is unknown, `slot_if` has a row of slots for a wrong and for a right one.
    """

    cell: NDArray
    person: NDArray
    slot: NDArray
    low: NDArray
    high: NDArray
    centre: NDArray
    spread: NDArray
    slot_if: NDArray | None


@dataclass(frozen=True, eq=False)
class Kinds:
    """Some intervals, sorted into kinds of the same slot and ends.

    Attributes
    ----------
    slot, logs
        By kind. The rows of `logs` are the two ends and the centre.
    cells
        For each cell, its person, slot and kind.
    """

    slot: NDArray
    logs: NDArray
    cells: tuple[NDArray, NDArray, NDArray]

    @classmethod
    def of(cls, batch: Intervals) -> "Kinds":
        """The kinds that occur."""
        first, kind = distinct(batch.slot, [batch.low, batch.high])
        logs = np.array([values[first] for values in (batch.low, batch.high, batch.centre)])
        return cls(batch.slot[first], logs, (batch.person, batch.slot, kind))

    def integrated(self, form: NormalForm, precision: Array, evidence: Array, xp: Namespace = NUMPY) -> Array:
        """Rows by person, given the precision and the evidence of the population and their other times.

        They are the log probability of the intervals, and the precision and the evidence that give speed the
        same mean and variance as the intervals do. Only a slight skew is lost, and little of that would reach
        ability.
        """
        root = xp.sqrt(form.precision)[self.slot]
        ends = (self.logs - form.intensity[self.slot]) * root
        kinds = xp.concatenate([ends, (form.loading[self.slot] * root)[None]])
        if xp is not NUMPY:
            from irtempo._compiled.latent import IntervalIntegral

            return IntervalIntegral()(kinds, precision, evidence, *self.cells)
        from irtempo._compiled.coarse import interval_integral

        found, windows = np.zeros((3, len(precision))), np.empty((2, len(self._patterns[1]) + 1))
        interval_integral(
            np.empty(0), *self._patterns, np.ascontiguousarray(kinds), precision, evidence, found, windows
        )
        return found

    @cached_property
    def _patterns(self) -> tuple[NDArray, ...]:
        return interval_patterns(*self.cells)


@dataclass(frozen=True, eq=False)
class TimeLayout:
    """What depends on the cells alone.

    Attributes
    ----------
    points
        The times, of which those that are not marked as censored count as exact. Their `item` is a *bin*.
    slot, spread
        For each bin, its slot and the variance that rounding adds to log time.
    log_scale
        By person, what turns the probabilities of rounded times into densities of seconds.
    intervals
        All other times. Those with unknown answers come last, in a batch of their own.
    """

    points: Cells
    slot: NDArray | slice
    spread: NDArray | float
    log_scale: NDArray | float
    intervals: tuple[Intervals, ...]

    @cached_property
    def by_person(self) -> tuple[NDArray, NDArray, NDArray]:
        """Of the points that count: where each person's start, their bins and their log times."""
        person, bins, seconds, _ = selected(self.points.times, ~self.points.times.censored)
        return starts_of(person, self.points.persons), bins.astype(np.int32), np.log(seconds)

    @cached_property
    def kinds(self) -> Kinds:
        """Those of the first batch of intervals."""
        return Kinds.of(self.intervals[0])

    @property
    def unanswered(self) -> Intervals | None:
        """The time-outs whose likelihood depends on an answer that was never given."""
        return next((batch for batch in self.intervals if batch.slot_if is not None), None)


class Sittings(NamedTuple):
    """Each person's times on each testlet. Their times on items that stand alone are one more sitting.

    Attributes
    ----------
    person, of_cell
        Each sitting's person, and each time's sitting.
    layout
        The points, with sittings in the place of persons.
    """

    person: NDArray
    of_cell: NDArray
    layout: TimeLayout

    @classmethod
    def of(cls, cells: Cells) -> "Sittings | None":
        """None unless there are times, and testlets that bear on them."""
        if (testlet := numbers_of(cells.slots, TESTLET_TIME_EFFECT)) is None or not len(cells.times.item):
            return None
        layout, (person, slot, *_) = layout_of(cells), cells.times
        first, sitting = distinct(person, [testlet[slot]])
        times = selected(layout.points.times._replace(person=sitting), np.argsort(sitting, kind="stable"))
        points = replace(layout.points, persons=len(first), times=times)
        return cls(person[first], sitting, replace(layout, points=points))


_LAYOUTS: WeakKeyDictionary[Cells, TimeLayout] = WeakKeyDictionary()


def layout_of(cells: Cells) -> TimeLayout:
    """Made once for as long as the cells are kept."""
    if cells not in _LAYOUTS:
        _LAYOUTS[cells] = _laid_out(cells)
    return _LAYOUTS[cells]


def kinds_of_time_outs(cells: Cells) -> Kinds:
    """Those of the censored times alone."""
    return _laid_out(replace(cells, times=selected(cells.times, cells.times.censored))).kinds


def log_ends(times: Times, step: float) -> tuple[NDArray, NDArray]:
    """The least and the greatest log time behind each recorded one."""
    logs = np.log(times.seconds)
    low, high = np.log(interval(times.seconds, step)) if step else (logs, logs)
    return np.where(times.censored, logs, low), np.where(times.censored, logs + ENDLESS, high)


def _laid_out(cells: Cells) -> TimeLayout:
    (person, slot, seconds, late), step = cells.times, cells.resolution
    low, high = log_ends(cells.times, step)
    width = np.where(late | (seconds < step / 2), _OPEN_WIDTH, high - low)
    centre, spread = np.where(late, low + width / 2, high - width / 2), width**2 / 12
    coarse, unknown = late | (seconds < FINE * step), cells.unanswered
    batches = []
    for chosen, has_answer in (coarse & ~unknown, True), (unknown, False):
        if (cell := np.flatnonzero(chosen)).size:
            columns = (values[cell] for values in (person, slot, low, high, centre, spread))
            answered = None if has_answer or cells.slots is None else cells.slots.answered
            slot_if = None if answered is None else answered[:, slot[cell]]
            batches.append(Intervals(cell, *columns, slot_if))  # type: ignore[call-arg]
    if not step:
        return TimeLayout(replace(cells), slice(None), 0.0, 0.0, tuple(batches))

    steps = np.unique(np.where(coarse, 0, seconds), return_inverse=True)[1]
    _, first, bins = np.unique(steps * cells.items + slot, return_index=True, return_inverse=True)
    times = Times(person, bins.astype(np.int32), np.exp(centre), coarse)
    scale = np.where(coarse, 0, np.log(width) + centre) - np.log(step) * ~late
    points = replace(cells, items=len(first), times=times)
    return TimeLayout(
        points, slot[first], spread[first], np.bincount(person, scale, cells.persons), tuple(batches)
    )

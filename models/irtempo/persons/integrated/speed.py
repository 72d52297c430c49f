"""Lognormal times, arranged so that speed integrates out in closed form."""

from typing import NamedTuple, Self

import numpy as np

from irtempo.data import ResponseData
from irtempo.model.arrays import NUMPY, Array, Namespace
from irtempo.model.times.base import NormalForm
from irtempo.persons.integrated import time_kernels


class LogTimes(NamedTuple):
    """Log times as deviations from their item's mean, with each item's sufficient statistics."""

    runs: Array
    deviation: Array
    persons: Array
    count: Array
    mean: Array
    squares: Array

    @classmethod
    def of(cls, data: ResponseData, first: int = 0, last: int | None = None) -> Self:
        """Arrange the times of persons `first` to `last`."""
        last = len(data.persons) if last is None else last
        cells = slice(*np.searchsorted(data.times.person, [first, last]))
        person, item, seconds = data.times.person[cells], data.times.item[cells], data.times.seconds[cells]
        count = np.bincount(item, minlength=len(data.items)).astype(float)
        mean = np.bincount(item, np.log(seconds), len(count)) / np.maximum(count, 1)
        deviation = np.log(seconds) - mean[item]
        begins = np.flatnonzero((np.diff(person, prepend=-1) != 0) | (np.diff(item, prepend=0) != 1))
        runs = np.column_stack([person[begins] - first, item[begins], np.diff(begins, append=len(item))])
        squares = np.bincount(item, deviation**2, len(count))
        return cls(runs.astype(np.int32), deviation, np.zeros(last - first), count, mean, squares)

    def sums(self, form: NormalForm, xp: Namespace = NUMPY) -> tuple[Array, Array]:
        """Each person's precision and evidence, as `Cohort` defines them."""
        slope = form.precision * form.loading
        terms = slope * form.loading, slope * (form.intensity - self.mean), slope
        return xp.call(time_kernels.time_sums, *terms, self.runs, self.deviation, self.persons)

    def log_density_at_zero_speed(self, form: NormalForm, xp: Namespace = NUMPY) -> Array:
        """The log density of all the times, in seconds, were every speed 0."""
        squares = self.squares + self.count * (form.intensity - self.mean) ** 2
        each = xp.log(form.precision / (2 * np.pi)) / 2 - self.mean
        return (self.count * each - form.precision * squares / 2).sum()

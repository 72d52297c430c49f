"""Lognormal times, arranged so that speed integrates out in closed form."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from irtempo._compiled.patterns import runs_of
from irtempo._compiled.speed import time_sums
from irtempo.data import ResponseData
from irtempo.model.arrays import NUMPY, Array, Namespace
from irtempo.model.times.base import NormalForm


@dataclass(frozen=True)
class LogTimes:
    """Log times as deviations from their item's mean, with each item's sufficient statistics."""

    person: Array
    item: Array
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
        squares = np.bincount(item, deviation**2, len(count))
        return cls(person - first, item, deviation, last - first, count, mean, squares)

    def terms(self, form: NormalForm) -> tuple[Array, Array, Array]:
        """By item, the precision, and the evidence at the item's mean log time with its slope in log time."""
        slope = form.precision * form.loading
        return slope * form.loading, slope * (form.intensity - self.mean), slope

    def sums(self, form: NormalForm) -> tuple[Array, Array]:
        """Each person's precision and evidence, as `Cohort` defines them."""
        precision, evidence = np.empty((2, self.persons))
        time_sums(self._runs, self.deviation, *self.terms(form), precision, evidence)
        return precision, evidence

    @cached_property
    def _runs(self) -> Array:
        return runs_of(self.person, self.item)

    def log_density_at_zero_speed(self, form: NormalForm, xp: Namespace = NUMPY) -> Array:
        """The log density of all the times, in seconds, were every speed 0."""
        squares = self.squares + self.count * (form.intensity - self.mean) ** 2
        each = xp.log(form.precision / (2 * np.pi)) / 2 - self.mean
        return (self.count * each - form.precision * squares / 2).sum()

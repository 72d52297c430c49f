"""Sums and means over the cells of each person or item, in which NaN counts as absent."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray


@dataclass(frozen=True, eq=False)
class Groups:
    """For each cell, which of `size` groups it belongs to."""

    of_cell: NDArray[np.integer]
    size: int

    def count(self, values: NDArray) -> NDArray[np.intp]:
        """How many values are not NaN."""
        return self._sizes - np.bincount(self.of_cell[np.isnan(values)], minlength=self.size)

    def sum(self, values: NDArray) -> NDArray:
        """The sums, which are 0 for a group without values."""
        if (absent := np.isnan(values)).any():
            values = np.where(absent, 0.0, values)
        if self._starts is None:
            return np.bincount(self.of_cell, values, self.size)
        sums = np.zeros(self.size)
        sums[self._sizes > 0] = np.add.reduceat(values, self._starts, dtype=float)
        return sums

    def sum_arrays(self, values: NDArray) -> NDArray:
        """The sums of a vector or matrix for each cell."""
        sums = np.zeros((self.size, *values.shape[1:]))
        for entry in np.ndindex(values.shape[1:]):
            sums[:, *entry] = self.sum(values[:, *entry])
        return sums

    def mean(self, values: NDArray, weights: NDArray | None = None) -> NDArray:
        """The means, which are NaN for a group without values."""
        if weights is None:
            return ratio(self.sum(values), self.count(values))
        return ratio(self.sum(weights * values), self.sum(where_known(values, weights)))

    def centred(self, values: NDArray, weights: NDArray | None = None) -> NDArray:
        """Each value less the mean of its group."""
        return values - self.mean(values, weights)[self.of_cell]

    def correlation(self, x: NDArray, y: NDArray) -> NDArray:
        """Pearson's correlation, over the cells that have both values."""
        x, y = self.centred(where_known(y, x)), self.centred(where_known(x, y))
        return ratio(self.sum(x * y), np.sqrt(self.sum(x**2) * self.sum(y**2)))

    @cached_property
    def _sizes(self) -> NDArray[np.intp]:
        return np.bincount(self.of_cell, minlength=self.size)

    @cached_property
    def _starts(self) -> NDArray[np.intp] | None:
        """Where each group with cells starts, if they lie in order. Sums are then several times faster."""
        if (self.of_cell[1:] < self.of_cell[:-1]).any():
            return None
        return (np.cumsum(self._sizes) - self._sizes)[self._sizes > 0]


def ratio(numerator: ArrayLike, denominator: ArrayLike) -> NDArray:
    """The quotient, or NaN where the denominator is not positive."""
    return np.divide(numerator, np.where(np.greater(denominator, 0), denominator, np.nan))


def where_known(model: NDArray, values: ArrayLike) -> NDArray:
    """The values, with NaN wherever `model` has it."""
    return np.where(np.isnan(model), np.nan, values)

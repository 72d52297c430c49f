"""How far items lie from where they should, relative to the median item.

Items are never held against each other's shifts, as persons may be. If most of them have moved, that is the
finding, and an empirical null would hide it.
"""

from typing import NamedTuple, Self

import numpy as np
import scipy
from numpy.typing import NDArray

from irtempo.checks.groups import Groups, ratio
from irtempo.checks.screening import FEWEST_FOR_EMPIRICAL, MAD_ERROR, NORMAL_MAD
from irtempo.checks.subject import Subject

FEWEST_ITEMS = 3
LEAST_DIFFICULTY, LEAST_TIME = 0.25, 0.1
"""The smallest shifts that matter, on the scales of ability and of speed."""


class Shifts(NamedTuple):
    """Each item's shift and its standard error; NaN for an item that has too few data."""

    shift: NDArray
    sd: NDArray

    @classmethod
    def from_median(cls, shift: NDArray, variance: NDArray) -> Self:
        """Take out what all items share, which cannot be told from a difference between the persons."""
        usable = ~np.isnan(shift + variance)
        if usable.sum() < FEWEST_ITEMS:
            return cls(*np.full((2, len(shift)), np.nan))
        shift, variance = (np.where(usable, values, np.nan) for values in (shift, variance))
        centre = weighted_median(shift[usable], variance[usable] ** -0.5)
        # Among few items the median is itself uncertain, beyond what it shares with each item.
        return cls(shift - centre, np.sqrt(variance + (np.pi / 2 - 1) / np.nansum(1 / variance)))

    @property
    def z(self) -> NDArray:
        """The shifts in standard errors."""
        return self.shift / self.sd

    @property
    def spread(self) -> float:
        """The SD of the true shifts among the bulk of the items."""
        return excess_sd(self.shift, self.sd)

    def widespread(self, least: float) -> bool:
        """Whether the bulk has moved beyond chance, and so far that shifts of size `least` are common."""
        z = self.z[~np.isnan(self.z)]
        if len(z) < FEWEST_FOR_EMPIRICAL:
            return False
        excess = (np.median(np.abs(z)) / NORMAL_MAD - 1) / MAD_ERROR * np.sqrt(len(z))
        return bool(excess > 2.75 and self.spread > least / 2)


def weighted_median(values: NDArray, weights: NDArray) -> NDArray:
    """Along the last axis."""
    return np.quantile(values, 0.5, axis=-1, weights=weights, method="inverted_cdf")


def excess_sd(values: NDArray, sd: NDArray) -> float:
    """A robust SD about 0 of the true values, which were measured with these standard errors."""
    known = ~np.isnan(values + sd)
    size, variance = np.abs(values[known]), sd[known] ** 2

    def excess(spread: float) -> float:
        return float(np.median(size / np.sqrt(variance + spread**2))) - NORMAL_MAD

    if not known.any():
        return np.nan
    return scipy.optimize.brentq(excess, 0, 2 * size.max()) if excess(0) > 0 else 0.0


def time_sums(subject: Subject, groups: Groups) -> tuple[NDArray, NDArray]:
    """For groups of cells, how much longer they took than expected in units of speed, and its variance."""
    times = subject.times
    weight = times.sensitivity * np.sqrt(1 - times.leverage)
    variance = ratio(1, groups.sum(weight**2))
    return groups.sum(weight * times.expectation()) * variance, variance

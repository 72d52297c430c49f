"""Unconstrained scales on which the second level's posterior is close to normal. They change no prior."""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from numpy.typing import NDArray
from pymc.logprob.transforms import Transform

from irtempo.model.arrays import Array


class PartialCorrelations(Transform):
    """The Cholesky factor of a correlation matrix, from the Fisher z of its partial correlations.

    PyMC's own transform leaves polynomial tails, in which NUTS gets lost when the items are few.
    """

    name = "partial"
    ndim_supp = 1

    def __init__(self, size: int) -> None:
        self.below, self.size = np.tril_indices(size, -1), size
        self.earlier = np.triu(np.ones((size, size)), 1)

    def forward(self, value: Array, *inputs: Any) -> Array:
        return pt.arctanh((value / pt.sqrt(1 - value**2 @ self.earlier))[self.below])

    def backward(self, value: Array, *inputs: Any) -> Array:
        z = pt.zeros((self.size, self.size))[self.below].set(value)
        return (pt.tanh(z) + np.eye(self.size)) * pt.exp(-pt.log(pt.cosh(z)) @ self.earlier)

    def log_jac_det(self, value: Array, *inputs: Any) -> Array:
        rows, columns = self.below
        return -((rows - columns + 1.0) * pt.log(pt.cosh(value))).sum()


class ShiftedLog(Transform):
    """An SD on a scale that is logarithmic where it is large, and nearly linear where it is small.

    When the data allow an SD of 0, its logarithm has a long tail that ends in a steep wall.
    """

    name = "shiftedlog"
    ndim_supp = 0
    SOFTNESS = 0.2

    def __init__(self, shift: float = 0.2) -> None:
        self.shift = shift

    def forward(self, value: Array, *inputs: Any) -> Array:
        return pt.log(pt.expm1(pt.log1p(value / self.shift) / self.SOFTNESS))

    def backward(self, value: Array, *inputs: Any) -> Array:
        return self.shift * pt.expm1(self.SOFTNESS * pt.softplus(value))

    def log_jac_det(self, value: Array, *inputs: Any) -> Array:
        return np.log(self.shift * self.SOFTNESS) + self.SOFTNESS * pt.softplus(value) - pt.softplus(-value)


class RootOdds(Transform):
    """Log odds on a scale that follows their square root, except where they are below about .002.

    The level of guessing often has a long tail towards none at all, and a steep wall above.
    """

    name = "rootodds"
    ndim_supp = 0
    UNIT = 0.05

    def forward(self, value: Array, *inputs: Any) -> Array:
        return pt.log(pt.expm1(pt.exp(value / 2) / self.UNIT))

    def backward(self, value: Array, *inputs: Any) -> Array:
        return 2 * pt.log(self.UNIT * pt.softplus(value))

    def log_jac_det(self, value: Array, *inputs: Any) -> Array:
        return np.log(2) - pt.softplus(-value) - pt.log(pt.softplus(value))


class Bounded(Transform):
    """Log odds, a logarithm or nothing, for each entry as it has two bounds, one or none."""

    name = "bounded"
    ndim_supp = 0

    def __init__(self, low: NDArray, high: NDArray) -> None:
        self.has_low, self.has_high = np.isfinite(low), np.isfinite(high)
        self.low, self.high = np.where(self.has_low, low, 0.0), np.where(self.has_high, high, 0.0)

    def forward(self, value: Array, *inputs: Any) -> Array:
        above, below = pt.log(value - self.low), pt.log(self.high - value)
        return self._by_bounds(above - below, above, -below, value)

    def backward(self, value: Array, *inputs: Any) -> Array:
        between = self.low + (self.high - self.low) * pt.sigmoid(value)
        return self._by_bounds(between, self.low + pt.exp(value), self.high - pt.exp(-value), value)

    def log_jac_det(self, value: Array, *inputs: Any) -> Array:
        width = np.where(self.has_low & self.has_high, self.high - self.low, 1.0)
        return self._by_bounds(np.log(width) - pt.softplus(value) - pt.softplus(-value), value, -value, 0.0)

    def _by_bounds(self, both: Array, low: Array, high: Array, none: Array) -> Array:
        return pt.where(self.has_low, pt.where(self.has_high, both, low), pt.where(self.has_high, high, none))

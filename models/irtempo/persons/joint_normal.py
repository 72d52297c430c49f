"""A normal distribution of a few named variables for each person, with the algebra written out by entry.

Each entry is an array over persons, so the work is on long runs of numbers, in NumPy and in a graph alike.
Entries that are known to be 0 are never formed, so effects that share no cell cost in proportion to their
number and not to its cube.
"""

from collections.abc import Mapping, Sequence
from functools import reduce
from operator import mul
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from irtempo.model import NUMPY, Array, Namespace

type Entries = dict[tuple[str, ...], Array]
"""Of the density exp(h'x - x'Px / 2): h under one name, and P under two in the order of the variables."""

type Combination = Mapping[str, Array]
"""The coefficients of a sum of the variables."""


def added(one: Entries, other: Entries) -> Entries:
    """The entries of the product of two densities."""
    return one | {key: one[key] + value if key in one else value for key, value in other.items()}


class JointNormal(NamedTuple):
    """Given the later variables, each is Normal(centre - sum of link x later variable, variance).

    A pull is the centre over the variance.
    """

    centres: dict[str, Array]
    variances: dict[str, Array]
    links: dict[str, dict[str, Array]]
    pulls: dict[str, Array]

    @classmethod
    def of(cls, names: Sequence[str], entries: Entries) -> Self:
        """Integrate the variables out in turn."""
        left, result = dict(entries), cls({}, {}, {}, {})
        for place, name in enumerate(names):
            later = [other for other in names[place + 1 :] if (name, other) in left]
            result.variances[name] = variance = 1 / left[name, name]
            result.centres[name], result.pulls[name] = variance * left[name,], left[name,]
            result.links[name] = links = {other: variance * left[name, other] for other in later}
            for k, one in enumerate(later):
                left[one,] = left[one,] - links[one] * left[name,]
                for other in later[k:]:
                    left[one, other] = left.get((one, other), 0.0) - links[one] * left[name, other]
        return result

    def log_integral(self, xp: Namespace = NUMPY) -> Array:
        """The log of the integral of exp(h'x - x'Px / 2), less a constant for each variable."""
        variances = [*self.variances.values()]
        logs = (xp.log(reduce(mul, variances[k : k + 4])) for k in range(0, len(variances), 4))
        return (sum(self.centres[name] * self.pulls[name] for name in self.centres) + sum(logs)) / 2

    def moments(self, sum_of: Combination, person: NDArray | None = None) -> tuple[Array, Array]:
        """The mean and variance of a sum; with `person`, of another sum for each of some cells."""
        weights = self._on_innovations(sum_of, person)
        mean = sum(weight * _at(self.centres[name], person) for name, weight in weights.items())
        return mean, sum(weight**2 * _at(self.variances[name], person) for name, weight in weights.items())

    def covariance(self, one: Combination, other: Combination, person: NDArray | None = None) -> Array:
        """That of two sums."""
        first, second = self._on_innovations(one, person), self._on_innovations(other, person)
        return sum(first[k] * second[k] * _at(self.variances[k], person) for k in first if k in second)

    def covariances(self, sum_of: Combination) -> dict[str, Array]:
        """Those of every variable with a sum."""
        return self._from_innovations(
            {k: w * self.variances[k] for k, w in self._on_innovations(sum_of).items()}
        )

    def draw(self, rng: np.random.Generator, persons: int) -> dict[str, NDArray]:
        """One value of each variable for each person."""
        pairs = zip(self.centres.items(), rng.standard_normal((len(self.centres), persons)), strict=True)
        return self._from_innovations(
            {k: centre + np.sqrt(self.variances[k]) * z for (k, centre), z in pairs}
        )

    def _from_innovations(self, innovations: Combination) -> dict[str, Array]:
        values: dict[str, Array] = {}
        for name in reversed(self.centres):
            values[name] = innovations.get(name, 0.0)
            for other, link in self.links[name].items():
                values[name] = values[name] - link * values[other]
        return values

    def _on_innovations(self, sum_of: Combination, person: NDArray | None = None) -> dict[str, Array]:
        """The same sum in terms of independent variables, which have the `centres` and `variances`."""
        weights = dict(sum_of)
        for name, links in self.links.items():
            for other, link in links.items() if name in weights else ():
                weights[other] = weights.get(other, 0.0) - _at(link, person) * weights[name]
        return weights


def _at(values: Array, person: NDArray | None) -> Array:
    return values[person] if person is not None and getattr(values, "ndim", 0) > 0 else values

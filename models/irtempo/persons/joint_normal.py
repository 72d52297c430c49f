"""A normal distribution of a few named variables for each person, with the algebra written out by entry.

Each entry is an array over persons, so the work is on long runs of numbers, in NumPy and in a graph alike.
Entries that are known to be 0 are never formed. The first variable may be *nested*: a person then has it
several times over, as for each of their testlets, and its entries are arrays over those.
"""

from collections.abc import Callable, Mapping, Sequence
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

type Places = Mapping[str, NDArray]
"""By variable, where its entries hold the values for each of some cells."""


def added(one: Entries, other: Entries) -> Entries:
    """The entries of the product of two densities."""
    return one | {key: one[key] + value if key in one else value for key, value in other.items()}


class JointNormal(NamedTuple):
    """Given the later variables, each is Normal(centre - sum of link x later variable, variance).

    A pull is the centre over the variance. For a variable that is `nested`, that gives the function which
    sums its entries by person.
    """

    centres: dict[str, Array]
    variances: dict[str, Array]
    links: dict[str, dict[str, Array]]
    pulls: dict[str, Array]
    nested: Mapping[str, Callable[[Array], Array]]

    @classmethod
    def of(cls, names: Sequence[str], entries: Entries, **nested: Callable[[Array], Array]) -> Self:
        """Integrate the variables out in turn."""
        left, result = dict(entries), cls({}, {}, {}, {}, nested)
        for place, name in enumerate(names):
            later = [other for other in names[place + 1 :] if (name, other) in left]
            result.variances[name] = variance = 1 / left[name, name]
            result.centres[name], result.pulls[name] = variance * left[name,], left[name,]
            result.links[name] = links = {other: variance * left[name, other] for other in later}
            total = nested.get(name, lambda same: same)
            for k, one in enumerate(later):
                left[one,] = left[one,] - total(links[one] * left[name,])
                for other in later[k:]:
                    left[one, other] = left.get((one, other), 0.0) - total(links[one] * left[name, other])
        return result

    def log_integral(self, xp: Namespace = NUMPY) -> Array:
        """The log of the integral of exp(h'x - x'Px / 2), less a constant for each variable."""
        variances = [self.variances[name] for name in self._once]
        logs = [xp.log(reduce(mul, variances[k : k + 4])) for k in range(0, len(variances), 4)]
        logs += [self.centres[name] * self.pulls[name] for name in self._once]
        for name, total in self.nested.items():
            logs.append(total(self.centres[name] * self.pulls[name] + xp.log(self.variances[name])))
        return sum(logs) / 2

    def moments(self, sum_of: Combination, at: Places | None = None) -> tuple[Array, Array]:
        """The mean and variance of a sum; with `at`, of another sum for each of some cells."""
        weights = self._on_innovations(sum_of, at)
        mean = sum(weight * _at(self.centres[k], k, at) for k, weight in weights.items())
        return mean, sum(weight**2 * _at(self.variances[k], k, at) for k, weight in weights.items())

    def covariance(self, one: Combination, other: Combination, at: Places | None = None) -> Array:
        """That of two sums."""
        first, second = self._on_innovations(one, at), self._on_innovations(other, at)
        return sum(first[k] * second[k] * _at(self.variances[k], k, at) for k in first if k in second)

    def covariances(self, sum_of: Combination) -> dict[str, Array]:
        """Those of a sum with every variable that is not nested."""
        return self._from_innovations(
            {k: w * self.variances[k] for k, w in self._on_innovations(sum_of).items()}
        )

    def draw(self, rng: np.random.Generator, persons: int) -> dict[str, NDArray]:
        """For each person, one value of each variable that is not nested."""
        pairs = zip(self._once, rng.standard_normal((len(self._once), persons)), strict=True)
        return self._from_innovations({k: self.centres[k] + np.sqrt(self.variances[k]) * z for k, z in pairs})

    @property
    def _once(self) -> list[str]:
        return [name for name in self.centres if name not in self.nested]

    def _from_innovations(self, innovations: Combination) -> dict[str, Array]:
        values: dict[str, Array] = {}
        for name in reversed(self._once):
            values[name] = innovations.get(name, 0.0)
            for other, link in self.links[name].items():
                values[name] = values[name] - link * values[other]
        return values

    def _on_innovations(self, sum_of: Combination, at: Places | None = None) -> dict[str, Array]:
        """The same sum in terms of independent variables, which have the `centres` and `variances`."""
        weights = dict(sum_of)
        for name, links in self.links.items():
            for other, link in links.items() if name in weights else ():
                weights[other] = weights.get(other, 0.0) - _at(link, name, at) * weights[name]
        return weights


def _at(values: Array, name: str, at: Places | None) -> Array:
    return values[at[name]] if at is not None and getattr(values, "ndim", 0) > 0 else values

"""Normal person effects, declared so that NUTS meets neither a funnel nor a ridge.

Each effect is centred as far as the data determine it (Papaspiliopoulos, Roberts and Skold, 2007). That
changes the coordinates in which the sampler moves, and never the posterior.
"""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from irtempo.model.arrays import Array
from irtempo.model.classical import Classical
from irtempo.other_models.standalone import RAW


class Rough(NamedTuple):
    """Rough estimates of an effect, persons first, and their precision, which is 0 without data."""

    estimate: NDArray
    precision: NDArray

    @classmethod
    def ability(cls, classical: Classical, unit: NDArray | None = None, units: int = 0) -> Self:
        """Ability in logits, for each person or else for the `unit` that each answer belongs to."""
        person, item, right = classical.data.answers
        unit, units = (person, len(classical.data.persons)) if unit is None else (unit, units)
        chance = classical.proportion[item]
        precision = np.bincount(unit, chance * (1 - chance), units)
        return cls(np.bincount(unit, right - chance, units) / np.maximum(precision, 1e-9), precision)

    @classmethod
    def speed(cls, classical: Classical, unit: NDArray | None = None, units: int = 0) -> Self:
        """Speed in log seconds, for each person or else for the `unit` that each time belongs to."""
        times = classical.data.times
        unit, units = (times.person, len(classical.data.persons)) if unit is None else (unit, units)
        count, saved = (
            np.bincount(unit, minlength=units),
            classical.intensity[times.item] - classical.log_time,
        )
        estimate = np.bincount(unit, saved, units) / np.maximum(count, 1)
        variance = np.sum((saved - estimate[unit]) ** 2) / max(len(unit) - np.count_nonzero(count), 1)
        return cls(estimate, count / (variance or 1.0))

    def beyond(self, other: "Rough") -> "Rough":
        """What a regression on another effect leaves."""
        x, y = other._deviation, self._deviation
        slope = np.sum(self.precision * x * y) / (np.sum(self.precision * x**2) or 1.0)
        return Rough(y - slope * x, self.precision)

    @property
    def centring(self) -> NDArray:
        """Each estimate's reliability at a low guess of the variance: 0 is non-centred, 1 centred."""
        count = int(np.count_nonzero(self.precision > 1e-6)) or 1
        spread = np.sum(self.precision * self._deviation**2) / (1 + 3 * np.sqrt(2 / count))
        ratio = self.precision * max(spread - count, 0) / (self.precision.sum() or 1.0)
        return ratio / (1 + ratio)

    @property
    def _deviation(self) -> NDArray:
        return self.estimate - np.average(self.estimate, axis=0, weights=self.precision + 1e-12)


def effect(name: str, sd: Array, rough: Rough, seen_with: Array = 0.0, dims: Any = "person") -> Array:
    """Declare effects that are Normal(0, sd^2).

    `seen_with` is the term that the likelihood adds to them, less a constant that brings it near 0. Where
    the data fix the sum, the sampler moves in the sum.
    """
    import pymc as pm

    weight = pm.Data(f"{name}_centring", rough.centring, dims=dims)
    factor = pm.math.exp((1 - weight) * pm.math.log(sd))
    raw = pm.Normal(name + RAW, weight * seen_with / factor, sd / factor, dims=dims)
    return factor * raw - weight * seen_with


def correlated_effects(
    names: tuple[str, str],
    sds: tuple[Array, Array],
    correlation: Array,
    rough: tuple[Rough, Rough],
    seen_with: tuple[Array, Array],
    dims: Any = "person",
) -> tuple[Array, Array]:
    """Declare bivariate normal effects with mean 0: ability and speed, in that order in every pair."""
    speed = effect(names[1], sds[1], rough[1], seen_with[1], dims)
    expected = correlation * sds[0] / sds[1] * speed
    rest = sds[0] * (1 - correlation**2) ** 0.5
    return expected + effect(names[0], rest, rough[0].beyond(rough[1]), seen_with[0] + expected, dims), speed


def item_effects(name: str, sd: float) -> tuple[Array, Array]:
    """Declare a value for each item, and their mean: see `item_prior`."""
    import pymc as pm

    mean = pm.Normal(f"{name}_mean{RAW}", 0, 2)
    return mean + pm.ZeroSumNormal(name + RAW, sd, dims="item"), mean


def item_prior(name: str, centre: str, sd: float) -> str:
    """The prior of `item_effects`, in words."""
    return f"{name}: mean ~ Normal({centre}, 2^2), deviations ~ Normal(0, {sd:g}^2) and summing to 0"

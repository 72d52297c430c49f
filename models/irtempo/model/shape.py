"""Ability that is not normal: an increasing function of a normal score.

The score stays jointly normal with speed, so every closed form holds for it, and only the item curves see
the function. A grid that is even in the score also follows a long tail or a sharp edge by itself.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from irtempo.model.arrays import NUMPY, Array, Namespace

SHAPE = "ability_shape"
FEATURES = {"skew": 0.7, "tails": 0.25, "low_gap": 0.4, "middle_gap": 0.4, "high_gap": 0.4}
"""The entries of `ability_shape`, and the SDs of their normal priors around 0."""

_GAPS, _GAP_WIDTH = (-1.0, 0.0, 1.0), 0.5
_SCORES = np.linspace(-8, 8, 65)
_MASSES = np.exp(-(_SCORES**2) / 2) / np.exp(-(_SCORES**2) / 2).sum()


@dataclass(frozen=True)
class Shape:
    """The function that turns a Normal(`mean`, `sd`^2) score into an ability with the same mean and SD.

    With all `features` at 0 it changes nothing. The skew alone gives a lognormal distribution, whose log has
    that SD, mirrored if it is negative. Positive tails are heavier. A positive gap thins the distribution
    out near its 16th, 50th or 84th percentile, which can give it two modes, and a negative one heaps it up.

    Examples
    --------
    >>> Shape((1.0, 0, 0, 0, 0)).ability(np.array([-2.0, 0.0, 2.0])).round(2)
    array([-0.7 , -0.3 ,  2.66])
    """

    features: Array
    mean: Array = 0.0
    sd: Array = 1.0

    def ability(self, score: Array, xp: Namespace = NUMPY) -> Array:
        """The abilities at these normal scores."""
        centre, spread = self._moments if xp is NUMPY else self._standard(xp)
        return self.mean + self.sd / spread * (self._bent((score - self.mean) / self.sd, xp) - centre)

    def score(self, ability: NDArray) -> NDArray:
        """The inverse of `ability`, within 8 SDs."""
        scores = self.mean + self.sd * np.linspace(-8, 8, 4001)
        return np.interp(ability, self.ability(scores), scores)

    def slope(self, score: NDArray) -> NDArray:
        """The derivative of `ability`."""
        step = 1e-4 * self.sd
        return (self.ability(score + step) - self.ability(score - step)) / (2 * step)

    def moments(self, mean: Array, sd: Array) -> tuple[Array, Array]:
        """The mean and SD of ability among persons whose normal score has these."""
        values = self.ability(np.asarray(mean)[..., None] + np.multiply.outer(sd, _SCORES))
        first = values @ _MASSES
        return first, np.sqrt(values**2 @ _MASSES - first**2)

    def plain(self) -> "Shape":
        """The same in built-in numbers, as a bank holds it."""
        *features, mean, sd = values = [*map(float, self.features), float(self.mean), float(self.sd)]
        if len(features) != len(FEATURES) or not (np.isfinite(values).all() and sd > 0):
            raise ValueError(f"{SHAPE} needs {len(FEATURES)} finite numbers and a positive SD, got {self}.")
        return Shape(tuple(features), mean, sd)

    @cached_property
    def _moments(self) -> tuple[Array, Array]:
        return self._standard(NUMPY)

    def _standard(self, xp: Namespace) -> tuple[Array, Array]:
        values = self._bent(_SCORES, xp)
        mean = (values * _MASSES).sum()
        return mean, xp.sqrt(((values - mean) ** 2 * _MASSES).sum())

    def _bent(self, z: Array, xp: Namespace) -> Array:
        """Each step is increasing whatever its feature, and leaves all moments finite."""
        skew, tails, *gaps = (self.features[k] for k in range(len(FEATURES)))
        for place, gap in sorted(zip(_GAPS, gaps, strict=True), key=lambda pair: pair[0] == 0):
            step = xp.tanh((z - place) / _GAP_WIDTH) + np.tanh(place / _GAP_WIDTH)
            z = z + xp.expm1(gap) * _GAP_WIDTH * step
        slight, x = xp.abs(skew) < 1e-4, xp.clip(skew * z, -40.0, 40.0)
        z = xp.where(slight, z * (1 + x / 2 + x**2 / 6), xp.expm1(x) / xp.where(slight, 1.0, skew))
        return z * xp.exp(xp.tanh(tails) / 2 * xp.log1p(z**2))

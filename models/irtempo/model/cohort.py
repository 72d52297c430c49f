"""The normal distribution of abilities and speed, and what times say about them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from irtempo.model.arrays import NUMPY, Array, Items, Namespace
from irtempo.model.shape import SHAPE, Shape

POSTERIOR_NAMES = {
    "ability_mean": "population_ability_mean",
    "ability_sd": "population_ability_sd",
    "speed_mean": "population_speed_mean",
    "speed_sd": "population_speed_sd",
    "correlation": "ability_speed_correlation",
}
SPREADS = {
    "ability_sd": "log_ability_sd_coefficient",
    "speed_sd": "log_speed_sd_coefficient",
    "correlation": "atanh_correlation_coefficient",
}
"""For each field, the variable that holds how groups differ in it."""


@dataclass(frozen=True, kw_only=True)
class Cohort:
    """The population's parameters: numbers, or PyMC variables. Each may differ by person.

    With a `shape`, all that is said of ability here holds for its normal score, which `ability_at` converts.

    Under lognormal times, a person's times weigh on speed through two sums over the items timed:
    `precision` = sum alpha^2 l^2 and `evidence` = sum alpha^2 l (beta - ln t), with loadings l. Their ratio
    is the maximum-likelihood speed. Both are 0 for a person without times.
    """

    ability_mean: Array = 0.0
    ability_sd: Array = 1.0
    speed_mean: Array = 0.0
    speed_sd: Array = 1.0
    correlation: Array = 0.0
    shape: Shape | None = None

    @classmethod
    def from_values(cls, values: Items, covariates: Array | None = None, xp: Namespace = NUMPY) -> Self:
        """Pick the population's parameters from a draw. Those that are absent were fixed for identification.

        With a persons x covariates matrix, in which the groups come last, they are each person's own.
        """
        fields = {field: values[name] for field, name in POSTERIOR_NAMES.items() if name in values}
        if SHAPE in values:
            fields["shape"] = Shape(
                values[SHAPE], fields.get("ability_mean", 0.0), fields.get("ability_sd", 1.0)
            )
        for field, name in SPREADS.items():
            if covariates is not None and name in values:
                effect = covariates[:, -values[name].shape[0] :] @ values[name]
                if field == "correlation":
                    step = xp.tanh(effect)
                    fields[field] = (fields[field] + step) / (1 + fields[field] * step)
                else:
                    fields[field] = fields.get(field, 1.0) * xp.exp(effect)
        for trait in ("ability", "speed"):
            if covariates is not None and f"{trait}_coefficient" in values:
                effect = covariates @ values[f"{trait}_coefficient"]
                fields[f"{trait}_mean"] = fields.get(f"{trait}_mean", 0.0) + effect
        return cls(**fields)

    def of(self, persons: slice | NDArray) -> Self:
        """The population of some persons, whose parameters may be their own."""
        own = {name: getattr(self, name)[persons] for name in self._by_person}
        return replace(self, **own) if own else self

    @property
    def _by_person(self) -> list[str]:
        return [name for name in POSTERIOR_NAMES if getattr(getattr(self, name), "ndim", 0)]

    def pooled(self, weights: Array | None = None) -> Self:
        """One distribution with the moments of these persons together, or one for each row of `weights`."""
        if not self._by_person:
            return self
        x, x_sd, y, y_sd, correlation = np.broadcast_arrays(
            *(getattr(self, name) for name in POSTERIOR_NAMES)
        )
        products = x_sd**2 + x**2, y_sd**2 + y**2, correlation * x_sd * y_sd + x * y
        terms = np.column_stack([np.ones(len(x)), x, y, *products])
        sums = (terms.sum(axis=0) if weights is None else weights @ terms).T
        x, y, xx, yy, xy = sums[1:] / sums[0]
        x_sd, y_sd = np.sqrt(xx - x**2), np.sqrt(yy - y**2)
        values = x, x_sd, y, y_sd, (xy - x * y) / (x_sd * y_sd)
        return replace(self, **dict(zip(POSTERIOR_NAMES, values, strict=True)))

    def as_normal(self) -> Self:
        """Without a `shape`, but with the mean and SD that it gives to ability."""
        if self.shape is None:
            return self
        mean, sd = self.shape.moments(self.ability_mean, self.ability_sd)
        return replace(self, ability_mean=mean, ability_sd=sd, shape=None)

    @property
    def grid_scale(self) -> tuple[Array, Array]:
        """The centre and the unit of a grid of abilities that serves everybody."""
        centre, unit = (
            x.mean() if getattr(x, "ndim", 0) else x for x in (self.ability_mean, self.ability_sd)
        )
        return centre, unit

    def ability_at(self, score: Array, xp: Namespace = NUMPY) -> Array:
        """The abilities at these normal scores: the same, unless there is a `shape`."""
        return score if self.shape is None else self.shape.ability(score, xp)

    def draw(self, rng: np.random.Generator, size: int) -> tuple[NDArray, NDArray]:
        """Abilities and speeds of new persons."""
        ability = self.ability_mean + self.ability_sd * rng.standard_normal(size)
        mean, variance = self.speed_given_ability(ability)
        return self.ability_at(ability), mean + np.sqrt(variance) * rng.standard_normal(size)

    def ability_given_speed(self, speed: Array) -> tuple[Array, Array]:
        """The mean and variance of ability at a known speed."""
        slope = self.correlation * self.ability_sd / self.speed_sd
        return self.ability_mean + slope * (speed - self.speed_mean), self.ability_sd**2 * self._unexplained

    def ability_given_times(self, precision: Array, evidence: Array) -> tuple[Array, Array]:
        """The mean and variance of ability given lognormal times: the time-updated prior."""
        covariance = self.correlation * self.ability_sd * self.speed_sd
        gain = covariance / (1 + precision * self.speed_sd**2)
        mean = self.ability_mean + gain * (evidence - precision * self.speed_mean)
        return mean, self.ability_sd**2 - gain * covariance * precision

    def speed_given_times(self, precision: Array, evidence: Array) -> tuple[Array, Array]:
        """The mean and variance of speed given lognormal times."""
        variance = self.speed_sd**2
        shrinkage = 1 + precision * variance
        return (self.speed_mean + variance * evidence) / shrinkage, variance / shrinkage

    def with_prior_of_speed(self, precision: Array, evidence: Array) -> tuple[Array, Array]:
        """The same sums, as if the population's distribution of speed were one more time."""
        return precision + self.speed_sd**-2, evidence + self.speed_mean / self.speed_sd**2

    def speed_given_ability(
        self, ability: Array, precision: Array = 0.0, evidence: Array = 0.0
    ) -> tuple[Array, Array]:
        """The mean and variance of speed at a known ability, and given lognormal times if there are any."""
        slope = self.correlation * self.speed_sd / self.ability_sd
        mean = self.speed_mean + slope * (ability - self.ability_mean)
        variance = self.speed_sd**2 * self._unexplained
        shrinkage = 1 + precision * variance
        return (mean + variance * evidence) / shrinkage, variance / shrinkage

    def log_speed_integral(self, precision: Array, evidence: Array, xp: Namespace = NUMPY) -> Array:
        """ln E[f(times | speed) / f(times | speed = 0)] over the population, for lognormal times."""
        mean, variance = self.speed_mean, self.speed_sd**2
        spread = 1 + precision * variance
        surprise = variance * (evidence - precision * mean) ** 2 / spread
        return mean * (evidence - precision * mean / 2) + (surprise - xp.log(spread)) / 2

    @property
    def _unexplained(self) -> Array:
        return 1 - self.correlation**2


@dataclass(frozen=True, kw_only=True)
class MultiCohort(Cohort):
    """A population with several abilities, each of mean 0 and SD 1.

    `correlation` holds that of each ability with speed, and `ability_correlation` those among the abilities.
    """

    ability_correlation: Array

    @property
    def _by_person(self) -> list[str]:
        return [name for name in super()._by_person if name != "correlation"]

    @classmethod
    def extending(cls, cohort: Cohort, matrix: Array, dimensions: int) -> Self:
        """With the speed of `cohort`, and the correlations of the abilities and then, if at all, of speed."""
        return cls(
            speed_mean=cohort.speed_mean,
            speed_sd=cohort.speed_sd,
            correlation=matrix[:dimensions, dimensions:].sum(axis=1),
            ability_correlation=matrix[:dimensions, :dimensions],
        )

    def draw(self, rng: np.random.Generator, size: int) -> tuple[NDArray, NDArray]:
        speed = self.speed_mean + self.speed_sd * rng.standard_normal(size)
        mean, covariance = self.ability_given_speed(speed)
        return mean + rng.standard_normal(mean.shape) @ np.linalg.cholesky(covariance).T, speed

    def ability_given_speed(self, speed: Array) -> tuple[Array, Array]:
        """The persons x dimensions means, and the covariance matrix, at known speeds."""
        mean = ((speed - self.speed_mean) / self.speed_sd)[:, None] * self.correlation
        return mean, self.ability_correlation - self.correlation[:, None] * self.correlation

"""Several abilities: their population, and what a person's responses say about them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import special

from irtempo.data import Answers
from irtempo.model.arrays import Array, Items, take
from irtempo.model.cohort import Cohort
from irtempo.model.responses.base import TINY, ResponseModel

POINTS = 1024

SPREAD = 1.25
"""How much wider than the normal approximation the points of `AbilityPeaks.sample` lie."""


@dataclass(frozen=True, kw_only=True)
class MultiCohort(Cohort):
    """A population with several abilities, each of mean 0 and SD 1.

    `correlation` holds that of each ability with speed, and `ability_correlation` those among the abilities.
    """

    ability_correlation: Array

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


class AbilityPeaks(NamedTuple):
    """Each person's posterior mode under a common normal prior of mean 0, and their information there."""

    response: ResponseModel
    answers: Answers
    prior_precision: NDArray
    mode: NDArray
    information: NDArray

    @classmethod
    def of(
        cls, response: ResponseModel, items: Items, answers: Answers, persons: int, covariance: NDArray
    ) -> Self:
        """Climb by Fisher scoring, in steps that shrink so that guessing cannot make it cycle."""
        precision, mode = np.linalg.inv(covariance), np.zeros((persons, len(covariance)))
        own, chosen = _cells(response, items, answers), (answers.category, np.arange(len(answers.item)))
        for longest in 0.75 ** np.arange(12):
            ability = mode[answers.person]
            likelihood = response.probabilities(own, ability)[chosen] + TINY
            gradient = _by_person(
                response.slopes(own, ability)[chosen] / likelihood[:, None], answers, persons
            )
            information = _by_person(response.information(own, ability), answers, persons)
            step = np.linalg.solve(information + precision, (gradient - mode @ precision)[..., None])[..., 0]
            mode = mode + np.clip(step, -longest, longest)
        return cls(response, answers, precision, mode, information)

    def sample(self, items: Items, covariance: NDArray, points: NDArray) -> tuple[NDArray, NDArray]:
        """An importance sample of the posterior under these items and prior, from standard normal points.

        Returns the abilities, points x persons x dimensions, and weights that sum to 1 for each person.
        """
        roots = SPREAD * np.linalg.cholesky(np.linalg.inv(self.information + self.prior_precision))
        abilities = self.mode + np.einsum("jab,sb->sja", roots, points)
        squares = np.einsum("sja,sja->sj", abilities @ np.linalg.inv(covariance), abilities)
        log_weights = ((points**2).sum(axis=1)[:, None] - squares) / 2
        (person, _, category), own = self.answers, _cells(self.response, items, self.answers)
        for row, ability in zip(log_weights, abilities, strict=True):
            likelihood = self.response.probabilities(own, ability[person])[category, np.arange(len(person))]
            row += np.bincount(person, np.log(likelihood + TINY), len(row))
        return abilities, special.softmax(log_weights, axis=0)


def ability_sample(
    response: ResponseModel, states: Sequence[tuple[Items, NDArray]], answers: Answers, persons: int
) -> tuple[NDArray, NDArray]:
    """`AbilityPeaks.sample`, pooled over equally likely pairs of items and prior covariance.

    The points are evenly spread and the same for everybody, so equal answers get equal results.
    """
    from scipy.stats import qmc

    items, covariance = states[0]
    peaks = AbilityPeaks.of(response, items, answers, persons, covariance)
    points = qmc.MultivariateNormalQMC(np.zeros(len(covariance)), rng=0).random(POINTS)
    shares = zip(states, np.array_split(points, len(states)), strict=True)
    abilities, weights = zip(*(peaks.sample(*state, share) for state, share in shares), strict=True)
    return np.concatenate(abilities), np.concatenate(weights) / len(states)


def _cells(response: ResponseModel, items: Items, answers: Answers) -> Items:
    return take({name: items[name] for name in response.names}, answers.item)


def _by_person(values: NDArray, answers: Answers, persons: int) -> NDArray:
    columns = values.reshape(len(values), int(np.prod(values.shape[1:]))).T
    sums = [np.bincount(answers.person, column, persons) for column in columns]
    return np.stack(sums, axis=-1).reshape(persons, *values.shape[1:])

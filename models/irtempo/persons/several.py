"""Several abilities: each person's own points, around their mode, take the place of the common grid."""

from collections.abc import Iterator
from functools import cache, reduce
from itertools import product
from typing import NamedTuple, Self

import numpy as np
import scipy  # its subpackages load on first use, and stats is slow to
from numpy.typing import NDArray

from irtempo.model import Items, ResponseModel, take
from irtempo.model.cells import Cells
from irtempo.model.cohort import MultiCohort
from irtempo.model.responses.base import TINY
from irtempo.persons.mixtures import Moments, components, normalised
from irtempo.persons.speed import SpeedPosterior

PERSONS_AT_ONCE = 256
"""For whom the finest points fit in memory."""

SPREAD = 1.25
"""How much wider than the normal approximation the points lie."""

_NODES = {2: 19, 3: 11}
_MOST_POINTS = 4096


class Points(NamedTuple):
    """Points x dimensions, and the log weights with which they stand for the standard normal distribution."""

    values: NDArray
    log_weights: NDArray

    @classmethod
    @cache
    def even(cls, dimensions: int, count: int) -> Self:
        """Quasi-random points. They are always the same, so that equal answers get equal results."""
        values = scipy.stats.qmc.MultivariateNormalQMC(np.zeros(dimensions), rng=0).random(count)
        return cls(values, np.full(count, -np.log(count)))

    @classmethod
    @cache
    def finest(cls, dimensions: int) -> Self:
        """A Gauss-Hermite product rule, or beyond three dimensions many quasi-random points."""
        if dimensions not in _NODES:
            return cls.even(dimensions, _MOST_POINTS)
        nodes, weights = scipy.special.roots_hermitenorm(_NODES[dimensions])
        log_weights = reduce(np.add.outer, [np.log(weights / weights.sum())] * dimensions).ravel()
        return cls(np.array(list(product(nodes, repeat=dimensions))), log_weights)

    def shares(self, count: int) -> list[Self]:
        """Quasi-random points dealt out, so that a mean over so many posteriors uses them all."""
        parts = np.array_split(self.values, count)
        return [type(self)(part, np.full(len(part), -np.log(len(part)))) for part in parts]


class Modes(NamedTuple):
    """Each person's posterior mode, and the precision matrix there."""

    abilities: NDArray
    precision: NDArray

    @classmethod
    def of(
        cls, response: ResponseModel, items: Items, cohort: MultiCohort, cells: Cells, speed: SpeedPosterior
    ) -> Self:
        """Climb by Fisher scoring, in steps that shrink so that guessing cannot make it cycle."""
        speed = speed.as_normal()
        centre, prior_precision = _prior(cohort, speed.nodes[:, 0], speed.variance[:, 0])
        (person, item, category), mode = cells.answers, centre
        own, chosen = of_answers(response, items, cells), (category, np.arange(len(item)))
        for longest in 0.75 ** np.arange(12):
            likelihood = response.probabilities(own, mode[person])[chosen] + TINY
            gradient = _by_person(response.slopes(own, mode[person])[chosen] / likelihood[:, None], cells)
            precision = prior_precision + _by_person(response.information(own, mode[person]), cells)
            gradient = gradient - np.matvec(prior_precision, mode - centre)
            mode = mode + np.clip(np.linalg.solve(precision, gradient[..., None])[..., 0], -longest, longest)
        return cls(mode, precision)


class AbilitySample(NamedTuple):
    """A weighted sample from each person's posterior.

    Attributes
    ----------
    abilities : ndarray, shape (points, persons, dimensions)
    weights, speed_means, speed_variances : ndarray, shape (persons, points)
        The last two are of speed, given the times and the abilities at the point.
    log_evidence : ndarray, shape (persons,)
        The log probability of the responses, given the times.
    """

    abilities: NDArray
    weights: NDArray
    speed_means: NDArray
    speed_variances: NDArray
    log_evidence: NDArray

    @classmethod
    def of(
        cls,
        response: ResponseModel,
        items: Items,
        cohort: MultiCohort,
        cells: Cells,
        speed: SpeedPosterior,
        modes: Modes,
        points: Points,
    ) -> Self:
        """Lay the points around the modes, which need only be roughly right, and weigh them."""
        roots = SPREAD * np.linalg.cholesky(np.linalg.inv(modes.precision))
        abilities = modes.abilities + np.einsum("jab,sb->sja", roots, points.values)
        log_widths = points.log_weights + (points.values**2).sum(axis=1) / 2
        log_weights = log_widths[:, None] + np.linalg.slogdet(roots).logabsdet
        (person, item, category), own = cells.answers, of_answers(response, items, cells)
        for row, ability in zip(log_weights, abilities, strict=True):
            likelihood = response.probabilities(own, ability[person])[category, np.arange(len(item))]
            row += np.bincount(person, np.log(likelihood + TINY), len(row))

        log_prior, (means, variances) = np.full(log_weights.shape, -np.inf), np.zeros((2, *log_weights.shape))
        for rows, log_density, (mean, variance) in _prior_components(cohort, speed, abilities):
            if speed.nodes.shape[1] == 1:
                log_prior, means, variances = log_density, mean, variances + variance
                break
            log_prior[:, rows] = total = np.logaddexp(log_prior[:, rows], log_density)
            share, gap = np.exp(log_density - total), mean - means[:, rows]
            means[:, rows] += share * gap
            variances[:, rows] = (1 - share) * (variances[:, rows] + share * gap**2) + share * variance
        weights, log_evidence = normalised((log_weights + log_prior).T)
        return cls(abilities, weights, means.T, variances.T, log_evidence)


def of_answers(response: ResponseModel, items: Items, cells: Cells) -> Items:
    """The response parameters of each answer."""
    return take({name: items[name] for name in response.names}, cells.answers.item)


def _prior(cohort: MultiCohort, mean: NDArray, variance: NDArray) -> tuple[NDArray, NDArray]:
    """Each person's mean and precision matrix of the abilities, for a normal distribution of their speed."""
    centre, covariance = cohort.ability_given_speed(mean)
    slopes = cohort.correlation / cohort.speed_sd
    return centre, np.linalg.inv(covariance + np.multiply.outer(variance, np.outer(slopes, slopes)))


def _prior_components(
    cohort: MultiCohort, speed: SpeedPosterior, abilities: NDArray
) -> Iterator[tuple[NDArray | slice, NDArray, Moments]]:
    """For each component of speed: its persons, log of weight x density, and mean and variance of speed."""
    for k, rows in components(speed.weights):
        node, variance = speed.nodes[rows, k], speed.variance[rows, 0]
        centre, precision = _prior(cohort.of(rows), node, variance)
        away, covariance = (
            abilities[:, rows] - centre,
            np.outer(variance, cohort.correlation / cohort.speed_sd),
        )
        pull = np.einsum("jab,sjb->sja", precision, away, optimize=True)
        height = np.log(speed.weights[rows, k]) + np.linalg.slogdet(precision).logabsdet / 2
        left = variance - np.vecdot(np.matvec(precision, covariance), covariance)
        moved = np.einsum("sja,ja->sj", pull, covariance)
        yield rows, height - np.einsum("sja,sja->sj", pull, away) / 2, (node + moved, left)


def _by_person(values: NDArray, cells: Cells) -> NDArray:
    columns = values.reshape(len(values), int(np.prod(values.shape[1:]))).T
    sums = [np.bincount(cells.answers.person, column, cells.persons) for column in columns]
    return np.stack(sums, axis=-1).reshape(cells.persons, *values.shape[1:])

"""EAP estimates of several abilities, on a product grid that is centred and scaled for each person."""

from functools import cache, reduce
from itertools import product

import numpy as np
from numpy.typing import NDArray
from scipy import special

from irtempo.model import Items, ResponseModel
from irtempo.model.responses.base import TINY
from irtempo.persons.abilities import AbilityPeaks, MultiCohort
from irtempo.persons.cells import Cells
from irtempo.persons.speed import SpeedPosterior, mixture_moments

type Moments = tuple[NDArray, NDArray]

_NODES = {2: 19, 3: 11}
"""Gauss-Hermite nodes on each axis. More dimensions get quasi-random points."""

_POINTS = 4096
_PERSONS_AT_ONCE = 256


def several_abilities(
    response: ResponseModel, items: Items, cohort: MultiCohort, cells: Cells, speed: SpeedPosterior | None
) -> NDArray:
    """Posterior means and SDs, of shape (traits, 2, persons): the abilities, then speed if it is given."""
    parts = []
    for start in range(0, cells.persons, _PERSONS_AT_ONCE):
        rows = np.arange(start, min(start + _PERSONS_AT_ONCE, cells.persons))
        own = None if speed is None else SpeedPosterior._make(values[rows] for values in speed)
        parts.append(_moments(response, items, cohort, cells.take(rows), own))
    return np.concatenate(parts, axis=-1)


def _moments(
    response: ResponseModel, items: Items, cohort: MultiCohort, cells: Cells, speed: SpeedPosterior | None
) -> list[Moments]:
    covariance = cohort.ability_correlation
    peaks = AbilityPeaks.of(response, items, cells.answers, cells.persons, covariance)
    points, log_widths = _rule(len(covariance))
    abilities, weights = (peaks if speed is None else _moved(peaks, cohort, speed)).sample(
        items, covariance, points
    )
    log_weights, speeds = np.log(weights + TINY) + log_widths[:, None], []
    if speed is not None:
        log_weights, moments = _with_times(abilities, log_weights, cohort, speed)
        speeds.append(moments)
    weights = special.softmax(log_weights, axis=0).T
    return [mixture_moments(weights, values, np.zeros(1)) for values in abilities.T] + speeds


@cache
def _rule(dimensions: int) -> tuple[NDArray, NDArray]:
    """Points and log weights for the standard normal distribution."""
    if dimensions not in _NODES:
        from scipy.stats import qmc

        return qmc.MultivariateNormalQMC(np.zeros(dimensions), rng=0).random(_POINTS), np.zeros(_POINTS)
    nodes, weights = special.roots_hermitenorm(_NODES[dimensions])
    log_weights = reduce(np.add.outer, [np.log(weights)] * dimensions).ravel()
    return np.array(list(product(nodes, repeat=dimensions))), log_weights


def _given_speed(cohort: MultiCohort, mean: NDArray, variance: NDArray) -> tuple[NDArray, NDArray]:
    """Each person's mean and precision matrix of the abilities, for a normal distribution of their speed."""
    centre, covariance = cohort.ability_given_speed(mean)
    explained = np.multiply.outer(
        variance / cohort.speed_sd**2, np.outer(cohort.correlation, cohort.correlation)
    )
    return centre, np.linalg.inv(covariance + explained)


def _moved(peaks: AbilityPeaks, cohort: MultiCohort, speed: SpeedPosterior) -> AbilityPeaks:
    """Lay the grid where the time-updated prior will put the posterior."""
    mean, sd = speed.moments
    centre, precision = _given_speed(cohort, mean, sd**2)
    pull = np.matvec(peaks.information + peaks.prior_precision, peaks.mode) + np.matvec(precision, centre)
    mode = np.matvec(np.linalg.inv(peaks.information + precision), pull)
    return peaks._replace(mode=mode, prior_precision=precision)


def _with_times(
    abilities: NDArray, log_weights: NDArray, cohort: MultiCohort, speed: SpeedPosterior
) -> tuple[NDArray, Moments]:
    """Exchange the population's prior for the time-updated one; also give the moments of speed."""
    log_weights = (
        log_weights + np.vecdot(abilities @ np.linalg.inv(cohort.ability_correlation), abilities) / 2
    )
    covariance = speed.variance * cohort.correlation / cohort.speed_sd
    logs, means = [], []
    for node, weight in zip(speed.nodes.T, speed.weights.T, strict=True):
        centre, precision = _given_speed(cohort, node, speed.variance[:, 0])
        pull = np.matvec(precision, abilities - centre)
        logs.append(log_weights + np.log(weight + TINY) - np.vecdot(pull, abilities - centre) / 2)
        means.append(node + np.vecdot(pull, covariance))
    variance = speed.variance - np.vecdot(np.matvec(precision, covariance), covariance)[:, None]
    moments = mixture_moments(
        special.softmax(np.concatenate(logs), axis=0).T, np.concatenate(means).T, variance
    )
    return special.logsumexp(logs, axis=0), moments

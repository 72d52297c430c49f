"""Mixtures with a row for each person and a column for each component."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from irtempo.model.cells import where

type Moments = tuple[NDArray, NDArray]
"""A mean and an SD."""

LEAST_WEIGHT = 1e-20


def mixture_moments(weights: NDArray, means: NDArray, variances: NDArray) -> Moments:
    """The mean and SD of each mixture."""
    if means.shape[1] == 1:
        return means[:, 0], np.sqrt(variances[:, 0])
    mean = (weights * means).sum(axis=1)
    return mean, np.sqrt((weights * (variances + (means - mean[:, None]) ** 2)).sum(axis=1))


def person_means(values: NDArray, person: NDArray, persons: int) -> NDArray:
    """The mean of each person's values, or NaN if they have none."""
    counts = np.bincount(person, minlength=persons)
    return np.bincount(person, values, persons) / np.where(counts > 0, counts, np.nan)


def components(weights: NDArray) -> Iterator[tuple[int, NDArray | slice]]:
    """Each component, with the persons for whom it counts. Somebody with a closed form has only the first."""
    for k, present in enumerate(weights.T > LEAST_WEIGHT):
        if present.any():
            yield k, where(present)


def normalised(log_weights: NDArray) -> tuple[NDArray, NDArray]:
    """Weights that sum to 1 in each row, and the log of the sum that they had."""
    if log_weights.shape[1] == 1:
        return np.ones_like(log_weights), log_weights[:, 0]
    highest = log_weights.max(axis=1, keepdims=True)
    weights = np.exp(log_weights - highest)
    total = weights.sum(axis=1, keepdims=True)
    return weights / total, (highest + np.log(total))[:, 0]


def drawn_components(weights: NDArray, rng: np.random.Generator) -> NDArray[np.intp]:
    """A random column of each row, in proportion to its weight."""
    sums = weights.cumsum(axis=1)
    return (sums < rng.random((len(sums), 1)) * sums[:, -1:]).sum(axis=1)

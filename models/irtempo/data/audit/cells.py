"""Arithmetic on cells that several checks share. All of it is linear in the number of cells."""

import numpy as np
from numpy.typing import NDArray

from irtempo.data.response_data import ResponseData

_ENOUGH_FOR_AN_ITEM = 100


def ratio(numerator: NDArray, denominator: NDArray) -> NDArray[np.float64]:
    """The quotient, NaN where the denominator is 0."""
    return np.divide(numerator, denominator, out=np.full(len(numerator), np.nan), where=denominator > 0)


def means(group: NDArray, values: NDArray, groups: int = 0) -> NDArray[np.float64]:
    """The mean of each group, NaN for an empty one."""
    return ratio(np.bincount(group, values, groups), np.bincount(group, minlength=groups))


def centred(group: NDArray, values: NDArray) -> NDArray[np.float64]:
    """Each value less the mean of its group."""
    return values - means(group, values)[group]


def correlations(group: NDArray, first: NDArray, second: NDArray, groups: int) -> NDArray[np.float64]:
    """The correlation within each group, NaN where either variable is constant."""
    first, second = centred(group, first), centred(group, second)
    spread = np.sqrt(means(group, first**2, groups) * means(group, second**2, groups))
    return ratio(means(group, first * second, groups), np.where(spread > 1e-9, spread, 0))


def mean_of_others(person: NDArray, values: NDArray) -> NDArray[np.float64]:
    """For each cell, the mean of the same person's other cells; 0 if there are none."""
    return (np.bincount(person, values)[person] - values) / np.maximum(np.bincount(person) - 1, 1)[person]


def person_variance(person: NDArray, values: NDArray) -> tuple[float, float]:
    """How many times more persons' means vary than chance makes them, and the relative error of that."""
    within, persons = centred(person, values), np.count_nonzero(np.bincount(person))
    if not 1 < persons < len(values) or not within.any():
        return np.nan, np.nan
    ratio = (values - within).var() / (persons - 1) / (within.var() / (len(values) - persons))
    return float(ratio), float(np.sqrt(2 / (persons - 1) + 2 / (len(values) - persons)))


def in_order(data: ResponseData, kept: NDArray[np.bool_]) -> NDArray[np.intp]:
    """Some cells, by person and then in the order in which the person met them."""
    cells, order = np.flatnonzero(kept), data.order
    return cells if order is data.item else cells[np.lexsort((order[cells], data.person[cells]))]


def some_persons(data: ResponseData, cells: int) -> ResponseData:
    """All the data or, of a great many persons, a fixed sample of about so many cells."""
    share = max(cells, _ENOUGH_FOR_AN_ITEM * len(data.items)) / max(len(data.item), 1)
    if share > 0.5 or share * len(data.persons) < _ENOUGH_FOR_AN_ITEM:
        return data
    return data.subset(persons=np.random.default_rng(0).random(len(data.persons)) < share)

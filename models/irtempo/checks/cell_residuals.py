"""Each answer and each time beside what the person's others predict.

Given the others, the difference has mean 0 and a known variance, however short the test. Residuals at an
estimate of ability or speed have neither.
"""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import special

from irtempo.checks.groups import Groups, ratio, where_known
from irtempo.model import Items, TimeModel
from irtempo.persons import Posterior

SCORES = np.linspace(-8, 8, 1601)
"""Normal scores, on which functions of a residual are integrated."""


class AnswerResiduals(NamedTuple):
    """For each answer, with ability distributed as the person's other answers leave it.

    Attributes
    ----------
    observed, expected, variance
        The category counted from 0, and its predictive mean and variance.
    slope
        How fast the expected category rises with ability.
    ability
        The posterior mean from the other answers.
    """

    observed: NDArray
    expected: NDArray
    variance: NDArray
    slope: NDArray
    ability: NDArray

    @classmethod
    def from_means(cls, observed: NDArray, means: NDArray) -> Self:
        """From the predictive means of the category, its square, the slope and ability."""
        expected, square, slope, ability = means
        return cls(observed, expected, np.maximum(square - expected**2, 1e-12), slope, ability)

    @property
    def difference(self) -> NDArray:
        """Observed less expected."""
        return self.observed - self.expected


class TimeResiduals(NamedTuple):
    """For each time. A person needs two times to have any residual.

    Attributes
    ----------
    residual
        The normal score of the time given the person's other times; negative is fast. Of a time that was cut
        off by a limit it is a lower bound.
    censored
        1 for such a time, else 0.
    median
        The predicted median, in seconds.
    speed, innovation
        The posterior mean from the other times, and the residual if the population is used as a prior too.
        The two are independent under the model.
    sensitivity
        By how many residual SDs a unit of speed moves the time.
    leverage
        The cell's share of what the person's times say about speed.
    within
        The residual at the speed that fits all the person's times best. Its variance is 1 - leverage.
    """

    residual: NDArray
    censored: NDArray
    median: NDArray
    speed: NDArray
    innovation: NDArray
    sensitivity: NDArray
    leverage: NDArray
    within: NDArray

    def expectation(self, function: Callable[[NDArray], NDArray] = np.positive) -> NDArray:
        """A function of each residual, averaged over all that a censored one could have been."""
        return completed(function, self.residual, self.censored == 1)


def completed(function: Callable[[NDArray], NDArray], score: NDArray, censored: NDArray) -> NDArray:
    """function(score), or its mean over the normal tail above the score where that is censored."""
    values = function(score)
    if censored.any():
        density = np.exp(-(SCORES**2) / 2)
        terms = np.array([function(SCORES) * density, density])
        total, mass = np.cumsum(terms[:, ::-1], axis=1)[:, ::-1] - terms / 2
        in_tail = np.interp(score, SCORES, total / mass)
        values = np.where(censored & (score < SCORES[-1]), in_tail, values)
    return values


def time_residuals(posterior: Posterior) -> TimeResiduals:
    """Leave each time out in turn."""
    time, items, cohort, cells = posterior.time, posterior.items, posterior.cohort, posterior.cells
    assert time is not None
    person, item, _, censored = cells.times
    residual, median, speed, innovation = posterior.times_left_out()
    persons = Groups(person, cells.persons)
    sensitivity = where_known(residual, _sensitivity(time, items, float(np.mean(cohort.speed_mean)))[item])
    information = persons.sum(sensitivity**2)[person]
    leverage = ratio(sensitivity**2, information)
    within = completed(np.positive, residual, censored) * np.sqrt(1 - leverage)
    within -= sensitivity * ratio(persons.sum(sensitivity * within)[person], information)
    return TimeResiduals(residual, censored, median, speed, innovation, sensitivity, leverage, within)


def _sensitivity(time: TimeModel, items: Items, speed: float) -> NDArray:
    """For each item, the slope in speed of the normal score of its median time."""
    step, median = 1e-4, time.quantile(items, speed, 0.5)
    below, above = (special.ndtri(time.cdf(items, speed + shift, median)) for shift in (-step, step))
    return (above - below) / (2 * step)

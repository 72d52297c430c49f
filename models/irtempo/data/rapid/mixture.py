"""Is there a distinct group of very fast times? A mixture after Wang and Xu (2015), fitted by EM.

An engaged log time is its item's intensity less its person's speed, plus a residual of flexible shape. A
rapid one follows its person's pace of clicking, and hardly the item. Most persons give none, and each of the
others gives them at one of a few rates. Answers play no part, so that leaving out a cell for being rapid does
not favour right answers or wrong ones.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

RATES = np.array([0.03, 0.1, 0.25, 0.5, 0.75, 0.95, 0.999])
"""The shares of their answers that persons who give rapid ones may give."""

SLOWEST = 1 / 3
"""A typical rapid answer takes at most this share of the engaged time."""

SPREADS = 0.2, 0.9
"""The least and greatest SD of rapid log times."""

_PRIOR_TIMES = 8
"""An item's residual variance is shrunk towards that of all items, as if by so many further times."""

_RAPID_SHAPE = np.array([0.8, 0.2, 0.0])
_ROUNDS, _RUN_ROUNDS = 30, 4
_STICKINESS = np.array([0.0, 0.4, 0.7, 0.9, 0.97])
"""The weight that a time's neighbours may have against its person's rate."""

_GUMBEL_SD = np.pi / np.sqrt(6)


@dataclass(frozen=True, eq=False)
class LogTimes:
    """Log seconds by person and in the order given, with persons and items numbered from 0 without gaps."""

    person: NDArray[np.intp]
    item: NDArray[np.intp]
    value: NDArray

    @classmethod
    def of(cls, person: NDArray, item: NDArray, value: NDArray) -> Self:
        """Number the persons and items that occur."""
        person, item = ((np.cumsum(np.bincount(index) > 0) - 1)[index] for index in (person, item))
        return cls(person, item, value)

    @cached_property
    def below_median(self) -> NDArray:
        """By how much each log time falls short of its item's median."""
        return pd.Series(self.value).groupby(self.item).median().to_numpy()[self.item] - self.value

    @cached_property
    def resolution(self) -> float:
        """The seconds to which times were rounded."""
        steps = np.diff(np.unique(np.exp(self.value[:10_000]).round(6)))
        return float(np.median(steps[:10])) if steps.size else 0.0


class FastGroup(NamedTuple):
    """A fitted mixture.

    Attributes
    ----------
    cells, persons
        The probability that each time is rapid, and that each person gave any such time.
    log_likelihood
        Of all times.
    rate
        By cell, the share of rapid times that its person gave, if any.
    """

    cells: NDArray
    persons: NDArray
    log_likelihood: float
    rate: NDArray


class _Engaged(NamedTuple):
    """Each item's mean and SD of log time, the variance of speed, and the weights of `_shapes`."""

    intensity: NDArray
    sd: NDArray
    speed_variance: float
    shape: NDArray


class _Pace(NamedTuple):
    """Persons at the speeds that some of their times suggest.

    Attributes
    ----------
    speed, variance, cost
        By person: the posterior's mean and variance, and the log likelihood that is paid for that freedom.
    residual, density
        By cell: the standardised residual, and the density of the log time.
    """

    speed: NDArray
    variance: NDArray
    cost: NDArray
    residual: NDArray
    density: NDArray


def fast_group(times: LogTimes, start: NDArray[np.bool_]) -> FastGroup | None:
    """Fit the mixture from a first guess at the rapid cells; None if the group dwindles to nothing."""
    rapid = if_rushing = start.astype(float)
    engaged, shares = _first(times, 1 - rapid), np.r_[0.7, np.full(len(RATES), 0.3 / len(RATES))]
    history: list[float] = []
    while not _settled(history, times):
        if rapid.sum() < 1:
            return None
        # A person who is fast throughout is explained twice: by a high speed, and by rapid answers.
        steady, rushing = _pace(times, engaged, 1.0), _pace(times, engaged, 1 - if_rushing)
        odds = _rapid_density(times, engaged, rapid, 0.5) / rushing.density
        by_rate = _rate_likelihoods(times, odds) + _log_likelihood(times, rushing)
        joint = np.vstack([_log_likelihood(times, steady), by_rate]) + np.log(shares)[:, None]
        history.append(float(special.logsumexp(joint, axis=0).sum()))
        classes = special.softmax(joint, axis=0)
        shares = (classes.sum(axis=1) + 0.01) / (classes.sum() + 0.01 * len(shares))
        rate = (RATES @ special.softmax(joint[1:], axis=0))[times.person]
        if_rushing, rushes = rate * odds / (rate * odds + 1 - rate), 1 - classes[0]
        rapid = if_rushing * rushes[times.person]
        engaged = _updated(times, _pace(times, engaged, 1 - rapid), 1 - rapid)
    return FastGroup(rapid, rushes, history[-1], rate)


def with_runs(times: LogTimes, group: FastGroup) -> NDArray:
    """The probability that each time is rapid, given the times before and after it too.

    Most people guess in runs, such as on the last items. A slowish time within a run is then a guess, and
    a quick one outside it is not. How much neighbours matter is estimated, and is nothing without runs.
    """
    rapid, rushes = group.cells, group.persons[times.person]
    place = np.flatnonzero(rushes > 0.5)
    person, rate, last = times.person[place], group.rate[place], len(times.value) - 1
    sides = [np.clip(place + step, 0, last) for step in (-1, 1)]
    before, after = (np.where((times.person[s] == person) & (s != place), s, -1) for s in sides)
    for _ in range(_RUN_ROUNDS):
        engaged = _first(times, 1 - rapid)
        odds = _rapid_density(times, engaged, rapid, 1.0) / _pace(times, engaged, 1 - rapid).density
        near = sum(np.where(side >= 0, rapid[side], rate) for side in (before, after)) / 2
        priors = rate + _STICKINESS[:, None] * (near - rate)
        prior = priors[np.log1p(priors * (odds[place] - 1)).sum(axis=1).argmax()]
        rapid = rapid.copy()
        rapid[place] = rushes[place] * prior * odds[place] / (prior * odds[place] + 1 - prior)
    return rapid


def log_likelihood_without(times: LogTimes) -> float:
    """The log likelihood of the times if all are engaged."""
    weight = np.ones(len(times.value))
    engaged = _first(times, weight)
    history: list[float] = []
    while not _settled(history, times):
        pace = _pace(times, engaged, weight)
        history.append(float(_log_likelihood(times, pace).sum()))
        engaged = _updated(times, pace, weight)
    return max(history)


def _settled(history: list[float], times: LogTimes) -> bool:
    small = max(0.05, 2e-5 * len(times.value))
    return len(history) == _ROUNDS or (len(history) > 2 and abs(history[-1] - history[-2]) < small)


def _first(times: LogTimes, weight: NDArray) -> _Engaged:
    """The engaged times, starting from persons who all have one speed."""
    nobody = np.zeros(times.person.max() + 1)
    rough = _updated(times, _Pace(nobody, nobody + 0.25, nobody, 0 * weight, weight), weight)
    return _updated(times, _pace(times, rough, weight), weight)


def _pace(times: LogTimes, engaged: _Engaged, weight: NDArray | float) -> _Pace:
    sd, quicker = engaged.sd[times.item], engaged.intensity[times.item] - times.value
    precision = weight / sd**2
    variance = 1 / (np.bincount(times.person, precision) + 1 / engaged.speed_variance)
    speed = variance * np.bincount(times.person, precision * quicker)
    residual = (speed[times.person] - quicker) / sd
    # One wild time must not move a speed far, or calling that time rapid would gain too much.
    speed += variance * np.bincount(times.person, weight / sd * (residual - np.clip(residual, -2, 2)))
    cost = (speed**2 / engaged.speed_variance + np.log(engaged.speed_variance / variance)) / 2
    residual = (speed[times.person] - quicker) / sd
    return _Pace(speed, variance, cost, residual, engaged.shape @ _shapes(residual) / sd)


def _updated(times: LogTimes, pace: _Pace, weight: NDArray) -> _Engaged:
    """The M step for the engaged times."""
    known = np.minimum(np.bincount(times.person, weight), 1) + 1e-9
    speed = pace.speed - np.average(pace.speed, weights=known)
    work, counts = times.value + speed[times.person], np.bincount(times.item, weight)
    sums = np.bincount(times.item, weight * work)
    intensity = (sums + 0.1 * sums.sum() / counts.sum()) / (counts + 0.1)
    # An interruption of an hour says nothing of how quick an engaged answer can be.
    squares = np.minimum(work - intensity[times.item], 3) ** 2 + pace.variance[times.person]
    squares = np.bincount(times.item, weight * squares)
    variance = (squares + _PRIOR_TIMES * squares.sum() / counts.sum()) / (counts + _PRIOR_TIMES)
    return _Engaged(
        intensity,
        np.sqrt(np.maximum(variance, 0.01)),
        max(float(np.average(speed**2 + pace.variance, weights=known)), 0.01),
        _shape(pace.residual, weight),
    )


def _shape(residual: NDArray, weight: NDArray) -> NDArray:
    """The weights of the shapes that fit these residuals, of which some thousands are enough."""
    some = np.arange(min(len(weight), 10_000)) * 1_000_003 % len(weight)
    densities, weight, shape = _shapes(residual[some]), weight[some], np.full(3, 1 / 3)
    for _ in range(40):
        shape *= densities @ (weight / (shape @ densities)) / weight.sum()
    return shape


def _shapes(z: NDArray) -> NDArray:
    """Three densities with mean 0 and SD 1: the normal, that of a log Weibull time, and Student's t on 3 df.

    Without the last two, the long left tail of engaged times would pass for a group of its own.
    """
    x, square = np.clip(_GUMBEL_SD * z - np.euler_gamma, -200, 5), z**2
    normal = np.exp(-np.minimum(square, 400) / 2) / np.sqrt(2 * np.pi)
    return np.array([normal, _GUMBEL_SD * np.exp(x - np.exp(x)), 2 / np.pi / (1 + square) ** 2])


def _rapid_density(times: LogTimes, engaged: _Engaged, rapid: NDArray, longest: float) -> NDArray:
    """Fit the rapid times, which may grow with their items' engaged times, and give every time's density.

    A time can be rapid if it is under the share `longest` of its item's, or about as short as the others.
    """
    usual, total = engaged.intensity[times.item], rapid.sum()
    typical, mean = rapid @ usual / total, rapid @ times.value / total
    longer = usual - typical
    slope = np.clip((rapid * longer) @ times.value / (rapid @ longer**2 + 1), 0, 1)
    mean = min(mean, typical + np.log(SLOWEST))
    residual = times.value - mean - slope * longer
    own = np.minimum(_own_pace(times.person, residual, rapid), typical + np.log(SLOWEST) - mean)
    residual -= own
    # Rounding piles times on a few values, which must not pass for a group.
    least = max(SPREADS[0], 0.45 * times.resolution / np.exp(mean))
    sd = min(max(np.sqrt((rapid @ residual**2 + 0.5) / (total + 2)), least), SPREADS[1])
    possible = times.value < np.maximum(usual + np.log(longest), mean + np.log(2))
    density = np.zeros(len(residual))
    density[possible] = _RAPID_SHAPE @ _shapes(residual[possible] / sd) / sd
    return density


def _own_pace(person: NDArray, residual: NDArray, rapid: NDArray) -> NDArray:
    """For each time, the residual that its person's other rapid times predict.

    Without it, guessers who differ in pace would pass for engaged persons of very different speeds.
    """
    count, total, squares = (np.bincount(person, rapid * residual**power) for power in range(3))
    pairs = np.sum(count**2) - rapid @ rapid
    between = (np.sum(total**2) - np.sum((rapid * residual) ** 2)) / (
        pairs + 1
    )  # the covariance of two times
    if between <= 0:
        return np.zeros(len(residual))
    within = max(squares.sum() / count.sum() - between, SPREADS[0] ** 2)
    return (total[person] - rapid * residual) / (count[person] - rapid + within / between)


def _log_likelihood(times: LogTimes, pace: _Pace) -> NDArray:
    return np.bincount(times.person, np.log(pace.density)) - pace.cost


def _rate_likelihoods(times: LogTimes, odds: NDArray) -> NDArray:
    """Rates x persons: the log likelihood over that of engaged times. Most cells are plainly not rapid."""
    doubtful = odds > 1e-5
    person, odds, plain = times.person[doubtful], odds[doubtful], np.bincount(times.person, ~doubtful)
    return np.array(
        [np.bincount(person, np.log1p(r * (odds - 1)), len(plain)) + plain * np.log1p(-r) for r in RATES]
    )

"""Each time beside what the person's other times predict, as a normal score under any time model."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from irtempo.bank import Cells, cell_log_likelihood, speed_posterior, time_sums
from irtempo.checks.groups import Groups, ratio, where_known
from irtempo.data import Times
from irtempo.model import Cohort, Items, TimeModel, take
from irtempo.model.responses.base import TINY
from irtempo.model.times.base import NormalForm

SCORES = np.linspace(-8, 8, 1601)
"""Normal scores, on which functions of a residual are integrated."""

_STEPS = np.linspace(-3, 3, 31)
_OFFSETS, _LOG_WIDTHS = 2 * np.sinh(_STEPS), np.log(np.cosh(_STEPS))
_MOST_CELLS = 2**13
_HOPELESS = -1e6
"""A floor for log likelihoods, high enough that one can be subtracted again from their sum."""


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


def time_residuals(time: TimeModel, items: Items, cohort: Cohort, cells: Cells) -> TimeResiduals:
    """Leave each time out in turn: in closed form where there is one, else by quadrature over speed."""
    person, item, _, censored = cells.times
    columns, rows = np.empty((4, len(item))), np.flatnonzero(cells.time_counts)
    if (form := time.normal_form(items)) is not None:
        columns, rows = _closed_form(form, cohort, cells), np.unique(person[censored])
    if rows.size:
        columns[:, np.isin(person, rows)] = _quadrature(time, items, cohort.of(rows), cells.take(rows))
    columns[:, cells.time_counts[person] < 2] = np.nan
    residual, median, speed, innovation = columns

    persons = Groups(person, cells.persons)
    sensitivity = where_known(residual, _sensitivity(time, items, float(np.mean(cohort.speed_mean)))[item])
    information = persons.sum(sensitivity**2)[person]
    leverage = ratio(sensitivity**2, information)
    within = completed(np.positive, residual, censored) * np.sqrt(1 - leverage)
    within -= sensitivity * ratio(persons.sum(sensitivity * within)[person], information)
    return TimeResiduals(residual, censored, median, speed, innovation, sensitivity, leverage, within)


def _closed_form(form: NormalForm, cohort: Cohort, cells: Cells) -> NDArray:
    """The residual uses no prior, so it is exact at any speed and does not mark a person for being fast."""
    person, item, seconds, _ = cells.times
    intensity, loading, precision = (values[item] for values in form)
    sums, excess = time_sums(form, cells), np.log(seconds) - intensity
    other_precision = sums.precision[person] - precision * loading**2
    other_evidence = sums.evidence[person] + precision * loading * excess

    def predicted(prior_precision: float) -> tuple[NDArray, NDArray]:
        variance = ratio(1, other_precision + prior_precision)
        speed = variance * (other_evidence + prior_precision * cohort.of(person).speed_mean)
        return speed, (excess + loading * speed) / np.sqrt(1 / precision + loading**2 * variance)

    speed, residual = predicted(0.0)
    median = np.exp(np.minimum(intensity - loading * speed, 700))
    return np.array([residual, median, *predicted(cohort.speed_sd**-2)])


def _quadrature(time: TimeModel, items: Items, cohort: Cohort, cells: Cells) -> NDArray:
    """The nodes reach past any bound on speed, because leaving a time out may lift that bound."""
    mean, sd = speed_posterior(time, items, cohort, cells).moments
    nodes = mean[:, None] + sd[:, None] * _OFFSETS
    log_posterior = _LOG_WIDTHS - ((nodes.T - cohort.speed_mean).T / cohort.speed_sd) ** 2 / 2
    starts = range(0, len(cells.times.item), _MOST_CELLS)
    chunks = [Times._make(values[first : first + _MOST_CELLS] for values in cells.times) for first in starts]
    terms = [
        np.maximum(cell_log_likelihood(time, items, some, nodes[some.person]), _HOPELESS) for some in chunks
    ]
    for some, own in zip(chunks, terms, strict=True):
        persons, firsts = np.unique(some.person, return_index=True)
        log_posterior[persons] += np.add.reduceat(own, firsts)

    parts = []
    for (person, item, seconds, _), own in zip(chunks, terms, strict=True):
        weights = special.softmax(log_posterior[person] - own, axis=1)
        with np.errstate(over="ignore", divide="ignore", invalid="ignore"):  # at hopeless speeds
            log_survival = time.log_survival(take(items, (item, None)), nodes[person], seconds[:, None])
        tails = -np.expm1(log_survival), np.exp(log_survival)
        below, above = (np.nansum(weights * tail, axis=1) + TINY for tail in tails)
        score = np.where(below < above, 1, -1) * special.ndtri(np.minimum(below, above))
        speed = (weights * nodes[person]).sum(axis=1)
        parts.append([score, time.quantile(take(items, item), speed, 0.5), speed, score])
    return np.concatenate(parts, axis=1)


def _sensitivity(time: TimeModel, items: Items, speed: float) -> NDArray:
    """For each item, the slope in speed of the normal score of its median time."""
    step, median = 1e-4, time.quantile(items, speed, 0.5)
    below, above = (special.ndtri(time.cdf(items, speed + shift, median)) for shift in (-step, step))
    return (above - below) / (2 * step)

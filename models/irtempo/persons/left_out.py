"""What a person's other answers, or other times, predict of each one."""

import numpy as np
from numpy.typing import NDArray
from scipy import special

from irtempo.model import Cohort, Items, ResponseModel, TimeModel, take
from irtempo.model.cells import Cells, selected
from irtempo.model.responses.base import TINY
from irtempo.model.times.base import NormalForm
from irtempo.persons.ability import AbilityPrior, Curves
from irtempo.persons.grid import Grid
from irtempo.persons.mixtures import normalised
from irtempo.persons.several import AbilitySample, of_answers
from irtempo.persons.speed import (
    LOG_WIDTHS,
    OFFSETS,
    cell_log_likelihood,
    shares_of_sums,
    speed_posterior,
    time_sums,
)
from irtempo.persons.testlets import Bundles

_MOST_VALUES, _MOST_CELLS = 2**17, 2**13
_HOPELESS = -1e6
"""A floor for log likelihoods, high enough that one can be subtracted again from their sum."""


def answers(curves: Curves, cells: Cells, prior: AbilityPrior, grid: Grid) -> NDArray:
    """The predictive means of the category, its square, its slope in ability, and ability: 4 x answers.

    Each answer's likelihood is divided out of the person's posterior.
    """
    (person, item, category), nodes = cells.answers, curves.abilities(grid)
    posterior = normalised(curves.log_likelihood(cells, grid) + prior.log_density(grid.nodes))[0]
    probabilities = curves.response.probabilities(curves.items, nodes)
    inverse, scores = 1 / (probabilities + TINY), np.arange(len(probabilities))
    tables = [np.tensordot(scores**power, probabilities, axes=1) for power in (1, 2)]
    tables.append(np.tensordot(scores, curves.response.slopes(curves.items, nodes), axes=1))

    means, step = np.empty((4, len(item))), max(1, _MOST_VALUES // grid.size)
    for first in range(0, len(item), step):
        some = slice(first, first + step)
        weights = posterior[person[some]] * inverse[category[some], item[some]]
        sums = [np.einsum("cn,cn->c", weights, table[item[some]]) for table in tables]
        means[:, some] = np.array([*sums, weights @ nodes]) / weights.sum(axis=1)
    if bundles := Bundles.of(cells):
        means[:, bundles.inside] = bundles.left_out(curves.response, curves.parameters, nodes, posterior)
    return means


def answers_at_points(response: ResponseModel, items: Items, cells: Cells, sample: AbilitySample) -> NDArray:
    """As `answers`, where ability is the mixture of several that the item measures."""
    (person, item, category), own = cells.answers, of_answers(response, items, cells)
    chosen, sums = (category, np.arange(len(item))), np.zeros((5, len(item)))
    for ability, weight in zip(sample.abilities, sample.weights.T, strict=True):
        probabilities = response.probabilities(own, ability[person])
        scores = np.arange(len(probabilities))
        gradient = np.tensordot(scores, response.slopes(own, ability[person]), axes=1)
        slope = np.linalg.norm(gradient, axis=1)
        along = np.vecdot(gradient, ability[person]) / (slope + TINY)
        terms = [np.ones(len(item)), scores @ probabilities, scores**2 @ probabilities, slope, along]
        sums += np.array(terms) * weight[person] / (probabilities[chosen] + TINY)
    return sums[1:] / sums[0]


def times(time: TimeModel, items: Items, cohort: Cohort, cells: Cells) -> NDArray:
    """The normal score and the predicted median; then speed and that score with the population as prior.

    The result is 4 x times, with NaN for a person's only time.
    """
    person, form = cells.times.person, time.normal_form(items)
    columns = np.empty((4, len(person))) if form is None else _closed_form(form, cohort, cells)
    if (rows := (cells.timed if form is None else cells.timed_out)[0]).size:
        columns[:, np.isin(person, rows)] = _quadrature(time, items, cohort.of(rows), cells.take(rows))
    columns[:, cells.time_counts[person] < 2] = np.nan
    return columns


def _closed_form(form: NormalForm, cohort: Cohort, cells: Cells) -> NDArray:
    """The first score uses no prior, so it is exact at any speed and marks nobody for being fast."""
    person, item, seconds, _ = cells.times
    intensity, loading, precision = (values[item] for values in form)
    sums, own, excess = time_sums(form, cells), shares_of_sums(form, cells.times), np.log(seconds) - intensity
    others = sums.precision[person] - own[0], sums.evidence[person] - own[1]

    def score(speed: NDArray, variance: NDArray) -> NDArray:
        return (excess + loading * speed) / np.sqrt(1 / precision + loading**2 * variance)

    variance = 1 / np.where(others[0] > 0, others[0], np.nan)
    speed, shrunk = variance * others[1], cohort.of(person).speed_given_times(*others)
    median = np.exp(np.minimum(intensity - loading * speed, 700))
    return np.array([score(speed, variance), median, shrunk[0], score(*shrunk)])


def _quadrature(time: TimeModel, items: Items, cohort: Cohort, cells: Cells) -> NDArray:
    """The nodes reach past any bound on speed, because leaving a time out may lift that bound."""
    mean, sd = speed_posterior(time, items, cohort, cells).moments
    nodes = mean[:, None] + sd[:, None] * OFFSETS
    log_posterior = LOG_WIDTHS - ((nodes.T - cohort.speed_mean) / cohort.speed_sd).T ** 2 / 2
    starts = range(0, len(cells.times.item), _MOST_CELLS)
    chunks = [selected(cells.times, slice(first, first + _MOST_CELLS)) for first in starts]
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

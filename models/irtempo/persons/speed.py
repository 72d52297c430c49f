"""What a person's times say about their speed, under any time model."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from irtempo.data import Times
from irtempo.model import Cohort, Items, TimeModel, take
from irtempo.model.times.base import NormalForm
from irtempo.persons.cells import Cells

# Equal steps, stretched so that nodes are 0.36 SD apart near the mode and reach 15 SD for skewed posteriors.
_STEPS = np.linspace(-2.7, 2.7, 31)
_OFFSETS = 2 * np.sinh(_STEPS)
_LOG_WIDTHS = np.log(2 * np.cosh(_STEPS) * (_STEPS[1] - _STEPS[0]))
_MOST_VALUES = 2**18
_LOG_ROOT_TWO_PI = np.log(2 * np.pi) / 2


class TimeSums(NamedTuple):
    """All that lognormal times say of speed, by person: see `Cohort`. `log_density` is that at speed 0."""

    precision: NDArray
    evidence: NDArray
    log_density: NDArray


class SpeedPosterior(NamedTuple):
    """Each person's speed given their times, as a mixture of normal distributions.

    A closed form has one component. Quadrature has many, of variance 0.

    Attributes
    ----------
    nodes, weights : ndarray, shape (persons, components)
    variance : ndarray, shape (persons, 1)
    log_evidence : ndarray, shape (persons,)
        The log density of the times, with speed integrated out.
    """

    nodes: NDArray
    weights: NDArray
    variance: NDArray
    log_evidence: NDArray

    @property
    def moments(self) -> tuple[NDArray, NDArray]:
        """The posterior mean and SD."""
        return mixture_moments(self.weights, self.nodes, self.variance)


def mixture_moments(weights: NDArray, means: NDArray, variances: NDArray) -> tuple[NDArray, NDArray]:
    """The mean and SD of mixtures whose components lie along the second axis."""
    mean = (weights * means).sum(axis=1)
    return mean, np.sqrt((weights * (variances + (means - mean[:, None]) ** 2)).sum(axis=1))


def time_sums(form: NormalForm, cells: Cells) -> TimeSums:
    """Sum up each person's times under a model that is normal in log time. Censored times are left out."""
    timed, logs, squares = cells.log_time_powers
    intensity, loading, precision = form
    constant = np.log(precision) / 2 - _LOG_ROOT_TWO_PI - precision * intensity**2 / 2
    return TimeSums(
        timed @ (precision * loading**2),
        timed @ (precision * loading * intensity) - logs @ (precision * loading),
        timed @ constant + logs @ (precision * intensity - 1) - squares @ precision / 2,
    )


def cell_log_likelihood(time: TimeModel, items: Items, times: Times, speed: NDArray) -> NDArray:
    """Each time's log density, or log survival if it is censored, at speeds of shape (cells, nodes)."""
    result = np.empty(speed.shape)
    for formula, which in (time.log_density, ~times.censored), (time.log_survival, times.censored):
        if which.any():
            cell = slice(None) if which.all() else which
            with np.errstate(over="ignore", divide="ignore", invalid="ignore"):  # at hopeless speeds
                result[cell] = formula(
                    take(items, (times.item[cell], None)), speed[cell], times.seconds[cell, None]
                )
    return np.fmax(result, -1e100, out=result)


def time_log_likelihood(time: TimeModel, items: Items, cells: Cells, speed: NDArray) -> NDArray:
    """The log likelihood of each person's times, at speeds of shape (persons, nodes)."""
    result, counts = np.zeros(speed.shape), cells.time_counts
    first_cells = (np.cumsum(counts) - counts)[counts > 0]
    width = max(1, _MOST_VALUES // max(1, int(counts.sum())))
    for node in range(0, speed.shape[1] * bool(first_cells.size), width):
        some = np.repeat(speed[:, node : node + width], counts, axis=0)
        terms = cell_log_likelihood(time, items, cells.times, some)
        result[counts > 0, node : node + width] = np.add.reduceat(terms, first_cells)
    return result


def speed_posterior(time: TimeModel | None, items: Items, cohort: Cohort, cells: Cells) -> SpeedPosterior:
    """Each person's speed given their times: in closed form where there is one, else by quadrature."""
    form = None if time is None else time.normal_form(items)
    sums = TimeSums(*np.zeros((3, cells.persons))) if form is None else time_sums(form, cells)
    variance = cohort.speed_sd**2 / (1 + sums.precision * cohort.speed_sd**2)
    mean = variance * (sums.evidence + cohort.speed_mean / cohort.speed_sd**2)
    log_evidence = sums.log_density + cohort.log_speed_integral(sums.precision, sums.evidence)
    posterior = SpeedPosterior(mean[:, None], np.ones((cells.persons, 1)), variance[:, None], log_evidence)

    # The closed form is the prior for the times that it could not take.
    if form is not None:
        cells = replace(cells, times=Times._make(values[cells.times.censored] for values in cells.times))
    if time is None or not (rows := np.flatnonzero(cells.time_counts)).size:
        return posterior
    rest = speed_quadrature(time, items, cells.take(rows), mean[rows], np.sqrt(variance[rows]))
    nodes = np.repeat(posterior.nodes, len(_STEPS), axis=1)
    weights = np.full(nodes.shape, 1 / len(_STEPS))
    nodes[rows], weights[rows], variance[rows] = rest.nodes, rest.weights, 0
    log_evidence[rows] += rest.log_evidence
    return SpeedPosterior(nodes, weights, variance[:, None], log_evidence)


def speed_quadrature(
    time: TimeModel, items: Items, cells: Cells, mean: ArrayLike, sd: ArrayLike
) -> SpeedPosterior:
    """The posterior of speed under a normal prior, on nodes centred and scaled for each person.

    The likelihood is far narrower than the prior, so no common grid would do. Where the times rule out low
    speeds, the nodes are laid out in the logarithm of the distance from that bound.
    """
    from scipy.optimize import elementwise  # slow to import, and the closed form does without

    centre, unit = np.broadcast_to(mean, cells.persons), np.broadcast_to(sd, cells.persons)
    least = (_least_speed(time, items, cells) - centre) / unit
    bounded = least > -10

    def evaluate(x: NDArray, rows: NDArray) -> tuple[NDArray, NDArray]:
        log_distance = np.where(bounded[rows, None], np.minimum(x, 50), 0)
        z = np.where(bounded[rows, None], least[rows, None] + np.exp(log_distance), x)
        speed, log_prior = centre[rows, None] + unit[rows, None] * z, -(z**2) / 2 - _LOG_ROOT_TWO_PI
        return speed, log_distance + log_prior + time_log_likelihood(time, items, cells.take(rows), speed)

    def cost(x: NDArray, rows: NDArray) -> NDArray:
        return -evaluate(x[:, None], rows.astype(np.intp))[1][:, 0]

    everyone = np.arange(cells.persons)
    start = np.where(bounded, np.log(np.maximum(-least, 1)), 0.0)
    bracket = elementwise.bracket_minimum(cost, start, xl0=start - 1, xr0=start + 1, args=(everyone,)).bracket
    mode = elementwise.find_minimum(cost, bracket, args=(everyone,), tolerances={"xatol": 2e-3, "xrtol": 0}).x
    step = 1e-3
    around = evaluate(mode[:, None] + [-step, 0, step], everyone)[1]
    scale = np.maximum(around @ [-1, 2, -1] / step**2, 0.25)[:, None] ** -0.5
    nodes, log_weights = evaluate(mode[:, None] + scale * _OFFSETS, everyone)
    log_weights += _LOG_WIDTHS + np.log(scale)
    log_evidence = special.logsumexp(log_weights, axis=1)
    weights = np.exp(log_weights - log_evidence[:, None])
    return SpeedPosterior(nodes, weights, np.zeros((cells.persons, 1)), log_evidence)


def _least_speed(time: TimeModel, items: Items, cells: Cells) -> NDArray:
    person, item, seconds, censored = cells.times
    least = np.full(cells.persons, -np.inf)
    if (bounds := time.least_speed(take(items, item), seconds)) is not None:
        np.maximum.at(least, person[~censored], bounds[~censored])
    return least

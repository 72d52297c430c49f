"""What a person's times say about their speed, under any time model."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from irtempo.data import Times
from irtempo.model import NUMPY, Array, Cohort, Items, Namespace, TimeModel, take
from irtempo.model.cells import Cells
from irtempo.model.times.base import NormalForm
from irtempo.persons.mixtures import Moments, drawn_components, mixture_moments, normalised
from irtempo.persons.time_layout import kinds_of_time_outs

# Equal steps, stretched so that nodes are 0.36 SD apart near the mode and reach 15 SD for skewed posteriors.
_STEPS = np.linspace(-2.7, 2.7, 31)
OFFSETS = 2 * np.sinh(_STEPS)
LOG_WIDTHS = np.log(2 * np.cosh(_STEPS) * (_STEPS[1] - _STEPS[0]))
_NUDGE = 1e-3
_MOST_VALUES = 2**18
_LOG_ROOT_TWO_PI = np.log(2 * np.pi) / 2


class SpeedSums(NamedTuple):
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
    joint : Cohort, optional
        Each person's ability and speed given the times, where those say more of ability than speed does.
    """

    nodes: NDArray
    weights: NDArray
    variance: NDArray
    log_evidence: NDArray
    joint: Cohort | None = None

    @classmethod
    def normal(cls, mean: NDArray, variance: NDArray, log_evidence: NDArray) -> Self:
        """One normal distribution for each person."""
        return cls(mean[:, None], np.ones((len(mean), 1)), variance[:, None], log_evidence)

    @property
    def moments(self) -> Moments:
        """The posterior mean and SD."""
        return mixture_moments(self.weights, self.nodes, self.variance)

    def as_normal(self) -> Self:
        """The normal distributions with the same moments."""
        if self.nodes.shape[1] == 1:
            return self
        mean, sd = self.moments
        return self.normal(mean, sd**2, self.log_evidence)

    def of_ability(self, cohort: Cohort) -> tuple[NDArray, NDArray]:
        """The mean and variance of a single ability in each component, before any response."""
        cohort = self.joint or cohort
        means, variance = cohort.ability_given_speed(self.nodes.T)
        return means.T, np.reshape(variance, (-1, 1)) + _slope(cohort) ** 2 * self.variance

    def given_ability(self, cohort: Cohort, means: Array, variances: Array) -> tuple[NDArray, NDArray]:
        """The mean and variance of speed in each component, once ability is known to have these."""
        prior_means, prior_variance = self.of_ability(cohort)
        gain = _slope(self.joint or cohort) * self.variance / prior_variance
        return self.nodes + gain * (means - prior_means), self.variance + gain**2 * (
            variances - prior_variance
        )


def between_nodes(nodes: NDArray, weights: NDArray, rng: np.random.Generator) -> NDArray:
    """A draw for each row of a quadrature rule, not confined to its nodes.

    Spreading a node's weight over its step adds 1/12 of a squared step to the variance, and sharpening the
    weights by their second differences takes that out again.
    """
    k = 1 + drawn_components(np.maximum(weights[:, 1:-1] - np.diff(weights, 2) / 24, 0), rng)
    below, at, above = np.take_along_axis(nodes, k[:, None] + np.arange(-1, 2), axis=1).T
    offset = rng.random(len(k)) - 0.5
    return at + offset * (above - below + offset * (above - 2 * at + below)) / 2


def time_terms(form: NormalForm, xp: Namespace = NUMPY) -> list[list[Array]]:
    """By item, what a time adds to each of `SpeedSums`: the coefficients of 1, ln(t) and ln(t)^2."""
    intensity, loading, precision = form
    constant = xp.log(precision) / 2 - _LOG_ROOT_TWO_PI - precision * intensity**2 / 2
    return [
        [precision * loading**2],
        [precision * loading * intensity, -precision * loading],
        [constant, precision * intensity - 1, -precision / 2],
    ]


def time_sums(form: NormalForm, cells: Cells) -> SpeedSums:
    """Sum up each person's times under a model that is normal in log time. Censored times are left out."""
    return SpeedSums(*(cells.sum_by_time(terms) for terms in time_terms(form)))


def shares_of_sums(form: NormalForm, times: Times) -> tuple[NDArray, NDArray]:
    """What each time adds to its person's precision and evidence."""
    intensity, loading, precision = (values[times.item] for values in form)
    return precision * loading**2, precision * loading * (intensity - np.log(times.seconds))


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


def speed_posterior(
    time: TimeModel | None,
    items: Items,
    cohort: Cohort,
    cells: Cells,
    *,
    evidence: bool = True,
    normal: bool = False,
) -> SpeedPosterior:
    """Each person's speed given their times: in closed form for those who have one, else by quadrature.

    Without `evidence`, which is half the work of the closed form, `log_evidence` is NaN. With `normal`,
    censored lognormal times leave the normal distribution that has the right moments, which is far quicker.
    """
    form = None if time is None else time.normal_form(items)
    sums, log_evidence = [np.zeros(cells.persons)] * 2, np.full(cells.persons, 0.0 if evidence else np.nan)
    if form is not None:
        *of_sums, of_density = time_terms(form)
        sums = [cells.sum_by_time(terms) for terms in of_sums]
        if evidence:
            log_evidence = cells.sum_by_time(of_density) + cohort.log_speed_integral(sums[0], sums[1])
    mean, variance = cohort.speed_given_times(*sums)
    if time is None or not (rest := cells.timed if form is None else cells.timed_out)[0].size:
        return SpeedPosterior.normal(mean, variance, log_evidence)
    if normal and form is not None:
        longer, *more = cells.derived(kinds_of_time_outs).integrated(form, *cohort.with_prior_of_speed(*sums))
        return SpeedPosterior.normal(
            *cohort.speed_given_times(*map(np.add, sums, more)), log_evidence + longer
        )

    # The closed form is the prior for the times that it could not take.
    rows, own = rest
    nodes, weights = np.repeat(mean[:, None], len(_STEPS), axis=1), np.zeros((cells.persons, len(_STEPS)))
    weights[:, 0] = 1
    nodes[rows], log_weights = _quadrature(time, items, own, mean[rows], np.sqrt(variance[rows]))
    weights[rows], log_rest = normalised(log_weights)
    variance[rows] = 0
    log_evidence[rows] += log_rest
    return SpeedPosterior(nodes, weights, variance[:, None], log_evidence)


def _quadrature(
    time: TimeModel, items: Items, cells: Cells, mean: NDArray, sd: NDArray
) -> tuple[NDArray, NDArray]:
    """Speeds centred and scaled for each person, and their log weights under a normal prior.

    The likelihood is far narrower than the prior, so no common grid would do. Where the times rule out low
    speeds, the nodes are laid out in the logarithm of the distance from that bound.
    """
    least = (_least_speed(time, items, cells) - mean) / sd
    bounded = least > -10

    def evaluate(x: NDArray, rows: NDArray) -> tuple[NDArray, NDArray]:
        log_distance = np.where(bounded[rows, None], np.minimum(x, 50), 0)
        z = np.where(bounded[rows, None], least[rows, None] + np.exp(log_distance), x)
        speed, log_prior = mean[rows, None] + sd[rows, None] * z, -(z**2) / 2 - _LOG_ROOT_TWO_PI
        return speed, log_distance + log_prior + time_log_likelihood(time, items, cells.take(rows), speed)

    mode, scale = _mode(lambda x, rows: evaluate(x, rows)[1], np.log(np.where(bounded, -least, 1).clip(1)))
    nodes, heights = evaluate(mode[:, None] + scale[:, None] * OFFSETS, np.arange(cells.persons))
    return nodes, heights + LOG_WIDTHS + np.log(scale)[:, None]


def _mode(height: Callable[[NDArray, NDArray], NDArray], start: NDArray) -> Moments:
    """Each person's mode and the SD that the curvature gives, by Newton's method within a bracket."""
    mode, curvature, rows = start.copy(), np.ones(len(start)), np.arange(len(start))
    low, high = np.full(len(start), -np.inf), np.full(len(start), np.inf)
    for _ in range(200):
        x = mode[rows]
        below, at, above = height(x[:, None] + [-_NUDGE, 0, _NUDGE], rows).T
        slope = (above - below) / (2 * _NUDGE)
        curvature[rows] = np.maximum((2 * at - above - below) / _NUDGE**2, 0.25)
        low[rows], high[rows] = np.where(slope > 0, x, low[rows]), np.where(slope > 0, high[rows], x)
        new = x + np.clip(slope / curvature[rows], -1 - np.abs(x), 1 + np.abs(x))
        inside = (new == x) | ((low[rows] < new) & (new < high[rows]))
        mode[rows] = np.where(inside, new, (low[rows] + high[rows]) / 2)
        if not (rows := rows[(mode[rows] - x) ** 2 * curvature[rows] > 0.1**2]).size:
            break
    return mode, curvature**-0.5


def _slope(cohort: Cohort) -> NDArray:
    """Of the regression of ability on speed, as a column."""
    return np.reshape(cohort.correlation * cohort.ability_sd / cohort.speed_sd, (-1, 1))


def _least_speed(time: TimeModel, items: Items, cells: Cells) -> NDArray:
    person, item, seconds, censored = cells.times
    least = np.full(cells.persons, -np.inf)
    if (bounds := time.least_speed(take(items, item), seconds)) is not None:
        np.maximum.at(least, person[~censored], bounds[~censored])
    return least

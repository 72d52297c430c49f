"""The likelihood of ability on a grid, and its integral over a prior."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import special

from irtempo.errors import DataError
from irtempo.model import Cohort, Items, ResponseModel, TimeModel, against_grid
from irtempo.model.responses.base import TINY
from irtempo.persons.cells import Cells
from irtempo.persons.speed import SpeedPosterior, mixture_moments, speed_posterior

REACH, SPACING = 6.6, 0.15
"""The first grid, in population SDs. It errs by 5e-9 when the posterior SD is as small as the spacing."""

NEGLIGIBLE = 1e-7
MOST_NODES = 20_000


class Grid(NamedTuple):
    """Equally spaced abilities."""

    low: float
    high: float
    size: int

    @classmethod
    def spanning(cls, low: float, high: float, spacing: float) -> Self:
        """The coarsest grid with at most this spacing."""
        size = int(np.ceil((high - low) / spacing - 1e-9)) + 1
        if size > MOST_NODES:
            raise DataError(
                f"Scoring would need {size:,} abilities from {low:g} to {high:g}, and the limit is "
                f"{MOST_NODES:,}. Check that the items, the population and any bounds are on one scale."
            )
        return cls(float(low), float(high), size)

    @property
    def nodes(self) -> NDArray:
        """The abilities."""
        return np.linspace(*self)

    @property
    def spacing(self) -> float:
        """The distance between nodes."""
        return (self.high - self.low) / (self.size - 1)


class Curves:
    """Known items on grids of ability. Each table is made once; a person's values are sums of its rows."""

    def __init__(self, response: ResponseModel, items: Items) -> None:
        self.response = response
        self.items = against_grid({name: items[name] for name in response.names})
        self._tables: dict[tuple[str, Grid], NDArray] = {}

    def log_likelihood(self, cells: Cells, grid: Grid) -> NDArray:
        """The log probability of each person's responses, persons x nodes."""
        return cells.sum_by_answer(self._table(self.response.log_probabilities, grid))

    def information(self, cells: Cells, grid: Grid) -> NDArray:
        """The information in the items that each person answered, persons x nodes."""
        return cells.sum_by_item(self._table(self.response.information, grid))

    def warm_term(self, cells: Cells, grid: Grid) -> NDArray:
        """Warm's (1989) J, the sum of P' P'' / P over categories and items, persons x nodes."""
        return cells.sum_by_item(self._table(self._warm_term, grid))

    def detail(self, population_sd: float) -> float:
        """The distance over which the steepest curve changes, kept between 1/100 of the SD and all of it."""
        slopes = self.items[self.response.scale] if self.response.scale else 1.0
        return float(np.clip(1 / np.nanmax(slopes, initial=TINY), population_sd / 100, population_sd))

    def _warm_term(self, items: Items, ability: NDArray) -> NDArray:
        step = 1e-4
        below, slopes, above = (self.response.slopes(items, ability + shift) for shift in (-step, 0, step))
        return (
            slopes * (above - below) / (2 * step) / (self.response.probabilities(items, ability) + TINY)
        ).sum(0)

    def _table(self, formula: Callable[[Items, NDArray], NDArray], grid: Grid) -> NDArray:
        key = formula.__name__, grid
        if key not in self._tables:
            table = formula(self.items, grid.nodes)
            self._tables[key] = np.where(
                np.isnan(table), 0.0, table
            )  # unknown items, which nobody is scored on
        return self._tables[key]


class Prior(NamedTuple):
    """Each person's ability before their responses, as a mixture of normal distributions.

    Attributes
    ----------
    means, weights : ndarray, shape (persons, components)
    variance : ndarray, shape (persons, 1)
    """

    means: NDArray
    weights: NDArray
    variance: NDArray

    @classmethod
    def normal(cls, mean: NDArray | float, variance: NDArray | float, persons: int) -> Self:
        """One normal distribution for each person."""
        return cls(*(np.broadcast_to(values, persons)[:, None] for values in (mean, 1.0, variance)))

    @classmethod
    def given_times(cls, cohort: Cohort, speed: SpeedPosterior) -> Self:
        """The time-updated prior."""
        means, variance = cohort.ability_given_speed(speed.nodes.T)
        return cls(means.T, speed.weights, variance + _slope(cohort) ** 2 * speed.variance)

    def take(self, rows: NDArray) -> Self:
        """The priors of some persons."""
        return type(self)(*(values[rows] for values in self))

    def log_component(self, k: int, nodes: NDArray) -> NDArray:
        """The log of one component's weight times its density, persons x nodes."""
        precision, centre = 1 / self.variance[:, 0], nodes[len(nodes) // 2]
        mean = self.means[:, k] - centre
        height = (
            np.log(self.weights[:, k] + TINY) + (np.log(precision / (2 * np.pi)) - precision * mean**2) / 2
        )
        return np.column_stack([-precision / 2, precision * mean, height]) @ np.vander(nodes - centre, 3).T

    def log_density(self, nodes: NDArray) -> NDArray:
        """The log density, persons x nodes."""
        total = self.log_component(0, nodes)
        for k in range(1, self.means.shape[1]):
            total = np.logaddexp(total, self.log_component(k, nodes))
        return total


class Posterior(NamedTuple):
    """Each person's ability given their responses, for each component of the prior.

    Attributes
    ----------
    weights, means, variances : ndarray, shape (persons, components)
    log_evidence : ndarray, shape (persons,)
        The log probability of the responses, with ability integrated out.
    """

    weights: NDArray
    means: NDArray
    variances: NDArray
    log_evidence: NDArray

    @property
    def moments(self) -> tuple[NDArray, NDArray]:
        """The EAP estimate and the posterior SD."""
        return mixture_moments(self.weights, self.means, self.variances)

    def speed_moments(self, cohort: Cohort, speed: SpeedPosterior) -> tuple[NDArray, NDArray]:
        """The mean and SD of speed given times and responses, if the prior was `Prior.given_times`."""
        prior = Prior.given_times(cohort, speed)
        gain = _slope(cohort) * speed.variance / prior.variance
        variances = speed.variance + gain**2 * (self.variances - prior.variance)
        return mixture_moments(self.weights, speed.nodes + gain * (self.means - prior.means), variances)


def ability_posterior(curves: Curves, cells: Cells, prior: Prior, cohort: Cohort) -> Posterior:
    """Integrate over ability, on a grid that is refined or widened for those persons who need it."""
    centre, sd = float(np.mean(cohort.ability_mean)), float(cohort.ability_sd)
    spacing = min(SPACING * sd, 0.7 * curves.detail(sd))
    return _integrate(curves, cells, prior, Grid.spanning(centre - REACH * sd, centre + REACH * sd, spacing))


def marginal_log_likelihood(
    response: ResponseModel | None, time: TimeModel | None, items: Items, cohort: Cohort, cells: Cells
) -> NDArray:
    """The log density of each person's responses and times, with ability and speed integrated out.

    Times enter as densities of seconds, or as survival probabilities where censored. The cohort's means may
    be each person's own.
    """
    speed = speed_posterior(time, items, cohort, cells)
    if response is None:
        return speed.log_evidence
    if getattr(response, "dimensions", ()):
        raise DataError("The marginal likelihood is available only for models with one ability.")
    posterior = ability_posterior(Curves(response, items), cells, Prior.given_times(cohort, speed), cohort)
    return speed.log_evidence + posterior.log_evidence


def _integrate(curves: Curves, cells: Cells, prior: Prior, grid: Grid) -> Posterior:
    log_likelihood, nodes = curves.log_likelihood(cells, grid), grid.nodes
    centre = nodes[grid.size // 2]
    ends = np.isin(np.arange(grid.size), [0, grid.size - 1])
    summands = np.column_stack([np.vander(nodes - centre, 3, increasing=True), ends])
    log_mass, sums = np.empty(prior.means.shape), np.empty((4, *prior.means.shape))
    for k in range(prior.means.shape[1]):
        density = prior.log_component(k, nodes)
        density += log_likelihood
        log_mass[:, k] = density.max(axis=1)
        density -= log_mass[:, k, None]
        np.maximum(density, -100, out=density)  # subnormal numbers are slow
        sums[..., k] = (np.exp(density, out=density) @ summands).T
    first, second, at_ends = sums[1:] / sums[0]
    log_mass += np.log(sums[0] * grid.spacing)
    log_evidence = special.logsumexp(log_mass, axis=1) if log_mass.shape[1] > 1 else log_mass[:, 0]
    weights = np.exp(log_mass - log_evidence[:, None])
    posterior = Posterior(weights, centre + first, second - first**2, log_evidence)

    cut_off = (weights * at_ends).sum(axis=1) > NEGLIGIBLE
    coarse = ~cut_off & ((weights * posterior.variances).sum(axis=1) < grid.spacing**2)
    margin = (grid.high - grid.low) / 2
    retries = (
        (cut_off, grid.low - margin, grid.high + margin, grid.spacing),
        (coarse, *grid[:2], grid.spacing / 2),
    )
    for failed, *extent in retries:
        if (rows := np.flatnonzero(failed)).size:
            better = _integrate(curves, cells.take(rows), prior.take(rows), Grid.spanning(*extent))
            for whole, part in zip(posterior, better, strict=True):
                whole[rows] = part
    return posterior


def _slope(cohort: Cohort) -> float:
    """Of the regression of ability on speed."""
    return cohort.correlation * cohort.ability_sd / cohort.speed_sd

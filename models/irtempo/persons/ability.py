"""The likelihood of ability on a grid, and its integral over a prior."""

from collections.abc import Callable, Iterator
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from irtempo.errors import DataError
from irtempo.model import Cohort, Items, ResponseModel, against_grid
from irtempo.model.cells import Cells
from irtempo.model.responses.base import TINY
from irtempo.model.shape import Shape
from irtempo.persons.grid import Grid
from irtempo.persons.mixtures import components, mixture_moments, normalised
from irtempo.persons.speed import SpeedPosterior
from irtempo.persons.testlets import Bundles

REACH, SPACING = 6.6, 0.15
"""The first grid, in population SDs. It errs by 5e-9 when the posterior SD is as small as the spacing."""

NEGLIGIBLE = 1e-7


class Curves:
    """Known items on grids of ability. Each table is made once; a person's values are sums of its rows.

    With a `shape`, the nodes of a grid are normal scores, and information is about those.
    """

    def __init__(self, response: ResponseModel, items: Items, shape: Shape | None = None) -> None:
        self.response, self.shape = response, shape
        self.items = against_grid({name: items[name] for name in response.names})
        self.parameters = items
        self._tables: dict[tuple[str, Grid], NDArray] = {}

    def abilities(self, grid: Grid) -> NDArray:
        """Those at the nodes."""
        return grid.nodes if self.shape is None else self.shape.ability(grid.nodes)

    def log_likelihood(self, cells: Cells, grid: Grid) -> NDArray:
        """The log probability of each person's responses, persons x nodes."""
        if bundles := Bundles.of(cells):
            return bundles.log_likelihood(self.response, self.parameters, self.abilities(grid))
        return cells.sum_by_answer(self._table(self.response.log_probabilities, grid))

    def information(self, cells: Cells, grid: Grid) -> NDArray:
        """The information in the items that each person answered, persons x nodes."""
        information = cells.sum_by_item(table := self._table(self.response.information, grid))
        if bundles := Bundles.of(cells):
            information = np.maximum(information - bundles.information_lost(self.parameters, table), 0)
        return information if self.shape is None else information * self.shape.slope(grid.nodes) ** 2

    def warm_term(self, cells: Cells, grid: Grid) -> NDArray:
        """Warm's (1989) J, the sum of P' P'' / P over categories and items, persons x nodes."""
        if Bundles.of(cells):
            raise DataError(
                "Warm's weight is that of independent items. Under Testlets use 'eap', 'map' or 'ml'."
            )
        return cells.sum_by_item(self._table(self._warm_term, grid))

    def warm(self, grid: Grid) -> tuple[NDArray, NDArray]:
        """What each item adds to the information and to Warm's J, items x nodes."""
        return self._table(self.response.information, grid), self._table(self._warm_term, grid)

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
            table = formula(self.items, self.abilities(grid))
            self._tables[key] = np.where(np.isnan(table), 0.0, table)  # nobody is scored on unknown items
        return self._tables[key]


class AbilityPrior(NamedTuple):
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
        means, variance = speed.of_ability(cohort)
        return cls(means, speed.weights, variance)

    def take(self, rows: NDArray) -> Self:
        """The priors of some persons."""
        return type(self)(*(values[rows] for values in self))

    def log_components(self, nodes: NDArray) -> Iterator[tuple[int, NDArray | slice, NDArray]]:
        """For each component: its number, the persons who have it, and their log of weight x density."""
        centre = nodes[len(nodes) // 2]
        powers = np.vander(nodes - centre, 3).T
        for k, rows in components(self.weights):
            precision, mean = 1 / self.variance[rows, 0], self.means[rows, k] - centre
            height = (
                np.log(self.weights[rows, k] * np.sqrt(precision / (2 * np.pi))) - precision * mean**2 / 2
            )
            yield k, rows, np.column_stack([-precision / 2, precision * mean, height]) @ powers

    def log_density(self, nodes: NDArray) -> NDArray:
        """The log density, persons x nodes."""
        total = np.full((len(self.means), len(nodes)), -np.inf)
        for k, rows, density in self.log_components(nodes):
            total[rows] = np.logaddexp(total[rows], density) if k else density
        return total


class AbilityPosterior(NamedTuple):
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
        """The mean and SD of speed given times and responses, if the prior was `AbilityPrior.given_times`."""
        return mixture_moments(self.weights, *speed.given_ability(cohort, self.means, self.variances))


def ability_posterior(curves: Curves, cells: Cells, prior: AbilityPrior, cohort: Cohort) -> AbilityPosterior:
    """Integrate over ability, on a grid that is refined or widened for those persons who need it."""
    centre, sd = map(float, cohort.grid_scale)
    spacing = min(SPACING * sd, 0.7 * curves.detail(sd))
    return _integrate(curves, cells, prior, Grid.spanning(centre - REACH * sd, centre + REACH * sd, spacing))


def resolving_grid(curves: Curves, cells: Cells, cohort: Cohort, prior_sd: float) -> Grid:
    """One grid for everybody, no coarser than the narrowest posterior under a prior of this SD."""
    sd, reach = float(cohort.grid_scale[1]), 6 * cohort.ability_sd
    ends = np.min(cohort.ability_mean - reach), np.max(cohort.ability_mean + reach)
    rough = Grid.spanning(*ends, 0.3 * sd)
    narrowest = (curves.information(cells, rough).max(initial=0) + prior_sd**-2) ** -0.5
    return Grid.spanning(*ends, min(rough.spacing, narrowest, curves.detail(sd)))


def _integrate(curves: Curves, cells: Cells, prior: AbilityPrior, grid: Grid) -> AbilityPosterior:
    log_likelihood, nodes = curves.log_likelihood(cells, grid), grid.nodes
    centre = nodes[grid.size // 2]
    ends = np.isin(np.arange(grid.size), [0, grid.size - 1])
    summands = np.column_stack([np.vander(nodes - centre, 3, increasing=True), ends])

    log_mass, sums = np.full(prior.means.shape, -np.inf), np.ones((4, *prior.means.shape))
    for k, rows, density in prior.log_components(nodes):
        density += log_likelihood[rows]
        log_mass[rows, k] = highest = density.max(axis=1)
        density -= highest[:, None]
        np.maximum(density, -100, out=density)  # subnormal numbers are slow
        sums[:, rows, k] = (np.exp(density, out=density) @ summands).T
    first, second, at_ends = sums[1:] / sums[0]
    weights, log_evidence = normalised(log_mass + np.log(sums[0] * grid.spacing))
    posterior = AbilityPosterior(weights, centre + first, second - first**2, log_evidence)

    cut_off = (weights * at_ends).sum(axis=1) > NEGLIGIBLE
    coarse = ~cut_off & ((weights * posterior.variances).sum(axis=1) < grid.spacing**2)
    margin = (grid.high - grid.low) / 2
    retries = (
        (cut_off, grid.low - margin, grid.high + margin, grid.spacing),
        (coarse, grid.low, grid.high, grid.spacing / 2),
    )
    for failed, *extent in retries:
        if (again := np.flatnonzero(failed)).size:
            better = _integrate(curves, cells.take(again), prior.take(again), Grid.spanning(*extent))
            for whole, part in zip(posterior, better, strict=True):
                whole[again] = part
    return posterior

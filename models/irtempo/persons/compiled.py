"""A single ability on a given grid, by the compiled kernels.

They are several times faster than NumPy, but take a second to load, so they serve work that is repeated for
many draws of the items.
"""

from typing import Self

import numpy as np
from numpy.typing import NDArray

from irtempo._compiled import ability as kernels
from irtempo._compiled.patterns import Patterns
from irtempo.model import NUMPY, Array, Cohort, Items, Namespace, ResponseModel, against_grid
from irtempo.model.cells import Cells
from irtempo.model.responses.base import TINY
from irtempo.persons.ability import AbilityPosterior, AbilityPrior
from irtempo.persons.mixtures import LEAST_WEIGHT, normalised
from irtempo.persons.testlets import Bundles

_NO_MASSES = np.empty((0, 0))


class _Compiled(Namespace):
    """NumPy with the compiled normal cdf, which is several times faster than SciPy's."""

    def normal_tails(self, x: Array) -> tuple[Array, Array]:
        below, above = kernels.both_tails(np.ravel(x))
        return below.reshape(np.shape(x)), above.reshape(np.shape(x))


def response_table(
    response: ResponseModel, items: Items, ability: Array, xp: Namespace = _Compiled()
) -> Array:
    """The probabilities of categories x items x abilities."""
    own = against_grid({name: items[name] for name in response.names})
    return xp.ascontiguousarray(response.probabilities(own, ability, xp) + TINY)


def resolvable(variance: Array, nodes: Array, xp: Namespace = NUMPY) -> Array:
    """A prior narrower than the spacing would make the sum grow without bound where its mean is on a node."""
    return xp.maximum(variance, (0.7 * (nodes[1] - nodes[0])) ** 2)


class OnGrid:
    """The likelihood of some persons' responses at evenly spaced normal scores of ability."""

    def __init__(
        self, response: ResponseModel, items: Items, cohort: Cohort, cells: Cells, nodes: NDArray
    ) -> None:
        if bundles := Bundles.of(cells):
            self.nodes, self._table = (
                nodes,
                bundles.table(response, items, cohort.ability_at(nodes), xp=_Compiled()),
            )
            self._patterns = bundles.patterns(self._table.shape[1])
            return
        slots, cells = cells.of_responses(response.names)
        items = {name: items[name][slots] for name in response.names}
        self.nodes, self._table = nodes, response_table(response, items, cohort.ability_at(nodes))
        self._patterns = cells.patterns(len(self._table))

    @classmethod
    def of_table(cls, table: NDArray, nodes: NDArray, cells: Cells, person: NDArray, rows: NDArray) -> Self:
        """From a table by slot, with further answers beside the cells: `rows` of it, sorted by `person`."""
        *shared, starts, own = cells.patterns(len(table))
        further = np.searchsorted(person, np.arange(len(starts))).astype(np.int32)
        on_grid = cls.__new__(cls)
        on_grid.nodes, on_grid._table = nodes, table
        on_grid._patterns = Patterns._make(
            [*shared, starts + further, np.insert(own, starts[person + 1], rows)]
        )
        return on_grid

    def posterior(self, prior: AbilityPrior) -> AbilityPosterior:
        """As `ability_posterior`."""
        present, centre = prior.weights > LEAST_WEIGHT, self.nodes.mean()
        masses, moments = np.zeros((present.sum(), len(self.nodes))), np.zeros((2, *present.shape))
        weights, log_evidence = self.weights(prior, masses=masses)
        moments[:, present] = np.vander(self.nodes - centre, 3)[:, :2].T @ masses.T
        second, first = moments
        return AbilityPosterior(weights, centre + first, second - first**2, log_evidence)

    def weights(
        self, prior: AbilityPrior, rows: NDArray | None = None, masses: NDArray = _NO_MASSES
    ) -> tuple[NDArray, NDArray]:
        """The posterior weights of the prior's components and the log evidence, for the persons in `rows`."""
        prior = prior if rows is None else prior.take(rows)
        present = prior.weights > LEAST_WEIGHT
        person = np.nonzero(present)[0]
        patterns = self._patterns
        if rows is not None or present.shape[1] > 1:
            patterns = patterns.take(person if rows is None else rows[person])
        variance = resolvable(prior.variance[person, 0], self.nodes)
        log_weights = np.full(present.shape, -np.inf)
        log_weights[present] = np.log(prior.weights[present]) + kernels.ability_density(
            self._table, self.nodes, prior.means[present], variance, *patterns, masses
        )
        return normalised(log_weights)

    def add_masses(self, prior: AbilityPrior, masses: NDArray) -> None:
        """Add each person's posterior under a normal prior to their row of `masses`."""
        kernels.ability_density(*self._arguments(prior), masses)

    def draws(self, prior: AbilityPrior, rng: np.random.Generator) -> NDArray:
        """A draw from each person's posterior under a normal prior."""
        return kernels.ability_draws(*self._arguments(prior), rng)

    def _arguments(self, prior: AbilityPrior) -> tuple[NDArray, ...]:
        return (
            self._table,
            self.nodes,
            prior.means.flatten(),
            resolvable(prior.variance.ravel(), self.nodes),
            *self._patterns,
        )

"""The likelihood of a block of persons with their parameters integrated out, and their draws afterwards."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from irtempo._compiled import ability as kernels
from irtempo._compiled.patterns import Patterns
from irtempo.model.arrays import Array, Items, Namespace, against_grid
from irtempo.model.cohort import Cohort
from irtempo.model.problem import Problem
from irtempo.model.responses.base import TINY, ResponseModel
from irtempo.persons.integrated.ability import AbilityGrid
from irtempo.persons.integrated.speed import LogTimes


class _Compiled(Namespace):
    """NumPy with the compiled normal cdf, which is several times faster than SciPy's."""

    def normal_tails(self, x: Array) -> tuple[Array, Array]:
        below, above = kernels.both_tails(np.ravel(x))
        return below.reshape(np.shape(x)), above.reshape(np.shape(x))


COMPILED = _Compiled()


def response_table(response: ResponseModel, items: Items, ability: Array, xp: Namespace = COMPILED) -> Array:
    """The probabilities of categories x items x abilities."""
    own = against_grid({name: items[name] for name in response.names})
    return xp.ascontiguousarray(response.probabilities(own, ability, xp) + TINY)


@dataclass(frozen=True, kw_only=True)
class IntegratedLikelihood:
    """What the data of some persons say about the items and the population.

    Ability is always integrated out. So is speed if `log_times` is there; otherwise the methods need the
    persons' speeds, and the density of the times is the caller's business. Every method takes the item
    parameters, the cohort and those speeds.
    """

    problem: Problem
    nodes: Array
    patterns: Patterns | None
    log_times: LogTimes | None
    zeros: Array

    @classmethod
    def of(cls, problem: Problem, grid: AbilityGrid, persons: slice = slice(None)) -> Self:
        """Arrange the data of a range of persons."""
        first, last, _ = persons.indices(len(problem.data.persons))
        return cls(
            problem=problem,
            nodes=grid.nodes,
            patterns=None if problem.model.response is None else problem.patterns(first, last),
            log_times=LogTimes.of(problem.data, first, last) if problem.speed_in_closed_form else None,
            zeros=np.zeros(last - first),
        )

    def on(self, grid: AbilityGrid) -> Self:
        """The same likelihood on another grid."""
        return replace(self, nodes=grid.nodes)

    def total(self, items: Items, cohort: Cohort, speed: Array | None) -> Array:
        """The log likelihood of all the persons together."""
        value = 0.0 if self.patterns is None else self.ability_integrals(items, cohort, speed).sum()
        if self.log_times is not None:
            value += self.log_times.log_density_at_zero_speed(self._normal_form(items))
            value += cohort.log_speed_integral(*self._time_sums(items)).sum()
        return value

    def ability_integrals(self, items: Items, cohort: Cohort, speed: NDArray | None) -> NDArray:
        """Each person's log probability of their responses, given their times."""
        arguments = self._on_grid(items, cohort, speed, self._time_sums(items))
        return kernels.ability_density(*arguments, np.empty((0, 0)))

    def ability_moments(self, items: Items, cohort: Cohort, speed: NDArray | None) -> tuple[NDArray, NDArray]:
        """The mean and variance of each person's posterior ability."""
        masses = np.zeros((len(self.zeros), len(self.nodes)))
        kernels.ability_density(*self._on_grid(items, cohort, speed, self._time_sums(items)), masses)
        ability = grid_centre(cohort) + cohort.ability_sd * self.nodes
        mean = masses @ ability
        return mean, masses @ ability**2 - mean**2

    def draw(
        self, items: Items, cohort: Cohort, speed: NDArray | None, rng: np.random.Generator
    ) -> dict[str, NDArray]:
        """A draw of each person's ability and speed from their posterior."""
        sums, persons = self._time_sums(items), {}
        if self.patterns is not None:
            standard = kernels.ability_draws(*self._on_grid(items, cohort, speed, sums), rng)
            persons["ability"] = grid_centre(cohort) + cohort.ability_sd * standard
        if self.log_times is not None:
            mean, variance = cohort.speed_given_ability(persons.get("ability", 0.0), *sums)
            speed = mean + np.sqrt(variance) * rng.standard_normal(len(self.zeros))
        return persons if speed is None else persons | {"speed": speed}

    def _normal_form(self, items: Items) -> Array:
        assert self.problem.model.time is not None
        return self.problem.model.time.normal_form(items)

    def _time_sums(self, items: Items) -> tuple[Array, Array]:
        return (0.0, 0.0) if self.log_times is None else self.log_times.sums(self._normal_form(items))

    def _on_grid(self, items: Items, cohort: Cohort, speed: Array | None, sums: tuple[Array, Array]) -> tuple:
        response = self.problem.model.response
        assert response is not None
        assert self.patterns is not None
        prior = cohort.ability_given_times(*sums) if speed is None else cohort.ability_given_speed(speed)
        return *on_grid(response, items, cohort, prior, self.nodes, self.zeros, COMPILED), *self.patterns


def grid_centre(cohort: Cohort) -> Array:
    """Where the grid is centred. Means that differ by person are left to the prior weights."""
    mean = cohort.ability_mean
    return mean.mean() if getattr(mean, "ndim", 0) else mean


def on_grid(
    response: ResponseModel,
    items: Items,
    cohort: Cohort,
    prior: tuple[Array, Array],
    nodes: Array,
    zeros: Array,
    xp: Namespace,
) -> tuple[Array, Array, Array, Array]:
    """The table, the nodes, and each person's prior mean and variance, in SDs from the population's mean."""
    (mean, variance), centre, sd = prior, grid_centre(cohort), cohort.ability_sd
    table = response_table(response, items, centre + sd * nodes, xp)
    return table, nodes, (mean - centre) / sd + zeros, variance / sd**2 + zeros

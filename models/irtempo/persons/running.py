"""The posterior updated by one cell at a time, at a cost that does not grow with the test."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from irtempo._compiled import running as kernels
from irtempo.data import Times
from irtempo.model import Cohort, Items, TimeModel
from irtempo.model.cells import selected
from irtempo.persons.grid import Grid
from irtempo.persons.speed import cell_log_likelihood, shares_of_sums
from irtempo.persons.tails import normal_scores

REACH, NODES_PER_SD = 6, 16
"""Grids span at least so many population SDs on either side of the mean, with so many nodes in each."""


class Estimate(NamedTuple):
    """An estimate and its standard error, for each person."""

    value: NDArray
    sd: NDArray


class Running:
    """The likelihood of each person's ability on a grid, and that of their speed.

    Lognormal times are kept as two sums. From their first time that has no closed form, a person has a
    likelihood on a grid of speeds instead. If `of_scores`, the grid of ability is one of normal scores.

    Attributes
    ----------
    likelihood : ndarray, shape (persons, nodes)
        Of ability, up to a factor.
    """

    def __init__(
        self,
        time: TimeModel | None,
        items: Items,
        cohort: Cohort,
        grid: Grid,
        persons: int,
        of_scores: bool = False,
    ) -> None:
        self._time, self._items, self._cohort, self._grid = time, items, cohort, grid
        self._form, self._of_scores = time.normal_form(items) if time else None, of_scores
        self._abilities = self._ability_at(grid.nodes)
        self._scores = grid.nodes if of_scores else normal_scores(cohort, grid.nodes)
        self._stretch = 1.0 if of_scores or cohort.shape is None else cohort.shape.slope(self._scores)
        self._prior = self._density(cohort.ability_mean, cohort.ability_sd**2)[None]
        self.likelihood = np.ones((persons, grid.size))
        self._precision, self._evidence = np.zeros(persons), np.zeros(persons)
        self._speed_grid = Grid.around(cohort.speed_mean, cohort.speed_sd, REACH, NODES_PER_SD)
        self._rows = np.arange(persons if time and self._form is None else 0)
        self._of_speed = np.ones((len(self._rows), self._speed_grid.size))

    def record_answers(self, probabilities: NDArray, item: NDArray, category: NDArray) -> None:
        """Take in one answer of each person, given a table of items x categories x nodes."""
        kernels.multiply(self.likelihood, probabilities, item, category)

    def record_times(self, times: Times) -> None:
        """Take in at most one time of each person."""
        assert self._time is not None
        if times.censored.any():
            self._leave_closed_form(np.setdiff1d(times.person[times.censored], self._rows))
        if self._rows.size:
            places = np.full(len(self.likelihood), -1)
            places[self._rows] = np.arange(len(self._rows))
            own = selected(times, places[times.person] >= 0)
            speeds = np.broadcast_to(self._speeds, (len(own.item), len(self._speeds)))
            self._weigh(places[own.person], cell_log_likelihood(self._time, self._items, own, speeds))
        if self._form is not None:
            precision, evidence = shares_of_sums(self._form, times)
            self._precision[times.person] += precision
            self._evidence[times.person] += evidence

    def keep(self, rows: NDArray) -> None:
        """Go on with only some of the persons."""
        kept = np.arange(len(self.likelihood))[rows]
        places = np.full(len(self.likelihood), -1)
        places[kept] = np.arange(len(kept))
        staying = places[self._rows] >= 0
        self._rows, self._of_speed = places[self._rows[staying]], self._of_speed[staying]
        self.likelihood, self._precision, self._evidence = (
            values[kept] for values in (self.likelihood, self._precision, self._evidence)
        )

    def apart(self) -> tuple[Estimate, Estimate]:
        """The means and SDs of ability given the responses, and of speed given the times."""
        mean, variance = self._cohort.speed_given_times(self._precision, self._evidence)
        speed = Estimate(mean, np.sqrt(variance))
        if self._rows.size:
            self._put(speed, kernels.moments(self._of_speed, self._speed_prior, self._speeds))
        return Estimate(*kernels.moments(self.likelihood, self._prior, self._abilities)), speed

    def prior(self, *, given_times: bool) -> NDArray:
        """The density of ability on the grid, up to a factor: one row, or one for each person."""
        if not given_times:
            return self._prior
        nodes = self._scores
        mean, variance = self._cohort.ability_given_times(self._precision, self._evidence)
        mean = np.clip(mean, nodes[0], nodes[-1])  # a wild time may point off the grid
        prior = self._density(mean[:, None], variance[:, None])
        if self._rows.size:
            prior[self._rows] = self._of_speed @ self._population
        return prior

    def joint(self) -> tuple[Estimate, Estimate]:
        """The means and SDs of ability and of speed, each given both."""
        cohort, nodes, sums = self._cohort, self._abilities, (self._precision, self._evidence)
        prior = self.prior(given_times=True)
        ability = score = Estimate(*kernels.moments(self.likelihood, prior, nodes))
        if cohort.shape is not None:
            score = Estimate(*kernels.moments(self.likelihood, prior, self._scores))
        mean, variance = cohort.speed_given_ability(score.value, *sums)
        shifted, _ = cohort.speed_given_ability(score.value + score.sd, *sums)
        speed = Estimate(mean, np.sqrt(variance + (shifted - mean) ** 2))
        if self._rows.size:
            prior = self.likelihood[self._rows] @ self._population.T
            self._put(speed, kernels.moments(self._of_speed, prior, self._speeds))
        return ability, speed

    def ability_mode(self, reach: float, weight: NDArray | None, *, bounded: bool) -> NDArray:
        """Where likelihood times `weight` is highest, within `reach` population SDs of the mean.

        Where there is no maximum it is NaN or, if `bounded`, at a bound.
        """
        middle = self._grid.size // 2
        half = min(round(reach * self._cohort.ability_sd / self._grid.spacing), middle - 2)
        height = self.likelihood if weight is None else self.likelihood * weight
        return self._ability_at(self._grid.at(_maxima(height, middle - half, middle + half, bounded=bounded)))

    def speed_mode(self, *, bounded: bool) -> Estimate:
        """The most likely speed, likewise. Without a closed form, its SD is that of the likelihood."""
        precision = np.where(self._precision > 0, self._precision, np.nan)
        speed = Estimate(self._evidence / precision, 1 / np.sqrt(precision))
        if self._rows.size:
            place = _maxima(self._of_speed, 2, len(self._speeds) - 3, bounded=bounded)
            _, sd = kernels.moments(self._of_speed, np.ones_like(self._speed_prior), self._speeds)
            self._put(speed, (self._speed_grid.at(place), sd))
        return speed

    def _ability_at(self, on_grid: NDArray) -> NDArray:
        return self._cohort.ability_at(on_grid) if self._of_scores else on_grid

    def _density(self, mean: NDArray | float, variance: NDArray | float) -> NDArray:
        """That of ability, up to a factor, when its normal score has these moments."""
        return _bell(self._scores, mean, variance) / self._stretch

    def _put(self, speed: Estimate, of_rows: tuple[NDArray, NDArray]) -> None:
        speed.value[self._rows], speed.sd[self._rows] = of_rows

    def _leave_closed_form(self, rows: NDArray) -> None:
        places = len(self._rows) + np.arange(len(rows))
        self._rows = np.append(self._rows, rows)
        self._of_speed = np.vstack([self._of_speed, np.ones((len(rows), len(self._speeds)))])
        precision, evidence = self._precision[rows, None], self._evidence[rows, None]
        self._weigh(places, self._speeds * (evidence - precision * self._speeds / 2))

    def _weigh(self, places: NDArray, logs: NDArray) -> None:
        """Multiply in a likelihood of speed. One that rules out every node changes nothing."""
        product = self._of_speed[places] * np.exp(np.maximum(logs - logs.max(axis=1, keepdims=True), -230))
        self._of_speed[places] = np.maximum(
            product / product.max(axis=1, keepdims=True), kernels.LEAST_WEIGHT
        )

    @cached_property
    def _speeds(self) -> NDArray:
        return self._speed_grid.nodes

    @cached_property
    def _speed_prior(self) -> NDArray:
        return _bell(self._speeds, self._cohort.speed_mean, self._cohort.speed_sd**2)[None]

    @cached_property
    def _population(self) -> NDArray:
        """The joint density, speeds by abilities."""
        given_speed = self._cohort.ability_given_speed(self._speeds[:, None])
        return self._speed_prior.T * self._density(*given_speed)


def _maxima(likelihood: NDArray, low: int, high: int, *, bounded: bool) -> NDArray:
    """The fractional node of each maximum between two nodes, or NaN. If `bounded`, those two count too."""
    places = kernels.maxima(likelihood, low, high)
    if bounded and (rows := np.flatnonzero(np.isnan(places))).size:
        within = likelihood[rows, low : high + 1]
        highest = within >= within.max(axis=1, keepdims=True) * (1 - 1e-12)  # a plateau may reach a bound
        places[rows] = np.select(
            [highest.all(axis=1), highest[:, -1]], [np.nan, high], low + highest.argmax(axis=1)
        )
    return places


def _bell(nodes: NDArray, mean: NDArray | float, variance: NDArray | float) -> NDArray:
    """A normal density, up to a factor."""
    return np.exp(np.maximum((nodes - mean) ** 2 * (-0.5 / variance), -300))

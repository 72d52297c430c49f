"""Running estimates of ability and speed, at a cost per answer that does not grow with the test."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from irtempo.bank import ItemBank
from irtempo.cat import kernels
from irtempo.cat.pool import NODES_PER_SD, REACH, Grid, Pool, ResponseTables
from irtempo.cat.settings import Estimator
from irtempo.data import Times
from irtempo.model import Cohort, take
from irtempo.model.responses.base import TINY
from irtempo.model.times.base import NormalForm
from irtempo.persons.speed import cell_log_likelihood

ML_BOUND = 4
"""Maximum-likelihood abilities lie within this many population SDs of the mean."""


class Step(NamedTuple):
    """One answer of each person. A time may be NaN; where `timed_out`, it is the item's limit."""

    item: NDArray[np.int64]
    category: NDArray[np.int64]
    time: NDArray[np.float64]
    timed_out: NDArray[np.bool_]


class Estimate(NamedTuple):
    """An estimate and its standard error, for each person."""

    value: NDArray
    sd: NDArray


class NormalSpeed:
    """What times say about speed when log times are normal: two sums for each person."""

    def __init__(self, bank: ItemBank, form: NormalForm, abilities: NDArray, persons: int) -> None:
        self._bank, self._cohort, self._form, self._abilities = bank, bank.cohort, form, abilities
        self._precision, self._evidence = np.zeros(persons), np.zeros(persons)

    def record(self, times: Times) -> "NormalSpeed | GridSpeed":
        """Take in at most one time of each person. A censored one ends the closed form."""
        if times.censored.any():
            grid = GridSpeed(self._bank, self._abilities, len(self._precision))
            evidence, precision = self._evidence[:, None], self._precision[:, None]
            grid.weigh(slice(None), lambda speed: speed * (evidence - precision * speed / 2))
            return grid.record(times)
        intensity, loading, precision = (values[times.item] for values in self._form)
        self._precision[times.person] += precision * loading**2
        self._evidence[times.person] += precision * loading * (intensity - np.log(times.seconds))
        return self

    def keep(self, rows: NDArray) -> None:
        self._precision, self._evidence = self._precision[rows], self._evidence[rows]

    def posterior(self) -> Estimate:
        alone = Cohort(speed_mean=self._cohort.speed_mean, speed_sd=self._cohort.speed_sd)
        mean, variance = alone.speed_given_ability(0.0, self._precision, self._evidence)
        return Estimate(mean, np.sqrt(variance))

    def maximum(self, *, bounded: bool) -> Estimate:
        precision = np.where(self._precision > 0, self._precision, np.nan)
        return Estimate(self._evidence / precision, 1 / np.sqrt(precision))

    def ability_prior(self) -> NDArray:
        mean, variance = self._cohort.ability_given_times(self._precision, self._evidence)
        mean = np.clip(mean, self._abilities[0], self._abilities[-1])  # a wild time may point off the grid
        return _bell(self._abilities, mean[:, None], variance[:, None])

    def joint_posterior(self, likelihood: NDArray, ability: Estimate) -> Estimate:
        mean, variance = self._cohort.speed_given_ability(ability.value, self._precision, self._evidence)
        shifted, _ = self._cohort.speed_given_ability(
            ability.value + ability.sd, self._precision, self._evidence
        )
        return Estimate(mean, np.sqrt(variance + (shifted - mean) ** 2))


class GridSpeed:
    """What times say about speed under any time model: its likelihood on a grid."""

    def __init__(self, bank: ItemBank, abilities: NDArray, persons: int) -> None:
        cohort = bank.cohort
        self._bank, self._abilities = bank, abilities
        self._grid = Grid.around(cohort.speed_mean, cohort.speed_sd, REACH, NODES_PER_SD)
        self._prior = _bell(self._grid.nodes, cohort.speed_mean, cohort.speed_sd**2)[None]
        self._likelihood = np.ones((persons, len(self._grid.nodes)))

    def record(self, times: Times) -> "GridSpeed":
        speeds = np.broadcast_to(self._grid.nodes, (len(times.item), len(self._grid.nodes)))
        logs = cell_log_likelihood(self._bank.time_model("Speed"), self._bank.parameters, times, speeds)
        self.weigh(times.person, lambda _: logs)
        return self

    def weigh(self, rows: NDArray | slice, log_likelihood: Callable[[NDArray], NDArray]) -> None:
        """Multiply in a likelihood of speed. One that rules out every node changes nothing."""
        logs = log_likelihood(self._grid.nodes)
        factor = np.exp(np.maximum(logs - logs.max(axis=1, keepdims=True), -230))
        product = self._likelihood[rows] * factor
        self._likelihood[rows] = np.maximum(
            product / product.max(axis=1, keepdims=True), kernels.LEAST_WEIGHT
        )

    def keep(self, rows: NDArray) -> None:
        self._likelihood = self._likelihood[rows]

    def posterior(self) -> Estimate:
        return Estimate(*kernels.moments(self._likelihood, self._prior, self._grid.nodes))

    def maximum(self, *, bounded: bool) -> Estimate:
        """The SD is that of the normalised likelihood."""
        nodes = self._grid.nodes
        value = nodes[0] + self._grid.step * _peaks(self._likelihood, 2, len(nodes) - 3, bounded=bounded)
        return Estimate(value, kernels.moments(self._likelihood, np.ones_like(self._prior), nodes)[1])

    def ability_prior(self) -> NDArray:
        return self._likelihood @ self._population

    def joint_posterior(self, likelihood: NDArray, ability: Estimate) -> Estimate:
        return Estimate(*kernels.moments(self._likelihood, likelihood @ self._population.T, self._grid.nodes))

    @cached_property
    def _population(self) -> NDArray:
        """The joint density, speeds by abilities."""
        return self._prior.T * _bell(
            self._abilities, *self._bank.cohort.ability_given_speed(self._grid.nodes[:, None])
        )


class Estimates:
    """The ability and speed of some persons, kept up to date as they answer.

    `ability`, `speed` and `ability_sd` steer the test: they pick its items and end it. `reported` gives its
    result. The two differ only under maximum likelihood, while the likelihood has no peak: a posterior mean
    then steers, as an estimate at the bound would ask for the most extreme items. Without a time model,
    speed is NaN.
    """

    ability: NDArray
    speed: Estimate

    def __init__(self, pool: Pool, tables: ResponseTables, estimator: Estimator, persons: int) -> None:
        bank, nodes = pool.bank, tables.grid.nodes
        self._pool, self._tables, self._estimator = pool, tables, estimator
        self._prior = _bell(nodes, bank.cohort.ability_mean, bank.cohort.ability_sd**2)[None]
        self._likelihood = np.ones((persons, len(nodes)))
        self._given: list[NDArray] = []
        self._times: NormalSpeed | GridSpeed | None = None
        if bank.time is not None:
            form = bank.time.normal_form(bank.parameters)
            self._times = (
                GridSpeed(bank, nodes, persons) if form is None else NormalSpeed(bank, form, nodes, persons)
            )
        self._refresh()
        self.ability[:] = bank.cohort.ability_mean  # without the grid's rounding

    def record(self, answers: Step) -> None:
        """Take in one answer of each person."""
        item, category, time, timed_out = answers
        kernels.multiply(self._likelihood, self._tables.probabilities, item, category)
        if self._estimator == "ml":
            self._given.append(item)
        if self._times is not None:
            rows = np.flatnonzero(self._pool.bank.timed[item] & ~np.isnan(time))
            person, timed_item = rows.astype(np.int32), item[rows].astype(np.int32)
            self._times = self._times.record(Times(person, timed_item, time[rows], timed_out[rows]))
        self._refresh()

    def keep(self, rows: NDArray) -> None:
        """Go on with only some of the persons."""
        self._likelihood, self._given = self._likelihood[rows], [item[rows] for item in self._given]
        if self._times is not None:
            self._times.keep(rows)
        self._refresh()

    def ability_sd(self) -> NDArray:
        """The posterior SD; for a maximum-likelihood estimate, 1 / sqrt(test information)."""
        if not self._maximal.any():
            return self._posterior_sd
        return np.where(self._maximal, self._standard_error(self.ability), self._posterior_sd)

    def reported(self) -> tuple[Estimate, Estimate]:
        """Ability and speed, by one estimator for everybody, so that any two results can be compared."""
        if self._estimator != "ml" or not self._given:
            return Estimate(self.ability, self._posterior_sd), self.speed
        _, ability, speed = self._maxima(bounded=True)
        return Estimate(ability, self._standard_error(ability)), speed

    def _standard_error(self, ability: NDArray) -> NDArray:
        items = take(self._pool.bank.parameters, np.column_stack(self._given))
        return 1 / np.sqrt(self._pool.response.information(items, ability[:, None]).sum(axis=1) + TINY)

    def _refresh(self) -> None:
        grid, times = self._tables.grid, self._times
        joint = self._estimator == "eap_times"
        prior = times.ability_prior() if times and joint else self._prior
        ability = Estimate(*kernels.moments(self._likelihood, prior, grid.nodes))
        self.ability, self._posterior_sd = ability
        self._maximal = np.zeros(len(self.ability), bool)
        if times is None:
            self.speed = Estimate(*np.full((2, len(self.ability)), np.nan))
        else:
            self.speed = times.joint_posterior(self._likelihood, ability) if joint else times.posterior()
        if self._estimator == "ml":
            self._maximal, self.ability, self.speed = self._maxima(bounded=False)

    def _maxima(self, *, bounded: bool) -> tuple[NDArray, NDArray, Estimate]:
        """Whose ability has a maximum, then ability and speed. Without a maximum they stay as they are."""
        grid, speed = self._tables.grid, self.speed
        middle, half = len(grid.nodes) // 2, round(ML_BOUND * self._pool.bank.cohort.ability_sd / grid.step)
        place = _peaks(self._likelihood, middle - half, middle + half, bounded=bounded)
        if self._times is not None:
            best = self._times.maximum(bounded=bounded)
            speed = Estimate(*np.where(np.isnan(best.value), speed, best))
        found = ~np.isnan(place)
        return found, np.where(found, grid.nodes[0] + grid.step * place, self.ability), speed


def _peaks(likelihood: NDArray, low: int, high: int, *, bounded: bool) -> NDArray:
    """The fractional node of each peak between two nodes, or NaN. If `bounded`, those two count as peaks."""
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

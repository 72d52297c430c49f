"""Running estimates of ability and speed, at a cost per answer that does not grow with the test."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from irtempo.cat.pool import Pool, ResponseTables
from irtempo.cat.settings import Estimator
from irtempo.data import Times
from irtempo.model import take
from irtempo.model.responses.base import TINY
from irtempo.persons.running import Estimate, Running

ML_BOUND = 4
"""Maximum and weighted likelihood estimates lie within this many population SDs of the mean."""

_REACH = {"ml": ML_BOUND, "wle": ML_BOUND, "map": 2 * ML_BOUND}


class Step(NamedTuple):
    """One answer of each person. A time may be NaN; where `timed_out`, it is the item's limit."""

    item: NDArray[np.int64]
    category: NDArray[np.int64]
    time: NDArray[np.float64]
    timed_out: NDArray[np.bool_]


class Estimates:
    """The ability and speed of some persons, kept up to date as they answer.

    `ability`, `speed` and `ability_sd` steer the test: they pick its items and end it. `reported` gives its
    result. The two differ only where the estimator seeks a maximum and there is none: a posterior mean
    then steers, as an estimate at the bound would ask for the most extreme items. Without a time model,
    speed is NaN.
    """

    ability: NDArray
    speed: Estimate

    def __init__(self, pool: Pool, tables: ResponseTables, estimator: Estimator, persons: int) -> None:
        bank = pool.bank
        self._pool, self._tables, self._estimator = pool, tables, estimator
        self._running = Running(
            bank.time, bank.parameters, bank.cohort, tables.grid, persons, tables.of_scores
        )
        self._given: list[NDArray] = []
        self._warm = np.zeros((persons, 2, tables.grid.size if estimator == "wle" else 0))
        self._refresh()
        self.ability[:] = bank.cohort.ability_mean  # without the grid's rounding

    def record(self, answers: Step) -> None:
        """Take in one answer of each person."""
        item, category, time, timed_out = answers
        self._running.record_answers(self._tables.probabilities, item, category)
        if self._estimator in _REACH:
            self._given.append(item)
        if self._estimator == "wle":
            self._warm += self._tables.warm[item]
        if self._pool.bank.time is not None:
            rows = np.flatnonzero(self._pool.bank.timed[item] & ~np.isnan(time))
            person, timed_item = rows.astype(np.int32), item[rows].astype(np.int32)
            self._running.record_times(Times(person, timed_item, time[rows], timed_out[rows]))
        self._refresh()

    def keep(self, rows: NDArray) -> None:
        """Go on with only some of the persons."""
        self._running.keep(rows)
        self._given, self._warm = [item[rows] for item in self._given], self._warm[rows]
        self._refresh()

    def ability_sd(self) -> NDArray:
        """The posterior SD; for a maximum, 1 / sqrt(test information + the precision of any prior)."""
        if not self._maximal.any():
            return self._posterior_sd
        return np.where(self._maximal, self._standard_error(self.ability), self._posterior_sd)

    def reported(self) -> tuple[Estimate, Estimate]:
        """Ability and speed, by one estimator for everybody, so that any two results can be compared."""
        if not self._given:
            return Estimate(self.ability, self._posterior_sd), self.speed
        _, ability, speed = self._maxima(bounded=True)
        return Estimate(ability, self._standard_error(ability)), speed

    def posterior(self) -> NDArray:
        """The density of each person's ability on the grid, up to a factor."""
        return self._running.likelihood * self._running.prior(given_times=self._estimator == "eap_times")

    def _standard_error(self, ability: NDArray) -> NDArray:
        items = take(self._pool.bank.parameters, np.column_stack(self._given))
        cohort = self._pool.bank.cohort
        slope = cohort.shape.slope(cohort.shape.score(ability)) if cohort.shape else 1.0
        prior = (slope * cohort.ability_sd) ** -2 if self._estimator == "map" else TINY
        return 1 / np.sqrt(self._pool.response.information(items, ability[:, None]).sum(axis=1) + prior)

    def _refresh(self) -> None:
        timed = self._pool.bank.time is not None
        ability, speed = (
            self._running.joint() if timed and self._estimator == "eap_times" else self._running.apart()
        )
        self.ability, self._posterior_sd = ability
        self.speed = speed if timed else Estimate(*np.full((2, len(self.ability)), np.nan))
        self._maximal = np.zeros(len(self.ability), bool)
        if self._given:
            self._maximal, self.ability, self.speed = self._maxima(bounded=False)

    def _maxima(self, *, bounded: bool) -> tuple[NDArray, NDArray, Estimate]:
        """Whose ability has a maximum, then ability and speed. Without a maximum they stay as they are."""
        ability = self._running.ability_mode(_REACH[self._estimator], self._weight(), bounded=bounded)
        found, speed = ~np.isnan(ability), self.speed
        if self._estimator == "ml":
            likeliest = self._running.speed_mode(bounded=bounded)
            speed = Estimate(*np.where(np.isnan(likeliest.value), speed, likeliest))
        return found, np.where(found, ability, self.ability), speed

    def _weight(self) -> NDArray | None:
        """What multiplies the likelihood. The log of Warm's (1989) weight has the slope J / (2 I)."""
        if self._estimator != "wle":
            return self._running.prior(given_times=False) if self._estimator == "map" else None
        rise = self._tables.grid.spacing * self._warm[:, 1] / (2 * self._warm[:, 0] + TINY)
        logs = rise.cumsum(axis=1) - rise / 2 - np.gradient(rise, axis=1) / 12  # the corrected trapezoid rule
        return np.exp(np.maximum(logs - logs.max(axis=1, keepdims=True), -300))

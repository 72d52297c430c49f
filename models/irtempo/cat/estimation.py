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
"""Maximum-likelihood abilities lie within this many population SDs of the mean."""


class Step(NamedTuple):
    """One answer of each person. A time may be NaN; where `timed_out`, it is the item's limit."""

    item: NDArray[np.int64]
    category: NDArray[np.int64]
    time: NDArray[np.float64]
    timed_out: NDArray[np.bool_]


class Estimates:
    """The ability and speed of some persons, kept up to date as they answer.

    `ability`, `speed` and `ability_sd` steer the test: they pick its items and end it. `reported` gives its
    result. The two differ only under maximum likelihood, while there is no maximum: a posterior mean
    then steers, as an estimate at the bound would ask for the most extreme items. Without a time model,
    speed is NaN.
    """

    ability: NDArray
    speed: Estimate

    def __init__(self, pool: Pool, tables: ResponseTables, estimator: Estimator, persons: int) -> None:
        bank = pool.bank
        self._pool, self._tables, self._estimator = pool, tables, estimator
        self._running = Running(bank.time, bank.parameters, bank.cohort, tables.grid, persons)
        self._given: list[NDArray] = []
        self._refresh()
        self.ability[:] = bank.cohort.ability_mean  # without the grid's rounding

    def record(self, answers: Step) -> None:
        """Take in one answer of each person."""
        item, category, time, timed_out = answers
        self._running.record_answers(self._tables.probabilities, item, category)
        if self._estimator == "ml":
            self._given.append(item)
        if self._pool.bank.time is not None:
            rows = np.flatnonzero(self._pool.bank.timed[item] & ~np.isnan(time))
            person, timed_item = rows.astype(np.int32), item[rows].astype(np.int32)
            self._running.record_times(Times(person, timed_item, time[rows], timed_out[rows]))
        self._refresh()

    def keep(self, rows: NDArray) -> None:
        """Go on with only some of the persons."""
        self._running.keep(rows)
        self._given = [item[rows] for item in self._given]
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
        timed = self._pool.bank.time is not None
        ability, speed = (
            self._running.joint() if timed and self._estimator == "eap_times" else self._running.apart()
        )
        self.ability, self._posterior_sd = ability
        self.speed = speed if timed else Estimate(*np.full((2, len(self.ability)), np.nan))
        self._maximal = np.zeros(len(self.ability), bool)
        if self._estimator == "ml":
            self._maximal, self.ability, self.speed = self._maxima(bounded=False)

    def _maxima(self, *, bounded: bool) -> tuple[NDArray, NDArray, Estimate]:
        """Whose ability has a maximum, then ability and speed. Without a maximum they stay as they are."""
        ability, speed = self._running.maxima(ML_BOUND, bounded=bounded)
        found, speed = ~np.isnan(ability), Estimate(*np.where(np.isnan(speed.value), self.speed, speed))
        return found, np.where(found, ability, self.ability), speed

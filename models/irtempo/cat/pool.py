"""A bank prepared for adaptive testing: its formulas as tables, built once and shared by all tests."""

from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from irtempo.bank import ItemBank
from irtempo.bank.item_times import ItemTimes
from irtempo.cat.kernels import interpolate
from irtempo.data import locate
from irtempo.errors import DataError, listed
from irtempo.model import Items, against_grid
from irtempo.model.responses.base import TINY
from irtempo.persons import Grid
from irtempo.persons.ability import Curves
from irtempo.persons.running import NODES_PER_SD, REACH
from irtempo.persons.tails import normal_scores


class ResponseTables:
    """The probability of each answer, and the information of each item, along the ability scale.

    If `of_scores`, the nodes of `grid` are normal scores, which follow the population's shape.
    """

    def __init__(self, pool: "Pool", per_sd: int, of_scores: bool) -> None:
        items, cohort = against_grid(pool.bank.parameters), pool.bank.cohort
        self._bank, self.of_scores = pool.bank, of_scores
        self.grid = Grid.around(cohort.ability_mean, cohort.ability_sd, pool.reach, per_sd)
        abilities = cohort.ability_at(self.grid.nodes) if of_scores else self.grid.nodes
        probabilities = np.moveaxis(pool.response.probabilities(items, abilities), 0, 1)
        self.probabilities = np.ascontiguousarray(np.maximum(probabilities, 1e-100))
        self._fine = Grid.around(cohort.ability_mean, cohort.ability_sd, pool.reach, 2 * per_sd)
        self.information_table = _by_node(np.log(pool.response.information(items, self._fine.nodes) + TINY))

    @cached_property
    def warm(self) -> NDArray:
        """Items x (information, Warm's J) x nodes."""
        return np.stack(Curves(self._bank.response_model("WLE"), self._bank.parameters).warm(self.grid), 1)

    def on_grid(self, ability: NDArray) -> NDArray:
        """Abilities on the scale of `grid`."""
        return normal_scores(self._bank.cohort, ability) if self.of_scores else ability

    def log_information(self, ability: NDArray) -> NDArray[np.float32]:
        """Persons by items."""
        return interpolate(self.information_table, self.place(ability))

    def place(self, ability: NDArray) -> NDArray:
        """The fractional row of each ability in `information_table`, which holds logs."""
        return self._fine.place(ability)


class TimeTable:
    """A typical time of each item, such as the mean, at any speed.

    Times are kept as multiples of the bank's typical time, so that rounding does not depend on the unit.
    """

    def __init__(self, pool: "Pool", seconds: Callable[[Items, NDArray], NDArray]) -> None:
        cohort = pool.bank.cohort
        self._unit, self._mean = pool.reference_time, cohort.speed_mean
        self._scales = pool.bank.time_model("This rule").speed_scales_time
        self._grid = Grid.around(self._mean, cohort.speed_sd, 0 if self._scales else REACH, 8)
        relative = seconds(against_grid(pool.bank.parameters), self._grid.nodes) / self._unit
        self._logs = _by_node(np.log(np.clip(relative, 1e-15, 1e15)))

    def logs(self, speed: NDArray, unit: float) -> NDArray[np.float32]:
        """ln(time / unit), persons by items."""
        if self._scales:
            return self._logs + self._shift(speed, unit).astype(np.float32)
        return interpolate(self._logs, self._grid.place(speed)) + np.float32(np.log(self._unit / unit))

    def times(self, speed: NDArray, unit: float) -> NDArray[np.float32]:
        """time / unit, persons by items."""
        if self._scales:
            of_items, of_persons = self.factors(speed, unit)
            return of_items * of_persons[:, None]
        return np.exp(self.logs(speed, unit))

    def factors(self, speed: NDArray, unit: float) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Where speed scales time, `times` as a number for each item and one for each person."""
        return np.exp(self._logs[0]), np.exp(self._shift(speed, unit)[:, 0]).astype(np.float32)

    def _shift(self, speed: NDArray, unit: float) -> NDArray:
        return np.clip(np.log(self._unit / unit) + (self._mean - speed), -40, 40)[:, None]


class TimeMoments:
    """The mean and variance of each item's time at any speed, with the item's own limit applied.

    Attributes
    ----------
    limits : ndarray
        Seconds; infinite where there is none.
    at_mean_speed : tuple of ndarray
        The means and the variances.
    """

    def __init__(self, bank: ItemBank) -> None:
        times, cohort = ItemTimes.of(bank), bank.cohort
        self._scales, self._mean = times.scale_with_speed, cohort.speed_mean
        self._grid = Grid.around(self._mean, cohort.speed_sd, 0 if self._scales else REACH, 2)
        mean, variance = np.stack([times.moments(speed) for speed in self._grid.nodes], axis=2)
        self.limits = times.limits.astype(np.float32)
        self.at_mean_speed = mean[:, self._grid.size // 2], variance[:, self._grid.size // 2]
        mean = np.clip(mean, 1e-15, 1e15)
        self._logs, self._relative = _by_node(np.log(mean)), _by_node(np.minimum(variance / mean**2, 1e6))

    def log_mean(self, speed: NDArray) -> NDArray[np.float32]:
        """Persons by items."""
        if self._scales:
            return self._logs + np.clip(self._mean - speed, -40, 40).astype(np.float32)[:, None]
        return interpolate(self._logs, self._grid.place(speed))

    def relative_variance(self, speed: NDArray) -> NDArray[np.float32]:
        """The variance over the squared mean, persons by items, or one row for all."""
        if self._scales:
            return self._relative
        return np.maximum(interpolate(self._relative, self._grid.place(speed)), 0)


class Pool:
    """The items of a bank that can be scored. Get one from `pool_of`.

    Attributes
    ----------
    places : ndarray
        Where each item is in the whole bank.
    """

    def __init__(self, bank: ItemBank) -> None:
        self.response = bank.response_model("An adaptive test")
        bank.require_one_ability("An adaptive test")
        bank.require_fixed_items("An adaptive test", "response", "time")
        if not bank.scored.any():
            raise DataError("No item of this bank has all of its response parameters.")
        self.bank = bank if bank.scored.all() else bank.subset(bank.scored)
        self.labels, self.places = self.bank.labels.tolist(), np.flatnonzero(bank.scored)
        self._places = {label: place for place, label in enumerate(self.labels)}
        self._tables: dict[tuple[int, bool], ResponseTables] = {}

    def __len__(self) -> int:
        return len(self.labels)

    def find(self, label: Any) -> int:
        """The position of an item, or -1."""
        if not np.isscalar(label) or isinstance(label, bool):
            return -1
        return self._places[label] if label in self._places else int(locate([label], self.bank.labels)[0])

    def parameter(self, name: str) -> NDArray:
        """One value for each item; the mean, if the parameter is a vector."""
        if name not in self.bank.parameters:
            raise DataError(f"This rule needs the {name} of each item, which {self.bank!r} does not have.")
        return np.nanmean(self.bank.parameters[name].reshape(len(self), -1), axis=1)

    def require_times(self, purpose: str) -> None:
        """Refuse unless every item has time parameters."""
        self.bank.time_model(purpose)
        if not self.bank.timed.all():
            untimed = self.bank.labels[~self.bank.timed]
            raise DataError(
                f"{purpose} needs time parameters, which the items {listed(untimed)} lack. "
                "Leave them out with bank.subset(bank.timed)."
            )

    def tables(self, length: int | None, *, with_prior: bool = True) -> ResponseTables:
        """Tables with nodes no further apart than the least posterior SD that a test can reach.

        Estimates without a prior may lie where the population has nobody, so their grid ignores its shape.
        """
        precision = self._most_precision[min(length or len(self), len(self)) - 1]
        per_sd = NODES_PER_SD * 2 ** int(np.clip(np.ceil(np.log2(np.sqrt(precision) / NODES_PER_SD)), 0, 4))
        if (key := (per_sd, with_prior and self.bank.cohort.shape is not None)) not in self._tables:
            self._tables[key] = ResponseTables(self, *key)
        return self._tables[key]

    @cached_property
    def reach(self) -> int:
        """How many SDs the ability grid spans: more than usual if the items lie far from the population."""
        cohort = self.bank.cohort
        distance = np.abs(self.difficulty - cohort.ability_mean) / cohort.ability_sd
        return int(np.clip(np.quantile(distance, 0.95) + 4, REACH, 3 * REACH))

    @cached_property
    def difficulty(self) -> NDArray[np.float32]:
        return self.parameter(self.response.location).astype(np.float32)

    @cached_property
    def time_intensity(self) -> NDArray:
        """The log median time at the mean speed, which is what `time_intensity` is for lognormal times."""
        self.require_times("This rule")
        return np.log(self._median(self.bank.parameters, self.bank.cohort.speed_mean))

    @cached_property
    def reference_time(self) -> float:
        """The typical time of an item, in seconds: the geometric mean of the medians at the mean speed."""
        return float(np.exp(self.time_intensity.mean()))

    @cached_property
    def median_time(self) -> TimeTable:
        return TimeTable(self, self._median)

    @cached_property
    def expected_time(self) -> TimeTable:
        return TimeTable(self, self._mean)

    @cached_property
    def time_moments(self) -> TimeMoments:
        return TimeMoments(self.bank)

    def _median(self, items: Items, speed: NDArray) -> NDArray:
        return self.bank.time_model("This rule").quantile(items, speed, np.float64(0.5))

    def _mean(self, items: Items, speed: NDArray) -> NDArray:
        """The median stands in for an item whose tail is too heavy for a mean."""
        mean = self.bank.time_model("This rule").expected_time(items, speed)
        finite = np.isfinite(mean).all(axis=1, keepdims=True)
        return mean if finite.all() else np.where(finite, mean, self._median(items, speed))

    @cached_property
    def _most_precision(self) -> NDArray:
        """The greatest posterior precision, on a standard scale, after 1, 2, ... items."""
        cohort = self.bank.cohort
        grid = Grid.around(cohort.ability_mean, cohort.ability_sd, self.reach, 8)
        items = against_grid(self.bank.parameters)
        information = self.response.information(items, grid.nodes)
        if shape := cohort.shape:  # the same number of nodes serves on either scale
            of_scores = self.response.information(items, shape.ability(grid.nodes))
            information = np.hstack([information, of_scores * shape.slope(grid.nodes) ** 2])
        most = np.sort(information, axis=0)[::-1].cumsum(axis=0).max(axis=1)
        return most * cohort.ability_sd**2 + 1 / (1 - cohort.correlation**2)


def pool_of(bank: ItemBank) -> Pool:
    """The pool of a bank. The last few are kept, so that a server's sessions share their tables."""
    if not isinstance(bank, ItemBank):
        raise TypeError(f"bank must be an ItemBank, not {type(bank).__name__}. See irt.ItemBank.from_frame.")
    return _recent_pool(bank)


_recent_pool = lru_cache(maxsize=16)(Pool)


def _by_node(table: NDArray) -> NDArray[np.float32]:
    return np.ascontiguousarray(table.T, dtype=np.float32)

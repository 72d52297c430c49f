"""What a simulation gives, as labelled tables."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from irtempo.bank import ItemBank
from irtempo.cat.criteria import criteria, exposure_rates, items_given
from irtempo.cat.estimation import Step
from irtempo.cat.settings import Settings
from irtempo.data import ResponseData, Status
from irtempo.errors import require_count

type Levels = int | Sequence[float] | None


@dataclass(frozen=True, eq=False, repr=False)
class Simulation:
    """The outcome of `simulate`.

    Attributes
    ----------
    bank : ItemBank
        The items that were in play.
    rule : str
    settings : Settings
    persons : DataFrame
        `true_ability` and `true_speed`; the final `ability` and `speed` with their `_sd`; `length`; total
        `time` in seconds (NaN if an item had none); the `reason` for stopping; and the `seed` with which a
        `Session` gives this person the same test. With cuts, also the `level`, its `level_probability` and
        the `true_level`. With seeded items, their number in `pretest`; `length` counts scored items.
    """

    bank: ItemBank
    rule: str
    settings: Settings
    persons: pd.DataFrame
    _cells: Step
    _scored: NDArray[np.bool_]

    @cached_property
    def criteria(self) -> pd.Series:
        """RMSE and bias, the mean and SD of test time and of overlap, mean length, and use of the bank."""
        return self._criteria(self.persons, self._cells.item).rename(self.rule)

    @property
    def exposure(self) -> pd.Series:
        """The share of tests in which each item was given."""
        return self._exposure(self.persons, self._cells.item)

    @property
    def answers(self) -> pd.DataFrame:
        """Each `item`, `response` and `time`, by person and position; with seeded items, whether `scored`."""
        item, category, time, timed_out = self._cells
        index = pd.MultiIndex.from_arrays(
            [self.persons.index[self._person], self._position], names=["person", "position"]
        )
        response = category.astype(np.int64) + self.bank.lowest_code
        response = np.where(category < 0, np.nan, response) if (category < 0).any() else response
        columns = {"item": self.bank.labels[item], "response": response, "time": time, "timed_out": timed_out}
        return pd.DataFrame(
            columns | ({"scored": self._scored} if self.settings.pretest else {}), index=index
        )

    @cached_property
    def data(self) -> ResponseData:
        """The answers and times as data to calibrate or check, with a column `position`."""
        known = self._cells.category >= 0  # an item without parameters has no simulated answer
        item, category, time, timed_out = (values[known] for values in self._cells)
        status = np.where(timed_out, Status.TIMED_OUT, Status.ANSWERED)
        cells = self._person[known], item, category, time, status, {"position": self._position[known]}
        data = ResponseData.from_cells(self.persons.index, self.bank.labels, *cells)
        return replace(data, lowest_code=self.bank.lowest_code, time_limits=self.bank.time_limits)

    def by_ability(self, levels: Levels = None) -> pd.DataFrame:
        """The criteria within each level of true ability, after its `persons` and their mean `true_ability`.

        Parameters
        ----------
        levels
            A number of equally large groups, or the abilities at which to cut. By default the cuts are 0.5
            and 1.5 population SDs on either side of the mean.
        """
        rows = {
            level: {
                "persons": len(persons),
                "true_ability": persons["true_ability"].mean(),
                **self._criteria(persons, item),
            }
            for level, persons, item in self._levels(levels)
        }
        return pd.DataFrame(list(rows.values()), index=pd.Index(list(rows), name="level"))

    def exposure_by_ability(self, levels: Levels = None) -> pd.DataFrame:
        """Items by levels of true ability: the share of that level's tests in which the item was given."""
        columns = {level: self._exposure(persons, item) for level, persons, item in self._levels(levels)}
        return pd.DataFrame(columns).rename_axis(columns="level")

    def __repr__(self) -> str:
        table = self.criteria.to_string(header=False, float_format="{:.3f}".format)
        return f"{self.rule}: {len(self.persons):,} persons, {len(self.bank):,} items\n{table}"

    @property
    def _person(self) -> NDArray:
        return np.repeat(np.arange(len(self.persons), dtype=np.int32), items_given(self.persons))

    @property
    def _position(self) -> NDArray:
        length = items_given(self.persons)
        return np.arange(1, length.sum() + 1) - np.repeat(np.cumsum(length) - length, length)

    def _criteria(self, persons: pd.DataFrame, item: NDArray) -> pd.Series:
        return criteria(persons, item, len(self.bank), self.settings.time_limit)

    def _exposure(self, persons: pd.DataFrame, item: NDArray) -> pd.Series:
        rates = exposure_rates(item, len(self.bank), int((items_given(persons) > 0).sum()))
        return pd.Series(rates, self.bank.labels, name="exposure")

    def _levels(self, levels: Levels) -> Iterator[tuple[pd.Interval, pd.DataFrame, NDArray]]:
        ability, cohort = self.persons["true_ability"], self.bank.cohort
        if levels is None:
            levels = (cohort.ability_mean + cohort.ability_sd * np.array([-1.5, -0.5, 0.5, 1.5])).tolist()
        if np.isscalar(levels):
            require_count(levels=levels)
            level = (
                pd.qcut(ability, levels, duplicates="drop") if ability.nunique() > 1 else pd.cut(ability, 1)
            )
        else:
            level = pd.cut(ability, np.unique([-np.inf, *levels, np.inf]))
        for code, interval in enumerate(level.cat.categories):
            inside = (level.cat.codes == code).to_numpy()
            yield interval, self.persons[inside], self._cells.item[inside[self._person]]

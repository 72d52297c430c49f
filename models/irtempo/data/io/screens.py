"""Items that were shown together and timed as a whole. A screen's time is kept once, on its first item.

Speed scales every item's time alike, so it scales their sum too, and the screen has a time model of its own.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from irtempo.advice import use
from irtempo.data.io.rules import Rules
from irtempo.data.labels import as_text
from irtempo.data.response_data import ResponseData
from irtempo.errors import DataError, listed

FOUND = "auto"

LEAST_TIED = 0.9
"""Two items are on one screen if this share of those who took them in turn have the same time on both."""


@dataclass(frozen=True)
class Screens:
    """For each item of the `data`, the row of the `first` item on its screen."""

    data: ResponseData
    first: NDArray[np.intp]

    @classmethod
    def of(cls, data: ResponseData, rules: Rules, order: NDArray[np.number]) -> Self:
        """Those that the rules name."""
        if data.repeats.size:
            raise DataError(use(screens=...) + " cannot tell which repeated trials shared a screen.")
        if not isinstance(rules.screens, str):
            screen = np.full(len(data.items), None)
            screen[rules.places("screens", data.items)] = [*(rules.screens or {}).values()]
        elif rules.screens == FOUND and FOUND not in data.columns:
            screen = _by_ties(data, order)
        else:
            screen = data.item_table(rules.screens)[rules.screens].to_numpy()
        code, rows = pd.factorize(screen)[0], np.arange(len(data.items))
        first = np.where(code < 0, rows, pd.Series(rows).groupby(code).transform("min"))
        if (first == rows).all():
            raise DataError("No two items share a screen, so leave out " + use(screens=...) + ".")
        return cls(data, first)

    def fill_in_totals(self, shares: bool) -> None:
        """Give each cell its screen's whole time. A person who had only a part of a screen gets none."""
        data, size = self.data, np.bincount(self.first)[self.first]
        cells = np.flatnonzero(size[data.item] > 1)
        key = data.person[cells].astype(np.int64) * len(size) + self.first[data.item[cells]]
        times, size = pd.Series(data.time[cells]).groupby(key), size[data.item[cells]]
        if shares:
            total = times.transform("sum").where(times.transform("count") == size)
        else:
            total = times.transform("max")
            if (unlike := cells[total > times.transform("min") * (1 + 1e-9)]).size:
                raise DataError(
                    f"The items of one screen have different times, as for {data.name_cell(unlike[0])}. If "
                    "they are parts that add up to the screen's time, pass " + use(screen_time="share") + "."
                )
            total = total.where(times.transform("size") == size)
        data.time[cells] = total

    @property
    def further(self) -> NDArray[np.bool_]:
        """The cells of items that are not the first on their screen."""
        return (self.first != np.arange(len(self.first)))[self.data.item]

    @property
    def carriers(self) -> pd.Series:
        """By item, the label of the one that holds its time, as text."""
        return pd.Series(as_text(self.data.items)[self.first], self.data.items)

    def __str__(self) -> str:
        holders = self.data.items[np.flatnonzero(np.bincount(self.first) > 1)]
        return (
            f"Each screen of several items has one time, which is kept on its first item: {listed(holders)}."
        )


def _by_ties(data: ResponseData, order: NDArray[np.number]) -> NDArray:
    cells = np.lexsort((order, data.person))
    cells = cells[~np.isnan(data.time[cells])]
    before, after = (ends[np.diff(data.person[cells]) == 0] for ends in (cells[:-1], cells[1:]))
    tied = pd.Series(data.time[before] == data.time[after])
    pairs = tied.groupby([data.item[before], data.item[after]]).agg(["mean", "size"])
    linked = pairs[(pairs["mean"] >= LEAST_TIED) & (pairs["size"] >= 5)].index
    ends = linked.get_level_values(0), linked.get_level_values(1)
    links = sparse.coo_array((np.ones(len(linked)), ends), shape=(len(data.items),) * 2)
    return sparse.csgraph.connected_components(links, directed=False)[1]

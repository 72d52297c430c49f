"""The checked, immutable table of what each person did on each item presented."""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray


class Status(IntEnum):
    """What became of an item that was presented."""

    ANSWERED = 0
    SKIPPED = 1
    NOT_REACHED = 2
    TIMED_OUT = 3


class Answers(NamedTuple):
    """The cells that have a response, sorted by person and then item."""

    person: NDArray[np.int32]
    item: NDArray[np.int32]
    category: NDArray[np.int8]


class Times(NamedTuple):
    """The cells that have a time, sorted by person and then item.

    Where `censored` is true the item timed out, and `seconds` is its limit.
    """

    person: NDArray[np.int32]
    item: NDArray[np.int32]
    seconds: NDArray[np.float64]
    censored: NDArray[np.bool_]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ResponseData:
    """Responses and times, one row for each item presented to a person."""

    persons: pd.Index
    items: pd.Index
    person: NDArray[np.int32]
    item: NDArray[np.int32]
    response: NDArray[np.float32]
    time: NDArray[np.float64]
    status: NDArray[np.int8]
    columns: pd.DataFrame

    @cached_property
    def answers(self) -> Answers:
        """The cells that have a response."""
        kept = ~np.isnan(self.response)
        return Answers(self.person[kept], self.item[kept], self.response[kept].astype(np.int8))

    @cached_property
    def times(self) -> Times:
        """The cells that have a time."""
        kept = ~np.isnan(self.time)
        censored = self.status[kept] == Status.TIMED_OUT
        return Times(self.person[kept], self.item[kept], self.time[kept], censored)

    @cached_property
    def categories(self) -> NDArray[np.int64]:
        """The number of response categories of each item: its highest category plus one, at least two."""
        highest = np.ones(len(self.items), dtype=np.int8)
        np.maximum.at(highest, self.answers.item, self.answers.category)
        return highest.astype(np.int64) + 1

"""Limits on single items: those that data were read with, and those that a bank supplies afterwards."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from irtempo.advice import use
from irtempo.data.records import Status
from irtempo.data.response_data import ResponseData
from irtempo.errors import DataError, counted

LATEST_CUT = 1.05
"""A clock that enforces a limit records at most about this multiple of it."""


def reaches(time: NDArray, limit: NDArray) -> NDArray[np.bool_]:
    """Whether times are at or past their limits, allowing for rounding in a change of unit."""
    return time >= limit * (1 - 1e-9)


def soonest_time_out(limit: NDArray, step: float) -> NDArray:
    """The least time that reaches a limit once it is rounded to multiples of `step`.

    Examples
    --------
    >>> soonest_time_out(np.array([4.0, 4.2, 4.7]), step=1)
    array([3.5, 4.2, 4.5])
    """
    return np.minimum(limit, (np.ceil(limit / step - 1e-6) - 0.5) * step) if step else limit


def with_default_limits(data: ResponseData, seconds: NDArray[np.float64]) -> ResponseData:
    """Censor times at a limit for each item, NaN for none, where the data declare none of their own.

    If most of the times that reach these limits run well past them, they were not in force, and are ignored.
    """
    own = np.full(len(seconds), np.nan) if data.time_limits is None else data.time_limits
    limit = np.where(np.isnan(own), seconds, np.nan)[data.item]
    reached = reaches(data.time, limit)
    if np.isnan(limit).all() or 2 * np.count_nonzero(data.time > LATEST_CUT * limit) > reached.sum():
        return data
    blank = np.isnan(data.time) & (data.status != Status.ANSWERED.value) & data.measured[data.person]
    if (unclear := np.flatnonzero(blank & ~np.isnan(limit))).size:
        raise DataError(
            f"The bank gives items time limits, and the data have {counted(unclear.size, 'empty cell')} that "
            f"may be time-outs, first for {data.name_cell(unclear[0])}. To count them so, read the data with "
            + use(time_limit=...)
            + f"; that item's is {limit[unclear[0]]:g} s. Otherwise use bank.with_time_limits(None)."
        )
    return replace(
        data,
        time=np.where(reached, soonest_time_out(limit, data.time_resolution), data.time),
        status=np.where(reached, np.int8(Status.TIMED_OUT), data.status),
        time_limits=np.where(np.isnan(own), seconds, own),
    )

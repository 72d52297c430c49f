"""Whether times were rounded so coarsely that a fit must take them as intervals."""

import numpy as np
from numpy.typing import NDArray

from irtempo.advice import use
from irtempo.data.audit.cells import centred, means
from irtempo.data.response_data import ResponseData
from irtempo.errors import DataError

LEAST_SHARE = 0.02
"""Of the items' residual variance that is due to rounding. Below it, time discriminations err by under 1%."""

LEAST_BIAS = 0.3
"""In posterior SDs of the time discriminations. Below it, 95% intervals still cover 94%."""

_SAMPLE = 200_000


def coarse_step(data: ResponseData, timed: NDArray[np.bool_]) -> float:
    """The seconds to which the `timed` cells were rounded, if that would mislead a fit; otherwise 0."""
    cells = np.flatnonzero(timed[:_SAMPLE] & (data.time[:_SAMPLE] > 0))
    seconds = data.time[cells]
    if len(levels := np.unique(seconds.round(9))) < 2:
        return 0.0
    step = float(f"{np.diff(levels, prepend=0).min():.7g}")
    if step < 0.01 * np.quantile(seconds, 0.05) or not is_multiple(data.time[timed], step).all():
        return 0.0
    item, size = data.item[cells], len(data.items)
    residual = centred(data.person[cells], centred(item, np.log(seconds)))
    added = means(item, (step / seconds) ** 2 / 12, size)
    share = added / np.fmax(means(item, residual**2, size), added)
    bias = share * np.sqrt(np.bincount(data.item[timed], minlength=size) / 2)
    return step * bool(np.nanmean(share**2) > LEAST_SHARE**2 and np.nanmean(bias**2) > LEAST_BIAS**2)


def is_multiple(seconds: NDArray, step: float) -> NDArray[np.bool_]:
    """Allowing for a change of unit, and for single precision."""
    steps = seconds / step
    return np.abs(steps - np.round(steps)) < 1e-3 + 1e-6 * steps


def declared_step(data: ResponseData, timed: NDArray[np.bool_], step: float) -> float:
    """The step that the user gave, if the times agree with it."""
    if step and (odd := np.flatnonzero(timed & ~is_multiple(data.time, step))).size:
        raise DataError(
            f"{odd.size:,} times are no multiple of the {step:g} s that "
            + use(time_resolution=...)
            + " gives; "
            f"the first is {data.time[odd[0]]:g} s, for {data.name_cell(odd[0])}."
        )
    return step


def short_zeros(data: ResponseData, timed: NDArray[np.bool_], step: float) -> NDArray[np.bool_]:
    """The times of 0 that were rounded down.

    Where an item's zeros far outnumber its times of one step, they are a code for "not recorded", unless
    most of its other times are that short too.
    """
    zero, size = timed & (data.time == 0), len(data.items)
    zeros, ones, others = (
        np.bincount(data.item[cells], minlength=size)
        for cells in (zero, timed & (np.round(data.time / step) == 1), timed & ~zero)
    )
    return zero & ((2 * ones >= zeros) | (2 * ones > others))[data.item]

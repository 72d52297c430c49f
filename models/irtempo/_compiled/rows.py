"""Compiled sums of a table of values x bins, each person's over their own cells.

All but the first `plain` values are multiplied by each cell's log time. Person j has the cells from
`starts[j]` to `starts[j + 1]`. Eight values at a time are turned so that a cell's lie side by side.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from irtempo._compiled.lanes import LANES, aligned_zeros, helper, is_less, kernel, load, spread, store

_STEPS = np.arange(float(LANES))


@helper
def _turned(array: NDArray, first: int) -> NDArray:
    """Eight rows of an array, with their entries interleaved."""
    turned, last = aligned_zeros(array.shape[1] * LANES), len(array) - 1
    for k in range(np.uintp(array.shape[1])):
        for lane in range(LANES):
            turned[k * np.uintp(LANES) + np.uintp(lane)] = array[np.uintp(min(first + lane, last)), k]
    return turned


@helper
def _factors(first: int, plain: int) -> tuple[Any, Any]:
    """For eight values, those of 1 and of log time."""
    level = is_less(load(_STEPS, 0), float(plain - first))
    return level, 1.0 - level


@kernel
def row_sums(
    starts: NDArray, bins: NDArray, log_time: NDArray, plain: int, table: NDArray, sums: NDArray
) -> None:
    """Fill in `sums`, values x persons."""
    own = aligned_zeros(LANES)
    for first in range(0, len(table), LANES):
        turned, (level, slope) = _turned(table, first), _factors(first, plain)
        for j in range(np.uintp(sums.shape[1])):
            total = spread(0.0)
            for cell in range(np.uintp(starts[j]), np.uintp(starts[j + np.uintp(1)])):
                total = total + (level + slope * log_time[cell]) * load(turned, bins[cell] * LANES)
            store(own, 0, total)
            for lane in range(np.uintp(min(LANES, len(table) - first))):
                sums[np.uintp(first) + lane, j] = own[lane]


@kernel
def row_sums_pullback(
    starts: NDArray, bins: NDArray, log_time: NDArray, plain: int, d_sums: NDArray, d_table: NDArray
) -> None:
    """Add the transpose of `row_sums`, which is linear, to `d_table`."""
    for first in range(0, len(d_table), LANES):
        given, turned = _turned(d_sums, first), aligned_zeros(d_table.shape[1] * LANES)
        of_one, of_time = _factors(first, plain)
        for j in range(d_sums.shape[1]):
            level, slope = load(given, j * LANES) * of_one, load(given, j * LANES) * of_time
            for cell in range(np.uintp(starts[j]), np.uintp(starts[j + 1])):
                at = bins[cell] * LANES
                store(turned, at, load(turned, at) + (level + slope * log_time[cell]))
        for lane in range(np.uintp(min(LANES, len(d_table) - first))):
            for k in range(np.uintp(d_table.shape[1])):
                d_table[np.uintp(first) + lane, k] += turned[k * np.uintp(LANES) + lane]

"""Compiled sums of the rows of a table, each person's over their own cells.

The table's width is a multiple of `LANES`, and the columns for which `timed` is 1 are multiplied by each
cell's log time. Person j has the cells from `starts[j]` to `starts[j + 1]`.
"""

import numpy as np
from numpy.typing import NDArray

from irtempo._compiled.lanes import LANES, kernel, load, spread, store


@kernel
def row_sums(
    starts: NDArray, row: NDArray, log_time: NDArray, timed: NDArray, table: NDArray, sums: NDArray
) -> None:
    """Fill in each person's sums."""
    width = table.shape[1]
    for column in range(0, width, LANES):
        slope = load(timed, column)
        level = 1.0 - slope
        for j in range(len(sums)):
            own = spread(0.0)
            for cell in range(np.uintp(starts[j]), np.uintp(starts[j + 1])):
                own = own + (level + slope * log_time[cell]) * load(table, row[cell] * width + column)
            store(sums, j * width + column, own)


@kernel
def row_sums_pullback(
    starts: NDArray, row: NDArray, log_time: NDArray, timed: NDArray, d_sums: NDArray, d_table: NDArray
) -> None:
    """Add the transpose of `row_sums`, which is linear, to `d_table`."""
    width = d_table.shape[1]
    for column in range(0, width, LANES):
        for j in range(len(d_sums)):
            own = load(d_sums, j * width + column)
            slope = own * load(timed, column)
            level = own - slope
            for cell in range(np.uintp(starts[j]), np.uintp(starts[j + 1])):
                at = row[cell] * width + column
                store(d_table, at, load(d_table, at) + (level + slope * log_time[cell]))

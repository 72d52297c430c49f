"""Compiled sums over each person's times, where speed has a trend along two curves.

A cell's pace is its item's loading times speed, plus each curve times a trait. The sums are of the cell's
precision times: the six products of the loading and the curves, in the order of a triangle's rows; and each
of the three times the residual, which is the intensity less log time and less each curve times its `level`.

`starts`, `first` and `blocks` are from `patterns.time_blocks`, and a block has the log times and the two
curves, which are 0 in the gaps. The rows of `items` are those of a `NormalForm`.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from irtempo._compiled.lanes import (
    LANES,
    aligned_zeros,
    helper,
    is_equal,
    kernel,
    load,
    select,
    spread,
    store,
    total,
)


@helper
def _padded(items: NDArray) -> tuple[NDArray, int]:
    """The rows, each filled up to whole lanes; and their length."""
    width = (items.shape[1] + LANES - 1) // LANES * LANES
    padded = aligned_zeros(3 * width)
    for row in range(3):
        for i in range(items.shape[1]):
            padded[row * width + i] = items[row, i]
    return padded, width


@helper
def _block(blocks: NDArray, k: int, items: NDArray, at: int, width: int, levels: Any) -> tuple[Any, ...]:
    """The precision, the loading, the curves and the residual, all 0 in the gaps."""
    logs, x, y = (
        load(blocks, 3 * k * LANES),
        load(blocks, (3 * k + 1) * LANES),
        load(blocks, (3 * k + 2) * LANES),
    )
    timed, residual = is_equal(logs, logs), load(items, at) - logs - x * levels[0] - y * levels[1]
    precision, loading = (
        select(timed, load(items, 2 * width + at), 0.0),
        select(timed, load(items, width + at), 0.0),
    )
    return precision, loading, x, y, select(timed, residual, 0.0)


@kernel
def trend_sums(
    starts: NDArray, first: NDArray, blocks: NDArray, items: NDArray, levels: NDArray, sums: NDArray
) -> None:
    """Fill in `sums`, nine x persons."""
    (padded, width), means = _padded(items), (levels[0], levels[1])
    for j in range(np.uintp(sums.shape[1])):
        ss = sx = sy = xx = xy = yy = sr = xr = yr = spread(0.0)
        for k in range(starts[j], starts[j + np.uintp(1)]):
            precision, s, x, y, r = _block(blocks, k, padded, first[np.uintp(k)], width, means)
            ps, px, py = precision * s, precision * x, precision * y
            ss, sx, sy, xx, xy, yy = (
                ss + ps * s,
                sx + ps * x,
                sy + ps * y,
                xx + px * x,
                xy + px * y,
                yy + py * y,
            )
            sr, xr, yr = sr + ps * r, xr + px * r, yr + py * r
        sums[0, j], sums[1, j], sums[2, j] = total(ss), total(sx), total(sy)
        sums[3, j], sums[4, j], sums[5, j] = total(xx), total(xy), total(yy)
        sums[6, j], sums[7, j], sums[8, j] = total(sr), total(xr), total(yr)


@kernel
def trend_sums_pullback(
    starts: NDArray,
    first: NDArray,
    blocks: NDArray,
    items: NDArray,
    levels: NDArray,
    d_sums: NDArray,
    d_items: NDArray,
    d_levels: NDArray,
) -> None:
    """Add to the last two arguments the gradient that `d_sums` implies."""
    (padded, width), means = _padded(items), (levels[0], levels[1])
    slopes, of_x, of_y = aligned_zeros(3 * width), spread(0.0), spread(0.0)
    for j in range(np.uintp(d_sums.shape[1])):
        ss, sx, sy, xx, xy = d_sums[0, j], d_sums[1, j], d_sums[2, j], d_sums[3, j], d_sums[4, j]
        yy, sr, xr, yr = d_sums[5, j], d_sums[6, j], d_sums[7, j], d_sums[8, j]
        for k in range(starts[j], starts[j + np.uintp(1)]):
            at = first[np.uintp(k)]
            precision, s, x, y, r = _block(blocks, k, padded, at, width, means)
            with_s = s * ss + x * sx + y * sy + r * sr
            of_precision = s * with_s + x * (x * xx + y * xy + r * xr) + y * (y * yy + r * yr)
            of_residual = precision * (s * sr + x * xr + y * yr)
            store(slopes, at, load(slopes, at) + of_residual)
            store(slopes, width + at, load(slopes, width + at) + precision * (with_s + s * ss))
            store(slopes, 2 * width + at, load(slopes, 2 * width + at) + of_precision)
            of_x, of_y = of_x + of_residual * x, of_y + of_residual * y
    for row in range(3):
        for i in range(items.shape[1]):
            d_items[row, i] += slopes[row * width + i]
    d_levels[0] -= total(of_x)
    d_levels[1] -= total(of_y)

"""The shortest intervals of distributions that are known on a grid rather than by draws."""

import math

import numpy as np
from numpy.typing import NDArray

from irtempo._compiled.cache import cached_njit

_PARTS = 8
"""Each step of the grid is cut into so many parts to place the ends of an interval."""

_NEGLIGIBLE = 1e-6

_kernel = cached_njit(no_cfunc_wrapper=True, nogil=True, error_model="numpy")


@_kernel
def shortest_intervals(density: NDArray, probability: float) -> NDArray:
    """The lower and the upper ends of the rows' shortest intervals, in steps from the first node."""
    rows, size = density.shape
    ends, logs, fine, cdf = (
        np.empty((2, rows)),
        np.empty(size),
        np.empty(size * _PARTS),
        np.empty(size * _PARTS),
    )
    for j in range(rows):
        row, first, last, highest = density[j], 0, size - 1, 0.0
        for value in row:
            highest = max(highest, value)
        while first < size - 4 and row[first + 1] < _NEGLIGIBLE * highest:
            first += 1
        while last > first + 3 and row[last - 1] < _NEGLIGIBLE * highest:
            last -= 1
        for k in range(first, last + 1):
            logs[k - first] = math.log(max(row[k] / highest, _NEGLIGIBLE**2))
        count = (last - first) * _PARTS + 1
        _refine(logs[: last - first + 1], fine[:count])
        low, high = _shortest(fine[:count], cdf, probability)
        ends[0, j], ends[1, j] = first + low / _PARTS, first + high / _PARTS
    return ends


@_kernel
def _refine(logs: NDArray, out: NDArray) -> None:
    """The density between the nodes. Its log is the cubic through the nearest four: exact if normal."""
    for k in range(len(out)):
        at = min(max(k // _PARTS - 1, 0), len(logs) - 4)
        x, a, b, c, d = k / _PARTS - at, logs[at], logs[at + 1], logs[at + 2], logs[at + 3]
        bend = (c - 2 * b + a) / 2 + (x - 2) * (d - 3 * c + 3 * b - a) / 6
        out[k] = math.exp(a + x * (b - a + (x - 1) * bend))


@_kernel
def _shortest(density: NDArray, cdf: NDArray, probability: float) -> tuple[float, float]:
    """Slide an interval of this probability to the right. It is shortest where its ends are equally dense."""
    cdf[0] = 0.0
    for k in range(1, len(density)):
        cdf[k] = cdf[k - 1] + (density[k - 1] + density[k]) / 2
    total, right = cdf[len(density) - 1], 1
    best_low, best_high = 0.0, len(density) - 1.0
    last_left, last_high, last_excess = 0, 0.0, 0.0
    for left in range(len(density)):
        wanted = cdf[left] + probability * total
        if wanted >= total:
            break
        while cdf[right] < wanted:
            right += 1
        share = (wanted - cdf[right - 1]) / (cdf[right] - cdf[right - 1])
        high = right - 1 + share
        excess = (1 - share) * density[right - 1] + share * density[right] - density[left]
        if excess <= 0 and (last_excess > 0 or left == 0):  # with two modes, this can happen twice
            back = excess / (excess - last_excess) if left else 0.0
            low, end = left - back, high - back * (high - last_high)
            if end - low < best_high - best_low:
                best_low, best_high = low, end
        last_left, last_high, last_excess = left, high, excess
    if last_excess > 0 and last_high - last_left < best_high - best_low:  # piled up at the grid's end
        return float(last_left), last_high
    return best_low, best_high

"""Likelihoods on a grid, with a row for each person. No result depends on who else is in the batch."""

import numba
import numpy as np
from numpy.typing import NDArray

LEAST_WEIGHT = 1e-150
"""The floor of likelihoods on a grid, which keeps their products out of the slow subnormal range."""

_compiled = numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "reassoc"})


@_compiled
def multiply(likelihood: NDArray, table: NDArray, item: NDArray[np.int64], answer: NDArray[np.int64]) -> None:
    """Multiply each person's likelihood by the probability of an answer, and rescale it."""
    for person in range(len(likelihood)):
        row, factor = likelihood[person], table[item[person], answer[person]]
        total = 0.0
        for node in range(len(row)):
            total += row[node] * factor[node]
        scale = 1 / total
        for node in range(len(row)):
            weight = row[node] * factor[node] * scale
            row[node] = weight if weight > LEAST_WEIGHT else LEAST_WEIGHT


@_compiled
def moments(likelihood: NDArray, prior: NDArray, nodes: NDArray) -> tuple[NDArray, NDArray]:
    """Posterior means and SDs on a grid. The prior has one row for all persons, or a row for each."""
    mean, sd = np.empty(len(likelihood)), np.empty(len(likelihood))
    centre = nodes[len(nodes) // 2]
    for person in range(len(likelihood)):
        row, density = likelihood[person], prior[person % len(prior)]
        total = first = second = 0.0
        for node in range(len(nodes)):
            weight, offset = row[node] * density[node], nodes[node] - centre
            total += weight
            first += weight * offset
            second += weight * offset * offset
        mean[person] = centre + first / total
        sd[person] = np.sqrt(max(second / total - (first / total) ** 2, 0.0))
    return mean, sd


@_compiled
def maxima(likelihood: NDArray, low: int, high: int) -> NDArray:
    """The fractional node of each likelihood's maximum; NaN unless that is strictly between two nodes."""
    places = np.full(len(likelihood), np.nan)
    for person in range(len(likelihood)):
        row = likelihood[person]
        best, highest = low, row[low]
        for node in range(low + 1, high + 1):
            if row[node] > highest:
                best, highest = node, row[node]
        if low < best < high and max(row[low], row[high]) > highest * (1 - 1e-12):
            continue  # a plateau that reaches the bound
        # Newton's method on the quartic through five log likelihoods.
        a, b = np.log(row[best - 2] / highest), np.log(row[best - 1] / highest)
        c, d = np.log(row[best + 1] / highest), np.log(row[best + 2] / highest)
        first, second = (8 * (c - b) - (d - a)) / 12, (16 * (c + b) - (d + a)) / 12
        third, fourth = (d - a) / 2 - (c - b), d + a - 4 * (c + b)
        x = 0.0
        for _ in range(3):
            slope = first + x * (second + x * (third / 2 + x * fourth / 6))
            x -= slope / (second + x * (third + x * fourth / 2))
        if second < -1e-12 and abs(x) < 1 and low < best + x < high:
            places[person] = best + x
    return places

"""The integral over speed of the times that are known only as intervals: cut off at a limit, or rounded.

Cells with the same item and interval are of one *kind*. A table holds each kind's log probability on even
nodes of speed, and a person's log likelihood is a sum of its rows, as for ability. That sum is concave, so
only a window around each person's mode is needed, and only the part of the table that some window reaches.

`kinds` has four rows, in residual SDs: the ends of each kind's interval at speed 0, a likely point within it,
and how far a unit of speed moves those. `order` lists the persons who have any such cell, and `merges`,
`starts` and `rows` are their `Patterns`. By their other times, a person's speed is Normal(mean, variance).
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from irtempo._compiled.lanes import (
    LANES,
    finite_exp,
    finite_log,
    greater,
    helper,
    kernel,
    largest,
    load,
    normal_tails,
    spread,
    store,
    total,
)

SPACING = 1.1
"""In SDs of the narrowest posterior that the cells could give. A sum then errs by at most 2e-7."""

NEGLIGIBLE = -14.0
"""A window grows until the log density at both its ends lies this far below the mode."""

FARTHEST, _HAZARD = 25.0, 25.0399
"""In SDs. Further out, the log probability of an interval goes on as a parabola, with the slope it had."""

WINDOW, MOST_NODES = 2 * LANES, 2048
_STEPS = np.arange(float(LANES))


@helper
def _empty(size: int) -> NDArray:
    padded = np.empty(size + LANES)
    return padded[-(padded.ctypes.data // 8) % LANES :]


@helper
def _interval(kinds: NDArray, k: int, speed: Any) -> tuple[Any, Any, Any]:
    """The log probability of a kind, and its slopes in the two ends."""
    low, high = speed * kinds[3, k] + kinds[0, k], speed * kinds[3, k] + kinds[1, k]
    over, under = greater(low - FARTHEST, 0.0), greater(-FARTHEST - high, 0.0)
    below_low, above_low, at_low = normal_tails(low - over + under)
    below_high, above_high, at_high = normal_tails(high - over + under)
    mass, beyond = greater(1e-300, below_high * above_low - below_low * above_high), over + under
    log = finite_log(mass) - beyond * (beyond * 0.5 + _HAZARD)
    return log, at_low * (-1.0 / mass) - over, under - at_high * (-1.0 / mass)


@helper
def _fill(kinds: NDArray, merges: NDArray, speed: Any, table: NDArray, node: int, width: int) -> None:
    """Eight columns of the table."""
    count = kinds.shape[1]
    for k in range(count):
        store(table, k * width + node, _interval(kinds, k, speed)[0])
    for k in range(len(merges)):
        merged = load(table, merges[k, 0] * width + node) + load(table, merges[k, 1] * width + node)
        store(table, (count + k) * width + node, merged)


@helper
def _heights(
    table: NDArray, width: int, node: int, rows: NDArray, begin: int, end: int, left: Any, right: Any
) -> tuple[Any, Any]:
    """Add a person's rows, from a node on, to two registers."""
    for k in range(begin, end):
        at = rows[np.uintp(k)] * width + node
        left, right = left + load(table, at), right + load(table, at + LANES)
    return left, right


@helper
def _nodes(
    order: NDArray,
    merges: NDArray,
    starts: NDArray,
    rows: NDArray,
    kinds: NDArray,
    mean: NDArray,
    variance: NDArray,
    guesses: NDArray,
) -> tuple[float, float, int]:
    """The first, the step and the count. A person's mode is guessed as if their likely times were exact."""
    count = kinds.shape[1]
    sums = np.empty((count + len(merges), 2))
    for k in range(count):
        sums[k, 0], sums[k, 1] = kinds[3, k] * kinds[3, k], -kinds[3, k] * kinds[2, k]
    for k in range(len(merges)):
        for column in range(2):
            sums[count + k, column] = sums[merges[k, 0], column] + sums[merges[k, 1], column]
    least, most, widest, sharpest, check = np.inf, -np.inf, 0.0, 0.0, 0.0
    for j in range(len(order)):
        centre, own = mean[np.uintp(order[j])], variance[np.uintp(order[j])]
        precision = evidence = 0.0
        for k in range(starts[j], starts[j + 1]):
            row = np.uintp(rows[np.uintp(k)])
            precision, evidence = precision + sums[row, 0], evidence + sums[row, 1]
        guesses[j] = guess = (centre + own * evidence) / (1 + own * precision)
        least, most = min(least, min(guess, centre)), max(most, max(guess, centre))
        widest, sharpest, check = max(widest, own), max(sharpest, 1 / own + precision), check + guess
    span = most - least + 16 * math.sqrt(widest)
    step = max(SPACING / math.sqrt(sharpest), span / MOST_NODES)
    if not (math.isfinite(check + span + step) and step > 0):
        return np.nan, np.nan, 0
    width = (int(span / step) // LANES + 4) * LANES
    return (least + most - step * width) / 2, step, width


@kernel
def interval_integral(
    order: NDArray,
    merges: NDArray,
    starts: NDArray,
    rows: NDArray,
    kinds: NDArray,
    mean: NDArray,
    variance: NDArray,
    found: NDArray,
    windows: NDArray,
) -> None:
    """Fill in three rows of `found`, for the persons in `order`.

    They are the log probability of the intervals, and the precision and the evidence that would give speed
    the same mean and variance as they do. `windows` has two rows and a column more than `order`. It gets
    each window's start and length, and lastly the nodes, for the pullback.
    """
    origin, step, width = _nodes(order, merges, starts, rows, kinds, mean, variance, windows[0])
    windows[0, -1], windows[1, -1] = origin, step
    if not width:
        found[0, order[0]] = np.nan
        return
    table, heights = _empty((kinds.shape[1] + len(merges)) * width), _empty(width)
    steps, per_step = load(_STEPS, 0), 1 / step
    ready = int((windows[0, 0] - origin) * per_step) // LANES * LANES
    unready = ready
    for j in range(len(order)):
        person = np.uintp(order[j])
        centre, prior = (mean[person] - origin) * per_step, 1 / variance[person]
        curvature = -0.5 * step * step * prior
        low = high = node = int((windows[0, j] - origin) * per_step) - LANES + 1
        middle, highest = float(low + LANES), spread(-np.inf)
        while True:
            while node < ready or node + WINDOW > unready:
                column = ready - LANES if node < ready else unready
                _fill(kinds, merges, (steps + float(column)) * step + origin, table, column, width)
                ready, unready = min(ready, column), max(unready, column + LANES)
            left = steps + (node - centre)
            right = left + float(LANES)
            left, right = left * left * curvature, right * right * curvature
            left, right = _heights(table, width, node, rows, starts[j], starts[j + 1], left, right)
            store(heights, node, left)
            store(heights, node + LANES, right)
            highest, low, high = (
                greater(highest, greater(left, right)),
                min(low, node),
                max(high, node + WINDOW),
            )
            top = largest(highest)
            if heights[np.uintp(low)] > top + NEGLIGIBLE and low >= WINDOW:
                node = low - WINDOW
            elif heights[np.uintp(high - 1)] > top + NEGLIGIBLE and high + WINDOW <= width:
                node = high
            else:
                break
        mass = first = second = spread(0.0)
        for node in range(low, high, LANES):
            weight, distance = finite_exp(greater(load(heights, node) - top, -60.0)), steps + (node - middle)
            mass, first, second = (
                mass + weight,
                first + weight * distance,
                second + weight * distance * distance,
            )
        scale = 1 / total(mass)
        shift = total(first) * scale
        precision = per_step * per_step / max(total(second) * scale - shift * shift, 0.01)
        found[0, person] = top - 0.5 * math.log(scale * scale * (-math.pi / curvature))
        found[1, person] = precision - prior
        found[2, person] = precision * (origin + step * (middle + shift)) - prior * mean[person]
        windows[0, j], windows[1, j] = low, high


@kernel
def interval_integral_pullback(
    order: NDArray,
    merges: NDArray,
    starts: NDArray,
    rows: NDArray,
    kinds: NDArray,
    mean: NDArray,
    variance: NDArray,
    found: NDArray,
    windows: NDArray,
    d_found: NDArray,
    d_kinds: NDArray,
    d_mean: NDArray,
    d_variance: NDArray,
) -> None:
    """Add to the last three arguments the gradient that `d_found` implies."""
    origin, step, count = windows[0, -1], windows[1, -1], kinds.shape[1]
    if math.isnan(step):
        return
    least, most, steps = np.inf, 0.0, load(_STEPS, 0)
    for j in range(len(order)):
        least, most = min(least, windows[0, j]), max(most, windows[1, j])
    origin, width = origin + step * least, (int(most - least) + LANES - 1) // LANES * LANES
    table, slopes = _empty((count + len(merges)) * width), _empty((count + len(merges)) * width)
    for node in range(0, width, LANES):
        _fill(kinds, merges, (steps + float(node)) * step + origin, table, node, width)
    for at in range(0, (count + len(merges)) * width, LANES):
        store(slopes, at, spread(0.0))
    for j in range(len(order)):
        person, begin, end = np.uintp(order[j]), starts[j], starts[j + 1]
        centre, prior = mean[person], 1 / variance[person]
        precision, of_log, of_evidence = found[1, person] + prior, d_found[0, person], d_found[2, person]
        shift = (found[2, person] - centre * found[1, person]) / precision
        # A node's height acts on the results by its weight times a parabola about the posterior mean.
        bend = -(d_found[1, person] + of_evidence * (centre + shift)) * precision
        level, slope, bend = of_log - bend, of_evidence * precision, bend * precision
        scale, offset = step * math.sqrt(prior / (2 * math.pi)), found[0, person]
        first = second = spread(0.0)
        for node in range(int(windows[0, j] - least), int(windows[1, j] - least), WINDOW):
            one = (steps + float(node)) * step + (origin - centre)
            other = one + LANES * step
            left, right = one * one * (-0.5 * prior) - offset, other * other * (-0.5 * prior) - offset
            left, right = _heights(table, width, node, rows, begin, end, left, right)
            left = finite_exp(greater(left, -60.0)) * (((one - shift) * bend + slope) * (one - shift) + level)
            right = finite_exp(greater(right, -60.0)) * (
                ((other - shift) * bend + slope) * (other - shift) + level
            )
            left, right = left * scale, right * scale
            first, second = (
                first + left * one + right * other,
                second + left * one * one + right * other * other,
            )
            for k in range(begin, end):
                at = rows[np.uintp(k)] * width + node
                store(slopes, at, load(slopes, at) + left)
                store(slopes, at + LANES, load(slopes, at + LANES) + right)
        d_mean[person] += (total(first) - of_evidence) * prior
        of_prior = total(second) / 2 + d_found[1, person] + of_evidence * centre
        d_variance[person] += (of_prior * prior - of_log / 2) * prior
    for k in range(len(merges) - 1, -1, -1):
        for side in range(2):
            for node in range(0, width, LANES):
                at = merges[k, side] * width + node
                store(slopes, at, load(slopes, at) + load(slopes, (count + k) * width + node))
    for k in range(count):
        of_low = of_high = of_step = spread(0.0)
        for node in range(0, width, LANES):
            speed, weight = (steps + float(node)) * step + origin, load(slopes, k * width + node)
            _, at_low, at_high = _interval(kinds, k, speed)
            of_low, of_high = of_low + weight * at_low, of_high + weight * at_high
            of_step = of_step + weight * (at_low + at_high) * speed
        d_kinds[0, k] += total(of_low)
        d_kinds[1, k] += total(of_high)
        d_kinds[3, k] += total(of_step)
